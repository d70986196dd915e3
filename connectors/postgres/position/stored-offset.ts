import type { OffsetMap, SourceOffset } from 'penstock/api';
import { VersionedMember } from '#src/support/stored-state.js';
import { postgresError } from '../errors/error-codes.js';
import { type Lsn, laterLsn, toLsn } from '../protocol/lsn.js';
import { shortXid } from '../server/txid-snapshot.js';

/** How far Debezium got in a transaction: through the changes before `lsn`, and this many rows or truncates at it. */
interface DebeziumProgress {
  readonly xid: number;
  readonly lsn: Lsn;
  readonly rowsAtLsn: number;
}

function wholeNumber(value: OffsetMap[string] | undefined): Lsn | null {
  return typeof value === 'bigint' || Number.isSafeInteger(value) ? toLsn(BigInt(value as bigint | number)) : null;
}

/** Null if the offset lies between transactions, or does not tell. */
function deliveredByDebezium(offset: OffsetMap): DebeziumProgress | null {
  const [lsn, txId] = [wholeNumber(offset.lsn), wholeNumber(offset.txId)];
  if (lsn === null || txId === null) return null;
  const xid = shortXid(txId);
  const isProcessed = lsn === wholeNumber(offset.lsn_proc);
  const counted = wholeNumber(offset.lsn_events_processed);
  switch (offset.messageType) {
    case 'BEGIN':
      return { xid, lsn: 0, rowsAtLsn: 0 };
    case 'MESSAGE':
      return { xid, lsn, rowsAtLsn: 0 };
    case 'TRUNCATE':
      // Only the last table of a truncate moves lsn_proc.
      return { xid, lsn, rowsAtLsn: isProcessed ? Number.POSITIVE_INFINITY : 0 };
    case 'INSERT':
      // Before 3.7 there is no count, and the rows of a COPY share an LSN: all those at it are sent again.
      return isProcessed ? { xid, lsn, rowsAtLsn: Number(counted ?? 0) } : null;
    case 'UPDATE':
    case 'DELETE':
      return isProcessed ? { xid, lsn, rowsAtLsn: 1 } : null;
    default:
      return null;
  }
}

/** The part of a transaction that has been delivered already. Penstock's offsets give its commit and a count of changes. */
export type DeliveredPart = { readonly commitLsn: Lsn; readonly changes: number } | DebeziumProgress;

/** What a stored offset says, whoever wrote it. */
export interface PostgresOffset {
  readonly snapshot: 'unfinished' | 'finished';
  /** Whether Debezium was in a blocking snapshot. */
  readonly hadBlockingSnapshot: boolean;
  /** Everything that committed before this has been delivered. Null leaves it to the slot. */
  readonly resumeLsn: Lsn | null;
  /** A slot that has moved beyond this has dropped changes. */
  readonly limitLsn: Lsn;
  /** True where `limitLsn` is a row's own LSN, which a sound slot's confirmed position may exceed. */
  readonly limitIsRow: boolean;
  readonly previousCommit: Lsn | null;
  readonly delivered: DeliveredPart | null;
  /** Where an unfinished snapshot of Penstock's began, and how far it got. */
  readonly interrupted: { readonly point: SnapshotPoint; readonly progress: string } | null;
  /** See `withToastReread`. */
  readonly rereadUntil: Lsn | null;
  /** The server was on this timeline, or a later one. */
  readonly timeline: number;
}

const OWN_MEMBER = new VersionedMember('penstock');
const TIMELINE_MEMBER = new VersionedMember('penstock_timeline');
const CATALOG_MEMBER = new VersionedMember('penstock_catalog');
export const TABLES_MEMBER = new VersionedMember('penstock_tables');
export const BACKFILL_MEMBER = new VersionedMember('penstock_backfill');
/** Set on an offset inside a snapshot if no record was sent after it. */
export const CLEAN_STOP_MEMBER = new VersionedMember('penstock_stopped');
const REREAD = /^reread=(\d+);/;
const SNAPSHOT = 'snapshot;';
const COUNTERS = ['lsn', 'lsn_proc', 'lsn_commit', 'lsn_events_processed', 'txId', 'ts_usec'];

export function partitionOf(topicPrefix: string): OffsetMap {
  return { server: topicPrefix };
}

