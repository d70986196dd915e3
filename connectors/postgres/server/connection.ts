import { once } from 'node:events';
import { ConnectError, messageOf } from 'penstock/api';
import pg from 'pg';
import { isRetriable } from '#src/support/error-codes.js';
import { abortable, SerialQueue, withTimeout } from '#src/support/waiting.js';
import { isRetriableState } from '../../postgres-client/failures.js';
import { destroySocket, sendCancelRequest, sendTerminate } from '../../postgres-client/pg-internals.js';
import type { PostgresSession } from '../../postgres-client/session.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';
import { openSession, serverText, unreachable } from './login.js';

/** The error to throw for a failed statement. `doing` continues "Postgres failed to". */
function statementFailure(error: unknown, doing: string): ConnectError {
  if (error instanceof ConnectError) return error;
  if (!(error instanceof pg.DatabaseError)) {
    return unreachable(`Lost the connection to Postgres while trying to ${doing}: ${messageOf(error)}.`);
  }
  const message = `Postgres failed to ${doing}: ${serverText(error)}.`;
  const code = isRetriableState(error.code) ? 'POSTGRES_BUSY' : 'POSTGRES_STATEMENT_FAILED';
  return postgresError[code](message, { cause: error });
}

const CLOSE_TIMEOUT_MS = 2000;
/** An idle session is closed after this time, since it would hold up a smart shutdown. */
const IDLE_TIMEOUT_MS = 5000;

const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** A parameter of Penstock's own, which is set in a session whose server does not tell its position in the WAL. */
const HIDES_WAL = 'penstock.hides_wal_position';

/** SQL for a primary's position in the WAL, or for how far a standby has replayed. Zero if the server does not tell. */
export function walPositionSql(kind: 'write' | 'insert' | 'flush'): string {
  return `CASE WHEN current_setting('${HIDES_WAL}', true) = 'on' THEN '0/0'::pg_lsn
    WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
    ELSE pg_current_wal_${kind === 'write' ? '' : `${kind}_`}lsn() END`;
}

export interface Queryable {
  /** `doing` says what the query is for, and continues "Postgres failed to" in an error. */
  query<Row>(doing: string, sql: string, values?: unknown[]): Promise<Row[]>;
}

/** One Postgres session. The scope's signal ends its waits, and closing it cancels its running statement. */
export class Connection implements Queryable {
  /** A statement that is started on it directly must be in a transaction, or a pooler would drop its parameters. */
  readonly client: pg.Client;
  /** The server process, unless a pooler is between. */
  readonly pid: number;
  isOpen = true;
  private running = 0;
  private readonly ended: Promise<void>;

  private constructor(
    private readonly session: PostgresSession,
    private readonly scope: Scope,
  ) {
    this.client = session.client;
    this.pid = session.server.pid;
    this.client.on('error', () => {
      this.isOpen = false;
    });
    this.ended = new Promise((resolve) => this.client.once('end', resolve));
  }

  static async open(scope: Scope, kind: 'sql' | 'replication' = 'sql'): Promise<Connection> {
    const connection = new Connection(await openSession(scope, kind === 'replication'), scope);
    await connection.closeIfFails(() => connection.checkWalPosition());
    return connection;
  }

  /** Aurora tells no position on a reader, or without wal_level=logical. A snapshot alone needs none. */
  private async checkWalPosition(): Promise<void> {
    const { isStandby, parameters } = this.session.server;
    if (!isStandby && parameters.wal_level?.present === 'logical') return;
    await this.query('tell its position', `SELECT ${walPositionSql('write')}`).catch((error: unknown) => {
      if (isRetriable(error) || this.scope.signal.aborted) throw error;
      return this.query('set up the session', `SET ${HIDES_WAL} = on`);
    });
  }

  /** Opens a connection that stays open after `work`, which hands it on, unless `work` fails. */
  static async openFor<T>(scope: Scope, work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = await Connection.open(scope);
    return connection.closeIfFails(() => work(connection));
  }

  async closeIfFails<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  query<Row>(doing: string, sql: string, values?: unknown[]): Promise<Row[]> {
    return this.limited(doing, () => this.session.query<Row>(sql, values));
  }

