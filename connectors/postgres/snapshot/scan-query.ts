import pg from 'pg';
import { fromSql, rowConditions, whereSql } from '../capture/captured-table.js';
import type { SqlQuery } from '../server/query-rows.js';
import type { ScanColumn, TableScan } from './scan.js';

/** Column values as Postgres spells them. */
export type PgTextRow = readonly (string | null)[];

/** What turns a table back into what it was when the snapshot first began. */
export interface FormerRows {
  readonly kind: 'former rows';
  /** The keys that have been written since. */
  readonly changedKeys: readonly PgTextRow[];
  /** The rows that those keys had then, in the scan's columns. */
  readonly formerRows: readonly PgTextRow[];
}

/** The keys inserted since. If the old rows are not known, the scan can still leave the new ones to the stream. */
export interface NewKeys {
  readonly kind: 'new keys';
  /** Each is a JSON array of the key's texts. */
  readonly keys: readonly string[];
}

/** The rows inserted since, in a table without a key. They are told by the transaction that wrote them. */
export interface NewRows {
  readonly kind: 'new rows';
  /** The first attempt saw no transaction from this one on. */
  readonly firstXid: number;
  /** Earlier transactions that the first attempt did not see, because they were running. */
  readonly xids: readonly number[];
  readonly count: number;
}

export type Rewind = FormerRows | NewKeys | NewRows;

const quoted = (column: Pick<ScanColumn, 'name'>): string => pg.escapeIdentifier(column.name);

export function keyColumns({ table, columns }: TableScan): ScanColumn[] {
  return columns.filter((column) => table.key.includes(column.name));
}

export function comparison(column: ScanColumn, operator: string, other: string): string {
  return `t.${quoted(column)}::${column.type} OPERATOR(${column.operatorSchema}.${operator}) ${other}`;
}

class QueryWriter {
  readonly values: unknown[] = [];

  /** The rows as a subquery. */
  rows(columns: readonly ScanColumn[], rows: readonly PgTextRow[]): string {
    const arrays = columns.map((_, cell) => `${this.parameter(rows.map((row) => row[cell]))}::text[]`);
    const casts = columns.map((column) => `${quoted(column)}::${column.type} AS ${quoted(column)}`);
    return `SELECT ${casts.join(', ')} FROM unnest(${arrays.join(', ')}) AS given (${columns.map(quoted).join(', ')})`;
  }

  /** A condition for the rows that have been inserted since. A join could change the order of a heap scan. */
  isNew({ table }: TableScan, rewind: NewKeys | NewRows): string {
    if (rewind.kind === 'new keys') {
      const texts = table.key.map((name) => `concat(t.${quoted({ name })}) COLLATE "C"`);
      return `to_json(ARRAY[${texts.join(', ')}])::text = ANY (${this.parameter(rewind.keys)}::text[])`;
    }
    const [first, running] = [this.parameter(rewind.firstXid), this.parameter(rewind.xids)];
    return `age(t.xmin) <= age(${first}::xid) OR t.xmin = ANY (${running}::xid[])`;
  }

  /** A condition for the rows that ORDER BY puts after `position`. */
  after(terms: readonly ScanColumn[], position: PgTextRow): string {
    const tests = terms.map((term, index) => this.testsAgainst(term, position[index] ?? null));
    const beyond = tests.reduceRight((rest, { later, same }) => `(${later} OR (${same} AND ${rest}))`, 'false');
    // The first test is implied, but is in a form that an index can use.
    return `${tests[0]?.notEarlier} AND ${beyond}`;
  }

  private testsAgainst(term: ScanColumn, value: string | null): { later: string; same: string; notEarlier: string } {
    const isNull = `t.${quoted(term)} IS NOT DISTINCT FROM NULL`;
    if (value === null) {
      return term.nulls === 'first'
        ? { later: `NOT ${isNull}`, same: isNull, notEarlier: 'true' }
        : { later: 'false', same: isNull, notEarlier: isNull };
    }
    const other = `${this.parameter(value)}::${term.type}`;
    const orNull = (test: string): string => (term.nulls === 'last' ? `(${test} OR ${isNull})` : test);
    return {
      later: orNull(comparison(term, '>', other)),
      same: comparison(term, '=', other),
      notEarlier: orNull(comparison(term, '>=', other)),
    };
  }

  private parameter(value: unknown): string {
    return `$${this.values.push(value)}`;
  }
}

/** A query that fails if a former row no longer fits the table's types. */
export function rewindTrial(scan: TableScan, { changedKeys, formerRows }: FormerRows): SqlQuery {
  const writer = new QueryWriter();
  const counts = [writer.rows(scan.columns, formerRows), writer.rows(keyColumns(scan), changedKeys)].map(
    (rows) => `(SELECT count(trial.*) FROM (${rows}) AS trial)`,
  );
  return { text: `SELECT ${counts.join(', ')}`, values: writer.values };
}

export function newRowCount(scan: TableScan, rewind: NewRows): SqlQuery {
  const writer = new QueryWriter();
  const where = whereSql([...rowConditions(scan.table), `(${writer.isNew(scan, rewind)})`]);
  return { text: `SELECT count(*)::float8 AS count FROM ${fromSql(scan.table)} AS t${where}`, values: writer.values };
}

/** The query for a table's rows: all of them, or those after `position`. */
export function scanQuery(scan: TableScan, position: PgTextRow | null, rewind: Rewind | null): SqlQuery {
  if (scan.override !== null) return { text: scan.override, values: [] };
  const writer = new QueryWriter();
  const list = scan.columns.map((column) => `t.${quoted(column)}`).join(', ');
  let source = scan.selection === null ? fromSql(scan.table) : `(${scan.selection.replace(/[;\s]+$/, '')}\n)`;
  let conditions = scan.selection === null ? rowConditions(scan.table) : [];
  if (rewind?.kind === 'former rows') {
    const key = keyColumns(scan);
    const isChanged = key.map((column) => comparison(column, '=', `changed.${quoted(column)}`)).join(' AND ');
    const isUnchanged = `NOT EXISTS (SELECT FROM (${writer.rows(key, rewind.changedKeys)}) AS changed WHERE ${isChanged})`;
    source = `(
      SELECT ${list} FROM ${source} AS t${whereSql([...conditions, isUnchanged])}
      UNION ALL ${writer.rows(scan.columns, rewind.formerRows)})`;
    conditions = [];
  } else if (rewind) {
    conditions.push(`(${writer.isNew(scan, rewind)}) IS FALSE`);
  }
  const where = whereSql(position ? [...conditions, writer.after(scan.terms, position)] : conditions);
  const terms = scan.terms.map((term) => `t.${quoted(term)}${term.nulls === 'first' ? ' NULLS FIRST' : ''}`);
  const orderBy = terms.length === 0 || scan.followsHeap ? '' : ` ORDER BY ${terms.join(', ')}`;
  return { text: `SELECT ${list} FROM ${source} AS t${where}${orderBy}`, values: writer.values };
}
