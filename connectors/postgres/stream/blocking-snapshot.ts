import { type ConnectRecord, messageOf } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import type { TaskParts } from '../capture/capture.js';
import { qualifiedName } from '../config/filters.js';
import type { StreamPosition } from '../position/stream-position.js';
import { readServerFacts } from '../server/catalog.js';
import { Visibility } from '../server/txid-snapshot.js';
import type { Agenda, Job } from '../signals/signal-state.js';
import { SnapshotNotices } from '../snapshot/notifications.js';
import { openSnapshot } from '../snapshot/open.js';
import type { SnapshotReader } from '../snapshot/snapshot-reader.js';
import { beginView, withView } from '../snapshot/transaction.js';

const RETRY_MS = 200;

/** Takes the agenda's blocking snapshots, with the stream held still. One that is interrupted starts again. */
export class BlockingSnapshots {
  private running: { readonly reader: SnapshotReader; readonly notices: SnapshotNotices } | null = null;
  private notBefore = 0;

  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly agenda: Agenda,
  ) {}

  get reader(): SnapshotReader | null {
    return this.running?.reader ?? null;
  }

  get isDue(): boolean {
    const [jobs] = this.agenda.state.blocking;
    if (!jobs || performance.now() < this.notBefore) return false;
    return this.running !== null || !jobs.some((job) => this.parts.capture.pendingTables.has(job.table));
  }

  async step(records: ConnectRecord[]): Promise<void> {
    const { log, signal } = this.parts.scope;
    const [jobs = [], ...later] = this.agenda.state.blocking;
    try {
      this.running ??= await this.open(jobs);
      if (!this.running) return;
      const { reader, notices } = this.running;
      records.push(...(await reader.poll()));
      notices.append(records, reader);
      if (!reader.isFinished) return;
    } catch (error) {
      if (signal.aborted || isRetriable(error)) throw error;
      await this.parts.capture.throwIfUnfit();
      log.error(`The blocking snapshot of ${jobs.map((job) => job.table).join(', ')} is given up. ${messageOf(error)}`);
    }
    await this.close();
    this.agenda.update({ blocking: later });
  }

  async close(): Promise<void> {
    await this.reader?.close();
    this.running = null;
  }

  /** Null if the view would be older than changes that have been sent. */
  private async open(jobs: readonly Job[]): Promise<BlockingSnapshots['running']> {
    const { parts, position } = this;
    return withView(parts.scope, async (view) => {
      await beginView(view, null);
      if (!position.recentCommits.areSeenBy(await Visibility.read(view))) {
        this.notBefore = performance.now() + RETRY_MS;
        await view.close();
        return null;
      }
      const server = await readServerFacts(view);
      const point = {
        lsn: position.boundary,
        previousCommit: position.previousCommit,
        xid: server.nextXid,
        micros: server.micros,
      };
      await parts.capture.refreshIn(view);
      const selections = new Map(jobs.map((job) => [job.table, job.filter]));
      const tables = parts.capture.plan.tables.filter((table) => selections.has(qualifiedName(table)));
      const reader = await openSnapshot(parts, view, { kind: 'blocking', tables, point, isTied: false, selections });
      return { reader, notices: new SnapshotNotices(parts.scope) };
    });
  }
}
