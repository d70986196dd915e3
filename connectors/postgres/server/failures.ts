import { ConnectError, messageOf } from 'penstock/api';
import pg from 'pg';
import { isRetriableState, isTlsFailure, SqlState } from '../../postgres-client/failures.js';
import { configError, type PostgresSettings } from '../config/settings.js';
import { postgresError } from '../errors/error-codes.js';

function serverText(error: pg.DatabaseError): string {
  return [error.message, error.detail, error.hint].flatMap((part) => part?.replace(/\.$/, '') ?? []).join('. ');
}

export function serverAddress(settings: PostgresSettings): string {
  return `${settings['database.hostname']}:${settings['database.port']}`;
}

/** The error to throw for a failed statement. `doing` continues "Postgres failed to". */
export function statementFailure(error: unknown, doing: string): ConnectError {
  if (error instanceof ConnectError) return error;
  if (!(error instanceof pg.DatabaseError)) {
    return postgresError(
      'POSTGRES_UNREACHABLE',
      `Lost the connection to Postgres while trying to ${doing}: ${messageOf(error)}.`,
    );
  }
  const message = `Postgres failed to ${doing}: ${serverText(error)}.`;
  const code = isRetriableState(error.code) ? 'POSTGRES_BUSY' : 'POSTGRES_STATEMENT_FAILED';
  return postgresError(code, message, { cause: error });
}

function refusedLogin(error: pg.DatabaseError, settings: PostgresSettings, replication: boolean): Error | null {
  const user = settings['database.user'];
  const refused = (key: string, remedy: string): Error =>
    configError(key, `Postgres at ${serverAddress(settings)} refused the connection: ${serverText(error)}. ${remedy}`);
  switch (error.code) {
    case SqlState.wrongPassword:
      return refused('database.password', 'Check database.user and database.password.');
    case SqlState.invalidAuthorization:
      return refused('database.user', "Check database.user, database.sslmode and the server's pg_hba.conf.");
    case SqlState.unknownDatabase:
      return refused('database.dbname', 'Check database.dbname.');
    case SqlState.noPrivilege: {
      const role = pg.escapeIdentifier(user);
      const grant = replication
        ? `ALTER ROLE ${role} REPLICATION`
        : `GRANT CONNECT ON DATABASE ${pg.escapeIdentifier(settings['database.dbname'])} TO ${role}`;
      return refused('database.user', `To give database.user the privilege, run: ${grant};`);
    }
    default:
      return null;
  }
}

/** The error to throw for a failed login: a `ConfigError` if a person must act, and otherwise a retriable one. */
export function connectFailure(error: unknown, settings: PostgresSettings, replication: boolean): Error {
  if (error instanceof ConnectError) return error;
  const address = serverAddress(settings);
  if (error instanceof pg.DatabaseError) {
    const message = `Postgres at ${address} refused the connection: ${serverText(error)}.`;
    return refusedLogin(error, settings, replication) ?? postgresError('POSTGRES_BUSY', message, { cause: error });
  }
  if (isTlsFailure(error)) {
    return configError(
      'database.sslmode',
      `TLS with Postgres at ${address} failed: ${messageOf(error)}. Check database.sslmode and database.sslrootcert.`,
    );
  }
  return postgresError(
    'POSTGRES_UNREACHABLE',
    `Cannot reach Postgres at ${address}: ${messageOf(error)}. ` +
      'Check database.hostname and database.port, and that the server is running.',
  );
}
