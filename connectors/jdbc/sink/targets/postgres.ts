import pg from 'pg';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcTableName } from '../../db/dialect.js';
import type { JdbcSession, StatementError } from '../../db/session.js';
import { arrayLiteral } from '../values/encoder.js';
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

const [NUL, QUOTE, APOSTROPHE, COMMA, BACKSLASH] = [0x00, 0x22, 0x27, 0x2c, 0x5c];
const SPECIAL = Uint8Array.from({ length: 128 }, (_, code) => +[NUL, QUOTE, APOSTROPHE, BACKSLASH].includes(code));
/** For a longer text, the engine's own searching and copying are quicker. */
const MAX_COPIED_LENGTH = 256;

const NULL_WORD = Buffer.from('NULL').readUInt32BE();

const scratch = Buffer.allocUnsafeSlow(256 * 1024);

export function literal(text: string): string {
  if (text.includes('\0'))
    throw jdbcError.JDBC_VALUE_DOES_NOT_FIT('Postgres cannot store the character U+0000 in text');
  return `'${text.replaceAll("'", "''")}'`;
}

/** Gives the position after the element, or -1 if it is not ASCII or cannot be sent. */
function copyElement(cell: string, start: number): number {
  let at = start;
  scratch[at++] = QUOTE;
  for (let index = 0; index < cell.length; index++) {
    const code = cell.charCodeAt(index);
    if (code >= SPECIAL.length || code === NUL) return -1;
    if (SPECIAL[code]) scratch[at++] = code === APOSTROPHE ? APOSTROPHE : BACKSLASH;
    scratch[at++] = code;
  }
  scratch[at++] = QUOTE;
  return at;
}

/** The elements in one pass and with no string for each. Null for a column that is not all short ASCII texts. */
function shortElements(rows: readonly RowCells[], column: number): string | null {
  let at = 0;
  for (const row of rows) {
    const cell = row[column] ?? null;
    if (at > scratch.length - 4 * MAX_COPIED_LENGTH || (cell !== null && cell.length > MAX_COPIED_LENGTH)) return null;
    if (at > 0) scratch[at++] = COMMA;
    if (cell === null) at = scratch.writeUInt32BE(NULL_WORD, at);
    else at = copyElement(cell, at);
    if (at < 0) return null;
  }
  return scratch.toString('latin1', 0, at);
}

/** One column of the rows, as an SQL string that holds an array. */
export function columnLiteral(rows: readonly RowCells[], column: number): string {
  const elements = shortElements(rows, column);
  return elements === null ? literal(arrayLiteral(rows.map((row) => row[column] ?? null))) : `'{${elements}}'`;
}

const MAX_NAME_BYTES = 63;
const READ_ONLY = '25006';
/** Bad values, broken constraints, a trigger's exception and limits. Some types call bad input 42601 or XX000. */
const ROW_STATES = /^(2[1237]|44|54|P0|42601|XX000)/;

const FAMILIES: readonly (readonly [RegExp, TypeFamily])[] = [
  [/^(smallint|integer|bigint|numeric|money|oid)$/, 'number'],
  [/^(real|double precision)$/, 'float'],
  [/^boolean$/, 'boolean'],
  [/^bytea$/, 'bytes'],
  [/^("bit"|bit varying)$/, 'bits'],
  [/^jsonb?$/, 'json'],
  [/(^|\.)hstore$/, 'hstore'],
  [/^date$/, 'date'],
  [/^time without time zone$/, 'time'],
  [/^time with time zone$/, 'zonedTime'],
  [/^timestamp without time zone$/, 'timestamp'],
  [/^timestamp with time zone$/, 'instant'],
  [/^interval$/, 'interval'],
  [/(^|\.)(point|line|circle|geometry|geography)$/, 'geometry'],
];

const TYPES: Readonly<Record<Exclude<FieldTypeName, 'array'>, string>> = {
  boolean: 'boolean',
  int8: 'smallint',
  int16: 'smallint',
  int32: 'integer',
  int64: 'bigint',
  float32: 'real',
  float64: 'double precision',
  decimal: 'numeric',
  string: 'text',
  bytes: 'bytea',
  bits: 'bit varying',
  uuid: 'uuid',
  xml: 'xml',
  json: 'jsonb',
  date: 'date',
  time: 'time without time zone',
  zonedTime: 'time with time zone',
  timestamp: 'timestamp without time zone',
  instant: 'timestamp with time zone',
  duration: 'interval',
  interval: 'interval',
  point: 'point',
};

/** Domains are followed to their base type, since a cast to one would cut a string short without an error. */
const columnsQuery = (table: string): string => `
  WITH RECURSIVE typed AS (
    SELECT a.attrelid, a.attnum, a.attname, a.attcollation, a.atttypid AS type, a.atttypmod AS modifier,
      a.attnotnull AS required, a.atthasdef OR a.attidentity <> '' AS filled, a.attgenerated <> '' AS generated
    FROM pg_catalog.pg_attribute a
    WHERE a.attrelid = to_regclass(${pg.escapeLiteral(table)}) AND a.attnum > 0 AND NOT a.attisdropped
    UNION ALL
    SELECT attrelid, attnum, attname, attcollation, t.typbasetype, t.typtypmod, required OR t.typnotnull,
      filled OR t.typdefault IS NOT NULL, generated
    FROM typed JOIN pg_catalog.pg_type t ON t.oid = typed.type AND t.typtype = 'd')
  SELECT n.nspname, attname, format_type(type, -1), modifier, required AND NOT filled, generated,
    coalesce(l.collisdeterministic, true)
  FROM typed
  JOIN pg_catalog.pg_type t ON t.oid = typed.type AND t.typtype <> 'd'
  JOIN pg_catalog.pg_class c ON c.oid = attrelid
  JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_catalog.pg_collation l ON l.oid = attcollation
  ORDER BY attnum`;

