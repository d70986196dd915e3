// A backfill sends the rows of tables that are new, or have changed without events, while the stream waits.

import type { ConnectRecord, OffsetMap } from 'penstock/api';
import { backoffMs } from '#src/support/backoff.js';
import { isRetriable } from '#src/support/error-codes.js';
import type { TaskParts } from '../capture/capture.js';
import {
  type CapturedTable,
  fromSql,
  leafOids,
  rowConditions,
  sharesStream,
  streamedOids,
  whereSql,
  withLeaves,
} from '../capture/captured-table.js';
import { type BackfillState, hasWaitingLeaves, isPending, type TopicState, waitingOids } from '../capture/state.js';
import { qualifiedName } from '../config/filters.js';
import { postgresError } from '../errors/error-codes.js';
import type { IncrementalSnapshots } from '../incremental/incremental-snapshots.js';
import { BACKFILL_MEMBER, mayRepeatRows, type SnapshotPoint } from '../position/stored-offset.js';
import type { StreamPosition } from '../position/stream-position.js';
import { formatLsn, type Lsn, parseLsn } from '../protocol/lsn.js';
import { readServerInfo } from '../server/catalog.js';
import { Connection, type Queryable, withConnection } from '../server/connection.js';
import { mayMissAddedTables } from '../server/publication.js';
import { exportSnapshot } from '../server/slot.js';
import { type SnapshotCutoff, TxidSnapshot } from '../server/txid-snapshot.js';
import { openSnapshot } from '../snapshot/open.js';
import { ProgressText, parseProgress } from '../snapshot/progress.js';
import { type SnapshotReader, truncateRecords } from '../snapshot/snapshot-reader.js';
import { awaitFlush, beginSnapshot, lsnAfterSnapshot, withBounds } from '../snapshot/transaction.js';

const CHECK_INTERVAL_MS = 100;
const RETRY_MS = 2000;

/** What must be over before a table is read. */
interface BackfillWait {
  /** The stream must pass this LSN, so that no change from before the DDL follows the rows. */
  readonly lsn: Lsn;
  /** Transactions that wrote to the table before it was published. Only a snapshot that sees them has their changes. */
  readonly writers: ReadonlySet<string>;
}

interface TableLock {
  readonly oid: number;
  readonly transaction: string;
  /** Whether the lock would block the snapshot, or belongs to a prepared transaction, whose id here has changed. */
  readonly blocks: boolean;
}

function readWriteLocks(db: Queryable, oids: readonly number[]): Promise<TableLock[]> {
  return db.query(
    'look for open transactions',
    `SELECT relation AS oid, virtualtransaction AS transaction, mode = 'AccessExclusiveLock' OR pid IS NULL AS blocks
     FROM pg_locks WHERE locktype = 'relation' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND granted
       AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = ANY ($1::oid[])`,
    [oids],
  );
}

const locksOn = ({ leaves }: CapturedTable, locks: readonly TableLock[]): TableLock[] =>
  locks.filter((lock) => leaves.some(({ oid }) => oid === lock.oid));

/** The whole table after a truncate, and otherwise the leaves that are waiting. */
function partToRead(table: CapturedTable, state: TopicState): CapturedTable {
  const waiting = waitingOids(state);
  return state.resend === 'truncate' || waiting.size === 0 ? table : withLeaves(table, ({ oid }) => waiting.has(oid));
}

function pointOf({ lsn, xid, micros }: BackfillState): SnapshotPoint {
  return { lsn: parseLsn(lsn), xid: BigInt(xid), micros };
}

/** Goes on with the backfill that the stored offset is in, if any. It reads the slot, so the stream must not be open. */
export async function resumeBackfill(
  parts: TaskParts,
  offset: OffsetMap | null,
): Promise<{ reader: SnapshotReader; until: Lsn } | null> {
  const { scope, capture, db } = parts;
  const { backfill } = capture.state;
  if (!backfill) return null;
  const progress = parseProgress(BACKFILL_MEMBER.read(offset) ?? '') ?? new Map();
  return Connection.openFor(scope, async (tx) => {
    await beginSnapshot(tx, null);
    await capture.refreshIn(tx);
    const until = await lsnAfterSnapshot(db);
    const leaves = new Set(backfill.leaves);
    const tables = capture.plan.tables.flatMap((table) => {
      const state = capture.stateOf(table) as TopicState;
      const waiting = waitingOids(state);
      const part = withLeaves(table, ({ oid }) => leaves.has(oid) && !waiting.has(oid));
      return part.leaves.length > 0 && state.resend !== 'truncate' ? [part] : [];
    });
    const point = pointOf(backfill);
    const repeatsRows = mayRepeatRows(offset, parts.context.exactlyOnce);
    const interruption = { progress, repeatsRows, cutoff: backfill.cutoff, firstXid: point.xid, until };
    const request = { kind: 'backfill', tables, point, isAtStreamStart: true, interruption } as const;
    return { reader: await openSnapshot(parts, tx, request), until };
  });
}

