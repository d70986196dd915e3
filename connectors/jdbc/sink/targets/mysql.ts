import type { QueryError } from 'mysql2';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcTableName } from '../../db/dialect.js';
import { type JdbcSession, StatementError } from '../../db/session.js';
import { mysqlDialect } from '../../drivers/mysql/dialect.js';
import type { FieldType, FieldTypeName, SinkColumnType, TypeFamily } from '../values/types.js';
import {
  type FailureScope,
  familyOf,
  qualified,
  type RowCells,
  type SinkColumn,
  type SinkTable,
  type StatementShape,
  type TargetDatabase,
} from './target.js';

/** Without a strict mode, the server cuts and zeroes what does not fit. */
const SQL_MODE = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION';
/** Collations that tell case and trailing spaces apart: MySQL 8's and MariaDB's. */
const EXACT_COLLATIONS = ['utf8mb4_0900_bin', 'utf8mb4_nopad_bin'];
/** An index holds 3072 bytes, at four a character. This leaves room for a key's other columns. */
const KEY_CHARACTERS = 700;
/** The work of an UPDATE by CASE grows with the square of its rows. */
const UPDATE_ROWS = 64;

const NO_SUCH_TABLE = new Set([1049, 1146]);
const READ_ONLY = new Set([1290, 1792, 1836]);
const ROW_STATES = /^(2[123]|4[45]|01000)/;
/** No default, a wrong value or character, a view's or a table's check, and no partition for the value. */
const ROW_ERRORS = new Set([1300, 1364, 1366, 1369, 1525, 1526, 3819, 3854, 3988]);
const SUBQUERY_HAS_MANY_ROWS = 1242;

const FAMILIES: readonly (readonly [RegExp, TypeFamily])[] = [
  [/^((tiny|small|medium|big)?int|decimal|year)\b/, 'number'],
  [/^(float|double)\b/, 'float'],
  [/^((var)?binary|(tiny|medium|long)?blob)\b/, 'bytes'],
  [/^bit\b/, 'bits'],
  [/^json\b/, 'json'],
  [/^date\b/, 'date'],
  [/^time\b/, 'time'],
  [/^datetime\b/, 'timestamp'],
  [/^timestamp\b/, 'instant'],
];

const TYPES: Readonly<Record<FieldTypeName, string>> = {
  boolean: 'tinyint(1)',
  int8: 'tinyint',
  int16: 'smallint',
  int32: 'int',
  int64: 'bigint',
  float32: 'float',
  float64: 'double',
  decimal: 'decimal(65,30)',
  string: 'longtext CHARACTER SET utf8mb4',
  bytes: 'longblob',
  bits: 'longblob',
  uuid: 'char(36)',
  xml: 'longtext CHARACTER SET utf8mb4',
  json: 'json',
  array: 'json',
  point: 'json',
  date: 'date',
  time: 'time(6)',
  zonedTime: 'time(6)',
  timestamp: 'datetime(6)',
  instant: 'datetime(6)',
  duration: 'bigint',
  interval: 'varchar(128)',
};

