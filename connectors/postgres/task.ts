import {
  type Config,
  ContestedError,
  messageOf,
  type OffsetMap,
  type RowKey,
  type SnapshotRequest,
  type SourceBatch,
  type SourceOffset,
  type SourceTask,
  type SourceTaskContext,
  sleep,
  type TaskProgress,
} from 'penstock/api';
import { backoffMs } from '#src/support/backoff.js';
import { commonError, isRetriable } from '#src/support/error-codes.js';
import { Condition } from '#src/support/waiting.js';
import { SqlState, sqlState } from '../postgres-client/failures.js';
import { CatalogWatch } from './capture/capture.js';
import { MissingTables } from './capture/missing-tables.js';
import { CaptureStateStore } from './capture/state-store.js';
import { openScope, type Scope } from './config/scope.js';
import { postgresError } from './errors/error-codes.js';
import type { TaskBatch } from './events/batch.js';
import { EventContext } from './events/event-context.js';
import {
  BACKFILL_MEMBER,
  CLEAN_STOP_MEMBER,
  isPosition,
  type PostgresOffset,
  partitionOf,
  readOffset,
  withComparedXmin,
  withTimeline,
  withToastReread,
} from './position/stored-offset.js';
import { LazyConnection, withConnection } from './server/connection.js';
import { dropSlot } from './server/slot.js';
import { type StartupResult, startUp } from './startup.js';
import { StreamReader } from './stream/stream-reader.js';
import type { StreamRequests } from './stream/stream-requests.js';

const FIRST_RETRY_MS = 250;
const STREAM_CHECK_MS = 50;
const DROP_SLOT_TIMEOUT_MS = 3000;

/** Takes the snapshot, if one is due, and then streams. */
export class PostgresTask implements SourceTask {
  private readonly scope: Scope;
  private readonly events: EventContext;
  private readonly db: LazyConnection;
  private readonly partition: OffsetMap;
  private readonly stateStore: CaptureStateStore;
  private readonly missingTables: MissingTables;
  private started: StartupResult | null = null;
  private catalog: CatalogWatch | null = null;
  private unmarking: SourceBatch | null = null;
  /** A batch that waits for the parts of the capture state that its offset refers to. */
  private heldBatch: SourceBatch | null = null;
  private stream: StreamReader | null = null;
  private stored: PostgresOffset | null = null;
  private retries: number;

  private constructor(
    config: Config,
    private readonly context: SourceTaskContext,
  ) {
    this.scope = openScope(config, context);
    this.events = new EventContext(this.scope.settings, context.taskId);
    this.db = new LazyConnection(this.scope);
    this.partition = partitionOf(this.scope.settings['topic.prefix']);
    this.stateStore = new CaptureStateStore(this.scope.settings['topic.prefix']);
    this.missingTables = new MissingTables(this.scope.settings);
    this.retries = context.retries;
  }

  static async start(config: Config, context: SourceTaskContext): Promise<PostgresTask> {
    const task = new PostgresTask(config, context);
    try {
      const { scope, events, db } = task;
      const started = await startUp({ scope, events, db, context }, task.stateStore, async () => {
        const offset = await context.storedOffset(task.partition);
        task.remember(offset);
        task.unmarkCleanStop(offset);
        return offset;
      });
      task.started = started;
      task.missingTables.report(started.capture.plan);
      task.catalog = started.stream && new CatalogWatch(started.capture);
      if (!started.snapshot) await task.openStream(started);
      return task;
    } catch (error) {
      await task.close();
      throw task.withRetryPolicy(error);
    }
  }

  async poll(): Promise<SourceBatch> {
    try {
      this.scope.signal.throwIfAborted();
      const { unmarking } = this;
      this.unmarking = null;
      if (unmarking) return unmarking;
      const batch = this.heldBatch ?? (await this.readBatch());
      const unstoredParts = this.stateStore.takeUnstoredParts();
      // The held batch is stored at once too, which frees the parts that the previous offset referred to.
      this.heldBatch = unstoredParts.length > 0 ? { ...batch, storeNow: true } : null;
      return this.heldBatch ? { records: [], offsets: unstoredParts, storeNow: true } : batch;
    } catch (error) {
      throw this.withRetryPolicy(error);
    }
  }

  committed(offsets: readonly SourceOffset[]): void {
    for (const each of offsets) if (isPosition(each, this.scope.settings['topic.prefix'])) this.remember(each.offset);
    this.confirm();
  }

  markCleanStop(offsets: readonly SourceOffset[]): SourceOffset[] {
    const { settings } = this.scope;
    return offsets.flatMap((each) => {
      const offset = isPosition(each, settings['topic.prefix']) ? each.offset : null;
      const isInSnapshot =
        offset &&
        (readOffset(offset, settings['publication.name']).interrupted || BACKFILL_MEMBER.read(offset) !== null);
      return isInSnapshot ? { ...each, offset: { ...offset, ...CLEAN_STOP_MEMBER.write('') } } : [];
    });
  }

  report(): TaskProgress {
    const { snapshot, stream, capture } = this.started as StartupResult;
    const reader = this.stream?.backfill ?? snapshot?.reader;
    const phase = reader && !reader.isFinished ? 'snapshot' : stream ? 'streaming' : 'finished';
    return {
      phase,
      snapshot: reader?.report() ?? null,
      stream: this.stream?.report() ?? null,
      requestedSnapshots: this.stream?.requestedSnapshots ?? [],
      tables: capture.report(),
      problems: this.missingTables.report(capture.plan),
      pendingTables: [...new Set([...capture.pendingTables, ...(this.stream?.resentTables ?? [])])],
    };
  }

  async startSnapshot(request: SnapshotRequest, signal: AbortSignal): Promise<void> {
    await (await this.requests(signal)).startSnapshot(request, signal);
  }

