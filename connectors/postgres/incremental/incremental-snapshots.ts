import { type ConnectRecord, messageOf, type Report } from 'penstock/api';
import { backoffMs } from '#src/support/backoff.js';
import { isRetriable } from '#src/support/error-codes.js';
import type { TaskParts } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import { type NotificationData, Notifier } from '../events/notifier.js';
import { TableEvents } from '../events/table-events.js';
import type { StreamPosition } from '../position/stream-position.js';
import type { Begin, RowChange } from '../protocol/pgoutput.js';
import { Tuple, type TupleCell } from '../protocol/tuple.js';
import type { RelationShape } from '../relations/relation-shape.js';
import type { StreamedTable } from '../relations/streamed-table.js';
import type { NameMatcher } from '../signals/signal.js';
import { RESEND_ID, type SignalState, type SnapshotJob } from '../signals/signal-state.js';
import { type Chunk, ChunkReader } from './chunk-reader.js';

/** The rows of a chunk by their replica identity, which is how a change names its row. */
class RowIndex {
  /** For each cell of the chunk, its place in the relation's rows, or -1. */
  readonly streamedCells: readonly number[];
  private readonly identityCells: readonly number[];
  private readonly rows = new Map<string, TupleCell[][]>();

  constructor(
    readonly relation: RelationShape,
    cellNames: readonly string[],
    rows: Iterable<TupleCell[]>,
  ) {
    this.streamedCells = cellNames.map((name) => relation.cells.findIndex((column) => column.name === name));
    this.identityCells = this.streamedCells.flatMap((streamed, cell) =>
      relation.cells[streamed]?.inIdentity ? [cell] : [],
    );
    for (const row of rows) this.add(row);
  }

  add(row: TupleCell[]): void {
    const identity = this.identityOf(row);
    const alike = this.rows.get(identity);
    if (alike) alike.push(row);
    else this.rows.set(identity, [row]);
  }

  remove(like: readonly TupleCell[]): TupleCell[] | undefined {
    return this.rows.get(this.identityOf(like))?.pop();
  }

  private identityOf(row: readonly TupleCell[]): string {
    return JSON.stringify(this.identityCells.map((cell) => row[cell]));
  }
}

/**
 * A chunk that waits for the stream to pass the moment of its query. Meanwhile it takes on the changes that the query
 * did not see, so that its rows are neither older nor newer than the stream at the point where they are sent.
 */
class HeldChunk {
  readonly rows: Set<TupleCell[]>;
  private index: RowIndex | null = null;

  constructor(readonly chunk: Chunk) {
    this.rows = new Set(chunk.rows);
  }

  /** Whether the query missed what this transaction does to this table. */
  misses(oid: number, transaction: Begin | null): boolean {
    const { table, visibility, replayedLsn } = this.chunk;
    if (oid !== table.oid || !transaction || !visibility) return false;
    return replayedLsn === null ? !visibility.sees(transaction.xid) : transaction.commitLsn >= replayedLsn;
  }

  apply(relation: RelationShape, { kind, before, after }: RowChange): void {
    const old = before ?? after;
    if (kind === 'INSERT' || !old) return;
    if (this.index?.relation !== relation) this.index = new RowIndex(relation, this.chunk.cellNames, this.rows);
    const { index } = this;
    const row = index.remove(index.streamedCells.map((cell) => (cell < 0 ? null : old.text(cell))));
    if (!row) return;
    // A column that the change lacks may be out of date now. The change stands for the row.
    if (!after || index.streamedCells.includes(-1)) {
      this.rows.delete(row);
      return;
    }
    for (const [cell, streamed] of index.streamedCells.entries()) {
      const text = after.text(streamed);
      if (text !== undefined) row[cell] = text;
    }
    index.add(row);
  }
}

const RETRY_MS = 1000;
const UNSEEN_COMMIT_RETRY_MS = 20;

const namesOf = (jobs: readonly SnapshotJob[]): NotificationData => ({
  data_collections: jobs.map((job) => job.table).join(),
});

/** Reads the signalled tables a chunk at a time, while the stream goes on. It writes nothing to the database. */
export class IncrementalSnapshots {
  private readonly notifier: Notifier;
  private reader: ChunkReader | null = null;
  private held: HeldChunk | null = null;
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
    const { incremental: jobs, isPaused } = this.signalState.current;
    const stopped = jobs.filter((job) =>
      tables.length === 0 ? job.signalId !== RESEND_ID : tables.some((matches) => matches(job.table)),
    );
    if (!stopped[0]) return;
    const incremental = jobs.filter((job) => !stopped.includes(job));
    if (stopped[0] === jobs[0]) this.forgetCursor();
    this.signalState.update({ incremental, isPaused: isPaused && incremental.length > 0 });
    this.notifier.notify(records, 'ABORTED', tables.length > 0 ? namesOf(stopped) : {}, stopped[0].signalId);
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
    if (route.live && this.held?.misses(route.live.oid, this.position.open)) this.held.apply(shape, change);
  }

  /** Drops the chunk that is waiting, which is then read again. */
  dropHeldChunk(): void {
    this.held = null;
  }

  /** The table was truncated or may have a new shape, so a chunk from before that is read again. */
  tableChanged(oid: number): void {
    if (this.held?.misses(oid, this.position.open)) this.held = null;
  }

  /** Reads a chunk, or sends the one that the stream has caught up with. Call it only between transactions. */
  async step(records: ConnectRecord[]): Promise<void> {
    const [job] = this.signalState.current.incremental;
    if (!job || !this.isDue) return;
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

  private forgetCursor(): void {
    this.held = null;
    this.signalState.update({ cursor: null });
  }

  private async read(records: ConnectRecord[], job: SnapshotJob): Promise<HeldChunk | null> {
    const { scope, db, capture } = this.parts;
    const reader = this.reader?.job === job ? this.reader : new ChunkReader(scope, capture, job);
    this.reader = reader;
    let chunk: Chunk | null;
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
    this.finish(records, job, 'SQL_EXCEPTION');
  }

  private send(records: ConnectRecord[], job: SnapshotJob, { chunk, rows }: HeldChunk): void {
    const { scope, events } = this.parts;
    const { previousCommit, boundary } = this.position;
    const { cursor } = chunk;
    events.readClock();
    const sourceInfo = { micros: events.micros, xid: null, previousCommit, origin: null };
    const build = this.eventsOf(chunk).reads('incremental', sourceInfo, boundary);
    for (const row of rows) records.push(build(Tuple.of(row)));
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

  private finish(records: ConnectRecord[], job: SnapshotJob, status: string): void {
    const { incremental, cursor } = this.signalState.current;
    const outcome = {
      scanned_collection: job.table,
      total_rows_scanned: String(cursor?.rows ?? 0),
      ...namesOf(incremental),
      status,
    };
    this.notifier.notify(records, 'TABLE_SCAN_COMPLETED', outcome, job.signalId);
    if (incremental.length === 1) this.notifier.notify(records, 'COMPLETED', {}, job.signalId);
    this.signalState.update({ incremental: incremental.slice(1), cursor: null });
  }

  private eventsOf({ table, mapping, cellNames }: Chunk): TableEvents {
    if (this.output?.table !== table) {
      this.output = { table, events: new TableEvents(this.parts.events, mapping, cellNames) };
    }
    return this.output.events;
  }
}
