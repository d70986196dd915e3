import type { JdbcSession } from './session.js';

type NumberKind = 'int8' | 'int16' | 'int32' | 'int64' | 'uint64' | 'float32' | 'float64' | 'decimal' | 'money';
/** A `datetime` has no zone, and an `instant` is written in UTC. */
type TimeKind = 'date' | 'year' | 'time' | 'zonedTime' | 'datetime' | 'instant';
/** MySQL sends bits and bytes raw, and Postgres sends them as text. */
type BinaryKind = 'rawBits' | 'textBits' | 'rawBytes' | 'hexBytes';

/** How a column's text is to be read. */
export type JdbcColumnKind = NumberKind | TimeKind | BinaryKind | 'boolean' | 'text';

export interface JdbcColumn {
  readonly name: string;
  readonly kind: JdbcColumnKind;
  /** The server's name for the type, for messages. */
  readonly type: string;
  /** Digits or bits. 0 if the type sets no limit. */
  readonly precision: number;
  /** Digits after the point, of a number or of a second. */
  readonly scale: number;
  readonly nullable: boolean;
  readonly autoIncrement: boolean;
  /** Whether comparing it with its own text agrees with ORDER BY, so that a page can start after a value. */
  readonly pageable: boolean;
}

export const isInteger = (column: JdbcColumn): boolean =>
  /^u?int/.test(column.kind) || (column.kind === 'decimal' && column.scale === 0);

export const isTemporal = ({ kind }: JdbcColumn): boolean =>
  kind === 'date' || kind === 'datetime' || kind === 'instant';

export interface JdbcTableName {
  /** A Postgres schema or a MySQL database. */
  readonly schema: string;
  readonly name: string;
}

/** Where the JDBC sink stores its offsets. */
export const DEFAULT_OFFSETS_TABLE = 'penstock_sink_offsets';

export interface JdbcListedTable extends JdbcTableName {
  readonly catalog: string;
  /** As JDBC names it, such as `TABLE` or `VIEW`. */
  readonly type: string;
}

export interface JdbcIndex {
  /** An indexed expression is listed as the empty string. */
  readonly columns: readonly string[];
  readonly unique: boolean;
  readonly primary: boolean;
}

/** What differs between the servers' SQL. No method needs a privilege other than SELECT. */
export interface JdbcDialect {
  quote(name: string): string;
  /** `text` is the column's own text, or for raw bytes their hex. */
  literal(column: JdbcColumn, text: string): string;
  /** Whether an index can seek to `(a, b) > (x, y)`. Otherwise it can to `a > x OR (a = x AND b > y)`. */
  readonly seeksRows: boolean;
  nullsLast(expression: string): string;
  /** A 48-bit integer that changes with any of the values. Adding a NULL at the end leaves it as it was. */
  digest(expressions: readonly string[]): string;
  /** Like `digest`, but cheaper: a natural number of 32 bits. */
  checksum(expressions: readonly string[]): string;
  /** Selects a column so that its text has every digit. */
  exactly(column: JdbcColumn): string;
  /** The columns of a SELECT, which must be one that returns no rows. */
  describe(session: JdbcSession, select: string): Promise<JdbcColumn[]>;
  tables(session: JdbcSession): Promise<JdbcListedTable[]>;
  indexes(session: JdbcSession, table: JdbcTableName): Promise<JdbcIndex[]>;
  /** Names the files that hold a table, which a truncate replaces. Null if the server does not tell. */
  storage(session: JdbcSession, table: JdbcTableName): Promise<string | null>;
  /** In milliseconds since the epoch. */
  clock(session: JdbcSession): Promise<number>;
}

/** Groups rows of index name, column, unique and primary, which are in column order. */
export function groupIndexes(rows: readonly (string | null)[][]): JdbcIndex[] {
  const indexes = new Map<unknown, JdbcIndex & { columns: string[] }>();
  for (const [name, column, unique, primary] of rows) {
    const index = indexes.get(name) ?? { columns: [], unique: unique === '1', primary: primary === '1' };
    index.columns.push(column ?? '');
    indexes.set(name, index);
  }
  return [...indexes.values()];
}
