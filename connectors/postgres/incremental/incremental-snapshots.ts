import {
  type ConnectRecord,
  messageOf,
  type Report,
  type RequestedSnapshot,
  type SnapshotProgress,
} from 'penstock/api';
import { backoffMs } from '#src/support/backoff.js';
import { isRetriable } from '#src/support/error-codes.js';
import { groupSnapshots } from '#src/support/resending.js';
import type { TaskParts } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import { type NotificationData, Notifier } from '../events/notifier.js';
import { TableEvents } from '../events/table-events.js';
import type { StreamPosition } from '../position/stream-position.js';
import type { RowChange } from '../protocol/pgoutput.js';
import { Tuple } from '../protocol/tuple.js';
import type { StreamedTable } from '../relations/streamed-table.js';
import type { NameMatcher } from '../signals/signal.js';
import { entryOf, RESEND_ID, type SignalState, type SnapshotJob } from '../signals/signal-state.js';
import { type Chunk, ChunkReader, type RangeChunk } from './chunk-reader.js';
import { HeldChunk } from './held-chunk.js';

const RETRY_MS = 1000;
const UNSEEN_COMMIT_RETRY_MS = 20;

const namesOf = (jobs: readonly SnapshotJob[]): NotificationData => ({
  data_collections: jobs.map((job) => job.table).join(),
});

