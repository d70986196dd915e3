import type { ConnectRecord, SnapshotProgress } from 'penstock/api';
import type { CapturedTable } from '../capture/captured-table.js';
import type { Scope } from '../config/scope.js';
import { BATCH_BYTES, BATCH_RECORDS } from '../events/batch.js';
import type { EventContext } from '../events/event-context.js';
import { Notifier } from '../events/notifier.js';
import type { SnapshotMarker, SourceInfo } from '../events/source-block.js';
import { TableEvents } from '../events/table-events.js';
import { allowingNulls, mapTable, requiredCells, type TableMapping } from '../events/table-mapping.js';
import type { SnapshotPoint } from '../position/stored-offset.js';
import type { Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import type { TableProgress } from './progress.js';
import { rowBytes } from './sort-value.js';
import { timestampOf } from './timestamps.js';

/**
 * How long a batch waits for the next table's rows. A batch for each small table would cost several requests to Kafka
 * and a stored position each.
 */
const GATHER_MS = 20;

/** Watches an initial or blocking snapshot, and announces what each of its batches has brought about. */
export class SnapshotNotifications {
  private readonly notifier: Notifier;
  private readonly begun = new Set<TableProgress>();
  private names: string | null = null;
  private unfinished: Set<TableProgress> | null = null;

  constructor(scope: Scope) {
    this.notifier = new Notifier(scope, 'Initial Snapshot');
  }

  /** Call it after each poll of the snapshot, with that poll's records. */
  append(records: ConnectRecord[], { tables, isFinished }: Pick<SnapshotReader, 'tables' | 'isFinished'>): void {
    const { notifier } = this;
    if (!notifier.isEnabled) return;
    this.names ??= tables.map(({ scan }) => scan.name).join();
    const all = { data_collections: this.names };
    if (!this.unfinished) {
      this.unfinished = new Set(tables);
      notifier.notify(records, 'STARTED');
      notifier.notify(records, 'DATA_COLLECTIONS_RESOLVED', all);
    }
    for (const table of this.unfinished) {
      const { name } = table.scan;
      const isDone = table.isFinished || isFinished;
      if ((isDone || table.rows > 0) && !this.begun.has(table)) {
        this.begun.add(table);
        notifier.notify(records, 'IN_PROGRESS', { current_collection_in_progress: name, ...all });
      }
      if (!isDone) continue;
      this.unfinished.delete(table);
      const outcome = { scanned_collection: name, total_rows_scanned: String(table.rows), ...all, status: 'SUCCEEDED' };
      notifier.notify(records, 'TABLE_SCAN_COMPLETED', outcome);
    }
    if (isFinished) notifier.notify(records, 'COMPLETED');
  }
}

/** A table that is being read. */
export interface OpenTable {
  readonly progress: TableProgress;
  /** The server's time when the reading began. */
  readonly micros: number;
  /** Whether the row that was taken last is the table's last. */
  readonly isDrained: boolean;
  /** Call it only once a row has arrived. */
  cellNames(): string[];
}

/** The rows of several tables. A source marks only empty tables as finished, and its reader marks the others. */
export interface RowSource {
  /** Waits until `next` has a row. False when there are no more. */
  ready(): Promise<boolean>;
  /** Null when no row is waiting. */
  next(): Tuple | null;
  /** The table of the row that `next` returned last. */
  readonly table: OpenTable;
  /** Discards further rows, so that the connections can be closed. */
  abandon(): void;
}

type Builder = ReturnType<TableEvents['reads']>;

/** Turns one table's rows into records, and counts them. */
class TableOutput {
  private builder!: (marker: SnapshotMarker) => Builder;
  private middle!: Builder;
  private readonly cellNames: readonly string[];
  /** The NOT NULL cells to check, if the scan may give rows that the table's constraints would not allow today. */
  private requiredCells: readonly number[] = [];
  private shape: CapturedTable;

  constructor(
    readonly progress: TableProgress,
    private readonly parts: SnapshotParts,
    private readonly table: OpenTable,
    private readonly maxTimestamp = parts.maxTimestamps.get(progress),
  ) {
    this.cellNames = table.cellNames();
    this.shape = progress.scan.table;
    this.layOut(progress.scan.mapping);
  }

  record(row: Tuple, marker: SnapshotMarker): ConnectRecord {
    const { progress, maxTimestamp } = this;
    if (row.hasNullIn(this.requiredCells)) {
      this.shape = allowingNulls(this.shape, row, this.cellNames);
      this.layOut(mapTable(this.parts.scope, this.shape));
    }
    progress.sent(row);
    const timestamp = maxTimestamp === undefined ? null : timestampOf(row, progress.leadingCell, maxTimestamp);
    return (marker === 'true' ? this.middle : this.builder(marker))(row, timestamp);
  }

  private layOut(mapping: TableMapping): void {
    const { events, point } = this.parts;
    const { scan, rewind } = this.progress;
    const tableEvents = new TableEvents(events, mapping, this.cellNames);
    const sourceInfo = sourceInfoAt(point, this.table.micros);
    this.builder = (marker) => tableEvents.reads(marker, sourceInfo, point.lsn);
    this.middle = this.builder('true');
    const readsTableAlone = rewind === null && scan.override === null && scan.selection === null;
    this.requiredCells = readsTableAlone ? [] : requiredCells(mapping, this.cellNames);
  }
}

function sourceInfoAt({ xid, previousCommit = null }: SnapshotPoint, micros: number): SourceInfo {
  return { micros, xid, previousCommit, xmin: null, origin: null };
}

/** The records that empty the tables' topics before a snapshot at `point`. */
export function truncateRecords(
  { scope, events }: Pick<SnapshotParts, 'scope' | 'events'>,
  tables: readonly CapturedTable[],
  point: SnapshotPoint,
): ConnectRecord[] {
  const records: ConnectRecord[] = [];
  events.readClock();
  for (const table of tables) {
    const tableEvents = new TableEvents(events, mapTable(scope, table), []);
    tableEvents.truncate(records, tableEvents.source(sourceInfoAt(point, point.micros), point.lsn));
  }
  return records;
}

interface SnapshotParts {
  readonly scope: Scope;
  readonly events: EventContext;
  readonly point: SnapshotPoint;
  /** The connections share one MVCC snapshot. The reader closes them. */
  readonly connections: readonly Connection[];
  readonly tables: readonly TableProgress[];
  /** The sources of the unfinished tables, in the order in which to read them. */
  readonly sources: readonly RowSource[];
  /** The tables whose first row may be marked as the snapshot's first. */
  readonly firstTables: ReadonlySet<TableProgress>;
  /** For each table whose records get their row's time as timestamp, the latest timestamp that its topic accepts. */
  readonly maxTimestamps: ReadonlyMap<TableProgress, number>;
  readonly advice: readonly string[];
}

/** Turns the rows of a snapshot into batches of records. It knows nothing of offsets. */
export class SnapshotReader {
  isFinished = false;
  readonly notifications: SnapshotNotifications;
  private readonly sources: RowSource[];
  private readonly outputs = new Map<OpenTable, TableOutput>();
  /** A table's last row waits until it is known whether it is also the snapshot's last. */
  private held: { readonly output: TableOutput; readonly row: Tuple } | null = null;
  private hasSent: boolean;
  /** A call of the first source's `ready` that has outlasted the last batch. */
  private readying: Promise<boolean> | null = null;

  constructor(private readonly parts: SnapshotParts) {
    this.notifications = new SnapshotNotifications(parts.scope);
    this.sources = [...parts.sources];
    this.hasSent = parts.tables.some((table) => table.rows > 0);
  }

  /** The tables' progress counts exactly the records that `poll` has returned. */
  get tables(): readonly TableProgress[] {
    return this.parts.tables;
  }

  /** The next records. Only the last batch, after which `isFinished` is true, may be empty. */
  async poll(): Promise<ConnectRecord[]> {
    const { events, scope } = this.parts;
    const records: ConnectRecord[] = [];
    for (let source = this.sources[0]; source; source = this.sources[0]) {
      const readying = this.readying ?? source.ready();
      this.readying = null;
      if (await readying) {
        await this.gather(records, source);
        if (records.length > 0) return records;
      } else {
        this.sources.shift();
      }
    }
    await this.close();
    events.readClock();
    this.release(records, true);
    this.isFinished = true;
    scope.log.info('Finished the snapshot');
    return records;
  }

  /** Adds the next records, and the notifications that they bring about. */
  async pollInto(records: ConnectRecord[]): Promise<void> {
    records.push(...(await this.poll()));
    this.notifications.append(records, this);
  }

  report(): SnapshotProgress {
    const { tables, advice } = this.parts;
    return { state: this.isFinished ? 'finished' : 'running', tables: tables.map((table) => table.report()), advice };
  }

  async close(): Promise<void> {
    for (const source of this.sources) source.abandon();
    await Promise.all(this.parts.connections.map((connection) => connection.close()));
  }

  /** Fills the batch from a source that is ready, and goes on into further tables if they come quickly. */
  private async gather(records: ConnectRecord[], source: RowSource): Promise<void> {
    let bytes = this.fill(records, source, 0);
    const hasRoomAfterTable = (): boolean =>
      this.held !== null && bytes < BATCH_BYTES && records.length < BATCH_RECORDS;
    if (!hasRoomAfterTable()) return;
    let timer: NodeJS.Timeout | undefined;
    const timeUp = new Promise<false>((resolve) => {
      timer = setTimeout(resolve, GATHER_MS, false);
    });
    do {
      this.readying = source.ready();
      // A failure is left for the next poll, after these records have been sent.
      if (!(await Promise.race([timeUp, this.readying.catch(() => false)]))) break;
      this.readying = null;
      bytes = this.fill(records, source, bytes);
    } while (hasRoomAfterTable());
    clearTimeout(timer);
  }

  /** Takes the rows that are waiting. Returns the batch's bytes with them. */
  private fill(records: ConnectRecord[], source: RowSource, bytesSoFar: number): number {
    this.parts.events.readClock();
    let bytes = bytesSoFar;
    while (bytes < BATCH_BYTES && records.length < BATCH_RECORDS) {
      const row = source.next();
      if (!row) break;
      bytes += rowBytes(row);
      const { table } = source;
      const output = this.outputs.get(table) ?? this.openOutput(table);
      if (this.held) this.release(records, false);
      if (table.isDrained) {
        this.held = { output, row };
        this.outputs.delete(table);
      } else {
        records.push(
          output.record(row, output.progress.rows > 0 ? 'true' : this.firstOr(output, 'first_in_data_collection')),
        );
      }
    }
    return bytes;
  }

  private openOutput(table: OpenTable): TableOutput {
    const output = new TableOutput(table.progress, this.parts, table);
    this.outputs.set(table, output);
    return output;
  }

  private release(records: ConnectRecord[], isLast: boolean): void {
    if (!this.held) return;
    const { output, row } = this.held;
    const { progress } = output;
    this.held = null;
    records.push(output.record(row, isLast ? 'last' : this.firstOr(output, 'last_in_data_collection')));
    progress.finish();
    this.parts.scope.log.info(`Read ${progress.rows} rows of ${progress.scan.name}`);
  }

  /** As in Debezium, no row is `first` if the first table is empty. */
  private firstOr({ progress }: TableOutput, marker: SnapshotMarker): SnapshotMarker {
    const isFirst = !this.hasSent && this.parts.firstTables.has(progress);
    this.hasSent = true;
    return isFirst ? 'first' : marker;
  }
}
