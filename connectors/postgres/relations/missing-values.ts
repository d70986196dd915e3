// Finds the values that Postgres leaves out of a change: large ones that an update left alone, and generated columns.

import pg from 'pg';
import { isRetriable } from '#src/support/error-codes.js';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import type { TaskParts } from '../capture/capture.js';
import { type CapturedColumn, type CapturedTable, fromSql } from '../capture/captured-table.js';
import { isHidden } from '../capture/columns.js';
import { accessProblems } from '../capture/table-problems.js';
import { qualifiedName } from '../config/filters.js';
import { throwProblems } from '../config/settings.js';
import type { TableMapping } from '../events/table-mapping.js';
import type { Relation, RowChange } from '../protocol/pgoutput.js';
import { Tuple, type TupleCell, UNCHANGED_CELL } from '../protocol/tuple.js';
import { scanColumn } from '../snapshot/scan.js';
import { comparison } from '../snapshot/scan-query.js';
import { rootType } from '../types/mapping.js';
import { maskOf } from '../types/masks.js';
import type { RelationShape, StreamColumn } from './relation-shape.js';

const MAX_FETCH_BYTES = 4 << 20;
/** Until the width of the values is known, few rows are asked for. */
const FETCH_GROWTH = 4;

/** The cells of a change's new row that are to be read from the table. */
interface MissingCells {
  readonly cells: readonly number[];
  /** Whether no earlier record has these cells, so that they are read even from a later version of the row. */
  readonly isRequired: boolean;
}

const NONE_MISSING: MissingCells = { cells: [], isRequired: false };
const signatureOf = ({ cells, isRequired }: MissingCells): string => `${isRequired}${cells}`;

/** The columns of `unnest`, each a parameter that has one cell of every row. */
function unnestSql(count: number): string {
  const indexes = [...Array(count).keys()];
  const arrays = indexes.map((index) => `$${index + 1}::text[]`);
  return `unnest(${arrays.join(', ')}) WITH ORDINALITY AS given (${indexes.map((index) => `c${index}`).join(', ')}, n)`;
}

const byColumn = (rows: readonly TupleCell[][], cells: readonly number[]): TupleCell[][] =>
  cells.map((cell) => rows.map((row) => row[cell] ?? null));

/** Completes the changes of one relation, many to a query. */
export class MissingValues {
  private readonly completed = new WeakMap<RowChange, RowChange>();
  private readonly cells: readonly StreamColumn[];
  private readonly computed: readonly number[];
  /** Generated columns that cannot be computed here, and are read like large values. */
  private readonly untrusted: readonly number[];
  private readonly inputs: readonly number[];
  /** The unchanged cells that are always read, and those that are read when a consumer may lack the row. */
  private readonly wanted: { readonly always: readonly number[]; readonly forNewRows: readonly number[] };
  private readonly withoutPlaceholder: ReadonlySet<number>;
  private readonly keyCells: readonly number[];
  /** The cells by which a row is looked up in the table. Empty if there are none. */
  private readonly lookup: readonly number[];
  private fetchRows = 1;

  constructor(
    private readonly parts: TaskParts,
    private readonly relation: Relation,
    private readonly live: CapturedTable | null,
    private readonly shape: RelationShape,
    mapping: TableMapping,
  ) {
    const { cells } = shape;
    const where = (holds: (column: StreamColumn, cell: number) => unknown): number[] =>
      cells.flatMap((column, cell) => (holds(column, cell) ? [cell] : []));
    this.cells = cells;
    this.computed = where(({ isComputed, now }) => isComputed && now?.generation?.isTrusted);
    this.untrusted = where(({ isComputed, now }) => isComputed && !now?.generation?.isTrusted);
    const inputNumbers = new Set(this.computed.flatMap((cell) => cells[cell]?.now?.generation?.inputs ?? []));
    this.inputs = where(({ now }) => now && inputNumbers.has(now.number));
    const placeholders = new Map(mapping.value.map(({ column, codec }) => [column.name, codec.unavailable]));
    const isSent = ({ name, rules }: StreamColumn): boolean => placeholders.has(name) && maskOf(rules)?.kind !== 'mask';
    this.withoutPlaceholder = new Set(where((column) => isSent(column) && placeholders.get(column.name) === undefined));
    const forNewRows = where(
      (column, cell) => !column.isComputed && column.now && (isSent(column) || this.inputs.includes(cell)),
    );
    const isNeeded = (cell: number): boolean => this.inputs.includes(cell) || this.withoutPlaceholder.has(cell);
    const always = parts.scope.settings.readsUnchangedValues ? forNewRows : forNewRows.filter(isNeeded);
    this.wanted = { always, forNewRows };
    this.keyCells = where(({ name, inIdentity }) => inIdentity && shape.recordKey.includes(name));
    const lookup = where(({ name, inIdentity }) =>
      shape.key.length > 0 ? shape.key.includes(name) : inIdentity && relation.identity !== 'f',
    );
    this.lookup = live && lookup.every((cell) => cells[cell]?.now && !cells[cell].isComputed) ? lookup : [];
  }

