import pg from 'pg';
import { sqlName } from '../server/catalog.js';
import type { ScanColumn, TableScan } from './scan.js';

export interface Query {
  readonly text: string;
  readonly values: unknown[];
}

/** Column values as Postgres spells them. */
export type TextRow = readonly (string | null)[];

/** What turns a table back into what it was when the snapshot first began. */
export interface Rewind {
  /** The keys that have been written since. */
  readonly changedKeys: readonly TextRow[];
  /** The rows that those keys had then, in the scan's columns. */
  readonly formerRows: readonly TextRow[];
}

const quoted = (column: ScanColumn): string => pg.escapeIdentifier(column.name);

export function keyColumns({ table, columns }: TableScan): ScanColumn[] {
  return columns.filter((column) => table.key.includes(column.name));
}

function comparison(column: ScanColumn, operator: string, other: string): string {
  return `t.${quoted(column)}::${column.type} OPERATOR(${column.operatorSchema}.${operator}) ${other}`;
}

class QueryWriter {
  readonly values: unknown[] = [];

  /** The rows as a subquery. */
  rows(columns: readonly ScanColumn[], rows: readonly TextRow[]): string {
    const arrays = columns.map((_, cell) => `${this.parameter(rows.map((row) => row[cell]))}::text[]`);
    const casts = columns.map((column) => `${quoted(column)}::${column.type} AS ${quoted(column)}`);
    return `SELECT ${casts.join(', ')} FROM unnest(${arrays.join(', ')}) AS given (${columns.map(quoted).join(', ')})`;
  }

  /** Holds for the rows that ORDER BY puts after `position`. */
  after(terms: readonly ScanColumn[], position: TextRow): string {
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

/** Fails if a former row no longer fits the table's types. */
export function rewindTrial(scan: TableScan, { changedKeys, formerRows }: Rewind): Query {
  const writer = new QueryWriter();
  const counts = [writer.rows(scan.columns, formerRows), writer.rows(keyColumns(scan), changedKeys)].map(
    (rows) => `(SELECT count(trial.*) FROM (${rows}) AS trial)`,
  );
  return { text: `SELECT ${counts.join(', ')}`, values: writer.values };
}

/** The query for a table's rows: all of them, or those after `position`. */
export function scanQuery(scan: TableScan, position: TextRow | null, rewind: Rewind | null): Query {
  if (scan.override !== null) return { text: scan.override, values: [] };
  const writer = new QueryWriter();
  const list = scan.columns.map((column) => `t.${quoted(column)}`).join(', ');
  let source = scan.selection === null ? sqlName(scan.table) : `(${scan.selection.replace(/[;\s]+$/, '')}\n)`;
  if (rewind) {
    const key = keyColumns(scan);
    const isChanged = key.map((column) => comparison(column, '=', `changed.${quoted(column)}`)).join(' AND ');
    source = `(
      SELECT ${list} FROM ${source} AS t
      WHERE NOT EXISTS (SELECT FROM (${writer.rows(key, rewind.changedKeys)}) AS changed WHERE ${isChanged})
      UNION ALL ${writer.rows(scan.columns, rewind.formerRows)})`;
  }
  const where = position ? ` WHERE ${writer.after(scan.terms, position)}` : '';
  const terms = scan.terms.map((term) => `t.${quoted(term)}${term.nulls === 'first' ? ' NULLS FIRST' : ''}`);
  const orderBy = terms.length === 0 || scan.followsHeap ? '' : ` ORDER BY ${terms.join(', ')}`;
  return { text: `SELECT ${list} FROM ${source} AS t${where}${orderBy}`, values: writer.values };
}
