import { ConnectError, messageOf, type Report } from 'penstock/api';
import { isServerError, serverCode } from '../db/session.js';
import type { PollingOptions } from './config/options.js';

const MAX_REFUSALS = 5;

/** The recent failures and successes of a connection, or of one table's reader. */
export class RetryStatus {
  /** The failures since the last success. */
  failures = 0;
  /** The server's refusals since the last round that ran to its end. */
  private readonly refusals = new Set<string>();
  private lastError: { readonly message: string; readonly at: string } | null = null;
  private lastSuccessAt: string | null = null;

  get lastMessage(): string | undefined {
    return this.lastError?.message;
  }

  succeed(isRoundFinished: boolean): void {
    if (isRoundFinished) this.refusals.clear();
    this.failures = 0;
    this.lastSuccessAt = new Date().toISOString();
  }

  /** Returns whether another try may help. Each change of a table's columns can cause a refusal of its own. */
  noteRefusal(message: string): boolean {
    return !this.refusals.has(message) && this.refusals.add(message).size < MAX_REFUSALS;
  }

  fail(message: string): void {
    this.failures++;
    this.lastError = { message, at: new Date().toISOString() };
  }

  report(): Report {
    return { retrying: this.failures > 0, lastError: this.lastError, lastSuccessAt: this.lastSuccessAt };
  }
}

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