  /** The cells that a completed row still lacks, and that have no placeholder. A later change will have them. */
  unknownCells(row: Tuple): number[] {
    return this.cells.flatMap(({ isComputed }, cell) =>
      row.start(cell) === UNCHANGED_CELL && (isComputed || this.withoutPlaceholder.has(cell)) ? [cell] : [],
    );
  }

  /** The change with all its values, or undefined if `complete` must run first. See `MissingCells.isRequired`. */
  get(change: RowChange, isRequired: boolean): RowChange | undefined {
    const isWhole =
      this.cells.length === this.relation.columns.length && this.missingCellsOf(change, isRequired) === NONE_MISSING;
    return isWhole ? change : this.completed.get(change);
  }

  /** Whether completing the change reads the table, which must by then show the change's transaction. */
  readsTable(change: RowChange, isRequired: boolean): boolean {
    return this.missingCellsOf(change, isRequired) !== NONE_MISSING;
  }

  /** Completes `first`, and as many of the `later` changes as the same queries can. */
  async complete(first: RowChange, later: readonly RowChange[], isRequired: boolean): Promise<void> {
    const missing = this.missingCellsOf(first, isRequired);
    const isAlike = (change: RowChange): boolean =>
      !this.completed.has(change) && signatureOf(this.missingCellsOf(change, isRequired)) === signatureOf(missing);
    const changes = [first, ...later.filter(isAlike)].slice(0, missing === NONE_MISSING ? undefined : this.fetchRows);
    const widened = (row: Tuple | null, filler: TupleCell): TupleCell[] | null =>
      row && [...row.cells(), ...Array<TupleCell>(this.cells.length - row.length).fill(filler)];
    const rows = changes.map((change) => ({
      change,
      before: widened(change.before, null),
      after: widened(change.after, undefined),
    }));
    if (missing !== NONE_MISSING) {
      const newRows = rows.map(({ after }) => after as TupleCell[]);
      rows.length = await this.fetch(newRows, missing);
    }
    const isOldRowWhole = (change: RowChange): boolean => change.beforeIsWhole || this.shape.hasWholeOldRows;
    const images = rows.flatMap(({ change, before, after }) => [isOldRowWhole(change) ? before : null, after]);
    await this.compute(images.filter((row) => row !== null));
    for (const { change, before, after } of rows) {
      this.completed.set(change, { ...change, before: before && Tuple.of(before), after: after && Tuple.of(after) });
    }
  }

  private missingCellsOf({ kind, before, after }: RowChange, isRequired: boolean): MissingCells {
    if (!after || (!after.mayLackValues && this.untrusted.length === 0)) return NONE_MISSING;
    if (before) after.fillUnchanged(before);
    if (this.lookup.length === 0) return NONE_MISSING;
    // A row filter turns the update that brings a row into it into an insert.
    const hasNewKey = isRequired || kind === 'INSERT' || (before !== null && !after.equalsIn(this.keyCells, before));
    const unchanged = this.wanted[isRequired ? 'forNewRows' : 'always'].filter(
      (cell) => after.start(cell) === UNCHANGED_CELL,
    );
    if (unchanged.length + this.untrusted.length === 0) return NONE_MISSING;
    return { cells: [...unchanged, ...this.untrusted], isRequired: hasNewKey && unchanged.length > 0 };
  }

  private columnNow(cell: number): CapturedColumn {
    return this.cells[cell]?.now as CapturedColumn;
  }

