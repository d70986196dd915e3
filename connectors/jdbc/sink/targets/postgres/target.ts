import { createHash } from 'node:crypto';
import pg from 'pg';
import { isRetriable } from '#src/support/error-codes.js';
import { jdbcError } from '../../../common/error-codes.js';
import type { JdbcTableName } from '../../../db/dialect.js';
import { type JdbcSession, serverCode } from '../../../db/session.js';
import {
  CheckError,
  type CheckFailure,
  type FailureKind,
  IDLE_TRANSACTION_TIMEOUT_S,
  LOCK_TIMEOUT_S,
  qualified,
  type RowCells,
  type SinkColumn,
  type SinkTable,
  type Statement,
  type StatementShape,
  type TargetDatabase,
  withSql,
} from '../target.js';
import { describeTable, versionSql } from './catalog.js';
import { literal } from './literals.js';
import { lockHolders } from './locks.js';
import { readBack, writes } from './statements.js';
import { postgresDdl } from './types.js';

const MAX_NAME_BYTES = 63;
const CHECK_VIOLATION = '23514';
/** The first release in which a role can be granted a parameter. */
const GRANTS_PARAMETERS = 150_000;

/** The class ZP is not one of Postgres's own. */
const CHECK_STATES: Readonly<Record<CheckFailure, string>> = { stale: 'ZP001', missing: 'ZP002', altered: 'ZP003' };

const STATES: readonly (readonly [RegExp, FailureKind])[] = [
  [/^23(505|P01)/, 'unique'],
  [/^23(503|001)/, 'foreignKey'],
  // Bad values, broken constraints, a trigger's exception and limits. Some types call bad input 42601 or XX000.
  [/^(2[1237]|44|54|P0|42601|XX000)/, 'row'],
  [/^42501/, 'denied'],
  [/^57014/, 'timeout'],
  [/^55P03/, 'lock'],
  // The server is read-only.
  [/^25006/, 'retriable'],
];

/** The setting is local to this one query, and the handler keeps a refusal out of the server's log. */
const FACTS = `
  DO 'BEGIN PERFORM set_config(''session_replication_role'', ''replica'', true);
    EXCEPTION WHEN insufficient_privilege THEN NULL; END';
  SELECT current_schema(), current_user, current_setting('session_replication_role'), current_setting('server_version_num')`;

const lockKey = (id: string): bigint => createHash('sha1').update(`penstock ${id}`).digest().readBigInt64BE() >> 1n;

/** The server judges the checks itself, so that a transaction is one message and a frozen worker holds no lock. */
function checksSql(checks: readonly Statement[]): string {
  const steps = checks.map(({ sql, expects }) => {
    const { rows, otherwise } = expects as NonNullable<Statement['expects']>;
    const raise = `RAISE 'A check by Penstock failed (${otherwise}), and it will look again' USING ERRCODE = '${CHECK_STATES[otherwise]}'`;
    return `${sql.replace(/^SELECT/, 'PERFORM')}; GET DIAGNOSTICS counted = ROW_COUNT; IF counted <> ${rows} THEN ${raise}; END IF;`;
  });
  return `DO ${literal(`#variable_conflict use_column\nDECLARE counted bigint; BEGIN ${steps.join('\n')} END`)}`;
}

function queryOf(statements: readonly Statement[]): string {
  const parts: string[] = [];
  let checks: Statement[] = [];
  for (const statement of [...statements, null]) {
    if (statement?.expects) {
      checks.push(statement);
      continue;
    }
    if (checks.length > 0) parts.push(checksSql(checks));
    checks = [];
    if (statement) parts.push(statement.sql);
  }
  return parts.join(';\n');
}

export class PostgresTarget implements TargetDatabase {
  readonly readsIso = true;
  readonly hexPrefix = '\\x';
  readonly ignoresColumnCase = false;
  readonly ignoresTableCase = false;
  readonly hasTransactionalDdl = true;
  readonly ddl = postgresDdl;
  readonly literal = literal;
  readonly syntax = {
    longText: 'text',
    tableOptions: '',
    byPrimaryKey: '',
    shareLock: '',
    onConflict: (keys: string, columns: readonly string[]): string =>
      `ON CONFLICT (${keys}) DO UPDATE SET ${columns.map((column) => `${column} = excluded.${column}`).join(', ')}`,
  };

  static async prepare(session: JdbcSession): Promise<TargetDatabase> {
    await session.query(`SET lock_timeout = '${LOCK_TIMEOUT_S}s'`);
    const [usualRole] = await session.first('SHOW session_replication_role');
    const [schema, user, replicationRole, version] = await session.first(FACTS);
    const role = pg.escapeIdentifier(user ?? '');
    const grant =
      Number(version) >= GRANTS_PARAMETERS
        ? `GRANT SET ON PARAMETER session_replication_role TO ${role}`
        : `ALTER ROLE ${role} SET session_replication_role = replica`;
    return new PostgresTarget(
      session,
      schema ?? '',
      role,
      replicationRole === 'replica' ? null : grant,
      usualRole === 'replica',
    );
  }

  private constructor(
    readonly session: JdbcSession,
    readonly defaultSchema: string,
    readonly role: string,
    readonly grantToSkipTriggers: string | null,
    private readonly isReplicaAlready: boolean,
  ) {}

  storedName(name: string, keepsCase: boolean): string {
    const cased = keepsCase ? name : name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    return cased.slice(0, new TextEncoder().encodeInto(cased, new Uint8Array(MAX_NAME_BYTES)).read);
  }

