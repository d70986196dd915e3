import type { Report } from 'penstock/api';
import type { SelectLayout, SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { idOf, MIN_ID } from '../tracking/ids.js';
import type { PollingTableState } from '../tracking/progress.js';
import type { Eligibility } from '../tracking/tracker.js';
import { SentDigests } from './sent-digests.js';

/** How long reconciliation may keep the table's polls waiting. */
const TURN_MS = 500;

type ReconcileRepair = { readonly rows: JdbcRow[] } | { readonly deleted: readonly bigint[] };

const keyOf = ({ key: [key] }: SelectLayout, row: JdbcRow): bigint =>
  idOf(row, key as SelectTerm, (key as SelectTerm).cell);

/** Compares each range of keys with what was sent, by a count and a sum of digests, and reads those that differ. */
export class Reconciler {
  private readonly sent: SentDigests;
  private next = MIN_ID;
  private repairedRows = 0;
  private deletedRows = 0;

  constructor(
    state: PollingTableState,
    private readonly intervalMs: number,
    /** When the last comparison of the whole table ended. */
    public finishedAt: number,
  ) {
    this.sent = new SentDigests(state);
  }

  get dueAt(): number {
    return this.finishedAt + this.intervalMs;
  }

  /** Records the rows that are about to be sent, and drops those whose version was already sent. */
  filterRows(layout: SelectLayout, rows: JdbcRow[]): JdbcRow[] {
    const { cell } = layout.digest as SelectTerm;
    return rows.filter((row) => this.sent.record(keyOf(layout, row), Number(row.text(cell))));
  }

  /** Continues the comparison for up to `TURN_MS`. */
  async *turn(scanner: TableScanner, eligibilityTest: (row: JdbcRow) => Eligibility): ReadSteps<ReconcileRepair> {
    const { layout } = scanner;
    const key = { ...(layout.key[0] as SelectTerm), nullable: false };
    for (const until = performance.now() + TURN_MS; performance.now() < until; yield SESSION_IDLE) {
      const { low, end, keys, sum } = this.sent.summary(this.next);
      const where = [`${key.sql} >= ${low}`, ...(end === null ? [] : [`${key.sql} < ${end}`])];
      const [count, total] = await scanner.first(`COUNT(*), SUM(${layout.digest?.sql})`, where);
      await scanner.throttle.spend(keys.length);
      if (Number(count) !== keys.length || BigInt(total ?? 0) !== sum) {
        const gone = new Set(keys);
        const isDue = (row: JdbcRow): boolean => {
          const id = keyOf(layout, row);
          gone.delete(id);
          const eligibility = eligibilityTest(row);
          if (eligibility === 'beforeStart' && !this.sent.has(id)) this.filterRows(layout, [row]);
          return eligibility !== 'early';
        };
        for await (const chunk of scanner.scan({ where, order: { terms: [key], unique: true } })) {
          const rows = chunk === SESSION_IDLE ? [] : this.filterRows(layout, chunk.rows.filter(isDue));
          this.repairedRows += rows.length;
          yield chunk === SESSION_IDLE ? chunk : { rows };
        }
        for (const id of gone) this.sent.remove(id);
        this.deletedRows += gone.size;
        yield { deleted: [...gone] };
      }
      this.next = end ?? MIN_ID;
      if (end === null) {
        this.finishedAt = Date.now();
        return;
      }
    }
  }

  save(): void {
    this.sent.save();
  }

  report(): Report {
    return {
      proven:
        'Each round also sends deletes, updates that left the tracked columns alone, and rows later than the bound.',
      knownRows: this.sent.size,
      repairedRows: this.repairedRows,
      deletedRows: this.deletedRows,
      nextRoundAt: new Date(Math.min(this.dueAt, 8.64e15)).toISOString(),
    };
  }
}
