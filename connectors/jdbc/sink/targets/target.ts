import { ConnectError } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcTableName } from '../../db/dialect.js';
import type { JdbcSession } from '../../db/session.js';
import type { FieldType, FieldTypeName, SinkColumnType, TypeFamily, ValueSyntax } from '../values/types.js';

/** A longer wait for a lock would hold up the other tables. The table's own records are tried again later. */
export const LOCK_TIMEOUT_S = 2;
export const MAX_LOCK_HOLDERS = 3;
/** The server ends a transaction that is left open for this long, so that a frozen worker does not keep its locks. */
export const IDLE_TRANSACTION_TIMEOUT_S = 10;

export interface SinkColumn extends SinkColumnType {
  readonly name: string;
  /** The table in which the column is altered: its own, or the topmost that it is inherited from. */
  readonly tableSql: string;
  readonly isNullable: boolean;
  /** Whether the column is NOT NULL and has no default. */
  readonly required: boolean;
  readonly generated: boolean;
  /** Postgres refuses to update an identity that is GENERATED ALWAYS. */
  readonly isUpdatable: boolean;
  /** Whether values with different text are different, which a collation that ignores case breaks. */
  readonly comparesExactly: boolean;
  /** The type with its length, on Postgres. The column's line of SHOW CREATE TABLE after its type, on MySQL. */
  readonly definition: string;
  /** The equality operator, qualified where it may be off the search path. */
  readonly equals: string;
  /** In a statement, the type of the field of a text column, which may have had that type itself. */
  readonly fieldType?: FieldTypeName;
}

export interface UniqueKey {
  /** An indexed expression is listed as the empty string. */
  readonly columns: readonly string[];
  /** Whether an upsert can find its row by it. A partial or deferrable index cannot serve. */
  readonly findsRows: boolean;
  readonly isPrimary: boolean;
  readonly dropSql: string;
}

export interface SinkTable extends JdbcTableName {
  /** Quoted and qualified. */
  readonly sql: string;
  /** The table that new columns are added to: this one, or the root of a partition. */
  readonly rootSql: string;
  readonly columns: readonly SinkColumn[];
  /** Null for a view or a foreign table. */
  readonly uniqueKeys: readonly UniqueKey[] | null;
  /** Changes when the table is altered. */
  readonly version: string;
  readonly triggers: TableTriggers;
  /** The tables whose rows overlap with its own: those that it is a partition of, and its partitions. */
  readonly overlapping: readonly (JdbcTableName & { readonly detachSql: string })[];
  /** Whether TRUNCATE can empty it inside a transaction. */
  readonly mayTruncate: boolean;
  /** Whether other tables inherit from it, not counting partitions. */
  readonly hasChildTables: boolean;
}

/** What acts on a table's writes. */
export interface TableTriggers {
  /** Triggers or foreign keys of any kind. */
  readonly any: boolean;
  /** Triggers that may change a row before it is stored. */
  readonly beforeRow: boolean;
  /** Foreign keys of other tables whose rows are deleted or changed with this one's. */
  readonly cascading: boolean;
}

/** What the rows of one statement have in common. */
export interface StatementShape {
  /** `remove` deletes one row that has all of a row's values, from a table with no key. */
  readonly action: 'insert' | 'upsert' | 'update' | 'delete' | 'remove' | 'truncate';
  readonly table: SinkTable;
  /** The keys come first. */
  readonly columns: readonly SinkColumn[];
  readonly keys: readonly SinkColumn[];
  /** The columns that change in a row that exists. */
  readonly updated: readonly SinkColumn[];
  /** Whether some values are unavailable, so that a new row has defaults or fillers for them. */
  readonly isPartial: boolean;
  /** Whether the rows come from change events, whose keys and values are the source's own. */
  readonly isChangeEvent: boolean;
  readonly firesTriggers: boolean;
}

/** The text of each column of a shape. */
export type RowCells = readonly (string | null)[];

/**
 * `stale`: the offsets or a table have changed since they were read. `missing`: a row to remove is not there.
 * `altered`: a row was stored with other values than it was given.
 */
export type CheckFailure = 'stale' | 'missing' | 'altered';

/** A statement found or changed another number of rows than it had to, and its transaction was rolled back. */
export class CheckError extends ConnectError {
  constructor(readonly failure: CheckFailure) {
    super(`A check of the destination failed (${failure}).`, jdbcError.codes.JDBC_TABLE_NOT_WRITABLE);
  }
}

export interface Statement {
  readonly sql: string;
  readonly expects?: { readonly rows: number; readonly otherwise: CheckFailure };
}

/**
 * Why the server refused a statement. `row`: some row's values. `unique` and `foreignKey`: a row against other rows.
 * `table`: something that any row would meet, such as a missing grant, which is `denied`. `timeout` and `lock`: it took
 * or waited too long. `retriable`: an outage.
 */
