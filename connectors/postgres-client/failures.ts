import pg from 'pg';
import { isTlsError } from '#src/support/database-tls.js';
import { AuthenticationError } from './authentication.js';

export const SqlState = {
  wrongPassword: '28P01',
  unknownDatabase: '3D000',
  noPrivilege: '42501',
  syntaxError: '42601',
  undefinedObject: '42704',
  undefinedFunction: '42883',
  undefinedTable: '42P01',
  duplicateObject: '42710',
  uniqueViolation: '23505',
  limitExceeded: '53400',
  objectInUse: '55006',
  lockNotAvailable: '55P03',
  queryCanceled: '57014',
  cannotConnectNow: '57P03',
} as const;

/** The SQLSTATE behind an error, however it has been wrapped. */
export function sqlState(error: unknown): string | undefined {
  if (error instanceof pg.DatabaseError) return error.code;
  return error instanceof Error ? sqlState(error.cause) : undefined;
}

/** True for a lost connection, a conflict with replay or another session, and a server that is full, stopping or starting. */
export function isRetriableState(state: string | undefined): boolean {
  return /^(08|40|57|53[0-3]|55P03|55006|25P03)/.test(state ?? '');
}

/** The server answered the request for TLS with no. */
export class TlsDeclinedError extends Error {}

/** Why a login was refused. After `tls` or `hba`, the other choice of TLS may be let in. */
export type LoginRefusal =
  'tls' | 'hba' | 'authentication' | 'password' | 'user' | 'database' | 'privilege' | 'parameter' | 'pooling';

/** Poolers give one SQLSTATE to all their errors, whether a full pool or a wrong password, so only the text tells. */
const POOLER_STATES = /^(08P01|XX000)$/;
const POOLER_REFUSALS: readonly (readonly [RegExp, LoginRefusal])[] = [
  [/(SSL|TLS)( connection is)? required|connection is insecure/i, 'tls'],
  [/login rejected|no authentication method/i, 'hba'],
  [/authentication failed|wrong password/i, 'password'],
  [/no such user|user not found|not allowed$/i, 'user'],
  [/no such database|database .* does not exist|endpoint ID is not specified/i, 'database'],
  [/unsupported startup parameter|statement pooling/i, 'pooling'],
];

/** What stands between the worker and Postgres cannot give the kind of session that is needed. */
export class PoolingError extends Error {}

/** Null if waiting may help. */
export function loginRefusal(error: unknown): LoginRefusal | null {
  if (error instanceof AuthenticationError) return 'authentication';
  if (error instanceof PoolingError) return 'pooling';
  if (!(error instanceof pg.DatabaseError))
    return error instanceof TlsDeclinedError || isTlsError(error) ? 'tls' : null;
  const { code = '', message, routine } = error;
  if (POOLER_STATES.test(code)) return POOLER_REFUSALS.find(([text]) => text.test(message))?.[1] ?? null;
  if (code === SqlState.wrongPassword) return 'password';
  // An unknown role has the same SQLSTATE as a refusal by pg_hba.conf, from another routine.
  if (code.startsWith('28')) return routine === 'ClientAuthentication' ? 'hba' : 'user';
  if (code === SqlState.unknownDatabase) return 'database';
  if (code === SqlState.noPrivilege) return 'privilege';
  return /^(42|22|55P02|0A)/.test(code) ? 'parameter' : null;
}
