import type { ConnectRecord, OffsetMap, RequestedSnapshot, StreamProgress } from 'penstock/api';
import { CatalogWatch, type TaskParts } from '../capture/capture.js';
import { BATCH_BYTES, BATCH_RECORDS, type TaskBatch } from '../events/batch.js';
import { checkHeldSlot } from '../position/start-plan.js';
import { partitionOf, streamOffset } from '../position/stored-offset.js';
import { StreamPosition, type StreamStart } from '../position/stream-position.js';
import { formatLsn, type Lsn } from '../protocol/lsn.js';
import { readServerInfo, type ServerInfo } from '../server/catalog.js';
import { Connection } from '../server/connection.js';
import { awaitFreeSlot, checkWithinWal, readSlot, readSlotXmin } from '../server/slot.js';
import type { SnapshotReader } from '../snapshot/snapshot-reader.js';
import { Backfills } from './backfill.js';
import { MessageDispatcher } from './dispatcher.js';
import { FrameReader } from './frame-reader.js';
import { HeartbeatRecords } from './heartbeats.js';
import { ReplicationStream } from './replication-stream.js';
import { SignalHandler } from './signal-handler.js';
import { StreamRequests } from './stream-requests.js';

/** A position that has moved without any record is reported no more often than this. */
const QUIET_OFFSET_INTERVAL_MS = 200;
/** The rows that share an LSN fit one page, but their large values need not. */
const MAX_BATCH_BYTES = 64 * 1024 * 1024;

async function openReplication(
  { scope, db }: TaskParts,
  lsn: Lsn,
): Promise<{ replication: ReplicationStream; server: ServerInfo }> {
  const connection = await Connection.open(scope, 'replication');
  let replication: ReplicationStream | undefined;
  try {
    const server = await readServerInfo(connection);
    checkWithinWal(scope.settings, server, lsn);
    replication = new ReplicationStream(scope, connection, server, db);
    await replication.start(lsn);
    checkHeldSlot(scope.settings, await readSlot(db, scope.settings), lsn);
    return { replication, server };
  } catch (error) {
    await (replication ?? connection).close();
    throw error;
  }
}

/** Turns the replication stream into batches of records. */
export class StreamReader {
  readonly requests: StreamRequests;
  private readonly dispatcher: MessageDispatcher;
  private readonly heartbeats: HeartbeatRecords;
  private readonly signals: SignalHandler;
  private readonly backfills: Backfills;
  private readonly frames: FrameReader;
  private readonly catalog: CatalogWatch;
  /** The sum of the revisions of the capture and the signals, as last seen. Both travel in the offset. */
  private revision = -1;
  /** Whether the offset differs from the last one that `poll` returned. */
  private hasNewOffset = false;
  private serverIsWaiting = false;
  /** Whether the last batch had its offset stored before this poll. */
  private hasStored = false;
  /** Whether records have gone out since the last batch that ended between transactions. */
  private owesTransactionEnd = false;
  private quietOffsetAt = Number.NEGATIVE_INFINITY;
  private xminReadAt = Number.NEGATIVE_INFINITY;
  private recordsRead = 0;
  private readAt = Date.now();
  /** The age of the last transaction when it was read, or zero if the last read found none. */
  private behindMs = 0;

  private constructor(
    private readonly parts: TaskParts,
    private replication: ReplicationStream,
    private readonly position: StreamPosition,
    stored: OffsetMap | null,
    backfill: SnapshotReader | null,
  ) {
    const askPosition = (): void => this.replication.askPosition();
    this.signals = new SignalHandler(parts, position, stored, askPosition);
    this.requests = new StreamRequests(parts, position, this.signals, askPosition);
    const control = { askPosition, reconnect: () => this.reconnect() };
    this.backfills = new Backfills(parts, position, this.signals.incremental, control, backfill);
    this.frames = new FrameReader(replication.queue);
    this.catalog = new CatalogWatch(parts.capture);
    this.dispatcher = new MessageDispatcher(parts, position, this.signals, this.frames);
    this.heartbeats = new HeartbeatRecords(parts.scope, parts.db);
  }

