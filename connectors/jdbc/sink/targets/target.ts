import type { JdbcTableName } from '../../db/dialect.js';
import type { JdbcSession, StatementError } from '../../db/session.js';
import type { FieldType, SinkColumnType, TypeFamily, ValueSyntax } from '../values/types.js';

export interface SinkColumn extends SinkColumnType {
  readonly name: string;
  /** Whether the column is NOT NULL and has no default. */
  readonly required: boolean;
  readonly generated: boolean;
  /** Whether values with different text are different, which a collation that ignores case breaks. */
  readonly comparesExactly: boolean;
}

export interface SinkTable extends JdbcTableName {
  /** Quoted and qualified. */
  readonly sql: string;
  readonly columns: readonly SinkColumn[];
  /** The columns of each unique index. Null for a view, and where the statements do not depend on them. */
  readonly uniqueKeys: readonly (readonly string[])[] | null;
}

/** What the rows of one statement have in common. */
export interface StatementShape {
  readonly action: 'insert' | 'upsert' | 'update' | 'delete' | 'truncate';
  readonly table: SinkTable;
  /** The keys come first. */
  readonly columns: readonly SinkColumn[];
  readonly keys: readonly SinkColumn[];
  /** The columns that change in a row that exists. */
  readonly updated: readonly SinkColumn[];
  /** Whether some values are unavailable, so that a new row has defaults or fillers for them. */
  readonly isPartial: boolean;
}

/** The text of each column of a shape. */
export type RowCells = readonly (string | null)[];

/**
 * A `row` failure is caused by some row's values, a `table` failure would happen to any row, and a `retriable` one may
 * end by itself.
 */
export type FailureScope = 'row' | 'table' | 'retriable';

/** What differs between the servers, for one session. */
export interface TargetDatabase extends ValueSyntax {
  readonly session: JdbcSession;
  /** The name that the server stores for this one. */
  storedName(name: string, keepsCase: boolean): string;
  readonly ignoresColumnCase: boolean;
  /** Null if there is no such table. An empty schema is the session's own. */
  describe(name: JdbcTableName): Promise<SinkTable | null>;
  /** `textKeys` counts the table's key columns of unbounded length if this column is a key, and is otherwise 0. */
  typeFor(kind: FieldType, textKeys: number): SinkColumnType;
  defaultClause(type: SinkColumnType, cell: string): string;
  /** Throws a `DataError` if a row cannot be sent, and a `ConnectError` if the table cannot take the shape. */
  statements(shape: StatementShape, rows: readonly RowCells[]): string[];
  /** Runs the statements in one transaction. */
  transact(statements: readonly string[]): Promise<void>;
  failureScope(error: StatementError): FailureScope;
  /** Why a row was refused, where the server's own message would mislead. */
  explain?(error: StatementError): string | null;
}

export function qualified(session: JdbcSession, { schema, name }: JdbcTableName): string {
  return (schema ? [schema, name] : [name]).map((part) => session.dialect.quote(part)).join('.');
}

export function familyOf(type: string, patterns: readonly (readonly [RegExp, TypeFamily])[]): TypeFamily {
  return patterns.find(([pattern]) => pattern.test(type))?.[1] ?? 'text';
}
