import { type ConnectError, messageOf } from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import { isServerError } from '../db/session.js';
import type { JdbcSinkOptions } from './config/options.js';
import {
  type CheckFailure,
  type FailureKind,
  type SinkColumn,
  type StatementShape,
  type TargetDatabase,
  withSql,
} from './targets/target.js';

/** Says why a row could not be written, and what would let it be. */
export class Refusals {
  constructor(
    private readonly target: TargetDatabase,
    private readonly options: JdbcSinkOptions,
  ) {}

  of(shape: StatementShape, kind: FailureKind | CheckFailure, error: unknown): ConnectError {
    const { sql } = shape.table;
    const grant = shape.firesTriggers ? null : this.target.grantToSkipTriggers;
    if (kind === 'altered') return this.altered(shape, grant);
    if (kind === 'foreignKey' && grant) {
      const message =
        `A foreign key of ${sql} waits for another table. ${this.reason(error)}. Topics are read in no common order, ` +
        'so it may wait for ever unless the sink may pass over foreign keys:';
      return withSql(jdbcError.JDBC_ROW_WAITING, message, grant);
    }
    const script = shape.isChangeEvent ? this.sqlToAccept(shape, kind, error) : null;
    if (script) {
      const message = `The row was refused by ${sql}. ${this.reason(error)}. If the source's table is right to have it, run:`;
      return withSql(jdbcError.JDBC_ROW_REFUSED, message, script);
    }
    if (kind !== 'table' && kind !== 'denied') {
      return jdbcError.JDBC_ROW_REFUSED(`The row was refused by ${sql}. ${this.reason(error)}.`);
    }
    if (!isServerError(error)) return error as ConnectError;
    const message = `Cannot write to ${sql}. ${messageOf(error)}.`;
    if (kind === 'table') return jdbcError.JDBC_TABLE_NOT_WRITABLE(`${message} Check the table and its key.`);
    const privileges = `GRANT SELECT, INSERT, UPDATE, DELETE ON ${sql} TO ${this.target.role}`;
    return withSql(jdbcError.JDBC_TABLE_NOT_WRITABLE, `${message} Check its row-level security, or run:`, privileges);
  }

  /** In a topic of several partitions, the other row's own change may not have been read yet. */
  conflict({ table, keys }: StatementShape, error: unknown): ConnectError {
    const message = `A row of ${table.sql} waits for another row to change. ${this.reason(error)}.`;
    const others = table.uniqueKeys?.filter(({ columns }) =>
      columns.some((name) => !keys.some((key) => key.name === name)),
    );
    if (!others?.length)
      return jdbcError.JDBC_ROW_WAITING(
        `${message} If that never happens, give the key a collation that tells the two apart.`,
      );
    const sql = others.map(({ dropSql }) => dropSql).join(';\n');
    return withSql(
      jdbcError.JDBC_ROW_WAITING,
      `${message} If that never happens, leave uniqueness to the source:`,
      sql,
    );
  }

  /** The source's column may have another type now, or be masked, and its field be a string all the same. */
  unreadable({ table }: StatementShape, column: SinkColumn, error: unknown): ConnectError {
    const { ddl } = this.target;
    const message = `The ${column.type} column ${column.name} of ${table.sql} cannot read its value. ${this.reason(error)}. To store it as text, run:`;
    return withSql(
      jdbcError.JDBC_VALUE_DOES_NOT_FIT,
      message,
      ddl.retypeSql(column, ddl.typeFor({ name: 'string' }, 0)) as string,
    );
  }

  /** `tables` are quoted and qualified. */
  async busy(tables: readonly string[], error: unknown): Promise<ConnectError> {
    const failure = `Cannot write to ${tables.join(', ')} in time. ${messageOf(error).replace(/\.?$/, '.')}`;
    const holders = await this.target.lockHolders(tables).catch(() => []);
    if (holders.length > 0) return jdbcError.JDBC_TABLE_LOCKED(`${failure} In the way: ${holders.join('; ')}.`);
    return jdbcError[this.target.failureKind(error) === 'lock' ? 'JDBC_TABLE_LOCKED' : 'JDBC_SERVER_BUSY'](failure);
  }

  /** `partitions` counts those that cannot allow for one another's truncates. */
  checkTruncate(table: string, isShared: boolean, partitions: number): void {
    if (isShared && !this.options.truncatesShared) {
      throw jdbcError.JDBC_UNSAFE_TRUNCATE(
        `One source of ${table} was truncated, and the table also has rows from another. Set truncate.enabled=true ` +
          'to empty the whole table, or truncate.enabled=false to keep all its rows.',
      );
    }
    if (partitions <= 1) return;
    throw jdbcError.JDBC_UNSAFE_TRUNCATE(
      `The topic of ${table} has a truncate and ${partitions} partitions, so emptying the table could remove newer rows. ` +
        'Remove offsets.table.name=none, or set truncate.enabled=false and remove the old rows by hand.',
    );
  }

  /** The rows of a source table with no key may repeat. */
  private sqlToAccept(
    { table, keys }: StatementShape,
    kind: FailureKind | CheckFailure,
    error: unknown,
  ): string | null {
    if (kind !== 'unique') return this.target.sqlToAccept?.(table, error) ?? null;
    return keys.length === 0 ? (table.uniqueKeys ?? []).map(({ dropSql }) => dropSql).join(';\n') : null;
  }

  private altered({ table, updated }: StatementShape, grant: string | null): ConnectError {
    const create = jdbcError.JDBC_TABLE_NOT_WRITABLE;
    const identity = updated.find(({ isUpdatable }) => !isUpdatable);
    if (identity && !(grant && table.triggers.beforeRow)) {
      const sql = `ALTER TABLE ${table.sql} ALTER COLUMN ${this.target.session.dialect.quote(identity.name)} SET GENERATED BY DEFAULT`;
      return withSql(
        create,
        `The identity column ${identity.name} of ${table.sql} has changed at the source. To go on, run:`,
        sql,
      );
    }
    const message = `A trigger of ${table.sql} changes the rows that are written. Set triggers.enabled=true to allow that, or`;
    return grant
      ? withSql(create, `${message} let the sink pass over triggers:`, grant)
      : create(`${message} drop the trigger.`);
  }

  private reason(error: unknown): string {
    if (this.options.hidesValues) return 'Set trim.sensitive.log=false to see why';
    return this.target.explain?.(error) ?? messageOf(error);
  }
}
