import pg from 'pg';
import { isTlsError } from '#src/support/database-tls.js';

export const SqlState = {
  invalidAuthorization: '28000',
  wrongPassword: '28P01',
  unknownDatabase: '3D000',
  noPrivilege: '42501',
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

export function isTlsFailure(error: unknown): boolean {
  return error instanceof TlsDeclinedError || isTlsError(error);
}

/** Whether pg_hba.conf refused this kind of connection. An unknown role has the same SQLSTATE, from another routine. */
export function isHbaRefusal(error: pg.DatabaseError): boolean {
  return error.code === SqlState.invalidAuthorization && error.routine === 'ClientAuthentication';
}
