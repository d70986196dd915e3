import { once } from 'node:events';
import { ConnectError, messageOf } from 'penstock/api';
import pg from 'pg';
import { type DatabaseTransport, libpqRootCertificate, transportsFor } from '#src/support/database-tls.js';
import { abortable, SerialQueue, withTimeout } from '#src/support/waiting.js';
import {
  isRetriableState,
  isTlsFailure,
  SqlState,
  sqlState,
  TlsDeclinedError,
} from '../../postgres-client/failures.js';
import { destroySocket, sendTerminate } from '../../postgres-client/pg-internals.js';
import { cancelStatement, logIn, type PostgresLogin, sessionSetupSql } from '../../postgres-client/session.js';
import type { Scope } from '../config/scope.js';
import { configError, type PostgresSettings } from '../config/settings.js';
import { postgresError } from '../errors/error-codes.js';

function serverText(error: pg.DatabaseError): string {
  return [error.message, error.detail, error.hint].flatMap((part) => part?.replace(/\.$/, '') ?? []).join('. ');
}

export function serverAddress(settings: PostgresSettings): string {
  return `${settings['database.hostname']}:${settings['database.port']}`;
}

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

/** The setting to blame for a refused login, and the remedy. Undefined if waiting may help. */
function loginRemedy(state: string, settings: PostgresSettings, replication: boolean): [string, string] | undefined {
  const role = pg.escapeIdentifier(settings['database.user']);
  const grant = replication
    ? `ALTER ROLE ${role} REPLICATION`
    : `GRANT CONNECT ON DATABASE ${pg.escapeIdentifier(settings['database.dbname'])} TO ${role}`;
  const remedies: Record<string, [key: string, remedy: string]> = {
    [SqlState.wrongPassword]: ['database.password', 'Check database.user and database.password.'],
    [SqlState.invalidAuthorization]: [
      'database.user',
      "Check database.user, database.sslmode and the server's pg_hba.conf.",
    ],
    [SqlState.unknownDatabase]: ['database.dbname', 'Check database.dbname.'],
    [SqlState.noPrivilege]: ['database.user', `To give database.user the privilege, run: ${grant};`],
  };
  return remedies[state];
}

/** The error to throw for a failed login: a `ConfigError` if a person must act, and otherwise a retriable one. */
function connectFailure(error: unknown, settings: PostgresSettings, replication: boolean): Error {
  if (error instanceof ConnectError) return error;
  const address = serverAddress(settings);
  if (error instanceof pg.DatabaseError) {
    const message = `Postgres at ${address} refused the connection: ${serverText(error)}.`;
    const [key, remedy] = loginRemedy(error.code ?? '', settings, replication) ?? [];
    return key ? configError(key, `${message} ${remedy}`) : postgresError.POSTGRES_BUSY(message, { cause: error });
  }
  if (isTlsFailure(error)) {
    return configError(
      'database.sslmode',
      `TLS with Postgres at ${address} failed: ${messageOf(error)}. Check database.sslmode and database.sslrootcert.`,
    );
  }
  return unreachable(
    `Cannot reach Postgres at ${address}: ${messageOf(error)}. ` +
      'Check database.hostname and database.port, and that the server is running.',
  );
}

export const unreachable = (message: string): ConnectError => postgresError.POSTGRES_UNREACHABLE(message);

const CONNECT_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 2000;
/** An idle session is closed after this time, since it would hold up a smart shutdown. */
const IDLE_TIMEOUT_MS = 5000;

const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

const SESSION_SETUP = sessionSetupSql({
  IntervalStyle: 'iso_8601',
  standard_conforming_strings: 'on',
  array_nulls: 'on',
  quote_all_identifiers: 'off',
  client_min_messages: 'warning',
  // Postgres would take seconds to compile the catalog queries, whose cost it overestimates.
  jit: 'off',
  statement_timeout: '0',
  lock_timeout: '0',
  transaction_timeout: '0',
  idle_in_transaction_session_timeout: '0',
  idle_session_timeout: '0',
});

