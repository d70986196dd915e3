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
    return unreachable(`Lost the connection to Postgres while trying to ${doing}: ${messageOf(error)}.`);
  }
  const message = `Postgres failed to ${doing}: ${serverText(error)}.`;
  const code = isRetriableState(error.code) ? 'POSTGRES_BUSY' : 'POSTGRES_STATEMENT_FAILED';
  return postgresError(code, message, { cause: error });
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
export function connectFailure(error: unknown, settings: PostgresSettings, replication: boolean): Error {
  if (error instanceof ConnectError) return error;
  const address = serverAddress(settings);
  if (error instanceof pg.DatabaseError) {
    const message = `Postgres at ${address} refused the connection: ${serverText(error)}.`;
    const [key, remedy] = loginRemedy(error.code ?? '', settings, replication) ?? [];
    return key ? configError(key, `${message} ${remedy}`) : postgresError('POSTGRES_BUSY', message, { cause: error });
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

export const unreachable = (message: string): ConnectError => postgresError('POSTGRES_UNREACHABLE', message);
