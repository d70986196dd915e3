import { malformed } from '../../postgres-client/message-queue.js';
import type { SourceInfo } from '../events/source-block.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Begin, RowChange } from '../protocol/pgoutput.js';
import { RecentCommits } from '../server/txid-snapshot.js';
import type { DeliveredPart, StreamPoint } from './stored-offset.js';

export interface StreamStart {
  readonly lsn: Lsn;
  readonly previousCommit: Lsn | null;
  readonly delivered: DeliveredPart | null;
  /** Updates that commit up to here get their unchanged large values from the table. */
  readonly rereadToastUntil?: Lsn;
}

/**
 * Whether an earlier run sent a change. Debezium gives all the records of one change the same offset, so of the last
 * change that it stored only the first record is certain.
 */
export type PriorDelivery = 'none' | 'first record' | 'all';

/** `IGNORED` is a row of a table that is not captured. */
type ChangeKind = RowChange['kind'] | 'IGNORED' | 'TRUNCATE' | 'MESSAGE';

/** Follows the stream's messages, and knows where to resume after the last of them. */
export class StreamPosition {
  /** Describes the open transaction, or else the last one. */
  sourceInfo: SourceInfo;
  /** Everything that committed before this has been read. */
  boundary: Lsn;
  previousCommit: Lsn | null;
  open: Begin | null = null;
  readonly recentCommits = new RecentCommits();
  /** The commit time of the latest transaction that this run has read. */
  commitMicros: number | null = null;
  /** The slot's catalog_xmin, for the source blocks of later transactions. */
  xmin: number | null = null;
  /** Whether the open transaction falls under `rereadToastUntil`. */
  rereadsToast = false;

  private moved = false;
  private delivered: DeliveredPart | null;
  private lastXid: number | null = null;
  private changes = 0;
  private rowType: RowChange['kind'] | null = null;
  private rowLsn: Lsn = 0;
  private rowsAtLsn = 0;

  /** `walEnd` is the server's position now. A transaction that was partly delivered has committed before it. */
  constructor(
    private readonly start: StreamStart,
    private readonly server: { readonly walEnd: Lsn; readonly micros: number },
  ) {
    this.boundary = start.lsn;
    this.previousCommit = start.previousCommit;
    this.delivered = start.delivered;
    const { previousCommit } = start;
    this.sourceInfo = { micros: server.micros, xid: null, previousCommit, xmin: null, origin: null };
  }

  /** Null until the stream has caught up with the stored offset, which an earlier point must not replace. */
  get point(): StreamPoint | null {
    if (this.delivered) return null;
    const { open, rowType } = this;
    return {
      boundary: this.boundary,
      xid: open && rowType ? open.xid : this.lastXid,
      micros: this.sourceInfo.micros,
      row: rowType && { type: rowType, lsn: this.rowLsn, countAtLsn: this.rowsAtLsn },
      open: open && { commitLsn: open.commitLsn, changes: this.changes },
    };
  }

  get openXid(): number | null {
    return this.open ? this.open.xid : null;
  }

  /** False inside a transaction, and also until the one that an earlier run left unfinished has come again. */
  get isBetweenTransactions(): boolean {
    return this.open === null && this.delivered === null;
  }

  /** Whether `point` has changed since the last call. */
  takeMoved(): boolean {
    const { moved } = this;
    this.moved = false;
    return moved;
  }

  begin(begin: Begin): PriorDelivery {
    const { delivered } = this;
    // Only the first transaction can be the interrupted one. To skip part of a later one could reorder a key's changes.
    if (delivered && ('xid' in delivered ? delivered.xid !== begin.xid : delivered.commitLsn !== begin.commitLsn)) {
      this.delivered = null;
    }
    this.open = begin;
    this.rereadsToast = begin.commitLsn <= (this.start.rereadToastUntil ?? -1);
    this.changes = 0;
    this.moved = true;
    const { previousCommit, xmin } = this;
    this.sourceInfo = { micros: begin.micros, xid: begin.xid, previousCommit, xmin, origin: null };
    return this.delivered ? 'all' : 'none';
  }

  origin(origin: SourceInfo['origin']): void {
    this.sourceInfo = { ...this.sourceInfo, origin };
  }

  /** Counts a change of the open transaction, sent or not. */
  change(lsn: Lsn, kind: ChangeKind): PriorDelivery {
    if (!this.open) throw malformed('a change is outside any transaction');
    this.changes++;
    this.moved = true;
    if (kind === 'INSERT' || kind === 'UPDATE' || kind === 'DELETE') {
      this.rowsAtLsn = this.rowType && lsn === this.rowLsn ? this.rowsAtLsn + 1 : 1;
      this.rowLsn = lsn;
      this.rowType = kind;
    }
    if (!this.delivered) return 'none';
    const delivery = this.deliveryOf(this.delivered, lsn, kind);
    if (delivery !== 'all') this.delivered = null;
    return delivery;
  }

  commit(endLsn: Lsn): void {
    this.lastXid = this.open?.xid ?? null;
    if (this.open) this.recentCommits.add(this.open.xid);
    this.commitMicros = this.sourceInfo.micros;
    this.open = null;
    this.rowType = null;
    this.finishAt(endLsn);
  }

  /** A message outside any transaction counts as a commit of its own. */
  standalone(lsn: Lsn): PriorDelivery {
    this.lastXid = null;
    this.sourceInfo = { micros: this.sourceInfo.micros, xid: null, previousCommit: lsn, xmin: this.xmin, origin: null };
    this.finishAt(lsn);
    return 'none';
  }

  /** The server has sent all that committed before `lsn`. */
  keepalive(lsn: Lsn): void {
    if (this.open || (this.delivered && lsn < this.server.walEnd)) return;
    this.delivered = null;
    if (lsn <= this.boundary) return;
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
  private deliveryOf(delivered: DeliveredPart, lsn: Lsn, kind: ChangeKind): PriorDelivery {
    if ('changes' in delivered) return this.changes <= delivered.changes ? 'all' : 'none';
    if (lsn !== delivered.lsn) return lsn < delivered.lsn ? 'all' : 'none';
    // A logical message bears the LSN of its end, which is that of the row after it.
    if (kind === 'MESSAGE' || kind === 'IGNORED') return 'all';
    if (kind === 'TRUNCATE') return delivered.rowsAtLsn > 0 ? 'all' : 'none';
    if (this.rowsAtLsn < delivered.rowsAtLsn) return 'all';
    return this.rowsAtLsn === delivered.rowsAtLsn ? 'first record' : 'none';
  }
}
