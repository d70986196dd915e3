import { Condition } from '#src/support/waiting.js';
import { DATA_ROW, type MessageTap, tapMessages } from '../../postgres-client/pg-internals.js';
import type { Scope } from '../config/scope.js';
import { readDataRow, type Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import type { TableProgress } from './progress.js';
import type { OpenTable, RowSource } from './snapshot-reader.js';
import { compareCloseNumbers, readNumber, readTime, rowBytes, type SortKind, sortKind } from './sort-value.js';
import { readClock } from './transaction.js';

const FIRST_FETCH_ROWS = 8;
const FETCH_GROWTH = 4;

/** One of the tables of a merge: the rows that have been fetched from its SQL cursor, and are waiting their turn. */
class FetchedTable implements OpenTable {
  /** The first order column of the next row to be taken, as of the last `rankHead`. */
  rank = 0;
  /** How many rows of the cursor have been kept. */
  kept = 0;
  fetchRows = FIRST_FETCH_ROWS;
  bytes = 0;
  isCursorExhausted = false;
  isQueued = false;

  private rows: Tuple[] = [];
  private head = 0;
  private maxFetchRows = Number.POSITIVE_INFINITY;
  private readonly cell: number;
  private readonly kind: SortKind | null;
  private readonly nullRank: number;

  constructor(
    readonly progress: TableProgress,
    readonly micros: number,
    /** The index breaks ties with other tables, and names the cursor. */
    readonly index: number,
    /** How much to fetch at once, and to have in hand. */
    private readonly targetBytes: number,
  ) {
    const { order, terms } = progress.scan;
    this.cell = progress.leadingCell;
    this.kind = order[0] ? sortKind(order[0].type) : null;
    this.nullRank = terms[0]?.nulls === 'first' ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
  }

  get count(): number {
    return this.rows.length - this.head;
  }

  get isDrained(): boolean {
    return this.isCursorExhausted && this.count === 0;
  }

  /** Whether the next row can be taken, which needs knowing whether it is the table's last. */
  get canTake(): boolean {
    return this.isCursorExhausted || this.count > 1;
  }

  get needsFetch(): boolean {
    return !this.isCursorExhausted && (this.bytes < this.targetBytes || this.count < 2);
  }

  cellNames(): string[] {
    return this.progress.scan.columns.map((column) => column.name);
  }

  add(row: Tuple): void {
    this.rows.push(row);
    this.kept++;
    this.bytes += rowBytes(row);
  }

  take(): Tuple {
    const row = this.rows[this.head++] as Tuple;
    this.bytes -= rowBytes(row);
    if (this.count === 0) this.dropTakenRows();
    else this.rankHead();
    return row;
  }

  rankHead(): void {
    const row = this.rows[this.head] as Tuple;
    const start = row.start(this.cell);
    if (start < 0) this.rank = this.nullRank;
    else if (this.kind === 'time') this.rank = readTime(row.bytes, start, row.end(this.cell));
    else this.rank = readNumber(row.bytes, start, row.end(this.cell));
  }

  precedes(other: FetchedTable): boolean {
    if (this.rank !== other.rank) return this.rank < other.rank;
    const difference =
      this.kind === 'number'
        ? compareCloseNumbers(this.rows[this.head] as Tuple, this.cell, other.rows[other.head] as Tuple, other.cell)
        : 0;
    return difference === 0 ? this.index < other.index : difference < 0;
  }

  dropTakenRows(): void {
    this.rows = this.rows.slice(this.head);
    this.head = 0;
  }

  /** Sizes the next fetch by the rows of the last. */
  fetched(rows: number, bytes: number): void {
    const fitting = Math.floor((this.targetBytes * rows) / Math.max(1, bytes));
    this.fetchRows = Math.max(1, Math.min(fitting, FETCH_GROWTH * this.fetchRows, this.maxFetchRows));
  }

  limitFetches(rows: number): void {
    this.maxFetchRows = Math.min(this.maxFetchRows, rows);
  }
}

const TARGET_BYTES = { total: 4 << 20, min: 16 << 10, max: 256 << 10 };
/** A fetch is counted in rows, so one that meets much wider rows is cut off here. */
const MAX_BYTES = 32 << 20;

/** One FETCH in flight. */
interface Fetch {
  readonly table: FetchedTable;
  rows: number;
  bytes: number;
  widest: number;
  overflowed: boolean;
}

/** Reads sorted tables as one stream, in order of their first order columns, through SQL cursors on one connection. */
export class TableMerge implements RowSource {
  private readonly changed = new Condition();
  private readonly fetchQueue: FetchedTable[] = [];
  private tables: FetchedTable[] = [];
  /** A binary heap of the tables that have rows left. */
  private heap: FetchedTable[] = [];
  private current: FetchedTable | null = null;
  private tap: MessageTap | null = null;
  private fetch: Fetch | null = null;
  private room = MAX_BYTES;
  private isFetching = false;
  private failure: unknown = null;

  constructor(
    private readonly scope: Scope,
    private readonly connection: Connection,
    private readonly wanted: readonly TableProgress[],
  ) {}

  get table(): OpenTable {
    return this.current as FetchedTable;
  }

  async ready(): Promise<boolean> {
    if (!this.tap) await this.open();
    await this.until(() => this.heap[0]?.canTake ?? true);
    return this.heap.length > 0;
  }

  next(): Tuple | null {
    const { heap } = this;
    const table = heap[0];
    if (!table?.canTake) return null;
    const row = table.take();
    this.current = table;
    if (table.isDrained) {
      const last = heap.pop() as FetchedTable;
      if (last !== table) this.siftDown(last);
    } else {
      if (!table.isQueued && table.needsFetch) this.request(table);
      this.siftDown(table);
    }
    return row;
  }

  abandon(): void {
    this.fetchQueue.length = 0;
    this.tap?.discard();
  }

  private async open(): Promise<void> {
    const { connection, wanted } = this;
    this.scope.log.info(`Reading and merging ${wanted.map(({ scan }) => scan.name).join(', ')}`);
    const micros = await readClock(connection);
    await connection.query('prepare the scans', 'SET LOCAL cursor_tuple_fraction = 1');
    const { total, min, max } = TARGET_BYTES;
    const targetBytes = Math.max(min, Math.min(max, total / wanted.length));
    this.tables = wanted.map((progress, index) => new FetchedTable(progress, micros, index, targetBytes));
    for (const table of this.tables) await this.declare(table);
    this.tap = tapMessages(connection.client, DATA_ROW, () => this.receive());
    for (const table of this.tables) this.request(table);
    await this.until(() => this.tables.every((table) => table.canTake));
    for (const table of this.tables) {
      if (table.isDrained) table.progress.finish();
      else table.rankHead();
    }
    this.heap = this.tables.filter((table) => !table.isDrained).sort((one, other) => (one.precedes(other) ? -1 : 1));
  }

  private until(holds: () => boolean): Promise<void> {
    return this.changed.until(() => {
      if (this.failure) throw this.failure;
      return holds();
    }, this.scope.signal);
  }

  /** Puts `table` at the top of the heap, and lets it sink to its place. */
  private siftDown(table: FetchedTable): void {
    const { heap } = this;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && (heap[child + 1] as FetchedTable).precedes(heap[child] as FetchedTable)) child++;
      const earlier = heap[child] as FetchedTable;
      if (table.precedes(earlier)) break;
      heap[at] = earlier;
      at = child;
    }
    heap[at] = table;
  }

  private request(table: FetchedTable): void {
    table.isQueued = true;
    this.fetchQueue.push(table);
    if (this.isFetching) return;
    this.isFetching = true;
    this.runFetches().catch((error: unknown) => {
      this.failure = error;
      this.changed.notify();
    });
  }

  private async runFetches(): Promise<void> {
    for (let table = this.fetchQueue.shift(); table; table = this.fetchQueue.shift()) {
      await this.fetchFor(table);
      table.isQueued = false;
      if (table.needsFetch) this.request(table);
      this.changed.notify();
    }
    this.isFetching = false;
  }

  private async fetchFor(table: FetchedTable): Promise<void> {
    const fetch = { table, rows: 0, bytes: 0, widest: 0, overflowed: false };
    const asked = table.fetchRows;
    table.dropTakenRows();
    this.fetch = fetch;
    this.room = Math.max(MAX_BYTES / 8, MAX_BYTES - this.tables.reduce((sum, { bytes }) => sum + bytes, 0));
    await this.run(table, `FETCH ${asked} FROM merged_${table.index}`);
    if (fetch.overflowed) {
      // A cursor that can go back would have Postgres keep a copy of every table, for the sake of this rare case.
      await this.run(table, `CLOSE merged_${table.index}`);
      await this.declare(table);
      await this.run(table, `MOVE ${table.kept} FROM merged_${table.index}`);
      table.limitFetches(Math.floor(MAX_BYTES / 8 / fetch.widest));
    } else {
      table.isCursorExhausted = fetch.rows < asked;
    }
    table.fetched(fetch.rows, fetch.bytes);
  }

  private receive(): void {
    const { queue } = this.tap as MessageTap;
    const fetch = this.fetch as Fetch;
    while (queue.next()) {
      const bytes = queue.end - queue.start;
      fetch.overflowed ||= fetch.bytes > this.room;
      fetch.rows++;
      fetch.bytes += bytes;
      fetch.widest = Math.max(fetch.widest, bytes);
      if (!fetch.overflowed) fetch.table.add(readDataRow(queue.bytes, queue.start, queue.end));
    }
    this.changed.notify();
  }

  private declare(table: FetchedTable): Promise<unknown> {
    const { text, values } = table.progress.query();
    return this.run(table, `DECLARE merged_${table.index} NO SCROLL CURSOR FOR ${text}`, values);
  }

  private run(table: FetchedTable, sql: string, values?: unknown[]): Promise<unknown> {
    return this.connection.queryWithoutLimit(`read ${table.progress.scan.name}`, sql, values);
  }
}