function columnType(type: string, modifier = 0): SinkColumnType {
  const element = type.replace(/\[\]$/, '');
  const bits = element === '"bit"' ? Math.max(modifier, 0) : 0;
  return { type, family: familyOf(element, FAMILIES), isArray: element !== type, bits };
}

const quote = ({ name }: SinkColumn): string => pg.escapeIdentifier(name);

/** The type has no length, so it is the assignment that checks one. Money's own text depends on the locale. */
function cast({ type }: SinkColumn, index: number): string {
  return `v.c${index}::${type.replace(/^money(\[\])?$/, 'numeric$1::$&')}`;
}

/** One array for each column costs the server far less to parse than one list for each row. */
function unnest(columns: readonly SinkColumn[], rows: readonly RowCells[]): string {
  const arrays = columns.map((_, index) => `${columnLiteral(rows, index)}::text[]`);
  return `unnest(${arrays.join(', ')}) AS v (${columns.map((_, index) => `c${index}`).join(', ')})`;
}

function statement(
  { action, table, columns, keys, updated, isPartial }: StatementShape,
  rows: readonly RowCells[],
): string {
  if (action === 'truncate') return `TRUNCATE ${table.sql}`;
  const source = unnest(columns, rows);
  const equals = (column: SinkColumn): string => `${quote(column)} = ${cast(column, columns.indexOf(column))}`;
  const matches = keys.map((key) => `t.${equals(key)}`).join(' AND ');
  if (action === 'delete') return `DELETE FROM ${table.sql} AS t USING ${source} WHERE ${matches}`;
  if (action === 'update') {
    return `UPDATE ${table.sql} AS t SET ${updated.map(equals).join(', ')} FROM ${source} WHERE ${matches}`;
  }
  const insert =
    `INSERT INTO ${table.sql} AS t (${columns.map(quote).join(', ')}) OVERRIDING SYSTEM VALUE ` +
    `SELECT ${columns.map(cast).join(', ')} FROM ${source}`;
  if (action === 'insert') return insert;
  const assignments = updated.map((column) => `${quote(column)} = excluded.${quote(column)}`).join(', ');
  const ifNew = isPartial ? ` WHERE NOT EXISTS (SELECT FROM ${table.sql} AS t WHERE ${matches})` : '';
  return `${insert}${ifNew} ON CONFLICT (${keys.map(quote).join(', ')}) DO ${assignments ? `UPDATE SET ${assignments}` : 'NOTHING'}`;
}

export class PostgresTarget implements TargetDatabase {
  readonly readsIso = true;
  readonly hexPrefix = '\\x';
  readonly ignoresColumnCase = false;

  static async prepare(session: JdbcSession): Promise<TargetDatabase> {
    await session.query('SET standard_conforming_strings = on; SET array_nulls = on; SET jit = off');
    return new PostgresTarget(session);
  }

  private constructor(readonly session: JdbcSession) {}

  storedName(name: string, keepsCase: boolean): string {
    const cased = keepsCase ? name : name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    return cased.slice(0, new TextEncoder().encodeInto(cased, new Uint8Array(MAX_NAME_BYTES)).read);
  }

  async describe(wanted: JdbcTableName): Promise<SinkTable | null> {
    const rows = await this.session.query(columnsQuery(qualified(this.session, wanted)));
    const schema = rows[0]?.[0];
    if (!schema) return null;
    const columns = rows.map(([, name, type, modifier, required, generated, deterministic]) => ({
      ...columnType(type ?? '', Number(modifier)),
      name: name ?? '',
      required: required === 't',
      generated: generated === 't',
      comparesExactly:
        deterministic === 't' && /^(smallint|integer|bigint|uuid|text|character varying)$/.test(type ?? ''),
    }));
    const found = { schema, name: wanted.name };
    return { ...found, sql: qualified(this.session, found), columns, uniqueKeys: null };
  }

  typeFor(kind: FieldType): SinkColumnType {
    if (kind.name === 'array') return columnType(`${this.typeFor(kind.items).type}[]`);
    if (kind.name === 'bits' && kind.size) return { ...columnType('"bit"', kind.size), type: `bit(${kind.size})` };
    return columnType(TYPES[kind.name]);
  }

  defaultClause(_type: SinkColumnType, cell: string): string {
    return `DEFAULT ${literal(cell)}`;
  }

  statements(shape: StatementShape, rows: readonly RowCells[]): string[] {
    // Constraints are checked before a conflict is looked for, and a filler must not get an existing row refused.
    const updatesFirst = shape.action === 'upsert' && shape.isPartial && shape.updated.length > 0;
    const shapes: StatementShape[] = updatesFirst ? [{ ...shape, action: 'update' }, shape] : [shape];
    return shapes.map((each) => statement(each, rows));
  }

  /** The statements of one query are one transaction. */
  async transact(statements: readonly string[]): Promise<void> {
    await this.session.query(statements.join(';\n'));
  }

  failureScope({ cause }: StatementError): FailureScope {
    const { code = '' } = cause as pg.DatabaseError;
    return code === READ_ONLY ? 'retriable' : ROW_STATES.test(code) ? 'row' : 'table';
  }
}