  /**
   * Fills the rows in, and resolves to how many of them it got to. A row that has changed again is left as it is, so that
   * no record shows a version that never was: the record of its last change will have the values.
   */
  private async fetch(rows: TupleCell[][], { cells, isRequired }: MissingCells): Promise<number> {
    const { scope } = this.parts;
    const table = this.live as CapturedTable;
    const names = [...cells, ...this.lookup].map((cell) => this.columnNow(cell).name);
    const problems = accessProblems(scope.settings, table, names);
    const hasPlaceholders = cells.every(
      (cell) => !this.withoutPlaceholder.has(cell) && !this.inputs.includes(cell) && !this.untrusted.includes(cell),
    );
    if (problems.length > 0 && hasPlaceholders && !isRequired) return rows.length;
    throwProblems(problems);

    const isComparable = ({ now, isComputed }: StreamColumn, cell: number): boolean =>
      !isRequired &&
      !isComputed &&
      now?.readable === true &&
      !isHidden(now) &&
      rows.every((row) => row[cell] !== undefined);
    const compared = this.cells.flatMap((column, cell) => (isComparable(column, cell) ? [cell] : []));
    const column = (cell: number): string => `t.${pg.escapeIdentifier(this.columnNow(cell).name)}`;
    const conditions = this.lookup.map((cell, index) => {
      const key = scanColumn(this.columnNow(cell));
      return comparison(key, '=', `given.c${index}::${key.type}`);
    });
    for (const [index, cell] of compared.entries()) {
      const text = `CASE WHEN num_nulls(${column(cell)}) = 0 THEN concat(${column(cell)}) COLLATE "C" END`;
      conditions.push(`${text} IS NOT DISTINCT FROM given.c${this.lookup.length + index}`);
    }
    // The key of one partition need not be unique in the others.
    if (table.key.length === 0 && table.oid !== this.relation.oid) conditions.push(`t.tableoid = ${this.relation.oid}`);
    const given = [...this.lookup, ...compared];
    const sql = `SELECT given.n, found.* FROM ${unnestSql(given.length)},
      LATERAL (SELECT ${cells.map(column).join(', ')} FROM ${fromSql(table)} AS t WHERE ${conditions.join(' AND ')} LIMIT 1) AS found
      ORDER BY 1`;

    let bytes = 0;
    let count = rows.length;
    const take = ([n, ...values]: TupleCell[]): void => {
      const index = Number(n) - 1;
      if (bytes > MAX_FETCH_BYTES) count = Math.min(count, index);
      if (index >= count) return;
      for (const [at, cell] of cells.entries()) (rows[index] as TupleCell[])[cell] = values[at];
      for (const value of values) bytes += value?.length ?? 0;
    };
    await this.query(
      `read the values that a change of ${qualifiedName(table)} lacks`,
      sql,
      byColumn(rows, given),
      take,
    );
    const fitting = Math.floor((count * MAX_FETCH_BYTES) / Math.max(1, bytes));
    this.fetchRows = Math.max(1, Math.min(fitting, Math.max(this.fetchRows, FETCH_GROWTH * count)));
    return count;
  }

  /** A generation expression is immutable, so Postgres gives the same value for the same inputs as it did at the time. */
  private async compute(images: TupleCell[][]): Promise<void> {
    const { inputs, computed } = this;
    const rows = images.filter((row) => inputs.every((cell) => row[cell] !== undefined));
    if (computed.length === 0 || rows.length === 0) return;
    const columns = inputs.map((cell, index) => {
      const { name, type, collation } = this.columnNow(cell);
      return `c${index}::${rootType(type).sql}${collation ? ` COLLATE ${collation}` : ''} AS ${pg.escapeIdentifier(name)}`;
    });
    // No column of a table can have the name of a system column.
    columns.push('n AS ctid', `${this.relation.oid}::oid AS tableoid`);
    const expressions = computed.map((cell) => this.columnNow(cell).generation?.expression);
    const given = inputs.length > 0 ? inputs : [0];
    const sql = `SELECT ${expressions.join(', ')} FROM (SELECT ${columns.join(', ')} FROM ${unnestSql(given.length)}) AS t ORDER BY t.ctid`;
    let index = 0;
    const take = (values: TupleCell[]): void => {
      const row = rows[index++] as TupleCell[];
      for (const [at, cell] of computed.entries()) row[cell] = values[at];
    };
    await this.query(`compute the generated columns of ${qualifiedName(this.shape)}`, sql, byColumn(rows, given), take);
  }

  /** A query can fail on a change that is older than the table's latest DDL. The server's text may quote a hidden value. */
  private async query(
    doing: string,
    sql: string,
    values: unknown[],
    onRow: (cells: TupleCell[]) => void,
  ): Promise<void> {
    const { scope, capture, db } = this.parts;
    try {
      await db.use((connection) => connection.eachRow(doing, sql, values, onRow));
    } catch (error) {
      const state = sqlState(error);
      if (state === undefined || state === SqlState.noPrivilege || isRetriable(error)) throw error;
      const cause = `Postgres failed to ${doing} (SQLSTATE ${state})`;
      if (this.live && capture.resend(this.live, 'rows', cause)) return;
      scope.log.warn(`${cause}, so some of its changes are sent without them.`);
    }
  }
}
