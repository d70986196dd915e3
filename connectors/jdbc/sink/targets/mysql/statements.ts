import { jdbcError } from '../../../common/error-codes.js';
import { mysqlDialect } from '../../../drivers/mysql/dialect.js';
import type { SinkColumnType } from '../../values/types.js';
import type { RowCells, SinkColumn, Statement, StatementShape } from '../target.js';

/** The work of an UPDATE by CASE grows with the square of its rows. */
const UPDATE_ROWS = 64;
const NEEDS_ESCAPE = /['\\]/;

const quote = ({ name }: SinkColumn): string => mysqlDialect.quote(name);

export const textLiteral = (text: string): string =>
  NEEDS_ESCAPE.test(text) ? `'${text.replace(/['\\]/g, '$&$&')}'` : `'${text}'`;

/** The encoders give a column of bytes only hex digits, and one of bits only binary digits. */
export function literal({ family }: SinkColumnType, cell: string | null = null): string {
  if (cell === null) return 'NULL';
  if (family === 'bytes') return `X'${cell}'`;
  if (family === 'bits') return `b'${cell}'`;
  return textLiteral(cell);
}

/** Compared with a string, a number is rounded to a double, and "abc" equals 0. */
function keyLiteral(key: SinkColumn, cell: string | null = null): string {
  if (key.family !== 'number') return literal(key, cell);
  if (cell !== null && /^-?\d+(\.\d+)?$/.test(cell)) return cell;
  throw jdbcError.JDBC_VALUE_DOES_NOT_FIT(`The key ${key.name} is not a number, as its column is`);
}

const keyTuple = (keys: readonly SinkColumn[], row: RowCells): string =>
  `(${keys.map((key, index) => keyLiteral(key, row[index])).join(',')})`;

const whereKeys = (keys: readonly SinkColumn[], rows: readonly RowCells[]): string =>
  `WHERE (${keys.map(quote).join(',')}) IN (${rows.map((row) => keyTuple(keys, row)).join(',')})`;

function update({ table, columns, keys, updated }: StatementShape, rows: readonly RowCells[]): string {
  const tests = rows.map((row) => `WHEN (${keys.map(quote).join(',')}) = ${keyTuple(keys, row)} THEN`);
  const assignments = updated.map((column) => {
    const index = columns.indexOf(column);
    const cases = rows.map((row, place) => `${tests[place]} ${literal(column, row[index])}`);
    return `${quote(column)} = CASE ${cases.join(' ')} END`;
  });
  return `UPDATE ${table.sql} SET ${assignments.join(', ')} ${whereKeys(keys, rows)}`;
}

/** A collation may take different texts for equal, and their bytes do not. */
const isLooseText = ({ family, comparesExactly }: SinkColumn): boolean => family === 'text' && !comparesExactly;
const bytesOf = (expression: string): string => `CAST(CONVERT(${expression} USING utf8mb4) AS BINARY)`;

/** A column that was converted to text has its older values as the server spelt them. Null if that is the same. */
function asConverted(column: SinkColumn, cell: string): string | null {
  const [name, value] = [quote(column), textLiteral(cell)];
  switch (column.fieldType) {
    case 'float32':
    case 'float64': {
      if (!Number.isFinite(Number(cell))) return null;
      const as = (text: string): string => `CAST(${text} AS ${column.fieldType === 'float32' ? 'FLOAT' : 'DOUBLE'})`;
      return `IF(${name} REGEXP '^-?[0-9]', ${as(name)} = ${as(value)}, FALSE)`;
    }
    case 'decimal':
    case 'time':
    case 'timestamp':
    case 'instant': {
      const stored = cell.replace(/^(\d{4}-\d\d-\d\d)T(.*)Z$/, '$1 $2');
      const digits = stored.includes('.') ? stored.replace(/0+$/, '') : `${stored}.`;
      return `TRIM(TRAILING '0' FROM IF(LOCATE('.', ${name}), ${name}, CONCAT(${name}, '.'))) = ${textLiteral(digits)}`;
    }
    case 'json':
    case 'array':
    case 'nested':
      return `IF(JSON_VALID(${name}) AND JSON_VALID(${value}), JSON_EXTRACT(${name}, '$') = JSON_EXTRACT(${value}, '$'), FALSE)`;
    default:
      return null;
  }
}

/** Whether the column has just this value. The plain comparison comes first, so that an index can serve. */
function hasValue(column: SinkColumn, cell: string | null = null): string {
  const name = quote(column);
  if (cell === null) return `${name} IS NULL`;
  if (column.family === 'float')
    return `${name} = ${column.limits.floatBits === 32 ? Math.fround(Number(cell)).toExponential() : literal(column, cell)}`;
  if (column.type === 'json') return `${name} = CAST(${textLiteral(cell)} AS JSON)`;
  const value = keyLiteral(column, cell);
  const converted = asConverted(column, cell);
  if (converted) return `(${name} = ${value} OR ${converted})`;
  if (!isLooseText(column) && column.family !== 'json') return `${name} = ${value}`;
  return `${name} = ${value} AND ${bytesOf(name)} = ${bytesOf(column.limits.isPadded ? `RTRIM(${value})` : value)}`;
}

const hasValues = (wanted: readonly SinkColumn[], { columns }: StatementShape, row: RowCells): string =>
  `(${wanted.map((column) => hasValue(column, row[columns.indexOf(column)])).join(' AND ')})`;

/**
 * ON DUPLICATE KEY fires on any unique index, and on a key that only the collation takes for the same. If it finds a
 * row with another key, a subquery fails the statement on purpose.
 */
function onDuplicate({ table, keys, updated, isChangeEvent }: StatementShape): string {
  const isLoose = (key: SinkColumn): boolean => isChangeEvent && isLooseText(key);
  const isSame = (key: SinkColumn): string => {
    const [stored, given] = [quote(key), `VALUES(${quote(key)})`];
    return isLoose(key) ? `${bytesOf(stored)} <=> ${bytesOf(given)}` : `${stored} <=> ${given}`;
  };
  const first = quote(keys[0] as SinkColumn);
  const guard = `${first} = IF(${keys.map(isSame).join(' AND ')}, ${first}, (SELECT NULL UNION ALL SELECT NULL))`;
  const assignments = updated.map((column) => `${quote(column)} = VALUES(${quote(column)})`);
  const [only, ...others] = table.uniqueKeys ?? [];
  const isSafe = only?.columns.length === keys.length && others.length === 0 && !keys.some(isLoose);
  return `ON DUPLICATE KEY UPDATE ${[isSafe ? `${first} = ${first}` : guard, ...assignments].join(', ')}`;
}

function deletion(shape: StatementShape, rows: readonly RowCells[]): string {
  const { table, keys, isChangeEvent } = shape;
  if (!isChangeEvent || !keys.some(isLooseText)) return `DELETE FROM ${table.sql} ${whereKeys(keys, rows)}`;
  return `DELETE FROM ${table.sql} WHERE ${rows.map((row) => hasValues(keys, shape, row)).join(' OR ')}`;
}

function insertion(shape: StatementShape, rows: readonly RowCells[]): string {
  const { action, table, columns } = shape;
  const tuples = rows.map((row) => `(${columns.map((column, index) => literal(column, row[index])).join(',')})`);
  const insert = `INSERT INTO ${table.sql} (${columns.map(quote).join(', ')}) VALUES ${tuples.join(',')}`;
  return action === 'insert' ? insert : `${insert} ${onDuplicate(shape)}`;
}

/** MySQL's triggers cannot be switched off, so rows that one may have changed are read back. */
function readBack(shape: StatementShape, rows: readonly RowCells[]): Statement[] {
  const { table, keys, updated, firesTriggers } = shape;
  if (firesTriggers || !table.triggers.beforeRow || keys.length === 0) return [];
  const matches = rows.map((row) => hasValues([...keys, ...updated], shape, row));
  const sql = `SELECT 1 FROM ${table.sql} WHERE ${matches.join(' OR ')} FOR UPDATE`;
  return [{ sql, expects: { rows: rows.length, otherwise: 'altered' } }];
}

function writes(shape: StatementShape, rows: readonly RowCells[]): Statement[] {
  const { action, table, columns } = shape;
  switch (action) {
    case 'truncate':
      // TRUNCATE would commit the transaction.
      return [{ sql: `DELETE FROM ${table.sql}` }];
    case 'delete':
      return [{ sql: deletion(shape, rows) }];
    case 'remove':
      return rows.map((row) => ({
        sql: `DELETE FROM ${table.sql} WHERE ${hasValues(columns, shape, row)} LIMIT 1`,
        expects: { rows: 1, otherwise: 'missing' },
      }));
    case 'update':
      return Array.from({ length: Math.ceil(rows.length / UPDATE_ROWS) }, (_, part) => ({
        sql: update(shape, rows.slice(part * UPDATE_ROWS, (part + 1) * UPDATE_ROWS)),
      }));
    default:
      return [{ sql: insertion(shape, rows) }, ...readBack(shape, rows)];
  }
}

export function statementsOf(shape: StatementShape, rows: readonly RowCells[]): Statement[] {
  const statements = writes(shape, rows);
  if (shape.firesTriggers) return statements;
  return [{ sql: 'SET foreign_key_checks = 0' }, ...statements, { sql: 'SET foreign_key_checks = 1' }];
}