interface StreamControl {
  /** Asks the server to report how far it has read the WAL. */
  askPosition(): void;
  /** Goes on from the present position in a new replication session. */
  reconnect(): Promise<void>;
}

/** Decides when each pending table can be read, and runs its backfill between the stream's transactions. */
export class Backfills {
  private running: { readonly reader: SnapshotReader; readonly progress: ProgressText } | null = null;
  /** A table's state is a new object whenever anything about it changes, and the wait then begins again. */
  private readonly waits = new WeakMap<TopicState, BackfillWait>();
  private notBefore = 0;

  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly incremental: IncrementalSnapshots,
    private readonly stream: StreamControl,
    resumed: SnapshotReader | null,
  ) {
    if (resumed) this.run(resumed);
  }

  get reader(): SnapshotReader | null {
    return this.running?.reader ?? null;
  }

  get isDue(): boolean {
    return this.running !== null || (this.parts.capture.pendingTables.size > 0 && performance.now() >= this.notBefore);
  }

  /** Call it only between transactions. Resolves to whether the next offset must be stored at once. */
  async step(records: ConnectRecord[]): Promise<boolean> {
    if (!this.running) return this.begin(records);
    const { reader } = this.running;
    await reader.pollInto(records);
    if (!reader.isFinished) return false;
    this.running = null;
    this.incremental.backfillEnded(reader.report());
    this.parts.capture.update({ backfill: null });
    return true;
  }

  offsetMembers(): OffsetMap {
    return this.running ? BACKFILL_MEMBER.write(this.running.progress.current()) : {};
  }

  private run(reader: SnapshotReader): void {
    this.running = { reader, progress: new ProgressText(reader.tables) };
  }

  private async begin(records: ConnectRecord[]): Promise<boolean> {
    const { scope, capture } = this.parts;
    const ready = await this.readyTables();
    this.notBefore = performance.now() + CHECK_INTERVAL_MS;
    const toSnapshot = new Set<TopicState>();
    for (const state of ready) {
      if (state.resend === 'truncate' || hasWaitingLeaves(state)) {
        toSnapshot.add(state);
      } else {
        this.incremental.resend(records, qualifiedName(state));
        capture.updateTables([state], () => ({ ...state, resend: null }));
      }
    }
    if (toSnapshot.size === 0) return false;
    const hasNewLeaves = [...toSnapshot].some(hasWaitingLeaves);
    if (hasNewLeaves && mayMissAddedTables(capture.catalog.server)) await this.stream.reconnect();
    try {
      await Connection.openFor(scope, async (tx) => {
        if (!(await this.open(records, tx, toSnapshot))) await tx.close();
      });
    } catch (error) {
      if (scope.signal.aborted || !isRetriable(error)) throw error;
      scope.log.warn(`${error.message} The snapshot is tried again.`);
      this.notBefore = performance.now() + backoffMs(0, RETRY_MS, RETRY_MS);
    }
    // No row may be sent before an offset is stored that records the backfill.
    return this.running !== null;
  }

  private async readyTables(): Promise<TopicState[]> {
    const { scope, capture, db } = this.parts;
    const pending = capture.plan.tables.flatMap((table) => {
      const state = capture.stateOf(table) as TopicState;
      const part = isPending(state) ? partToRead(table, state) : null;
      return part?.leaves.every(({ coverage }) => coverage) ? [{ state, part }] : [];
    });
    const due = pending.filter(({ state }) => (this.waits.get(state)?.lsn ?? 0) <= this.position.boundary);
    if (due.length === 0) return [];
    const locks = await readWriteLocks(db, leafOids(due.map(({ part }) => part)));
    // Once the writers have ended, the stream must pass their commits too.
    const haveWritersEnded = (part: CapturedTable, { writers }: BackfillWait): boolean =>
      writers.size > 0 && !locksOn(part, locks).some(({ transaction }) => writers.has(transaction));
    const fresh = due.filter(({ state, part }) => {
      const wait = this.waits.get(state);
      return !wait || haveWritersEnded(part, wait);
    });
    if (fresh.length > 0) {
      const lsn = await lsnAfterSnapshot(db);
      await awaitFlush(db, lsn, scope.signal);
      this.stream.askPosition();
      for (const { state, part } of fresh) {
        const isNewlyPublished = !this.waits.has(state) && hasWaitingLeaves(state);
        const writers = isNewlyPublished ? locksOn(part, locks) : [];
        this.waits.set(state, { lsn, writers: new Set(writers.map(({ transaction }) => transaction)) });
        if (writers.length > 0)
          scope.log.info(`The snapshot of ${qualifiedName(state)} waits for open transactions on it`);
      }
    }
    return due.flatMap(({ state, part }) => {
      const { lsn, writers } = this.waits.get(state) as BackfillWait;
      const isLocked = writers.size > 0 || locksOn(part, locks).some(({ blocks }) => blocks);
      return isLocked || lsn > this.position.boundary ? [] : [state];
    });
  }

  /** Begins the snapshot's transaction. Null if that would not see changes which the stream has already skipped. */
  private async beginWithCutoff(tx: Connection): Promise<SnapshotCutoff | null> {
    const { scope, capture } = this.parts;
    if (!capture.catalog.server.isStandby) {
      await beginSnapshot(tx, null);
      const visibility = await TxidSnapshot.read(tx);
      if (!this.position.recentCommits.areSeenBy(visibility)) return null;
      return { until: formatLsn(await lsnAfterSnapshot(tx)), visibility: visibility.text };
    }
    // A standby's snapshots do not list the running transactions, so only a slot ties one to the stream.
    return withConnection(scope, 'replication', async (replication) => {
      const exported = await exportSnapshot(replication, scope);
      if (!exported)
        throw postgresError.NO_SPARE_SLOT('A snapshot on a standby needs a spare slot. Raise max_replication_slots.');
      await beginSnapshot(tx, exported.name);
      return { until: formatLsn(exported.lsn), visibility: null };
    });
  }

  /** False if there is nothing to read after all. */
  private async open(records: ConnectRecord[], tx: Connection, ready: ReadonlySet<TopicState>): Promise<boolean> {
    const { parts, position } = this;
    const { capture } = parts;
    const cutoff = await this.beginWithCutoff(tx);
    if (!cutoff) return false;
    await capture.refreshIn(tx);
    const tables: CapturedTable[] = [];
    for (const table of capture.plan.tables) {
      const state = capture.stateOf(table) as TopicState;
      const part = ready.has(state) ? partToRead(table, state) : null;
      if (part && !(await this.needsTruncate(tx, table, part))) tables.push(part);
    }
    if (tables.length === 0) return false;
    const { nextXid, micros } = await readServerInfo(tx);
    const leaves = leafOids(tables);
    const backfill = { lsn: formatLsn(position.boundary), xid: String(nextXid), micros, cutoff, leaves };
    const point = { ...pointOf(backfill), previousCommit: position.previousCommit };
    this.run(await openSnapshot(parts, tx, { kind: 'backfill', tables, point, isAtStreamStart: true }));

    const truncated = tables.filter((table) => capture.stateOf(table)?.resend === 'truncate');
    records.push(...truncateRecords(parts, truncated, point));
    const seen = { ...cutoff, leaves: tables.flatMap((table) => (sharesStream(table) ? [] : streamedOids(table))) };
    capture.updateTables(tables, (state) => ({
      ...state,
      resend: state.resend === 'rows' && state.leaves.some(({ isWaiting }) => !isWaiting) ? 'rows' : null,
      leaves: state.leaves.map((leaf) => ({ ...leaf, isWaiting: false })),
    }));
    capture.update({ backfill, cutoffs: [...capture.state.cutoffs, seen] });
    this.incremental.dropHeldChunk();
    return true;
  }

  /** If a new partition's changes cannot be skipped, they repeat its rows, and without a key the duplicates stay. */
  private async needsTruncate(tx: Connection, table: CapturedTable, part: CapturedTable): Promise<boolean> {
    if (!sharesStream(part) || table.recordKey.length > 0) return false;
    const sql = `SELECT FROM ${fromSql(part)}${whereSql(rowConditions(await withBounds(tx, part)))} LIMIT 1`;
    const hasRows = (await tx.query(`read ${qualifiedName(table)}`, sql)).length > 0;
    return hasRows && this.parts.capture.resend(table, 'truncate', 'it has a new partition with rows, and no key');
  }
}
