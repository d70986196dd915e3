import { ConnectError, messageOf } from 'penstock/api';
import { isServerError, serverCode } from '../../db/session.js';
import type { PollingOptions } from '../config/options.js';

/** An error's message, without the pieces of a masked query that a server may quote. */
export function safeMessage(error: unknown, { settings }: PollingOptions): string {
  const message = messageOf(error);
  const quotesSql = settings['query.masked'] !== '' && isServerError(error);
  return quotesSql ? message.replace(/['"].*['"]/s, '[hidden]') : message;
}

/** By `query.timeout.ms`, Postgres's `statement_timeout`, MySQL's `max_execution_time` or MariaDB's `max_statement_time`. */
export function isTimeout(error: unknown): boolean {
  const { sqlState, errno } = serverCode(error) ?? {};
  const isOwn = error instanceof ConnectError && error.code === 'JDBC_STATEMENT_TIMEOUT';
  return isOwn || sqlState === '57014' || errno === 3024 || errno === 1969 || errno === 1028;
}
