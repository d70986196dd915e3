import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { watchSilence } from '#src/support/silence-watch.js';
import { abortable, Condition } from '#src/support/waiting.js';
import { loginRefusal, PoolingError, SqlState, sqlState } from './failures.js';
import { logIn, type PostgresLogin } from './login.js';
import { asLocalSets, type Parameters, parametersIn, setSql, TEXT_FORMS } from './parameters.js';
import { backendKey, isReadyForQuery, socketOf } from './pg-internals.js';

export interface SessionNeeds {
  /** Set beside the text forms. Those that the server lacks are skipped. */
  readonly parameters: Parameters;
  readonly isolation: string;
  readonly writes: boolean;
  /** A user's own SQL, which is run before the parameters are set. */
  readonly initialStatements?: readonly string[];
}

interface ServerFacts {
  readonly pid: number;
  /** Tells this server from others behind the same address. */
  readonly started: string;
  readonly isStandby: boolean;
  /** Each parameter's value at login, and where its present value comes from. */
  readonly parameters: Readonly<Record<string, { initial: string; present: string; source: string }>>;
}

const STARTED = 'extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text';
/** A standby refuses even this query if the role's transactions are serializable. */
const READ_COMMITTED = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED';
const BEGIN = /^\s*(?:BEGIN(?:\s+(?:WORK|TRANSACTION))?|START\s+TRANSACTION)\b([^;]*);?/i;
/** Set for the whole server, read-only is how a hosted one says that its disk is full, so that is waited out. */
const OVERRIDDEN_SOURCES = ['user', 'database', 'database user', 'global', 'session'];

/** Of a row of pg_stat_activity whose client hears nothing. A stream that waits for WAL would answer status messages. */
const IS_STUCK = `state LIKE 'idle%' OR wait_event IN ('ClientRead', 'ClientWrite')
  OR (query LIKE 'START_REPLICATION%' AND lower(wait_event) IN ('walsenderwaitforwal', 'walsenderwritedata'))`;

/** pg gives a list for a text of several statements. */
const resultsOf = (answer: pg.QueryResult): pg.QueryResult[] => [answer].flat();

async function readFacts(client: pg.Client, names: readonly string[]): Promise<ServerFacts> {
  const answer = await client.query(`${READ_COMMITTED};
    SELECT pg_catalog.pg_backend_pid() AS pid, ${STARTED} AS started, pg_catalog.pg_is_in_recovery() AS "isStandby",
      pg_catalog.json_object_agg(name,
        pg_catalog.json_build_object('initial', reset_val, 'present', setting, 'source', source)) AS parameters
    FROM pg_catalog.pg_settings WHERE name IN (${names.map(pg.escapeLiteral).join()})`);
  return resultsOf(answer).at(-1)?.rows[0];
}

/**
 * A connection whose statements all run with the same parameters, and which notices a server that stops answering.
 *
 * A pooler may give each transaction another server process, which it shares with other programs. So behind one,
 * nothing is set for the session: every statement runs in a transaction that begins by setting the parameters locally.
 */
export class PostgresSession {
  private readonly localSets = new Set<string>();
  private transactionModes = '';
  private readonly changed = new Condition();
  /** Behind a pooler, this tells the session's transactions in pg_stat_activity. */
  private readonly label: string;

  private constructor(
    readonly client: pg.Client,
    private readonly login: PostgresLogin,
    readonly server: ServerFacts,
    private readonly isPooled: boolean,
  ) {
    this.label = `${login.applicationName.replace(/[^ -~]/g, '?').slice(0, 50)} ${randomBytes(4).toString('hex')}`;
    const socket = socketOf(client);
    client.on('drain', () => this.changed.notify());
    socket.once('close', () => this.changed.notify());
    watchSilence(socket, {
      probeLimitMs: login.timeoutMs,
      isAwaited: () => !isReadyForQuery(client),
      mayBeWorking: (signal, endsSession) => this.mayBeWorking(signal, endsSession),
      lost: (error) => socket.destroy(error),
    });
  }

  /** Makes one attempt, and leaves no socket open if it fails. */
  static async open(login: PostgresLogin, needs: SessionNeeds, signal: AbortSignal): Promise<PostgresSession> {
    const client = await logIn(login, signal);
    const setUp = async (): Promise<PostgresSession> => {
      const names = ['search_path', 'synchronous_commit', 'default_transaction_read_only', 'wal_level'];
      const server = await readFacts(client, [...names, ...Object.keys({ ...TEXT_FORMS, ...needs.parameters })]);
      // A pooler makes up the process id that it gives at login.
      const isProxied = server.pid !== backendKey(client).processID;
      if (isProxied && login.replication) await checkReplication(client);
      const session = new PostgresSession(client, login, server, isProxied && !login.replication);
      await session.configure(needs);
      return session;
    };
    try {
      return await abortable(setUp(), signal);
    } catch (error) {
      socketOf(client).destroy();
      throw error;
    }
  }

