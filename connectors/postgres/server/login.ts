// Opens a session as the `database.*` settings say, and explains a refusal in their terms.
import { ConnectError, messageOf } from 'penstock/api';
import pg from 'pg';
import { type DatabaseTransport, libpqFile, transportsFor } from '#src/support/database-tls.js';
import { withTimeout } from '#src/support/waiting.js';
import { type LoginRefusal, loginRefusal, TlsDeclinedError } from '../../postgres-client/failures.js';
import type { PostgresLogin } from '../../postgres-client/login.js';
import { PostgresSession, type SessionNeeds } from '../../postgres-client/session.js';
import type { Scope } from '../config/scope.js';
import { configError, type PostgresSettings } from '../config/settings.js';
import { postgresError } from '../errors/error-codes.js';
import { hostRemedies, SERVICE_ROLES_SQL } from './hosted-services.js';

const PARAMETERS = {
  IntervalStyle: 'iso_8601',
  client_min_messages: 'warning',
  // Postgres would take seconds to compile the catalog queries, whose cost it overestimates.
  jit: 'off',
  statement_timeout: '0',
  lock_timeout: '0',
  transaction_timeout: '0',
  idle_in_transaction_session_timeout: '0',
  idle_session_timeout: '0',
};

export function serverText(error: pg.DatabaseError): string {
  return [error.message, error.detail, error.hint].flatMap((part) => part?.replace(/\.$/, '') ?? []).join('. ');
}

export function serverAddress(settings: PostgresSettings): string {
  return `${settings['database.hostname']}:${settings['database.port']}`;
}

export const unreachable = (message: string): ConnectError => postgresError.POSTGRES_UNREACHABLE(message);

const CHECK_USER = "Check database.user, database.sslmode and the server's pg_hba.conf.";

/** The setting to blame, and the remedy. */
const REMEDIES: Readonly<Record<Exclude<LoginRefusal, 'privilege'>, readonly [key: string, remedy: string]>> = {
  tls: ['database.sslmode', 'Check database.sslmode and database.sslrootcert.'],
  hba: ['database.user', CHECK_USER],
  user: ['database.user', CHECK_USER],
  password: ['database.password', 'Check database.user and database.password.'],
  database: ['database.dbname', 'Check database.dbname.'],
  authentication: [
    'database.channelBinding',
    "Check database.channelBinding, database.requireAuth and the method in the server's pg_hba.conf.",
  ],
  parameter: ['database.initial.statements', "Check database.initial.statements and the role's own settings."],
  pooling: [
    'database.hostname',
    "Point database.hostname and database.port at the server itself: on Supabase its direct connection, on Neon the host without -pooler, and on RDS the instance's or the cluster's endpoint.",
  ],
};

async function grantRemedy(scope: Scope, replication: boolean): Promise<string> {
  const { settings } = scope;
  const role = pg.escapeIdentifier(settings['database.user']);
  if (!replication) {
    return `run: GRANT CONNECT ON DATABASE ${pg.escapeIdentifier(settings['database.dbname'])} TO ${role};`;
  }
  const { client } = await openSession(scope, false);
  const findRoles = async () => (await client.query<{ name: string }>(SERVICE_ROLES_SQL)).rows;
  const limitMs = 1000 * settings['database.connectTimeout'];
  const roles = await withTimeout(limitMs, () => new Error('No answer'), findRoles, scope.signal).catch(() => []);
  void client.end();
  return hostRemedies(roles).replication(role);
}

/** The error to throw for a failed login: a `ConfigError` if a person must act, and otherwise a retriable one. */
async function loginFailure(error: unknown, scope: Scope, replication: boolean): Promise<Error> {
  if (error instanceof ConnectError) return error;
  const address = serverAddress(scope.settings);
  const refusal = loginRefusal(error);
  const message =
    error instanceof pg.DatabaseError
      ? `Postgres at ${address} refused the connection: ${serverText(error)}.`
      : `${refusal === 'tls' ? 'TLS with' : 'The login to'} Postgres at ${address} failed: ${messageOf(error)}.`;
  if (refusal === 'privilege') {
    const grant = await grantRemedy(scope, replication);
    return configError('database.user', `${message} To give database.user the privilege, ${grant}`);
  }
  if (refusal) return configError(REMEDIES[refusal][0], `${message} ${REMEDIES[refusal][1]}`);
  if (error instanceof pg.DatabaseError) return postgresError.POSTGRES_BUSY(message, { cause: error });
  return unreachable(
    `Cannot reach Postgres at ${address}: ${messageOf(error)}. ` +
      'Check database.hostname and database.port, and that the server is running.',
  );
}

function transports(settings: PostgresSettings): Promise<DatabaseTransport[]> {
  return transportsFor({
    mode: settings['database.sslmode'],
    rules: 'libpq',
    files: {
      sslrootcert: settings['database.sslrootcert'] || libpqFile('root.crt'),
      sslcrl: settings['database.sslcrl'] || libpqFile('root.crl'),
      sslcert: settings['database.sslcert'],
      sslkey: settings['database.sslkey'],
    },
    passphrase: settings['database.sslpassword'] ?? undefined,
    prefix: 'database.',
    refuse: (name, complaint) => configError(`database.${name}`, `database.${name} ${complaint}`),
  });
}

/** Tries with and without TLS, as far as `database.sslmode` allows. */
export async function openSession(scope: Scope, replication: boolean): Promise<PostgresSession> {
  const { settings, signal } = scope;
  const timeoutMs = 1000 * settings['database.connectTimeout'];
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
    sslNegotiation: settings['database.sslNegotiation'],
    authentication: { channelBinding: settings['database.channelBinding'], methods: settings['database.requireAuth'] },
    applicationName: 'Penstock',
    keepAlive: settings['database.tcpKeepAlive'],
    timeoutMs,
    ...(replication && { replication: 'database' }),
  };
  const needs: SessionNeeds = {
    parameters: PARAMETERS,
    isolation: 'READ COMMITTED',
    writes: true,
    initialStatements: settings['database.initial.statements'],
  };
  const timedOut = (): Error => new Error(`no answer in ${timeoutMs} ms`);
  let failure: unknown;
  for (const ssl of await transports(settings)) {
    try {
      const attempt = (limit: AbortSignal) => PostgresSession.open({ ...login, ssl }, needs, limit);
      return await withTimeout(timeoutMs, timedOut, attempt, signal);
    } catch (error) {
      signal.throwIfAborted();
      // The reason why plain text was refused says more than that the server has no TLS.
      if (failure === undefined || !(error instanceof TlsDeclinedError)) failure = error;
      const refusal = loginRefusal(error);
      if (refusal !== 'tls' && refusal !== 'hba') break;
    }
  }
  throw await loginFailure(failure, scope, replication);
}
