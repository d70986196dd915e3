import type { Logger } from 'penstock/api';
import { outcomesToKeep, type SnapshotEntry, withOutcome } from '#src/support/resending.js';
import { filterSql } from '../../../postgres-client/row-filter.js';
import { type JdbcSession, StatementError } from '../../db/session.js';
import type { PollingOptions } from '../config/options.js';
import { isTimeout, safeMessage } from '../scan/failures.js';
import type { PolledTable } from '../scan/polled-table.js';
import type { JdbcRow } from '../scan/row.js';
import { SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { bookmark, positionIn, type SnapshotJob, type StoredSnapshots } from '../tracking/progress.js';

export async function beginReadOnly(session: JdbcSession, { isPostgres }: PollingOptions): Promise<void> {
  await session.query(isPostgres ? 'BEGIN READ ONLY' : 'START TRANSACTION READ ONLY');
}

/** The snapshots that were asked of one table. They are read a page at a time between its polls. */
export class TableSnapshots {
  private jobs: readonly SnapshotJob[] = [];
  private ended: readonly SnapshotEntry[] = [];
  private readonly unstored = new Set<SnapshotEntry>();

  constructor(
    private readonly polled: PolledTable,
    private readonly log: Logger,
  ) {}

  get isDue(): boolean {
    return this.jobs.length > 0 || this.hasUnstoredOutcome;
  }

  get hasUnstoredOutcome(): boolean {
    return this.unstored.size > 0;
  }

  outcomesStored(): void {
    this.unstored.clear();
  }

  restore(stored: StoredSnapshots | undefined): void {
    ({ jobs: this.jobs, ended: this.ended } = stored ?? { jobs: [], ended: [] });
  }

  save(): StoredSnapshots | undefined {
    if (this.jobs.length + this.ended.length === 0) return undefined;
    this.ended = outcomesToKeep(this.ended, new Set());
    return { jobs: this.jobs, ended: this.ended };
  }

  /** The table counts as being read until its outcome, and so every row before that, is in Kafka. */
  entries(): SnapshotEntry[] {
    return [
      ...this.ended.map((entry): SnapshotEntry => (this.unstored.has(entry) ? { ...entry, state: 'reading' } : entry)),
      ...this.jobs.map((job, index) => this.entryOf(job, index === 0 ? 'reading' : 'waiting')),
    ];
  }

  add(job: SnapshotJob): void {
    this.jobs = [...this.jobs, job];
  }

  cancel(id: string): void {
    const job = this.jobs.find((each) => each.id === id);
    if (job) this.end(job, 'cancelled');
    else this.ended = this.ended.filter((entry) => entry.id !== id);
  }

  /** The stored place has moved past each batch by the time that it is yielded. */
  async *readPage(scanner: TableScanner): AsyncGenerator<JdbcRow[]> {
    let [job] = this.jobs;
    if (!job) return;
    const { session, layout } = scanner;
    const { options } = this.polled;
    const order = layout.passOrder;
    const where = job.where === null ? [] : [filterSql(job.where)];
    try {
      await beginReadOnly(session, options);
      for await (const chunk of scanner.scan({ where, order, after: positionIn(order, job.bookmark) })) {
        if (chunk === SESSION_IDLE) return;
        if (this.jobs[0]?.id !== job.id) continue;
        job = {
          ...job,
          rows: job.rows + chunk.rows.length,
          bookmark: chunk.position ? bookmark(order, chunk.position) : job.bookmark,
        };
        this.jobs = [job, ...this.jobs.slice(1)];
        yield chunk.rows;
      }
      this.end(job, 'finished');
    } catch (error) {
      if (!(error instanceof StatementError) && !isTimeout(error)) throw error;
      this.log.error(`The snapshot of ${this.polled.name} is given up. ${safeMessage(error, options)}`);
      this.end(job, 'failed', safeMessage(error, options));
    } finally {
      if (session.isReady) await session.query('ROLLBACK');
    }
  }

  private end(job: SnapshotJob, state: SnapshotEntry['state'], error?: string): void {
    if (!this.jobs.some(({ id }) => id === job.id)) return;
    this.jobs = this.jobs.filter(({ id }) => id !== job.id);
    this.ended = withOutcome(this.ended, { ...this.entryOf(job, state), error });
    this.unstored.add(this.ended.at(-1) as SnapshotEntry);
  }

  private entryOf({ id, requestedAt, where, rows }: SnapshotJob, state: SnapshotEntry['state']): SnapshotEntry {
    const table = this.polled.name;
    return { id, requestedAt, table, state, rowsDone: rows, estimatedRows: null, isFiltered: where !== null };
  }
}