export interface Queryable {
  /** `doing` says what the query is for, and continues "Postgres failed to" in an error. */
  query<Row>(doing: string, sql: string, values?: unknown[]): Promise<Row[]>;
}

function transports(settings: PostgresSettings): Promise<DatabaseTransport[]> {
  const mode = settings['database.sslmode'];
  const sslrootcert = settings['database.sslrootcert'] || libpqRootCertificate();
  if (mode === 'verify-ca' && !sslrootcert) {
    throw configError(
      'database.sslrootcert',
      'database.sslmode=verify-ca needs database.sslrootcert. Set it to the PEM file of your certificate authority.',
    );
  }
  return transportsFor({
    mode,
    files: { sslrootcert, sslcert: settings['database.sslcert'], sslkey: settings['database.sslkey'] },
    passphrase: settings['database.sslpassword'] ?? undefined,
    prefix: 'database.',
    refuse: (name, complaint) => configError(`database.${name}`, `database.${name} ${complaint}`),
  });
}

/** Tries with and without TLS, as far as `database.sslmode` allows. */
async function connect({ settings, signal }: Scope, replication: boolean): Promise<pg.Client> {
  const login: Omit<PostgresLogin, 'ssl'> = {
    host: settings['database.hostname'].replace(/^\[(.*)\]$/, '$1'),
    port: settings['database.port'],
    user: settings['database.user'],
    database: settings['database.dbname'],
    password: () => {
      const password = settings['database.password'];
      if (password) return password;
      throw configError('database.password', 'Postgres asks for a password. Set database.password.');
    },
    keepAlive: settings['database.tcpKeepAlive'],
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    ...(replication && { replication: 'database' }),
  };
  let failure: unknown;
  for (const ssl of await transports(settings)) {
    try {
      return await logIn({ ...login, ssl }, signal);
    } catch (error) {
      signal.throwIfAborted();
      // The reason why plain text was refused says more than that the server has no TLS.
      if (failure === undefined || !(error instanceof TlsDeclinedError)) failure = error;
      if (!isTlsFailure(error) && sqlState(error) !== SqlState.invalidAuthorization) break;
    }
  }
  throw connectFailure(failure, settings, replication);
}

/** One Postgres session. The scope's signal ends its waits, and closing it cancels its running statement. */
export class Connection implements Queryable {
  isOpen = true;
  private running = 0;
  private readonly ended: Promise<void>;

  private constructor(
    readonly client: pg.Client,
    private readonly scope: Scope,
  ) {
    client.on('error', () => {
      this.isOpen = false;
    });
    this.ended = new Promise((resolve) => client.once('end', resolve));
  }

  static async open(scope: Scope, kind: 'sql' | 'replication' = 'sql'): Promise<Connection> {
    const connection = new Connection(await connect(scope, kind === 'replication'), scope);
    return connection.closeIfFails(async () => {
      for (const statement of scope.settings['database.initial.statements']) {
        await connection.query('run database.initial.statements', statement);
      }
      await connection.query('set up the session', SESSION_SETUP);
      return connection;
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

  async query<Row>(doing: string, sql: string, values?: unknown[]): Promise<Row[]> {
    return (await this.limited(doing, () => this.client.query(sql, values))).rows;
  }

  /** For a statement that may take any time. Only the scope's signal ends the wait. */
  async queryWithoutLimit<Row>(doing: string, sql: string, values?: unknown[]): Promise<Row[]> {
    return (await abortable(this.track(doing, this.client.query(sql, values)), this.scope.signal)).rows;
  }

  /** Runs one statement, and hands over its rows as the server's texts without collecting them. */
  eachRow(doing: string, text: string, values: unknown[], onRow: (cells: (string | null)[]) => void): Promise<void> {
    const config = { text, values, rowMode: 'array', types: AS_TEXT, queryMode: 'extended' };
    return this.limited(doing, async () => {
      await once(this.client.query(new pg.Query(config)).on('row', onRow), 'end');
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
      if (this.running > 0) await cancelStatement(this.client, signal);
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
