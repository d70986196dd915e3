import type { Report } from 'penstock/api';
import type { Layout, Term } from '../layout.js';
import type { TableState } from '../progress.js';
import type { Row } from '../row.js';
import { FREE, type Scanner, type Turns } from '../scanner.js';
import { idOf, LOWEST_ID } from '../tracking/ids.js';
import type { Verdict } from '../tracking/tracker.js';
import { Ledger } from './ledger.js';

/** How long it may keep the table's polls waiting. */
const TURN_MS = 500;

export type Repair = { readonly rows: Row[] } | { readonly deleted: readonly bigint[] };

const keyOf = ({ key: [key] }: Layout, row: Row): bigint => idOf(row, key as Term, (key as Term).cell);

/** Compares each range of keys with what was sent, by a count and a sum of digests, and reads those that differ. */
export class Reconciler {
  private readonly ledger: Ledger;
  private next = LOWEST_ID;
  private repairedRows = 0;
  private deletedRows = 0;

  constructor(
    state: TableState,
    private readonly intervalMs: number,
    /** When the last round ended. */
    public finishedAt: number,
  ) {
    this.ledger = new Ledger(state);
  }

  get dueAt(): number {
    return this.finishedAt + this.intervalMs;
  }

  /** Notes rows that are about to be sent, and drops those whose version has been. */
  sift(layout: Layout, rows: Row[]): Row[] {
    const { cell } = layout.digest as Term;
    return rows.filter((row) => this.ledger.record(keyOf(layout, row), Number(row.text(cell))));
  }

  /** Goes on with the round for a while. */
  async *turn(scanner: Scanner, judge: (row: Row) => Verdict): Turns<Repair> {
    const { layout } = scanner;
    const key = { ...(layout.key[0] as Term), nullable: false };
    for (const until = performance.now() + TURN_MS; performance.now() < until; yield FREE) {
      const { low, end, keys, sum } = this.ledger.summary(this.next);
      const where = [`${key.sql} >= ${low}`, ...(end === null ? [] : [`${key.sql} < ${end}`])];
      const [count, total] = await scanner.first(`COUNT(*), SUM(${layout.digest?.sql})`, where);
      await scanner.throttle.spend(keys.length);
      if (Number(count) !== keys.length || BigInt(total ?? 0) !== sum) {
        const gone = new Set(keys);
        const isOwed = (row: Row): boolean => {
          const id = keyOf(layout, row);
          gone.delete(id);
          const verdict = judge(row);
          if (verdict === 'beforeStart' && !this.ledger.has(id)) this.sift(layout, [row]);
          return verdict !== 'early';
        };
        for await (const piece of scanner.scan({ where, order: { terms: [key], unique: true } })) {
          const rows = piece === FREE ? [] : this.sift(layout, piece.rows.filter(isOwed));
          this.repairedRows += rows.length;
          yield piece === FREE ? piece : { rows };
        }
        for (const id of gone) this.ledger.remove(id);
        this.deletedRows += gone.size;
        yield { deleted: [...gone] };
      }
      this.next = end ?? LOWEST_ID;
      if (end === null) {
        this.finishedAt = Date.now();
        return;
      }
    }
  }

  save(): void {
    this.ledger.save();
  }

  report(): Report {
    return {
      proven:
        'Each round also sends deletes, updates that left the tracked columns alone, and rows later than the bound.',
      knownRows: this.ledger.size,
      repairedRows: this.repairedRows,
      deletedRows: this.deletedRows,
      nextRoundAt: new Date(Math.min(this.dueAt, 8.64e15)).toISOString(),
    };
  }
}
