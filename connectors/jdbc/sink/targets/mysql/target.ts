import { createHash } from 'node:crypto';
import { isRetriable } from '#src/support/error-codes.js';
import { jdbcError } from '../../../common/error-codes.js';
import type { JdbcTableName } from '../../../db/dialect.js';
import { type JdbcSession, type JdbcTextRow, serverCode } from '../../../db/session.js';
import { mysqlDialect } from '../../../drivers/mysql/dialect.js';
import {
  CheckError,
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
  type UniqueKey,
} from '../target.js';
import { lockHolders } from './locks.js';
import { statementsOf, textLiteral } from './statements.js';
import { columnType, MysqlDdl } from './types.js';

/** Without a strict mode, the server cuts and zeroes what does not fit. */
const SQL_MODE = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION';
/** Collations that tell case and trailing spaces apart: MySQL 8's and MariaDB's. */
const EXACT_COLLATIONS = ['utf8mb4_0900_bin', 'utf8mb4_nopad_bin'];
const WITHOUT_TRANSACTIONS = /^\) ENGINE=(MyISAM|Aria|MEMORY|CSV|ARCHIVE|MRG_MyISAM)\b/im;

const NO_SUCH_TABLE = [1049, 1146];
const SUBQUERY_HAS_MANY_ROWS = 1242;
const LOCK_WAIT_TIMEOUT = 1205;
const ERRORS: readonly (readonly [FailureKind, readonly number[]])[] = [
  ['unique', [1062, 1586, SUBQUERY_HAS_MANY_ROWS]],
  ['foreignKey', [1216, 1217, 1451, 1452]],
  // No default, a wrong value or character, a view's or a table's check, and no partition for the value.
  ['row', [1300, 1364, 1366, 1369, 1525, 1526, 3819, 3854, 3988]],
  ['denied', [1044, 1142, 1143]],
  ['timeout', [1969, 3024]],
  ['lock', [LOCK_WAIT_TIMEOUT]],
  // The server is read-only.
  ['retriable', [1290, 1792, 1836]],
];
const ROW_STATES = /^(2[123]|4[45]|01000)/;

const errnoOf = (error: unknown): number => serverCode(error)?.errno ?? 0;

interface ServerFacts {
  readonly database: string;
  readonly packetBytes: number;
  readonly keyCollation: string;
  readonly ignoresTableCase: boolean;
  readonly role: string;
  /** The session's own wait_timeout, which is put back after each transaction. */
  readonly idleTimeoutS: number;
}

function columnOf(
  [name, type, collation, nullable, , fallback, extra]: JdbcTextRow,
  tableSql: string,
  createSql: string,
): SinkColumn {
  const start = `\n  ${mysqlDialect.quote(name ?? '')} ${type}`;
  const at = createSql.indexOf(start);
  const definition = at < 0 ? '' : (/^.*?(?=,?$)/m.exec(createSql.slice(at + start.length))?.[0] ?? '');
  return {
    ...columnType(type ?? ''),
    // MariaDB's JSON is text with a check.
    ...(definition.includes('CHECK (json_valid(') && { family: 'json' }),
    name: name ?? '',
    tableSql,
    isNullable: nullable !== 'NO',
    required: nullable === 'NO' && fallback === null && !extra?.includes('auto_increment'),
    generated: /(VIRTUAL|STORED) GENERATED/.test(extra ?? ''),
    isUpdatable: true,
    comparesExactly: /^(\w*int|varbinary)\b/.test(type ?? '') || EXACT_COLLATIONS.includes(collation ?? ''),
    definition,
    equals: '=',
  };
}

export class MysqlTarget implements TargetDatabase {
  readonly readsIso = false;
  readonly hexPrefix = '';
  readonly ignoresColumnCase = true;
  readonly hasTransactionalDdl = false;
  readonly grantToSkipTriggers = null;
  readonly literal = textLiteral;
  readonly ddl: MysqlDdl;
  readonly defaultSchema: string;
  readonly ignoresTableCase: boolean;
  readonly role: string;
  readonly syntax = {
    longText: 'longtext',
    tableOptions: ' ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin',
    byPrimaryKey: ' FORCE INDEX (PRIMARY)',
    shareLock: ' LOCK IN SHARE MODE',
    onConflict: (_keys: string, columns: readonly string[]): string =>
      `ON DUPLICATE KEY UPDATE ${columns.map((column) => `${column} = VALUES(${column})`).join(', ')}`,
  };
  private holdsLocks = false;

