import type { TableName } from '../../db/dialect.js';
import type { Session, StatementError } from '../../db/session.js';
import type { Kind } from '../values/kinds.js';

/** What decides how a value is spelt for a column. A `timestamp` has no zone; an `instant` is written in UTC. */
export type Family =
  | 'number'
  | 'float'
  | 'boolean'
  | 'bytes'
  | 'bits'
  | 'json'
  | 'hstore'
  | 'date'
  | 'time'
  | 'zonedTime'
  | 'timestamp'
  | 'instant'
  | 'interval'
  | 'geometry'
  | 'text';

export interface ColumnType {
  /** As the server writes it. */
  readonly type: string;
  /** Of an array, that of its elements. */
  readonly family: Family;
  readonly isArray: boolean;
  /** The length of a fixed bit string, or 0. */
  readonly bits: number;
}

export interface Column extends ColumnType {
  readonly name: string;
  /** NOT NULL, with nothing to fill it. */
  readonly required: boolean;
  readonly generated: boolean;
  /** Whether values with different text are different, which a collation that ignores case breaks. */
  readonly comparesExactly: boolean;
}

export interface Table extends TableName {
  /** Quoted and qualified. */
  readonly sql: string;
  readonly columns: readonly Column[];
  /** The columns of each unique index. Null for a view, and where the statements do not depend on them. */
  readonly uniqueKeys: readonly (readonly string[])[] | null;
}

/** What the rows of one statement have in common. */
export interface Shape {
  readonly action: 'insert' | 'upsert' | 'update' | 'delete' | 'truncate';
  readonly table: Table;
  /** The keys come first. */
  readonly columns: readonly Column[];
  readonly keys: readonly Column[];
  /** The columns that change in a row that exists. */
  readonly updated: readonly Column[];
  /** Whether some values are unavailable, so that a new row has defaults or stand-ins for them. */
  readonly isPartial: boolean;
}

/** The text of each column of a shape. */
export type Cells = readonly (string | null)[];

/** `row` is the fault of some row's values, `table` would meet any row, and `passing` may end by itself. */
export type Blame = 'row' | 'table' | 'passing';

/** What differs between the servers, for one session. */
export interface Target {
  readonly session: Session;
  /** Whether the server reads ISO 8601 with a zone. */
  readonly readsIso: boolean;
  /** The name that the server stores for this one. */
  storedName(name: string, keepsCase: boolean): string;
  readonly ignoresColumnCase: boolean;
  /** Null if there is no such table. An empty schema is the session's own. */
  describe(name: TableName): Promise<Table | null>;
  /** `textKeys` counts the table's key columns of unbounded length if this column is a key, and is otherwise 0. */
  typeFor(kind: Kind, textKeys: number): ColumnType;
  defaultClause(type: ColumnType, cell: string): string;
  bytes(hex: string): string;
  /** Throws a `DataError` if a row cannot be sent, and a `ConnectError` if the table cannot take the shape. */
  statements(shape: Shape, rows: readonly Cells[]): string[];
  /** All of them or none. */
  transact(statements: readonly string[]): Promise<void>;
  blame(error: StatementError): Blame;
  /** Why a row was refused. */
  explain(error: StatementError): string;
}

export function qualified(session: Session, { schema, name }: TableName): string {
  return (schema ? [schema, name] : [name]).map((part) => session.dialect.quote(part)).join('.');
}

export function familyOf(type: string, patterns: readonly (readonly [RegExp, Family])[]): Family {
  return patterns.find(([pattern]) => pattern.test(type))?.[1] ?? 'text';
}
