import pg from 'pg';
import type { RowCells, SinkColumn, Statement, StatementShape } from '../target.js';
import { columnLiteral } from './literals.js';

const quote = ({ name }: SinkColumn): string => pg.escapeIdentifier(name);

/** The type has no length, so it is the assignment that checks one. Money's own text depends on the locale. */
function cast({ columns }: StatementShape, column: SinkColumn): string {
  return `v.c${columns.indexOf(column)}::${column.type.replace(/^money(\[\])?$/, 'numeric$1::$&')}`;
}

/**
 * One array for each column costs the server far less to parse than one list for each row. In a select list they are
 * read in step, whereas in FROM each is first copied whole.
 */
function unnest({ columns }: StatementShape, rows: readonly RowCells[]): string {
  const arrays = columns.map((_, index) => `unnest(${columnLiteral(rows, index)}::text[]) AS c${index}`);
  return `(SELECT ${arrays.join(', ')}) AS v`;
}

/** A change event is of one table, and each table that inherits from it has events of its own. */
const only = ({ table, isChangeEvent }: StatementShape): string =>
  isChangeEvent && table.hasChildTables ? `ONLY ${table.sql}` : table.sql;

const keysMatch = (shape: StatementShape): string[] =>
  shape.keys.map((key) => `t.${quote(key)} ${key.equals} ${cast(shape, key)}`);

/** A stored row and a given one as text, which compares NULLs and types that have no equality. */
function rowTexts(shape: StatementShape, columns: readonly SinkColumn[]): [stored: string, given: string] {
  const row = (value: (column: SinkColumn) => string): string => `ROW(${columns.map(value).join(', ')})::text`;
  return [row((column) => `t.${quote(column)}`), row((column) => `${cast(shape, column)}::${column.definition}`)];
}

/** Deletes as many equal rows as are given, in one scan. The columns that compare plainly let an index serve. */
function removal(shape: StatementShape, rows: readonly RowCells[]): Statement {
  const [stored, given] = rowTexts(shape, shape.columns);
  const plain = shape.columns.filter(({ comparesExactly, isNullable }) => comparesExactly && !isNullable);
  const selected = [`${given} AS whole`, ...plain.map((column, index) => `${cast(shape, column)} AS k${index}`)];
  const matches = [`${stored} = g.whole`, ...plain.map((column, index) => `t.${quote(column)} = g.k${index}`)];
  const sql = `DELETE FROM ${only(shape)} AS gone USING (
    SELECT t.tableoid AS part, t.ctid AS place, g.copies, row_number() OVER (PARTITION BY g.whole) AS copy
    FROM (
      SELECT ${selected.join(', ')}, count(*) AS copies FROM ${unnest(shape, rows)}
      GROUP BY ${selected.map((_, index) => index + 1).join(', ')}) AS g
    JOIN ${only(shape)} AS t ON ${matches.join(' AND ')}) AS f
    WHERE f.copy <= f.copies AND gone.tableoid = f.part AND gone.ctid = f.place`;
  return { sql, expects: { rows: rows.length, otherwise: 'missing' } };
}

function update(shape: StatementShape, rows: readonly RowCells[]): string {
  const assignments = updatable(shape).map((column) => `${quote(column)} = ${cast(shape, column)}`);
  return `UPDATE ${only(shape)} AS t SET ${assignments.join(', ')} FROM ${unnest(shape, rows)} WHERE ${keysMatch(shape).join(' AND ')}`;
}

const updatable = ({ updated }: StatementShape): SinkColumn[] => updated.filter(({ isUpdatable }) => isUpdatable);

function insertion(shape: StatementShape, rows: readonly RowCells[]): string {
  const { action, table, columns, keys, isPartial } = shape;
  const insert =
    `INSERT INTO ${table.sql} AS t (${columns.map(quote).join(', ')}) OVERRIDING SYSTEM VALUE ` +
    `SELECT ${columns.map((column) => cast(shape, column)).join(', ')} FROM ${unnest(shape, rows)}`;
  if (action === 'insert') return insert;
  // A key that is equal in another spelling, as in citext, takes the new spelling.
  const respelt = keys.filter(({ family, comparesExactly }) => family === 'text' && !comparesExactly);
  const assignments = [...respelt, ...updatable(shape)].map((column) => `${quote(column)} = excluded.${quote(column)}`);
  const ifNew = isPartial
    ? ` WHERE NOT EXISTS (SELECT FROM ${only(shape)} AS t WHERE ${keysMatch(shape).join(' AND ')})`
    : '';
  const onConflict = assignments.length > 0 ? `UPDATE SET ${assignments.join(', ')}` : 'NOTHING';
  return `${insert}${ifNew} ON CONFLICT (${keys.map(quote).join(', ')}) DO ${onConflict}`;
}

/** Fails the transaction unless the table now has the rows as they were given. */
export function readBack(shape: StatementShape, rows: readonly RowCells[]): Statement {
  const matches = [...keysMatch(shape), rowTexts(shape, [...shape.keys, ...shape.updated]).join(' = ')];
  const sql = `SELECT FROM ${unnest(shape, rows)} WHERE EXISTS (SELECT FROM ${only(shape)} AS t WHERE ${matches.join(' AND ')})`;
  return { sql, expects: { rows: rows.length, otherwise: 'altered' } };
}

export function writes(shape: StatementShape, rows: readonly RowCells[]): Statement[] {
  const { action, table, isPartial } = shape;
  const updates = (): Statement[] => (updatable(shape).length > 0 ? [{ sql: update(shape, rows) }] : []);
  switch (action) {
    case 'truncate':
      return [{ sql: `${table.mayTruncate ? 'TRUNCATE' : 'DELETE FROM'} ${only(shape)}` }];
    case 'delete':
      return [
        { sql: `DELETE FROM ${only(shape)} AS t USING ${unnest(shape, rows)} WHERE ${keysMatch(shape).join(' AND ')}` },
      ];
    case 'remove':
      return [removal(shape, rows)];
    case 'update':
      return updates();
    default:
      // Constraints are checked before a conflict is looked for, and a filler must not get an existing row refused.
      return [...(action === 'upsert' && isPartial ? updates() : []), { sql: insertion(shape, rows) }];
  }
}