  static async prepare(session: JdbcSession): Promise<TargetDatabase> {
    await session.query(
      `SET sql_mode = '${SQL_MODE}', foreign_key_checks = 1, ` +
        `innodb_lock_wait_timeout = ${LOCK_TIMEOUT_S}, lock_wait_timeout = ${LOCK_TIMEOUT_S}`,
    );
    const [database, packetBytes, lowerCase, user, idleTimeoutS, collation] = await session.first(`
      SELECT DATABASE(), @@max_allowed_packet, @@lower_case_table_names, CURRENT_USER(), @@wait_timeout,
        MIN(collation_name)
      FROM information_schema.collations WHERE collation_name IN ('${EXACT_COLLATIONS.join("', '")}')`);
    const [, name = '', host = ''] = /^(.*)@(.*)$/s.exec(user ?? '') ?? [];
    return new MysqlTarget(session, {
      database: database ?? '',
      packetBytes: Number(packetBytes),
      keyCollation: collation ?? 'utf8mb4_bin',
      ignoresTableCase: lowerCase !== '0',
      role: `${textLiteral(name)}@${textLiteral(host)}`,
      idleTimeoutS: Number(idleTimeoutS),
    });
  }

  private constructor(
    readonly session: JdbcSession,
    private readonly server: ServerFacts,
  ) {
    this.ddl = new MysqlDdl(server.keyCollation);
    this.defaultSchema = server.database;
    this.ignoresTableCase = server.ignoresTableCase;
    this.role = server.role;
  }

  storedName(name: string): string {
    return name;
  }

  async describe(wanted: JdbcTableName): Promise<SinkTable | null> {
    const { session } = this;
    const found = { schema: wanted.schema || this.defaultSchema, name: wanted.name };
    const sql = qualified(session, found);
    const version = await this.versionOf(sql).catch((error: unknown) => {
      if (NO_SUCH_TABLE.includes(errnoOf(error))) return null;
      throw error;
    });
    if (version === null) return null;
    const engine = WITHOUT_TRANSACTIONS.exec(version)?.[1];
    if (engine) {
      throw jdbcError.JDBC_TABLE_NOT_WRITABLE(
        `The table ${sql} uses ${engine}, which has no transactions. Run ALTER TABLE ${sql} ENGINE=InnoDB.`,
      );
    }
    const columns = (await session.query(`SHOW FULL COLUMNS FROM ${sql}`)).map((row) => columnOf(row, sql, version));
    const uniqueKeys = version.startsWith('CREATE TABLE') ? await this.uniqueKeysOf(sql) : null;
    const [beforeRow] = await session.first(`
      SELECT 1 FROM information_schema.triggers WHERE event_object_schema = ${textLiteral(found.schema)}
        AND event_object_table = ${textLiteral(found.name)} AND action_timing = 'BEFORE' AND event_manipulation <> 'DELETE'`);
    // Any role may switch foreign keys off, so there is no need to know of them.
    const triggers = { any: true, beforeRow: beforeRow !== undefined, cascading: true };
    return {
      ...found,
      sql,
      rootSql: sql,
      columns,
      uniqueKeys,
      version,
      triggers,
      overlapping: [],
      mayTruncate: false,
      hasChildTables: false,
    };
  }

