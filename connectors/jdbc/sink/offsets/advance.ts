// A truncate empties a table that all of a topic's partitions write to, and those are read in no common order. The
// partition that reaches it first applies it, with no wait. Each other partition then allows for it: one that is behind
// skips its records up to the truncate, and one that was ahead is read again, since its newer rows are gone too.
import { crc32 } from 'node:zlib';
import type { RowEvent } from '../records/events.js';
import {
  commitTimeOf,
  compareOrders,
  runIdOf,
  type SendOrder,
  sendOrderOf,
  sequenceOf,
  UNKNOWN_ORDER,
} from '../records/source-order.js';
import type { RowCells } from '../targets/target.js';
import type { StoredPartition } from './offsets-table.js';
import type { PartitionState, TableProgress, Truncate } from './state.js';

/** The step of one partition in one transaction. It counts only once that transaction has committed. */
export class Advance {
  next: bigint;
  private readonly draft: PartitionState;
  /** Working out an event's order is left until the end, since only the last one for each table counts. */
  private readonly lastEvents = new Map<TableProgress, RowEvent>();

  constructor(readonly from: StoredPartition & { readonly leaderEpoch?: number | undefined }) {
    this.next = from.next;
    this.draft = { ...structuredClone(from.state), leaderEpoch: from.leaderEpoch, ownedAt: Date.now() };
  }

  noteInsert(): void {
    this.draft.hasInserts = true;
  }

  noteReplayed(batchId: string, position: number): void {
    this.draft.replayed = { batchId, position };
  }

  get state(): PartitionState {
    const { draft } = this;
    for (const [progress, event] of this.lastEvents) progress.latest = sendOrderOf(event);
    if (draft.replayUntil !== undefined && this.next >= BigInt(draft.replayUntil)) {
      draft.replayUntil = undefined;
      for (const progress of Object.values(draft.tables)) progress.replayFrom = undefined;
    }
    return draft;
  }

  /** False if the event is from before the table's last truncate, or is read again for the sake of another table. */
  admits(event: RowEvent, tableId: string, truncate: Truncate | undefined): boolean {
    const progress = this.progressOf(tableId);
    if (this.wasApplied(event, progress)) return false;
    if (progress.awaitsTruncate && truncate) {
      // A tombstone has no order. The delete event before it has, and has been judged.
      if (event.envelope === null || compareOrders(sendOrderOf(event), truncate.order) < 0) return false;
      progress.awaitsTruncate = false;
      progress.since = String(event.record.origin.offset);
    }
    if (event.envelope !== null) this.lastEvents.set(progress, event);
    return true;
  }

  /** Moves past a truncate event. Returns false if the table has been emptied for it, or for a later one, already. */
  passTruncate(event: RowEvent, tableId: string, applied: Truncate | undefined, next: Truncate): boolean {
    const progress = this.progressOf(tableId);
    const wasApplied = this.wasApplied(event, progress);
    this.next = event.record.origin.offset + 1n;
    if (wasApplied) return false;
    const place = progress.awaitsTruncate && applied ? compareOrders(next.order, applied.order) : 1;
    Object.assign(progress, {
      awaitsTruncate: place < 0,
      ownTruncate: next.order,
      since: String(this.next),
      latest: undefined,
      latestChange: undefined,
      ...(place > 0 && { truncate: next.id }),
    });
    return place > 0;
  }

  /** Allows for a truncate that another partition has applied. Returns whether this one must be read again. */
  allowFor(tableId: string, { id, order }: Truncate, logStart: bigint): boolean {
    const progress = this.progressOf(tableId);
    const { latest, ownTruncate, since } = progress;
    const isPast = ownTruncate !== undefined && compareOrders(ownTruncate, order) === 0;
    Object.assign(progress, { truncate: id, awaitsTruncate: !isPast, latest: undefined, latestChange: undefined });
    const start = BigInt(since) > logStart ? BigInt(since) : logStart;
    if (!latest || (!isPast && compareOrders(latest, order) < 0) || start >= this.next) return false;
    for (const other of Object.values(this.draft.tables)) {
      if (other.replayFrom !== undefined && BigInt(other.replayFrom) < this.next) other.replayFrom = String(this.next);
    }
    this.draft.replayUntil ??= String(this.next);
    progress.replayFrom = String(start);
    this.next = start;
    return true;
  }

  /** Tells the other partitions that this one has applied all that was sent before an event. */
  waitAt(tableId: string, order: SendOrder): void {
    this.progressOf(tableId).latest = order;
  }

  /** Whether the source has sent this change before, as it does after a crash unless it runs exactly-once. */
  isRepeat(event: RowEvent, tableId: string, cells: RowCells): boolean {
    const progress = this.progressOf(tableId);
    const sequence = sequenceOf(event);
    const latest = progress.latestChange;
    progress.latestChange = undefined;
    if (!sequence) return false;
    const commitTime = commitTimeOf(event);
    const runId = runIdOf(event);
    const firstRow = crc32(cells.join('\0'));
    // Another server's LSNs may be lower, but its commits are later.
    const place = latest && commitTime <= latest.commitTime ? compareOrders(sequence, latest.sequence) : 1;
    if (!latest || place > 0) {
      const newest = Math.max(commitTime, latest?.commitTime ?? 0);
      progress.latestChange = { sequence, commitTime: newest, runId, rows: 1, firstRow, repeatsLeft: 0 };
      return false;
    }
    // Penstock's source resumes at the first of the rows that share a sequence. Debezium may resume among them.
    const startsAgain = place < 0 || (runId !== latest.runId && firstRow === latest.firstRow);
    const left = startsAgain ? latest.rows : latest.repeatsLeft;
    const rest = place < 0 ? { repeatsLeft: left } : left > 0 ? { repeatsLeft: left - 1 } : { rows: latest.rows + 1 };
    progress.latestChange = { ...latest, runId, ...rest };
    return left > 0;
  }

  private wasApplied({ record }: RowEvent, progress: TableProgress): boolean {
    const { replayUntil } = this.draft;
    return replayUntil !== undefined && record.origin.offset < BigInt(progress.replayFrom ?? replayUntil);
  }

  private progressOf(tableId: string): TableProgress {
    const { draft } = this;
    draft.tables[tableId] ??= { since: '0', latest: draft.isTakenOver ? UNKNOWN_ORDER : undefined };
    return draft.tables[tableId];
  }
}

export function hasAllowedFor(
  { topic, state }: StoredPartition,
  tableId: string,
  truncate: Truncate | undefined,
): boolean {
  return truncate?.topic !== topic || state.tables[tableId]?.truncate === truncate.id;
}

/** The state of a partition whose offset something else has set. The table may have rows from anywhere in it. */
export function takenOverState(earlier: PartitionState, offset: bigint, tag: string): PartitionState {
  const tables = Object.entries(earlier.tables).map(([id, { truncate, awaitsTruncate }]) => [
    id,
    { truncate, awaitsTruncate, since: '0', latest: UNKNOWN_ORDER },
  ]);
  return {
    tag,
    ownedAt: Date.now(),
    isTakenOver: offset > 0n || earlier.tag !== undefined,
    tables: Object.fromEntries(tables),
  };
}
