import { Condition } from '#src/support/waiting.js';
import { DATA_ROW, type MessageTap, tapMessages } from '../../postgres-client/pg-internals.js';
import type { Scope } from '../config/scope.js';
import { readDataRow, type Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import { FetchedTable } from './fetched-table.js';
import type { TableProgress } from './progress.js';
import type { OpenTable, RowSource } from './snapshot-reader.js';
import { readClock } from './transaction.js';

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
    await this.until(() => this.heap[0]?.isSettled ?? true);
    return this.heap.length > 0;
  }

  next(): Tuple | null {
    const { heap } = this;
    const table = heap[0];
    if (!table?.isSettled) return null;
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
    await this.until(() => this.tables.every((table) => table.isSettled));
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
      table.isFetchedOut = fetch.rows < asked;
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