const columnType = (type: string): SinkColumnType => ({
  type,
  family: familyOf(type, FAMILIES),
  isArray: false,
  bits: 0,
});
const quote = ({ name }: SinkColumn): string => mysqlDialect.quote(name);
const errnoOf = ({ cause }: StatementError): number => (cause as QueryError).errno ?? 0;
const NEEDS_ESCAPE = /['\\]/;

/** The encoders give a column of bytes only hex digits, and one of bits only binary digits. */
function literal({ family }: SinkColumnType, cell: string | null = null): string {
  if (cell === null) return 'NULL';
  if (family === 'bytes') return `X'${cell}'`;
  if (family === 'bits') return `b'${cell}'`;
  return NEEDS_ESCAPE.test(cell) ? `'${cell.replace(/['\\]/g, '$&$&')}'` : `'${cell}'`;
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

/**
 * ON DUPLICATE KEY fires on any unique index. If it finds a row with another key, a subquery fails the statement on
 * purpose.
 */
function onDuplicate({ table, keys, updated }: StatementShape): string {
  const names = keys.map(({ name }) => name);
  const isInKey = (index: readonly string[]): boolean => index.every((name) => names.includes(name));
  if (table.uniqueKeys && !table.uniqueKeys.some(isInKey)) {
    throw jdbcError.JDBC_TABLE_NOT_WRITABLE(
      `An upsert into ${table.sql} needs a unique index on (${names.join(', ')}). Create one.`,
    );
  }
  const first = quote(keys[0] as SinkColumn);
  const isSameRow = keys.map((key) => `${quote(key)} <=> VALUES(${quote(key)})`).join(' AND ');
  const guard = `${first} = IF(${isSameRow}, ${first}, (SELECT NULL UNION ALL SELECT NULL))`;
  const assignments = updated.map((column) => `${quote(column)} = VALUES(${quote(column)})`);
  const [only, ...others] = table.uniqueKeys ?? [];
  const isSafe = only?.length === keys.length && others.length === 0;
  return `ON DUPLICATE KEY UPDATE ${[isSafe ? `${first} = ${first}` : guard, ...assignments].join(', ')}`;
}

function statement(shape: StatementShape, rows: readonly RowCells[]): string {
  const { action, table, columns, keys } = shape;
  // TRUNCATE would commit the transaction.
  if (action === 'truncate') return `DELETE FROM ${table.sql}`;
  if (action === 'delete') return `DELETE FROM ${table.sql} ${whereKeys(keys, rows)}`;
  if (action === 'update') return update(shape, rows);
  const tuples = rows.map((row) => `(${columns.map((column, index) => literal(column, row[index])).join(',')})`);
  const insert = `INSERT INTO ${table.sql} (${columns.map(quote).join(', ')}) VALUES ${tuples.join(',')}`;
  return action === 'insert' ? insert : `${insert} ${onDuplicate(shape)}`;
}

export class MysqlTarget implements TargetDatabase {
  readonly readsIso = false;
  readonly hexPrefix = '';
  readonly ignoresColumnCase = true;

  static async prepare(session: JdbcSession): Promise<TargetDatabase> {
    await session.query(
      `SET character_set_client = utf8mb4, character_set_connection = utf8mb4, sql_mode = '${SQL_MODE}'`,
    );
    const [database, packetBytes, collation] = await session.first(`
      SELECT DATABASE(), @@max_allowed_packet, MIN(collation_name) FROM information_schema.collations
      WHERE collation_name IN ('${EXACT_COLLATIONS.join("', '")}')`);
    return new MysqlTarget(session, database ?? '', Number(packetBytes), collation ?? 'utf8mb4_bin');
  }

  private constructor(
    readonly session: JdbcSession,
    private readonly database: string,
    private readonly packetBytes: number,
    private readonly keyCollation: string,
  ) {}

  storedName(name: string): string {
    return name;
  }

  async describe(wanted: JdbcTableName): Promise<SinkTable | null> {
    const found = { schema: wanted.schema || this.database, name: wanted.name };
    const sql = qualified(this.session, found);
    const rows = await this.session.query(`SHOW FULL COLUMNS FROM ${sql}`).catch((error: unknown) => {
      if (error instanceof StatementError && NO_SUCH_TABLE.has(errnoOf(error))) return null;
      throw error;
    });
    if (!rows) return null;
    const columns = rows.map(([name, type, collation, nullable, , fallback, extra]) => ({
      ...columnType(type ?? ''),
      name: name ?? '',
      required: nullable === 'NO' && fallback === null && !extra?.includes('auto_increment'),
      generated: /(VIRTUAL|STORED) GENERATED/.test(extra ?? ''),
      comparesExactly: /^(\w*int|varbinary)\b/.test(type ?? '') || EXACT_COLLATIONS.includes(collation ?? ''),
    }));
    const unique = (await mysqlDialect.indexes(this.session, found)).filter((index) => index.unique);
    const isView =
      unique.length === 0 && (await this.session.columnsOf(`SHOW CREATE TABLE ${sql}`))[0]?.name === 'View';
    return { ...found, sql, columns, uniqueKeys: isView ? null : unique.map((index) => index.columns) };
  }

  typeFor(kind: FieldType, textKeys: number): SinkColumnType {
    const length = Math.floor(KEY_CHARACTERS / textKeys);
    if (textKeys > 0 && kind.name === 'string') return columnType(`varchar(${length}) COLLATE ${this.keyCollation}`);
    if (textKeys > 0 && kind.name === 'bytes') return columnType(`varbinary(${4 * length})`);
    if (kind.name === 'bits' && kind.size && kind.size <= 64) return columnType(`bit(${kind.size})`);
    if (kind.name !== 'decimal' || kind.size === undefined) return columnType(TYPES[kind.name]);
    return columnType(`decimal(65,${Math.max(kind.size, 0)})`);
  }

  defaultClause(type: SinkColumnType, cell: string): string {
    // These types take a default only as an expression.
    return /^(long|json)/.test(type.type) ? `DEFAULT (${literal(type, cell)})` : `DEFAULT ${literal(type, cell)}`;
  }

  statements(shape: StatementShape, rows: readonly RowCells[]): string[] {
    const step = shape.action === 'update' ? UPDATE_ROWS : rows.length;
    const statements: string[] = [];
    for (let at = 0; at < rows.length; at += step) statements.push(statement(shape, rows.slice(at, at + step)));
    // The server would close the connection, which looks like an outage.
    if (
      statements.some((sql) => 3 * sql.length >= this.packetBytes && Buffer.byteLength(sql) + 8 >= this.packetBytes)
    ) {
      throw jdbcError.JDBC_ROW_REFUSED(
        `The row is larger than the server's max_allowed_packet of ${this.packetBytes} bytes`,
      );
    }
    return statements;
  }

  async transact(statements: readonly string[]): Promise<void> {
    const all = statements.length > 1 ? ['START TRANSACTION', ...statements, 'COMMIT'] : statements;
    try {
      for (const sql of all) await this.session.query(sql);
    } catch (error) {
      if (error instanceof StatementError) await this.session.query('ROLLBACK');
      throw error;
    }
  }

  failureScope(error: StatementError): FailureScope {
    if (READ_ONLY.has(errnoOf(error))) return 'retriable';
    const { sqlState = '' } = error.cause as QueryError;
    return ROW_STATES.test(sqlState) || ROW_ERRORS.has(errnoOf(error)) ? 'row' : 'table';
  }

  explain(error: StatementError): string | null {
    if (errnoOf(error) !== SUBQUERY_HAS_MANY_ROWS) return null;
    return 'A row with another key has the same value in a unique index, and an upsert would have overwritten it';
  }
}