  /** Runs the statements in one round trip, and gives the rows of each. */
  queryAll<Row>(doing: string, statements: readonly string[]): Promise<Row[][]> {
    return this.limited(doing, async () => {
      const answer = await this.session.run(() => this.client.query(statements.join('\n;')));
      // pg gives a list only for several statements.
      return [answer].flat().map(({ rows }) => rows);
    });
  }

  /** For a statement that may take any time. Only the scope's signal ends the wait. */
  queryWithoutLimit<Row>(doing: string, sql: string, values?: unknown[]): Promise<Row[]> {
    return abortable(this.track(doing, this.session.query<Row>(sql, values)), this.scope.signal);
  }

  /** Runs one statement, and hands over its rows as the server's texts without collecting them. */
  eachRow(doing: string, text: string, values: unknown[], onRow: (cells: (string | null)[]) => void): Promise<void> {
    const config = { text, values, rowMode: 'array', types: AS_TEXT, queryMode: 'extended' };
    return this.limited(doing, async () => {
      await this.session.run(() => once(this.client.query(new pg.Query(config)).on('row', onRow), 'end'));
    });
  }

  private limited<T>(doing: string, statement: () => Promise<T>): Promise<T> {
    const { signal, settings } = this.scope;
    const limitMs = settings['database.query.timeout.ms'] || Number.POSITIVE_INFINITY;
    const timedOut = (): Error => {
      this.isOpen = false;
      return postgresError.POSTGRES_QUERY_TIMEOUT(
        `Postgres took over ${limitMs} ms (database.query.timeout.ms) to ${doing}.`,
      );
    };
    return withTimeout(limitMs, timedOut, () => this.track(doing, statement()), signal);
  }

  /** Wraps a statement started on `client`, so that `close` cancels it and its failure is explained. */
  async track<T>(doing: string, statement: Promise<T>): Promise<T> {
    this.running++;
    try {
      return await statement;
    } catch (error) {
      throw statementFailure(error, doing);
    } finally {
      this.running--;
    }
  }

  /** Never fails. If the server answers, the session has ended on return, and its slot and locks are free. */
  async close(): Promise<void> {
    this.isOpen = false;
    const terminate = async (signal: AbortSignal): Promise<void> => {
      sendTerminate(this.client);
      if (this.running > 0) await sendCancelRequest(this.client, signal);
      await this.ended;
    };
    await withTimeout(CLOSE_TIMEOUT_MS, () => new Error('No answer'), terminate).catch(() => undefined);
    destroySocket(this.client);
  }
}

export async function withConnection<T>(
  scope: Scope,
  kind: 'sql' | 'replication',
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = await Connection.open(scope, kind);
  try {
    return await work(connection);
  } finally {
    await connection.close();
  }
}

/** A connection for occasional queries. It connects when needed, and disconnects when idle. */
export class LazyConnection implements Queryable {
  private connection: Connection | null = null;
  private readonly turns = new SerialQueue();
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(private readonly scope: Scope) {}

  query<Row>(doing: string, sql: string, values?: unknown[]): Promise<Row[]> {
    return this.use((connection) => connection.query(doing, sql, values));
  }

  /** `work` has the session to itself, and must leave it outside any transaction or closed. */
  use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.turns.run(async () => {
      clearTimeout(this.idleTimer);
      if (!this.connection?.isOpen) {
        await this.close();
        this.connection = await Connection.open(this.scope);
      }
      try {
        return await work(this.connection);
      } finally {
        this.idleTimer = setTimeout(() => void this.close(), IDLE_TIMEOUT_MS).unref();
      }
    });
  }

  /** `mode` continues BEGIN. Nothing is committed. */
  inTransaction<T>(mode: string, work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.use((connection) =>
      connection.closeIfFails(async () => {
        await connection.query('begin a transaction', `BEGIN ${mode}`);
        const result = await work(connection);
        await connection.query('end a transaction', 'ROLLBACK');
        return result;
      }),
    );
  }

  async close(): Promise<void> {
    const { connection } = this;
    clearTimeout(this.idleTimer);
    this.connection = null;
    await connection?.close();
  }
}