  describe(wanted: JdbcTableName): Promise<SinkTable | null> {
    return describeTable(this.session, wanted);
  }

  async mayUse(name: JdbcTableName, exists: boolean): Promise<boolean> {
    const table = literal(qualified(this.session, name));
    const tests = exists
      ? ['SELECT', 'INSERT', 'UPDATE'].map((privilege) => `has_table_privilege(${table}, '${privilege}')`)
      : [`has_schema_privilege(to_regnamespace(${literal(pg.escapeIdentifier(name.schema))}), 'CREATE')`];
    return (await this.session.first(`SELECT ${tests.join(' AND ')}`))[0] === 't';
  }

  statements(shape: StatementShape, rows: readonly RowCells[]): Statement[] {
    const { action, table, updated, firesTriggers } = shape;
    const statements = writes(shape, rows);
    const skipsTriggers = !firesTriggers && table.triggers.any;
    const grant = skipsTriggers ? this.grantToSkipTriggers : null;
    if (grant && table.triggers.cascading && (action === 'delete' || action === 'remove' || action === 'truncate')) {
      throw withSql(
        jdbcError.JDBC_TABLE_NOT_WRITABLE,
        `A delete from ${table.sql} would cascade to rows of other tables, which may be newer. ` +
          'Set triggers.enabled=true to allow that, or let the sink pass over foreign keys:',
        grant,
      );
    }
    const mayBeAltered = (grant && table.triggers.beforeRow) || updated.some(({ isUpdatable }) => !isUpdatable);
    if (mayBeAltered && (action === 'upsert' || (action === 'insert' && grant))) statements.push(readBack(shape, rows));
    if (!skipsTriggers || grant) return statements;
    // Postgres's own logical replication writes in this role.
    const set = (value: string): Statement => ({ sql: `SET LOCAL session_replication_role TO ${value}` });
    return this.isReplicaAlready ? statements : [set('replica'), ...statements, set('DEFAULT')];
  }

  /** The statements of one query are one transaction. */
  async transact(
    statements: readonly Statement[],
    tables: readonly SinkTable[],
    beforeCommit: () => void,
  ): Promise<void> {
    // The writes have locked the tables against DDL, so this is how they were when written to.
    const unchanged = tables.map(
      ({ sql, version }): Statement => ({
        sql: `SELECT WHERE ${versionSql(sql)} = ${literal(version)}`,
        expects: { rows: 1, otherwise: 'stale' },
      }),
    );
    const query = queryOf([...statements, ...unchanged]);
    beforeCommit();
    try {
      await this.session.query(query);
    } catch (error) {
      const state = serverCode(error)?.sqlState;
      const failure = (Object.keys(CHECK_STATES) as CheckFailure[]).find((each) => CHECK_STATES[each] === state);
      throw failure ? new CheckError(failure) : error;
    }
  }

  /** DDL and a truncate cannot be split, so no statement timeout applies to them. */
  async exclusively<T>(id: string, work: () => Promise<T>): Promise<T> {
    const { session } = this;
    try {
      await session.query(`BEGIN; SET LOCAL statement_timeout = 0;
        SET LOCAL idle_in_transaction_session_timeout = '${IDLE_TRANSACTION_TIMEOUT_S}s';
        SELECT pg_catalog.pg_advisory_xact_lock(${lockKey(id)})`);
      const result = await work();
      await session.query('COMMIT');
      return result;
    } catch (error) {
      if (session.isReady) await session.query('ROLLBACK');
      throw error;
    }
  }

  shareLock(id: string): Statement[] {
    const sql = `SELECT pg_catalog.pg_advisory_xact_lock_shared(${lockKey(id)})`;
    return [{ sql, expects: { rows: 1, otherwise: 'stale' } }];
  }

  async unreadableColumn({ columns }: StatementShape, cells: RowCells): Promise<SinkColumn | null> {
    for (const [index, column] of columns.entries()) {
      const cell = cells[index] ?? null;
      if (cell === null || /^(text|character varying|bpchar|bytea|money)$/.test(column.type)) continue;
      try {
        await this.session.query(`SELECT WHERE ${literal(cell)}::${column.type} IS NULL`);
      } catch (error) {
        if (this.failureKind(error) === 'row') return column;
        throw error;
      }
    }
    return null;
  }

  sqlToAccept({ schema, name, sql }: SinkTable, error: unknown): string | null {
    const {
      code,
      routine,
      constraint,
      table,
      dataType,
      schema: owner = schema,
    } = ((error as Error).cause ?? {}) as pg.DatabaseError;
    if (code !== CHECK_VIOLATION) return null;
    const named = (each: string): string => qualified(this.session, { schema: owner, name: each });
    if (routine === 'ExecFindPartition')
      return `CREATE TABLE ${named(`default_${table ?? name}`)} PARTITION OF ${table ? named(table) : sql} DEFAULT`;
    if (!constraint) return null;
    return `ALTER ${dataType ? `DOMAIN ${named(dataType)}` : `TABLE ${sql}`} DROP CONSTRAINT ${pg.escapeIdentifier(constraint)}`;
  }

  lockHolders(tables: readonly string[]): Promise<string[]> {
    return lockHolders(this.session, tables);
  }

  failureKind(error: unknown): FailureKind | null {
    const state = serverCode(error)?.sqlState;
    if (state === undefined) return null;
    return STATES.find(([pattern]) => pattern.test(state))?.[1] ?? (isRetriable(error) ? 'retriable' : 'table');
  }
}