/** Reads the signalled tables a chunk at a time, while the stream goes on. It writes nothing to the database. */
export class IncrementalSnapshots {
  private readonly notifier: Notifier;
  private reader: ChunkReader | null = null;
  private held: HeldChunk<RangeChunk> | null = null;
  /** The chunks that others have read, which take on the stream's changes in the same way. */
  private readonly othersHeld = new Set<HeldChunk>();
  /** The rows that each table's last backfill has sent. */
  private readonly backfilledRows = new Map<string, number>();
  /** Kept for as long as the table is the same, since each new schema costs the converter a compilation. */
  private output: { readonly table: CapturedTable; readonly events: TableEvents } | null = null;
  private notBefore = 0;

  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly signalState: SignalState,
    private readonly askPosition: () => void,
  ) {
    this.notifier = new Notifier(parts.scope, 'Incremental Snapshot');
  }

  get isDue(): boolean {
    const { incremental, isPaused } = this.signalState.current;
    const [job] = incremental;
    if (!job || isPaused) return false;
    // The changes of a table that waits for a backfill are passed over, and so could not put a chunk right.
    if (this.parts.capture.pendingTables.has(job.table)) return false;
    return this.held ? this.position.boundary >= this.held.chunk.lsn : performance.now() >= this.notBefore;
  }

  /** Reads the table from its first row, also if it is being sent again already. */
  resend(records: ConnectRecord[], table: string): void {
    const jobs = this.signalState.current.incremental;
    const index = jobs.findIndex((job) => job.signalId === RESEND_ID && job.table === table);
    if (index < 0) this.add(records, [{ signalId: RESEND_ID, table, filter: null, surrogateKey: null }]);
    if (index === 0) this.forgetCursor();
  }

  add(records: ConnectRecord[], jobs: readonly SnapshotJob[]): void {
    const incremental = [...this.signalState.current.incremental, ...jobs];
    this.signalState.update({ incremental });
    for (const type of ['STARTED', 'DATA_COLLECTIONS_RESOLVED']) {
      this.notifier.notify(records, type, namesOf(incremental), jobs[0]?.signalId);
    }
  }

  /** With no tables named, this stops all signalled snapshots. Resends go on, or their topics would stay outdated. */
  stop(records: ConnectRecord[], tables: readonly NameMatcher[]): void {
    const jobs = this.signalState.current.incremental;
    const stopped = jobs.filter((job) =>
      tables.length === 0 ? job.signalId !== RESEND_ID : tables.some((matches) => matches(job.table)),
    );
    if (!stopped[0]) return;
    this.remove(stopped);
    this.notifier.notify(records, 'ABORTED', tables.length > 0 ? namesOf(stopped) : {}, stopped[0].signalId);
  }

  /** Stops one snapshot, or forgets one that has ended. A table whose truncate is on its way must still be sent. */
  cancel(records: ConnectRecord[], id: string): void {
    const jobs = this.signalState.current.incremental.filter(({ signalId }) => signalId === id && id !== RESEND_ID);
    const stopped = jobs.filter(({ request }) => !request?.isBackfill);
    if (jobs.length === 0) this.signalState.dismiss(id);
    if (stopped.length === 0) return;
    this.remove(stopped);
    this.notifier.notify(records, 'ABORTED', namesOf(stopped), id);
  }

  private remove(stopped: readonly SnapshotJob[]): void {
    const { incremental: jobs, cursor, isPaused } = this.signalState.current;
    const incremental = jobs.filter((job) => !stopped.includes(job));
    if (stopped[0] === jobs[0]) this.forgetCursor();
    for (const job of stopped) this.signalState.end(job, 'cancelled', job === jobs[0] ? (cursor?.rows ?? 0) : 0);
    this.signalState.update({ incremental, isPaused: isPaused && incremental.length > 0 });
  }

  setPaused(records: ConnectRecord[], isPaused: boolean): void {
    const state = this.signalState.current;
    const [job] = state.incremental;
    if (!job || isPaused === state.isPaused) return;
    this.held = null;
    this.signalState.update({ isPaused });
    this.notifier.notify(records, isPaused ? 'PAUSED' : 'RESUMED', namesOf(state.incremental), job.signalId);
  }

  /** Call it for every change to a captured table. */
  rowChanged({ route, shape }: StreamedTable, change: RowChange): void {
    if (!route.live) return;
    if (this.held?.misses(route.live.oid, this.position.open)) this.held.apply(shape, change);
    if (this.othersHeld.size === 0) return;
    for (const held of this.othersHeld) if (held.misses(route.live.oid, this.position.open)) held.apply(shape, change);
  }

  /** Drops the chunks that are waiting, which are then read again. */
  dropHeldChunk(): void {
    this.held = null;
    this.othersHeld.clear();
  }

  /** The table was truncated or may have a new shape, so a chunk from before that is read again. */
  tableChanged(oid: number): void {
    if (this.held?.misses(oid, this.position.open)) this.held = null;
    for (const held of this.othersHeld) if (held.misses(oid, this.position.open)) this.release(held);
  }

  /** Keeps another reader's chunk up with the stream, until it is released or has to be read again. */
  hold(chunk: HeldChunk): void {
    this.othersHeld.add(chunk);
  }

  isHolding(chunk: HeldChunk): boolean {
    return this.othersHeld.has(chunk);
  }

  release(chunk: HeldChunk): void {
    this.othersHeld.delete(chunk);
  }

  /** Sends a delete for each of `absent`, which has only a key, and then the chunk's rows. */
  sendHeld(records: ConnectRecord[], { chunk, rows }: HeldChunk, absent: readonly Tuple[] = []): void {
    const { events } = this.parts;
    const { previousCommit, boundary } = this.position;
    events.readClock();
    const sourceInfo = { micros: events.micros, xid: null, previousCommit, origin: null };
    const table = this.eventsOf(chunk);
    for (const key of absent) table.absence(records, table.source(sourceInfo, boundary), key);
    const build = table.reads('incremental', sourceInfo, boundary);
    for (const row of rows) records.push(build(Tuple.of(row)));
  }

  backfillEnded({ tables = [] }: SnapshotProgress): void {
    for (const { table, rowsDone } of tables) this.backfilledRows.set(table, rowsDone);
  }

  /** Reads a chunk, or sends the one that the stream has caught up with. Call it only between transactions. */
  async step(records: ConnectRecord[]): Promise<void> {
    const [job] = this.signalState.current.incremental;
    if (!job || !this.isDue) return;
    // Such a job is due only once its backfill is over.
    if (job.request?.isBackfill) return this.finish(records, job, 'SUCCEEDED', this.backfilledRows.get(job.table));
    this.held ??= await this.read(records, job);
    if (!this.held) return;
    if (this.held.rows.size === 0 || this.isDue) this.send(records, job, this.held);
    else this.askPosition();
  }

  report(): Report | null {
    const { incremental, cursor, isPaused } = this.signalState.current;
    if (incremental.length === 0) return null;
    return {
      state: isPaused ? 'paused' : 'running',
      tables: incremental.map((job) => job.table),
      rowsDone: cursor?.rows ?? 0,
    };
  }

  /** `backfill` is the one that is running, if any. */
  requested(backfill: SnapshotProgress | undefined): RequestedSnapshot[] {
    const { incremental, cursor } = this.signalState.current;
    const open = incremental.flatMap((job, index) => {
      if (job.signalId === RESEND_ID) return [];
      const backfilled = job.request?.isBackfill && backfill?.tables?.find(({ table }) => table === job.table);
      if (backfilled) return entryOf(job, 'reading', backfilled.rowsDone);
      return index === 0 ? entryOf(job, 'reading', cursor?.rows ?? 0) : entryOf(job, 'waiting', 0);
    });
    return groupSnapshots([...this.signalState.outcomes, ...open]);
  }

  private forgetCursor(): void {
    this.held = null;
    this.signalState.update({ cursor: null });
  }

  private async read(records: ConnectRecord[], job: SnapshotJob): Promise<HeldChunk<RangeChunk> | null> {
    const { scope, db, capture } = this.parts;
    const reader = this.reader?.job === job ? this.reader : new ChunkReader(scope, capture, job);
    this.reader = reader;
    let chunk: RangeChunk | null;
    try {
      chunk = await db.use((connection) => reader.read(connection, this.signalState.current.cursor));
    } catch (error) {
      this.failed(records, job, error);
      return null;
    }
    if (!chunk) await capture.refresh();
    // A chunk must see every streamed commit, or its rows could be older than changes that have been sent.
    else if (!chunk.visibility || this.position.recentCommits.areSeenBy(chunk.visibility)) return new HeldChunk(chunk);
    this.notBefore = performance.now() + UNSEEN_COMMIT_RETRY_MS;
    return null;
  }

  /** A table that is sent again to put its topic right is never given up while it exists. */
  private failed(records: ConnectRecord[], job: SnapshotJob, error: unknown): void {
    const { scope, capture } = this.parts;
    scope.signal.throwIfAborted();
    if (isRetriable(error)) {
      scope.log.warn(`${error.message} The incremental snapshot tries again.`);
      this.notBefore = performance.now() + backoffMs(0, RETRY_MS, RETRY_MS);
      return;
    }
    if (job.signalId === RESEND_ID && capture.plan.tables.some((table) => qualifiedName(table) === job.table))
      throw error;
    scope.log.error(`The incremental snapshot of ${job.table} is given up. ${messageOf(error)}`);
    this.finish(records, job, 'SQL_EXCEPTION', undefined, messageOf(error));
  }

  private send(records: ConnectRecord[], job: SnapshotJob, held: HeldChunk<RangeChunk>): void {
    const { scope } = this.parts;
    const { chunk } = held;
    const { cursor } = chunk;
    this.sendHeld(records, held);
    this.held = null;
    this.signalState.update({ cursor });
    if (cursor && chunk.rows.length > 0 && this.notifier.isEnabled) {
      const progress = {
        last_processed_key: cursor.after?.join() ?? '',
        current_collection_in_progress: job.table,
        maximum_key: cursor.end.join(),
        ...namesOf(this.signalState.current.incremental),
      };
      this.notifier.notify(records, 'IN_PROGRESS', progress, job.signalId);
    }
    if (!chunk.isLast) return;
    scope.log.info(`Read ${cursor?.rows ?? 0} rows of ${job.table} incrementally`);
    this.finish(records, job, cursor ? 'SUCCEEDED' : 'EMPTY');
  }

  private finish(
    records: ConnectRecord[],
    job: SnapshotJob,
    status: string,
    rows = this.signalState.current.cursor?.rows ?? 0,
    error?: string,
  ): void {
    const { incremental } = this.signalState.current;
    const outcome = {
      scanned_collection: job.table,
      total_rows_scanned: String(rows),
      ...namesOf(incremental),
      status,
    };
    this.notifier.notify(records, 'TABLE_SCAN_COMPLETED', outcome, job.signalId);
    if (incremental.length === 1) this.notifier.notify(records, 'COMPLETED', {}, job.signalId);
    this.signalState.end(job, error === undefined ? 'finished' : 'failed', rows, error);
    this.signalState.update({ incremental: incremental.slice(1), cursor: null });
  }

  private eventsOf({ table, mapping, cellNames }: Chunk): TableEvents {
    if (this.output?.table !== table) {
      this.output = { table, events: new TableEvents(this.parts.events, mapping, cellNames) };
    }
    return this.output.events;
  }
}