  private async versionOf(sql: string): Promise<string> {
    const [, createSql] = await this.session.first(`SHOW CREATE TABLE ${sql}`);
    return (createSql ?? '').replace(/^(\) .*) AUTO_INCREMENT=\d+/m, '$1');
  }

  private async uniqueKeysOf(sql: string): Promise<UniqueKey[]> {
    const columnsByIndex = new Map<string, string[]>();
    for (const [, repeats, index, , column] of await this.session.query(`SHOW INDEX FROM ${sql}`)) {
      if (repeats === '0') columnsByIndex.set(index ?? '', [...(columnsByIndex.get(index ?? '') ?? []), column ?? '']);
    }
    return [...columnsByIndex].map(([index, columns]) => ({
      columns,
      findsRows: true,
      isPrimary: index === 'PRIMARY',
      dropSql: `ALTER TABLE ${sql} DROP INDEX ${mysqlDialect.quote(index)}`,
    }));
  }

  /** The server checks privileges when it prepares a statement. */
  async mayUse(name: JdbcTableName, exists: boolean, createSql: string): Promise<boolean> {
    const sql = qualified(this.session, name);
    const uses = [`INSERT INTO ${sql} SELECT * FROM ${sql}`, `UPDATE ${sql} SET state = state`];
    try {
      for (const each of exists ? uses : [createSql])
        await this.session.query(`PREPARE probe FROM ${textLiteral(each)}`);
      return true;
    } catch (error) {
      if (this.failureKind(error) === 'denied') return false;
      throw error;
    }
  }

  statements(shape: StatementShape, rows: readonly RowCells[]): Statement[] {
    const { packetBytes } = this.server;
    const statements = statementsOf(shape, rows);
    // The server would close the connection, which looks like an outage.
    if (statements.some(({ sql }) => 3 * sql.length >= packetBytes && Buffer.byteLength(sql) + 8 >= packetBytes)) {
      throw jdbcError.JDBC_ROW_REFUSED(
        `The row is larger than the server's max_allowed_packet of ${packetBytes} bytes`,
      );
    }
    return statements;
  }

  transact(statements: readonly Statement[], tables: readonly SinkTable[], beforeCommit: () => void): Promise<void> {
    const { session } = this;
    return this.whileHoldingLocks(async () => {
      try {
        await session.query('START TRANSACTION');
        for (const statement of statements) await this.run(statement);
        // The writes have locked the tables against DDL, so this is how they were when written to.
        for (const { sql, version } of tables)
          if ((await this.versionOf(sql)) !== version) throw new CheckError('stale');
        beforeCommit();
        await session.query('COMMIT');
      } catch (error) {
        if (session.isReady) for (const sql of ['ROLLBACK', 'SET foreign_key_checks = 1']) await session.query(sql);
        throw error;
      }
    });
  }

  private async run({ sql, expects }: Statement): Promise<void> {
    const rows = await this.session.query(sql);
    if (!expects) return;
    const count = sql.startsWith('SELECT') ? rows.length : Number((await this.session.first('SELECT ROW_COUNT()'))[0]);
    if (count !== expects.rows) throw new CheckError(expects.otherwise);
  }

  exclusively<T>(id: string, work: () => Promise<T>): Promise<T> {
    const { session } = this;
    const name = `'penstock ${createHash('sha1').update(id).digest('hex')}'`;
    return this.whileHoldingLocks(async () => {
      const [isLocked] = await session.first(`SELECT GET_LOCK(${name}, ${LOCK_TIMEOUT_S})`);
      if (isLocked !== '1') {
        const cause = Object.assign(new Error('Lock wait timeout'), { sqlState: 'HY000', errno: LOCK_WAIT_TIMEOUT });
        throw jdbcError.JDBC_SERVER_BUSY('Another task is changing the table.', { cause });
      }
      try {
        return await work();
      } finally {
        if (session.isReady) await session.query(`DO RELEASE_LOCK(${name})`);
      }
    });
  }

  /** MySQL has no timeout for an idle transaction, only for an idle session. */
  private async whileHoldingLocks<T>(work: () => Promise<T>): Promise<T> {
    if (this.holdsLocks) return work();
    await this.session.query(`SET wait_timeout = ${IDLE_TRANSACTION_TIMEOUT_S}`);
    this.holdsLocks = true;
    try {
      return await work();
    } finally {
      this.holdsLocks = false;
      if (this.session.isReady) await this.session.query(`SET wait_timeout = ${this.server.idleTimeoutS}`);
    }
  }

  shareLock(): Statement[] {
    return [];
  }

  lockHolders(tables: readonly string[]): Promise<string[]> {
    return lockHolders(this.session, tables);
  }

  failureKind(error: unknown): FailureKind | null {
    const code = serverCode(error);
    if (!code) return null;
    const listed = ERRORS.find(([, numbers]) => numbers.includes(code.errno ?? 0))?.[0];
    return listed ?? (isRetriable(error) ? 'retriable' : ROW_STATES.test(code.sqlState) ? 'row' : 'table');
  }

  explain(error: unknown): string | null {
    if (errnoOf(error) !== SUBQUERY_HAS_MANY_ROWS) return null;
    return 'A unique index takes a row with another key for the same row, and an upsert would have overwritten it';
  }
}