  private async configure({ parameters, isolation, writes, initialStatements = [] }: SessionNeeds): Promise<void> {
    const { parameters: known, isStandby } = this.server;
    const readOnly = known.default_transaction_read_only;
    const liftsReadOnly =
      writes && !isStandby && readOnly?.present === 'on' && OVERRIDDEN_SOURCES.includes(readOnly.source);
    this.transactionModes = `ISOLATION LEVEL ${isolation}${liftsReadOnly ? ' READ WRITE' : ''}`;
    if (this.isPooled) {
      if (!initialStatements.every(asLocalSets)) {
        throw new PoolingError('Behind a pooler, database.initial.statements can only be SET statements');
      }
      // Another program may have left a search path behind, and a pooler may have dropped the login's options.
      const own = { search_path: known.search_path?.initial ?? '', ...parametersIn(this.login.options ?? '') };
      for (const set of asLocalSets(setSql({ ...own, application_name: this.label })) ?? []) this.localSets.add(set);
    }
    for (const statement of initialStatements) await this.query(statement);
    const commit = known.synchronous_commit?.initial ?? 'off';
    const wanted = Object.entries({ ...TEXT_FORMS, ...parameters }).filter(([name]) => name in known);
    await this.query(
      setSql({
        ...Object.fromEntries(wanted),
        default_transaction_isolation: isolation,
        ...(liftsReadOnly && { default_transaction_read_only: 'off' }),
        // What has been committed is reported as stored, so it must outlast a crash of the server.
        ...(writes && { synchronous_commit: commit === 'off' ? 'local' : commit }),
      }),
    );
  }

  /** The rows of the last statement in `sql`. A text that only has SET statements holds for all later ones. */
  async query<Row>(sql: string, values?: unknown[]): Promise<Row[]> {
    const { client } = this;
    const rowsOf = (answer: pg.QueryResult, place = -1): Row[] => resultsOf(answer).at(place)?.rows ?? [];
    if (!this.isPooled) return rowsOf(await client.query(sql, values));
    const sets = asLocalSets(sql);
    if (sets) {
      await this.query(sets.join('\n;'));
      for (const set of sets) this.localSets.delete(set);
      for (const set of sets) this.localSets.add(set);
      return [];
    }
    if (values?.length || (await this.isInTransaction()))
      return rowsOf(await this.run(() => client.query(sql, values)));
    const begin = BEGIN.exec(sql);
    await this.begin(begin?.[1]);
    if (begin) {
      const rest = sql.slice(begin[0].length);
      return rest.trim() === '' ? [] : rowsOf(await client.query(rest));
    }
    // Sent with the statement, the COMMIT frees its locks even if this process is frozen meanwhile.
    return rowsOf(await this.orRollBack(client.query(`${sql}\n;COMMIT`)), -2);
  }

  /** Runs a statement that `work` starts on `client`. A cursor needs none of this if it is in a transaction. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    if (!this.isPooled || (await this.isInTransaction())) return work();
    await this.begin();
    const result = await this.orRollBack(work());
    await this.client.query('COMMIT');
    return result;
  }

  private async isInTransaction(): Promise<boolean> {
    await this.changed.until(() => isReadyForQuery(this.client) || socketOf(this.client).destroyed);
    return this.client.getTransactionStatus() !== 'I';
  }

  /** This is a query of its own, since Postgres parses a whole text before it runs the first SET in it. */
  private async begin(modes = ''): Promise<void> {
    await this.orRollBack(
      this.client.query([`BEGIN ${this.transactionModes} ${modes}`, ...this.localSets].join('\n;')),
    );
  }

  private async orRollBack<T>(statement: Promise<T>): Promise<T> {
    try {
      return await statement;
    } catch (error) {
      if (await this.isInTransaction()) await this.client.query('ROLLBACK').catch(() => {});
      throw error;
    }
  }

  /** A server that is full, a pool that is busy, and another server at the same address cannot tell, so they count. */
  private async mayBeWorking(signal: AbortSignal, endsSession: boolean): Promise<boolean> {
    let other: pg.Client;
    try {
      other = await logIn({ ...this.login, replication: undefined }, signal);
    } catch (error) {
      return error instanceof pg.DatabaseError || loginRefusal(error) !== null;
    }
    const own = this.isPooled ? `application_name = ${pg.escapeLiteral(this.label)}` : `pid = ${this.server.pid}`;
    const ask = async (): Promise<boolean> => {
      const answer = await other.query(`${READ_COMMITTED};
        SELECT ${STARTED} AS started, pid, ${IS_STUCK} AS "isStuck"
        FROM (SELECT) AS server LEFT JOIN pg_catalog.pg_stat_activity ON ${own} AND usename = session_user`);
      const { started, pid, isStuck } = resultsOf(answer).at(-1)?.rows[0] ?? {};
      if (started !== this.server.started || (pid !== null && !isStuck)) return true;
      if (endsSession && pid !== null)
        await other.query(`SELECT pg_catalog.pg_terminate_backend(${pid})`).catch(() => {});
      return false;
    };
    try {
      const mayBeWorking = await abortable(ask(), signal);
      await abortable(other.end(), signal).catch(() => {});
      return mayBeWorking;
    } catch {
      return true;
    } finally {
      socketOf(other).destroy();
    }
  }
}

/** A pooler that passes replication on gives it a server process of its own. Others hand out an ordinary, shared one. */
async function checkReplication(client: pg.Client): Promise<void> {
  await client.query('IDENTIFY_SYSTEM').catch((error: unknown) => {
    throw sqlState(error) === SqlState.syntaxError
      ? new PoolingError('A pooler there does not pass replication on')
      : error;
  });
}
