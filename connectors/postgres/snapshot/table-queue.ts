import type { ConnectError } from 'penstock/api';
import pg from 'pg';
import { Condition } from '#src/support/waiting.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';
import type { Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import { QueryRows } from '../server/query-rows.js';
import { emitUtf8 } from '../types/codec.js';
import { rootType } from '../types/mapping.js';
import type { TableProgress } from './progress.js';
import type { TableScan } from './scan.js';
import type { OpenTable, RowSource } from './snapshot-reader.js';
import { readClock } from './transaction.js';

const { INT2, INT4, INT8 } = pg.types.builtins;
const INTEGERS_BY_WIDTH: readonly number[] = [INT2, INT4, INT8];
/** For this long, the worker's clock carries a reading of the server's forward. */
const CLOCK_READING_LIFE_MS = 1000;
/** The planner takes a table that was never analysed to have ten pages, which can hold about this many rows. */
const MAX_TINY_ROWS = 3000;

const isTiny = ({ estimatedRows }: TableProgress): boolean => estimatedRows !== null && estimatedRows <= MAX_TINY_ROWS;

function fits(resultOid: number, columnOid: number): boolean {
  const width = INTEGERS_BY_WIDTH.indexOf(resultOid);
  return resultOid === columnOid || (width >= 0 && width < INTEGERS_BY_WIDTH.indexOf(columnOid));
}

/** A select override can return anything, and the codecs trust their input. */
function checkResult({ table, mapping }: TableScan, fields: readonly pg.FieldDef[]): void {
  const refuse = (fault: string): ConnectError =>
    postgresError.INVALID_SELECT_OVERRIDE(
      `The SELECT for ${qualifiedName(table)} in snapshot.select.statement.overrides ${fault}.`,
    );
  const unknownField = fields.find((field) => !table.columns.some((column) => column.name === field.name));
  if (unknownField)
    throw refuse(`returns ${unknownField.name}, which is not a column of the table. Remove or rename it`);
  for (const mapped of [...mapping.key, ...mapping.value]) {
    const { name, type } = mapped.column;
    const field = fields.find((candidate) => candidate.name === name);
    if (!field && mapping.key.includes(mapped)) throw refuse(`lacks the key column ${name}. Add it`);
    if (field && mapped.codec.emit !== emitUtf8 && !fits(field.dataTypeID, rootType(type).oid)) {
      throw refuse(`returns ${name} as another type than the table's. Cast it to ${type.sql}`);
    }
  }
}

/** One table on a connection of its own. It stays a row behind, so that it knows the last row when it gives it. */
class TableCursor implements OpenTable {
  isDrained = false;
  private ahead: Tuple | null = null;

  constructor(
    readonly progress: TableProgress,
    readonly micros: number,
    private readonly rows: QueryRows,
  ) {}

  cellNames(): string[] {
    const { scan } = this.progress;
    if (scan.override !== null || scan.selection !== null) checkResult(scan, this.rows.fields);
    return this.rows.fields.map((field) => field.name);
  }

  /** Whether `next` has a row. Throws if the query has failed. */
  hasRow(): boolean {
    if (this.isDrained) return false;
    this.ahead ??= this.rows.next();
    const isOver = this.rows.isDrained();
    if (this.ahead) return isOver || this.rows.hasRow;
    if (isOver) {
      this.isDrained = true;
      this.progress.finish();
    }
    return false;
  }

  /** Call it only when `hasRow` is true. */
  next(): Tuple | null {
    const row = this.ahead;
    this.ahead = this.rows.next();
    this.isDrained = this.ahead === null;
    return row;
  }

  abandon(): void {
    this.rows.abandon();
  }
}

/** Starts scans on one connection. It remembers what it has asked and set, so that a tiny table takes one round trip. */
class Scanner {
  private clock = { micros: 0, readAt: Number.NEGATIVE_INFINITY };
  private followsHeap: boolean | null = null;

  constructor(private readonly connection: Connection) {}

  async open(progress: TableProgress, changed: Condition): Promise<TableCursor> {
    const { connection } = this;
    const { name, followsHeap } = progress.scan;
    if (performance.now() - this.clock.readAt > CLOCK_READING_LIFE_MS) {
      this.clock = { micros: await readClock(connection), readAt: performance.now() };
    }
    const micros = this.clock.micros + Math.floor(1000 * (performance.now() - this.clock.readAt));
    if (followsHeap !== this.followsHeap) {
      // Parallel workers speed up a sort, but would shuffle the heap's order.
      const workers = followsHeap ? '0' : 'DEFAULT';
      await connection.query('prepare a scan', `SET LOCAL max_parallel_workers_per_gather TO ${workers}`);
      this.followsHeap = followsHeap;
    }
    const rows = new QueryRows(connection, `read ${name}`, progress.query(), changed, isTiny(progress));
    return new TableCursor(progress, micros, rows);
  }
}

/** Reads tables in the order given, as many at once as it has connections. */
export class TableQueue implements RowSource {
  private readonly changed = new Condition();
  private readonly waiting: TableProgress[];
  private readonly scanners: readonly Scanner[];
  private readonly cursors = new Map<Scanner, TableCursor>();
  private current: TableCursor | null = null;

  constructor(
    private readonly scope: Scope,
    connections: readonly Connection[],
    tables: readonly TableProgress[],
  ) {
    this.scanners = connections.map((connection) => new Scanner(connection));
    this.waiting = [...tables];
  }

  get table(): OpenTable {
    return this.current as TableCursor;
  }

  async ready(): Promise<boolean> {
    for (;;) {
      await this.startIdleConnections();
      if (this.cursors.size === 0) return false;
      const open = [...this.cursors];
      const isReady = ([, cursor]: [Scanner, TableCursor]): boolean => cursor.hasRow() || cursor.isDrained;
      await this.changed.until(() => open.some(isReady), this.scope.signal);
      const turn = open.find(([, cursor]) => cursor.hasRow());
      if (!turn) continue;
      // To the back of the line, so that a quick table does not starve the others.
      this.cursors.delete(turn[0]);
      this.cursors.set(...turn);
      this.current = turn[1];
      return true;
    }
  }

  next(): Tuple | null {
    return this.current?.hasRow() ? this.current.next() : null;
  }

  abandon(): void {
    for (const cursor of this.cursors.values()) cursor.abandon();
  }

  private async startIdleConnections(): Promise<void> {
    for (const scanner of this.scanners) {
      if (this.cursors.get(scanner)?.isDrained === false) continue;
      this.cursors.delete(scanner);
      const progress = this.waiting.shift();
      if (!progress) continue;
      if (!isTiny(progress)) this.scope.log.info(`Reading ${progress.scan.name}`);
      this.cursors.set(scanner, await scanner.open(progress, this.changed));
    }
  }
}