export type FailureKind = 'row' | 'unique' | 'foreignKey' | 'table' | 'denied' | 'timeout' | 'lock' | 'retriable';

/** The SQL that changes a table's columns. */
export interface TargetDdl {
  /** `textKeys` counts the table's key columns of unbounded length if this column is a key, and is otherwise 0. */
  typeFor(kind: FieldType, textKeys: number): SinkColumnType;
  /** Types that hold all that the column does, and perhaps this cell too, from the narrowest. */
  widerTypes(column: SinkColumn, cell: string, isKey: boolean): SinkColumnType[];
  defaultClause(type: SinkColumnType, cell: string): string;
  /** Null if the server would make up values in converting the column. */
  retypeSql(column: SinkColumn, type: SinkColumnType): string | null;
  addLabelSql(column: SinkColumn, label: string): string;
  dropNotNullSql(column: SinkColumn): string;
}

/** What differs between the servers, for one session. */
export interface TargetDatabase extends ValueSyntax {
  readonly session: JdbcSession;
  readonly ddl: TargetDdl;
  /** The schema, or on MySQL the database, of a name that has none. */
  readonly defaultSchema: string;
  readonly ignoresColumnCase: boolean;
  readonly ignoresTableCase: boolean;
  /** Whether a failed `exclusively` undoes its DDL. */
  readonly hasTransactionalDdl: boolean;
  /** What lets the role pass over triggers and foreign keys. Null if it may already. */
  readonly grantToSkipTriggers: string | null;
  /** The dialect of the offsets table's SQL. */
  readonly syntax: {
    readonly longText: string;
    readonly tableOptions: string;
    /** Keeps an UPDATE from scanning, and so locking, other tasks' rows. */
    readonly byPrimaryKey: string;
    readonly shareLock: string;
    onConflict(keys: string, columns: readonly string[]): string;
  };

  literal(text: string): string;
  /** The name that the server stores for this one. */
  storedName(name: string, keepsCase: boolean): string;
  /** Null if there is no such table. An empty schema is the session's own. */
  describe(name: JdbcTableName): Promise<SinkTable | null>;
  /** Whether the role may run `createSql`, or use the table if it exists. Changes nothing. */
  mayUse(name: JdbcTableName, exists: boolean, createSql: string): Promise<boolean>;
  /** The role, as GRANT takes it. */
  readonly role: string;

  /** Throws a `DataError` if a row cannot be sent, and a `ConnectError` if the table cannot take the shape. */
  statements(shape: StatementShape, rows: readonly RowCells[]): Statement[];
  /**
   * Runs the statements in one transaction, and throws a `CheckError` if any of `tables` is no longer as described.
   * `beforeCommit` is called at the last moment at which the transaction can still be given up by throwing.
   */
  transact(statements: readonly Statement[], tables: readonly SinkTable[], beforeCommit: () => void): Promise<void>;
  /** Runs `work` while no other task does so for the table with this id. */
  exclusively<T>(id: string, work: () => Promise<T>): Promise<T>;
  /** Makes `exclusively` wait for the transaction, where `syntax.shareLock` does not. */
  shareLock(id: string): Statement[];

  /** Who holds locks on these quoted and qualified tables, a clause for each, as far as the role may see. */
  lockHolders(tables: readonly string[]): Promise<string[]>;

  /** Null for an error that the server did not send. */
  failureKind(error: unknown): FailureKind | null;
  /** The first column whose type cannot read its cell, where the server's message does not name it. */
  unreadableColumn?(shape: StatementShape, cells: RowCells): Promise<SinkColumn | null>;
  /** What would let a table take a row that its source has, if the server's error says enough. */
  sqlToAccept?(table: SinkTable, error: unknown): string | null;
  /** Why a row was refused, where the server's own message would mislead. */
  explain?(error: unknown): string | null;
}

export function qualified(session: JdbcSession, { schema, name }: JdbcTableName): string {
  return (schema ? [schema, name] : [name]).map((part) => session.dialect.quote(part)).join('.');
}

export function describeLockHolder(who: string, facts: Readonly<Record<string, string | null | undefined>>): string {
  const known = Object.entries(facts).flatMap(([name, fact]) => (fact ? `${name} ${fact}` : []));
  return known.length > 0 ? `${who} (${known.join(', ')})` : who;
}

export function familyOf(type: string, patterns: readonly (readonly [RegExp, TypeFamily])[]): TypeFamily {
  return patterns.find(([pattern]) => pattern.test(type))?.[1] ?? 'text';
}

export const signedRange = (bits: number): [bigint, bigint] => [-(2n ** BigInt(bits - 1)), 2n ** BigInt(bits - 1) - 1n];

/** Adds SQL to an error's message, and keeps it apart too for the task's report. */
export function withSql(create: (message: string) => ConnectError, message: string, sql: string): ConnectError {
  return Object.assign(create(`${message}\n${sql};`), { sql: `${sql};` });
}