/** The connector's other partitions hold the parts of a large capture state. */
export function isPosition({ partition }: SourceOffset, topicPrefix: string): boolean {
  return partition.server === topicPrefix && Object.keys(partition).length === 1;
}

/** Adds Penstock's own state with a copy of Debezium's LSNs, so that the state is ignored if someone edits those. */
function withOwnState(offset: OffsetMap, state: string): OffsetMap {
  return { ...offset, ...OWN_MEMBER.write(seal(offset) + state) };
}

function seal(offset: OffsetMap): string {
  return `${[offset.lsn, offset.lsn_proc, offset.lsn_commit, offset.lsn_events_processed].join()};`;
}

function sealedText(offset: OffsetMap): string {
  const member = OWN_MEMBER.read(offset);
  return member?.startsWith(seal(offset)) ? member.slice(seal(offset).length) : '';
}

const ownState = (offset: OffsetMap): string => sealedText(offset).replace(REREAD, '');

/**
 * A resumed snapshot may have missed rows that changed before `until`, so those changes must be sent whole. Every offset
 * says so until the stream is past it.
 */
export function withToastReread(offset: OffsetMap, until: Lsn): OffsetMap {
  const boundary = counter(offset, 'lsn_commit') ?? counter(offset, 'lsn') ?? 0;
  return boundary > until ? offset : withOwnState(offset, `reread=${until};${ownState(offset)}`);
}

/** Records the timeline, since an LSN means the same on two servers only up to their switch. Timeline 1 is implied. */
export function withTimeline(offset: OffsetMap, timeline: number): OffsetMap {
  return timeline > 1 ? { ...offset, ...TIMELINE_MEMBER.write(String(timeline)) } : offset;
}

/** Records that the offset's capture state allows for the DDL of all transactions before `xmin`. */
export function withComparedXmin(offset: OffsetMap, xmin: bigint | undefined): OffsetMap {
  return xmin === undefined ? offset : { ...offset, ...CATALOG_MEMBER.write(String(xmin)) };
}

/** Null if the offset does not say. */
export function comparedXmin(offset: OffsetMap | null): bigint | null {
  const text = CATALOG_MEMBER.read(offset) ?? '';
  return /^\d{1,18}$/.test(text) ? BigInt(text) : null;
}

/** Whether rows of a snapshot may have been sent after the offset, and so would be sent twice. */
export function mayRepeatRows(offset: OffsetMap | null, exactlyOnce: boolean): boolean {
  return !exactlyOnce && CLEAN_STOP_MEMBER.read(offset) === null;
}

export interface SnapshotPoint {
  /** Where streaming starts. */
  readonly lsn: Lsn;
  readonly xid: bigint;
  readonly micros: number;
  /** Set only for a snapshot in mid-stream. */
  readonly previousCommit?: Lsn | null;
}

export function snapshotOffset(point: SnapshotPoint, state: 'finished' | 'skipped'): OffsetMap {
  const position = { lsn: BigInt(point.lsn), txId: point.xid, ts_usec: BigInt(point.micros) };
  if (state === 'skipped') return position;
  return { ...position, snapshot: 'INITIAL', last_snapshot_record: true, snapshot_completed: true };
}

/** Debezium reads this offset as that of an unfinished snapshot, and ignores `progress`. */
export function unfinishedOffset(point: SnapshotPoint, progress: string): OffsetMap {
  const offset = { ...snapshotOffset(point, 'finished'), last_snapshot_record: false, snapshot_completed: false };
  return withOwnState(offset, SNAPSHOT + progress);
}

function interruptedSnapshot(offset: OffsetMap, lsn: Lsn): PostgresOffset['interrupted'] {
  const state = ownState(offset);
  if (!state.startsWith(SNAPSHOT)) return null;
  const point = { lsn, xid: BigInt(counter(offset, 'txId') ?? 0), micros: Number(counter(offset, 'ts_usec') ?? 0) };
  return { point, progress: state.slice(SNAPSHOT.length) };
}

export interface StreamPoint {
  /** The end of the last commit, or a later position between transactions. */
  readonly boundary: Lsn;
  readonly xid: number | null;
  readonly micros: number;
  /** The last row sent of an open transaction. */
  readonly row: { readonly type: string; readonly lsn: Lsn; readonly countAtLsn: number } | null;
  readonly open: { readonly commitLsn: Lsn; readonly changes: number } | null;
}

