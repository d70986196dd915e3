import type { Provenance } from '../events/source-block.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Begin, RowChange } from '../protocol/pgoutput.js';
import { malformed } from '../protocol/tuple.js';
import type { Delivered, StreamPoint } from './stored-offset.js';

export interface StreamStart {
  readonly lsn: Lsn;
  readonly previousCommit: Lsn | null;
  readonly delivered: Delivered | null;
}

/**
 * Whether an earlier run sent a change. Debezium gives all the records of one change the same offset, so of the last
 * change that it stored only the first record is certain.
 */
export type Delivery = 'none' | 'first record' | 'all';

/** Follows the stream's messages, and knows where to resume after the last of them. */
export class StreamPosition {
  /** Set whenever `point` changes. Its reader clears it. */
  moved = false;
  /** Of the open transaction, else of the last one. */
  provenance: Provenance;

  private boundary: Lsn;
  private previousCommit: Lsn | null;
  private delivered: Delivered | null;
  private open: Begin | null = null;
  private lastXid: number | null = null;
  private changes = 0;
  private rowType: RowChange['kind'] | null = null;
  private rowLsn: Lsn = 0;
  private rowsAtLsn = 0;

  /** `walEnd` is the server's position now, before which the transaction that was partly delivered has committed. */
  constructor(
    start: StreamStart,
    private readonly server: { readonly walEnd: Lsn; readonly micros: number },
  ) {
    this.boundary = start.lsn;
    this.previousCommit = start.previousCommit;
    this.delivered = start.delivered;
    this.provenance = { micros: server.micros, xid: null, previousCommit: start.previousCommit, origin: null };
  }

  /** Null until the stream has caught up with the stored offset, which an earlier point must not replace. */
  get point(): StreamPoint | null {
    if (this.delivered) return null;
    const { open, rowType } = this;
    return {
      boundary: this.boundary,
      xid: open && rowType ? open.xid : this.lastXid,
      micros: this.provenance.micros,
      row: rowType && { type: rowType, lsn: this.rowLsn, countAtLsn: this.rowsAtLsn },
      open: open && { commitLsn: open.commitLsn, changes: this.changes },
    };
  }

  begin(begin: Begin): void {
    const { delivered } = this;
    // Only the first transaction can be the interrupted one. To skip part of a later one could reorder a key's changes.
    if (delivered && ('xid' in delivered ? delivered.xid !== begin.xid : delivered.commitLsn !== begin.commitLsn)) {
      this.delivered = null;
    }
    this.open = begin;
    this.changes = 0;
    this.provenance = { micros: begin.micros, xid: begin.xid, previousCommit: this.previousCommit, origin: null };
  }

  origin(origin: Provenance['origin']): void {
    this.provenance = { ...this.provenance, origin };
  }

  /** Counts a change of the open transaction, sent or not. `rowType` is for a row of a captured table. */
  change(lsn: Lsn, rowType: RowChange['kind'] | null): Delivery {
    if (!this.open) throw malformed('a change is outside any transaction');
    this.changes++;
    this.moved = true;
    if (rowType) {
      this.rowsAtLsn = this.rowType && lsn === this.rowLsn ? this.rowsAtLsn + 1 : 1;
      this.rowLsn = lsn;
      this.rowType = rowType;
    }
    if (!this.delivered) return 'none';
    const delivery = this.deliveryOf(this.delivered, lsn, rowType !== null);
    if (delivery !== 'all') this.delivered = null;
    return delivery;
  }

  commit(endLsn: Lsn): void {
    this.lastXid = this.open?.xid ?? null;
    this.open = null;
    this.rowType = null;
    this.finishAt(endLsn);
  }

  /** A message outside any transaction counts as a commit of its own. */
  standalone(lsn: Lsn): void {
    this.lastXid = null;
    this.provenance = { micros: this.provenance.micros, xid: null, previousCommit: lsn, origin: null };
    this.finishAt(lsn);
  }

  /** The server has sent all that committed before `lsn`. */
  keepalive(lsn: Lsn): void {
    if (this.open || lsn <= this.boundary || (this.delivered && lsn < this.server.walEnd)) return;
    this.delivered = null;
    this.boundary = lsn;
    this.moved = true;
  }

  private finishAt(lsn: Lsn): void {
    this.delivered = null;
    this.previousCommit = lsn;
    if (lsn > this.boundary) this.boundary = lsn;
    this.moved = true;
  }

  /** Within one transaction, LSNs never go backwards. */
  private deliveryOf(delivered: Delivered, lsn: Lsn, isRow: boolean): Delivery {
    if ('changes' in delivered) return this.changes <= delivered.changes ? 'all' : 'none';
    if (lsn !== delivered.lsn) return lsn < delivered.lsn ? 'all' : 'none';
    // A logical message bears the LSN of its end, which is that of the row after it.
    if (!isRow || this.rowsAtLsn < delivered.rowsAtLsn) return 'all';
    return this.rowsAtLsn === delivered.rowsAtLsn ? 'first record' : 'none';
  }
}