  /** `backfill` is the one that the last run left unfinished, if any. */
  static async open(parts: TaskParts, start: StreamStart, backfill: SnapshotReader | null): Promise<StreamReader> {
    const { scope, context } = parts;
    const stored = await context.storedOffset(partitionOf(scope.settings['topic.prefix']));
    const { replication, server } = await openReplication(parts, start.lsn);
    scope.log.info(`Streaming from ${formatLsn(start.lsn)} in the replication slot ${scope.settings['slot.name']}`);
    try {
      return new StreamReader(parts, replication, new StreamPosition(start, server), stored, backfill);
    } catch (error) {
      await replication.close();
      throw error;
    }
  }

  async poll(): Promise<TaskBatch> {
    const { position, catalog } = this;
    const { signalState } = this.signals;
    const records: ConnectRecord[] = [];
    if (this.hasStored) {
      this.requests.queue.stored();
      signalState.outcomesStored();
    }
    for (;;) {
      if (this.isXminDue) await this.readXmin();
      if (this.heartbeats.isDue) records.push(await this.heartbeats.beat());
      if (catalog.isDue(this.streamAt)) {
        await catalog.check(this.streamAt);
        signalState.forgetOldOutcomes();
      }
      const mustStore = (await this.stepSnapshots(records)) || this.isStoreAwaited;
      const mayWait = records.length === 0 && !mustStore && !this.snapshotsAreDue && !this.frames.hasLookedAhead;
      if (!this.isHeld && (!mayWait || (await this.replication.hasFrames()))) {
        const { sourceInfo } = position;
        await this.readFrames(records);
        const readChanges = position.open !== null || position.sourceInfo !== sourceInfo;
        this.noteLag(readChanges);
        if (readChanges) this.replication.restIfInBacklog(position.sourceInfo.micros);
      }
      const revision = this.parts.capture.revision + signalState.revision;
      if (position.takeMoved() || revision !== this.revision) this.hasNewOffset = true;
      this.revision = revision;
      const storeNow = this.serverIsWaiting || mustStore;
      const endsTransaction = position.isBetweenTransactions;
      const isDue = records.length > 0 || storeNow || (endsTransaction && this.owesTransactionEnd);
      if (!isDue && !this.isQuietOffsetDue()) continue;
      this.replication.throwIfGap();
      const offset = this.hasNewOffset || storeNow ? this.offset() : null;
      this.hasNewOffset = false;
      this.serverIsWaiting = false;
      this.hasStored = storeNow && offset !== null;
      this.owesTransactionEnd = !endsTransaction && (this.owesTransactionEnd || records.length > 0);
      this.recordsRead += records.length;
      return { records, offset, storeNow, endsTransaction };
    }
  }

  report(): StreamProgress {
    const { position, replication } = this;
    return {
      slot: this.parts.scope.settings['slot.name'],
      readLsn: formatLsn(position.boundary),
      confirmedLsn: replication.confirmed ? formatLsn(replication.confirmed) : null,
      lastCommitAt: position.commitMicros === null ? null : new Date(position.commitMicros / 1000).toISOString(),
      lagMs: Math.round(this.behindMs) + (replication.queue.isEmpty ? 0 : Date.now() - this.readAt),
      records: this.recordsRead,
      ...this.signals.report(),
    };
  }

  confirm(lsn: Lsn): void {
    this.replication.confirm(lsn);
  }

  get backfill(): SnapshotReader | null {
    return this.backfills.reader;
  }

  /** The `schema.table` names whose rows are being sent again beside the stream. */
  get resentTables(): string[] {
    return this.signals.resentTables;
  }

  get requestedSnapshots(): RequestedSnapshot[] {
    return this.signals.incremental.requested(this.backfill?.report());
  }

  async close(): Promise<void> {
    this.requests.queue.close();
    await Promise.all([this.replication.close(), this.signals.close(), this.backfill?.close()]);
  }

  /** Call it only between transactions. Whatever the old session has sent beyond the position is sent again. */
  private async reconnect(): Promise<void> {
    const { parts } = this;
    const { confirmed } = this.replication;
    this.replication.throwIfGap();
    await this.replication.close();
    await awaitFreeSlot(parts.db, parts.scope);
    this.replication = (await openReplication(parts, this.position.boundary)).replication;
    this.replication.confirm(confirmed);
    this.frames.restart(this.replication.queue);
  }

  private noteLag(readChanges: boolean): void {
    this.readAt = Date.now();
    this.behindMs = readChanges ? Math.max(0, this.readAt - this.position.sourceInfo.micros / 1000) : 0;
  }