export function streamOffset({ boundary, xid, micros, row, open }: StreamPoint, publication: string): OffsetMap {
  const lsn = BigInt(row?.lsn ?? boundary);
  const offset = {
    lsn,
    lsn_proc: lsn,
    lsn_commit: BigInt(boundary),
    ...(row && { lsn_events_processed: BigInt(row.countAtLsn) }),
    messageType: row?.type ?? 'COMMIT',
    ...(xid !== null && { txId: BigInt(xid) }),
    ts_usec: BigInt(micros),
  };
  // The count only holds for the publication that it was made under.
  return open ? withOwnState(offset, `tx;${open.commitLsn};${open.changes};${publication}`) : offset;
}

function counter(offset: OffsetMap, name: string): Lsn | null {
  const value = offset[name];
  if (value === undefined || value === null) return null;
  const whole = typeof value === 'bigint' || Number.isSafeInteger(value) ? BigInt(value) : -1n;
  if (whole >= 0n && whole < 2n ** 63n) return toLsn(whole);
  throw postgresError.INVALID_POSTGRES_OFFSET(
    `The offset's ${name} must be a whole number, and not negative, but is ${value}.`,
  );
}

function deliveredPart(offset: OffsetMap, publication: string): DeliveredPart | null {
  const [, commitLsn, changes, countedUnder] = /^tx;(\d+);(\d+);(.*)$/s.exec(ownState(offset)) ?? [];
  if (commitLsn && countedUnder === publication)
    return { commitLsn: toLsn(BigInt(commitLsn)), changes: Number(changes) };
  return deliveredByDebezium(offset);
}

export function readOffset(offset: OffsetMap, publication: string): PostgresOffset {
  const timeline = Number(TIMELINE_MEMBER.read(offset)) || 1;
  const [, rereadUntil] = REREAD.exec(sealedText(offset)) ?? [];
  const [processed, committed] = [counter(offset, 'lsn_proc'), counter(offset, 'lsn_commit')];
  const latest = processed ?? counter(offset, 'lsn') ?? committed;
  if (latest === null)
    throw postgresError.INVALID_POSTGRES_OFFSET('The offset has no lsn. Give it one, or delete the offset.');
  const isSet = (name: string): boolean => String(offset[name]) === 'true';
  const kind = isSet('snapshot') ? 'INITIAL' : String(offset.snapshot).toUpperCase();
  const unfinished = kind === 'INITIAL' && !isSet('last_snapshot_record') && !isSet('snapshot_completed');
  const isOwn = ownState(offset) !== '';
  // A snapshot that Debezium began on an existing slot has moved lsn past changes that nobody has sent.
  const lsnIsAhead = (unfinished && !isOwn) || (processed === null && (kind === 'BLOCKING' || kind === 'INCREMENTAL'));
  const isBoundary = offset.messageType === undefined || offset.messageType === 'COMMIT';
  return {
    snapshot: unfinished ? 'unfinished' : 'finished',
    hadBlockingSnapshot: kind === 'BLOCKING' && !isSet('snapshot_completed'),
    resumeLsn: lsnIsAhead ? null : (committed ?? latest),
    limitLsn: laterLsn(latest, committed ?? 0),
    limitIsRow: !isBoundary && !isOwn,
    previousCommit: committed,
    delivered: deliveredPart(offset, publication),
    interrupted: unfinished ? interruptedSnapshot(offset, latest) : null,
    rereadUntil: rereadUntil ? toLsn(BigInt(rereadUntil)) : null,
    timeline,
  };
}

export function checkOffsets(topicPrefix: string, offsets: readonly SourceOffset[]): void {
  for (const { partition, offset } of offsets) {
    // Any partition may be removed: one from an earlier topic.prefix too.
    if (offset === null || (partition.server === topicPrefix && TABLES_MEMBER.name in partition)) continue;
    if (!isPosition({ partition, offset }, topicPrefix)) {
      throw postgresError.INVALID_POSTGRES_OFFSET(
        `The connector's partition is {"server":"${topicPrefix}"}, after its topic.prefix.`,
      );
    }
    for (const name of COUNTERS) counter(offset, name);
    readOffset(offset, '');
  }
}