  async cancelSnapshot(id: string, signal: AbortSignal): Promise<void> {
    await (await this.requests(signal)).cancelSnapshot(id, signal);
  }

  async resendRows(table: string, keys: readonly RowKey[], signal: AbortSignal): Promise<void> {
    await (await this.requests(signal)).resendRows(table, keys, signal);
  }

  async flush(signal: AbortSignal): Promise<void> {
    await (await this.requests(signal)).flush(signal);
  }

  private async requests(signal: AbortSignal): Promise<StreamRequests> {
    // The report says "streaming" from the snapshot's last row on, a moment before the stream is open.
    while (!this.stream && this.report().phase === 'streaming') {
      await sleep(STREAM_CHECK_MS, AbortSignal.any([signal, this.scope.signal]));
    }
    if (this.stream) return this.stream.requests;
    if (this.started?.stream) throw commonError.TASK_NOT_READY('The connector is still sending its first snapshot.');
    throw commonError.INVALID_SNAPSHOT(
      'With this snapshot.mode the connector streams no changes, and takes no requests. Reset its offsets to read its tables again.',
    );
  }

  async stop(): Promise<void> {
    const { scope } = this;
    await this.close();
    if (!scope.signal.aborted || !scope.settings['slot.drop.on.stop'] || !this.started?.stream) return;
    if (this.context.holdsLease?.() === false) return;
    const lastScope = { ...scope, signal: AbortSignal.timeout(DROP_SLOT_TIMEOUT_MS) };
    await withConnection(lastScope, 'sql', (db) => dropSlot(db, scope)).catch((error: unknown) =>
      scope.log.warn(`The replication slot ${scope.settings['slot.name']} was not dropped: ${messageOf(error)}`),
    );
  }

  private async readBatch(): Promise<SourceBatch> {
    const { records, offset: reached, storeNow, endsTransaction = false } = await this.read();
    const offset = reached && this.annotated(reached);
    if (records.length > 0) this.retries = 0;
    return { records, offsets: offset ? [{ partition: this.partition, offset }] : [], storeNow, endsTransaction };
  }

  private async read(): Promise<TaskBatch> {
    const started = this.started as StartupResult;
    const { opening, snapshot, stream } = started;
    if (this.stream && !opening) return this.stream.poll();
    const { settings, signal } = this.scope;
    if (opening) {
      this.started = { ...started, opening: null };
      return opening;
    }
    if (snapshot && !snapshot.reader.isFinished) {
      if (this.catalog?.isDue(null)) await this.catalog.check(null);
      this.scope.reportWait?.("Postgres to send the snapshot's next rows, which it may be sorting");
      return snapshot.poll();
    }
    if (stream) {
      await sleep(settings['streaming.delay.ms'], signal);
      await this.openStream(started);
    } else {
      await this.db.close();
      await new Condition().until(() => false, signal);
    }
    return this.read();
  }

  private async openStream({ stream, capture, backfill }: StartupResult): Promise<void> {
    if (!stream) return;
    const parts = { scope: this.scope, events: this.events, db: this.db, capture, context: this.context };
    this.stream = await StreamReader.open(parts, stream, backfill);
    this.confirm();
  }

  private annotated(offset: OffsetMap): OffsetMap {
    const { stream, timeline, capture } = this.started as StartupResult;
    if (!stream) return offset;
    const { rereadToastUntil } = stream;
    const position = rereadToastUntil === undefined ? offset : withToastReread(offset, rereadToastUntil);
    const compared = withComparedXmin(withTimeline(position, timeline), capture.lastComparison?.xmin);
    return { ...compared, ...this.stateStore.member(capture.state) };
  }

  /** The mark must be gone from Kafka before another record is sent. */
  private unmarkCleanStop(offset: OffsetMap | null): void {
    const { [CLEAN_STOP_MEMBER.name]: mark, ...unmarked } = offset ?? {};
    if (mark !== undefined)
      this.unmarking = { records: [], offsets: [{ partition: this.partition, offset: unmarked }], storeNow: true };
  }

  private remember(offset: OffsetMap | null): void {
    this.stored = offset && readOffset(offset, this.scope.settings['publication.name']);
  }

  /** Advances the slot to the stored offset, and never beyond it. */
  private confirm(): void {
    const { settings } = this.scope;
    const isManual =
      (settings['lsn.flush.mode'] ?? (settings['flush.lsn.source'] ? 'connector' : 'manual')) === 'manual';
    const lsn = this.stored?.snapshot === 'finished' ? this.stored.resumeLsn : null;
    // Some versions of Postgres would let an offset from before the slot's position move it backwards.
    if (!isManual && lsn !== null && lsn >= (this.started?.stream?.lsn ?? 0)) this.stream?.confirm(lsn);
  }

  private async close(): Promise<void> {
    const { snapshot, backfill } = this.started ?? {};
    await Promise.all([snapshot?.reader.close(), backfill?.close(), this.stream?.close(), this.db.close()]);
  }

  private withRetryPolicy(error: unknown): unknown {
    if (!isRetriable(error)) return error;
    const { 'errors.max.retries': limit, 'retriable.restart.connector.wait.ms': maxMs } = this.scope.settings;
    if (limit < 0 || this.retries < limit) {
      return Object.assign(error, { retryAfterMs: backoffMs(this.retries, FIRST_RETRY_MS, maxMs) });
    }
    const message = `${error.message} Gave up after ${limit} retries (errors.max.retries).`;
    return sqlState(error) === SqlState.objectInUse
      ? new ContestedError(message, { ...postgresError.codes.SLOT_IN_USE, cause: error })
      : postgresError.POSTGRES_RETRIES_EXHAUSTED(message, { cause: error });
  }
}