  private offset(): OffsetMap | null {
    const { scope, events } = this.parts;
    const { point } = this.position;
    if (!point) return null;
    return {
      ...streamOffset(point, scope.settings['publication.name']),
      ...events.transaction?.offsetMembers(),
      ...this.signals.signalState.offsetMembers(),
      ...this.backfills.offsetMembers(),
    };
  }

  /** Whether a snapshot keeps the stream waiting. */
  private get isHeld(): boolean {
    return this.signals.holdsStream || this.backfills.reader !== null;
  }

  private get streamAt(): Lsn | null {
    return this.isHeld ? null : this.position.boundary;
  }

  private get snapshotsAreDue(): boolean {
    return this.position.isBetweenTransactions && (this.signals.isDue || this.backfills.isDue || this.requestsAreDue);
  }

  private get requestsAreDue(): boolean {
    return !this.isHeld && this.requests.isDue;
  }

  /** Whether someone waits to hear that what has been done is stored, and an offset could say so. */
  private get isStoreAwaited(): boolean {
    const { requests, signals, position } = this;
    const isAwaited = requests.queue.awaitsStore || signals.signalState.hasUnstoredOutcome;
    return isAwaited && position.isBetweenTransactions && position.point !== null;
  }

  /** Resolves to whether the next offset must be stored at once. */
  private async stepSnapshots(records: ConnectRecord[]): Promise<boolean> {
    const { signals, backfills } = this;
    if (!this.snapshotsAreDue) return false;
    if (this.requestsAreDue) return this.requests.step(records).then(() => false);
    if (!backfills.isDue || signals.holdsStream) return signals.step(records);
    // A running backfill's progress is part of the offset.
    if (backfills.reader) this.hasNewOffset = true;
    return backfills.step(records);
  }

  private isQuietOffsetDue(): boolean {
    if (!this.hasNewOffset || performance.now() - this.quietOffsetAt < QUIET_OFFSET_INTERVAL_MS) return false;
    this.quietOffsetAt = performance.now();
    return true;
  }

  private get isXminDue(): boolean {
    const intervalMs = this.parts.scope.settings['xmin.fetch.interval.ms'];
    return intervalMs > 0 && performance.now() - this.xminReadAt >= intervalMs;
  }

  private async readXmin(): Promise<void> {
    this.position.xmin = await readSlotXmin(this.parts.db, this.parts.scope.settings);
    this.xminReadAt = performance.now();
  }

  /**
   * Reads what is waiting, up to a batch. Batches should end at commits, where a Kafka transaction may end too: so one
   * that began inside a transaction ends with it, and one that is half full ends at the next commit.
   */
  private async readFrames(records: ConnectRecord[]): Promise<void> {
    const { position, dispatcher, frames } = this;
    const beganInside = !position.isBetweenTransactions;
    dispatcher.startBatch();
    let insertLsn: Lsn | null = null;
    for (let size = 0; size + dispatcher.addedBytes < MAX_BATCH_BYTES; ) {
      const hasRoom = size + dispatcher.addedBytes < BATCH_BYTES && records.length < BATCH_RECORDS;
      let message = hasRoom ? frames.next() : null;
      if (!message && insertLsn !== null && (await this.mayContinueAt(insertLsn))) message = frames.next();
      if (!message) return;
      size += frames.size;
      if (message.kind === 'keepalive') {
        position.keepalive(frames.lsn);
        this.serverIsWaiting ||= message.asksForReply;
        continue;
      }
      insertLsn = message.kind === 'INSERT' ? frames.lsn : null;
      const query = dispatcher.dispatch(records, message, frames.lsn);
      if (query) await query;
      if (message.kind !== 'commit') continue;
      if (beganInside || 2 * size >= BATCH_BYTES || 2 * records.length >= BATCH_RECORDS) return;
    }
  }

  /**
   * COPY gives many rows one LSN. No batch ends among them, so a task always resumes at the first, and a consumer can
   * count the repeats even in a table with no key. The wait is short, since at least the commit must follow.
   */
  private async mayContinueAt(lsn: Lsn): Promise<boolean> {
    for (;;) {
      const frame = this.frames.peek();
      if (frame) return frame.message.kind === 'keepalive' || (frame.message.kind === 'INSERT' && frame.lsn === lsn);
      await this.replication.hasFrames();
    }
  }
}
