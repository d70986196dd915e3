import type { Socket } from 'node:net';
import { ConnectError, messageOf } from 'penstock/api';
import type { DatabaseTransport } from '#src/support/database-tls.js';
import { withTimeout } from '#src/support/waiting.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcColumn, JdbcDialect } from './dialect.js';
import type { JdbcEndpoint } from './endpoint.js';
import { ResultStream, type RowMaker } from './result.js';
import type { JdbcAddress } from './url.js';

const CLOSE_TIMEOUT_MS = 2000;

/** The server refused a statement, and would do so again. Its `cause` is the driver's error. */
export class StatementError extends ConnectError {}

/** For an error that the server itself sent. */
export function serverError(cause: Error, isRetriable: boolean): ConnectError {
  const message = `The database answered: ${cause.message}`;
  if (isRetriable) return jdbcError.JDBC_SERVER_BUSY(message, { cause });
  return new StatementError(message, { ...jdbcError.codes.JDBC_STATEMENT_REFUSED, cause });
}

/** Whether the server sent the error, whose message may then quote the statement. */
export const isServerError = (error: unknown): boolean =>
  error instanceof StatementError || (error instanceof ConnectError && error.code === 'JDBC_SERVER_BUSY');

/** The server's own code for a failure. Only MySQL and MariaDB have an `errno`. */
export interface ServerCode {
  readonly sqlState: string;
  readonly errno: number | null;
}

/** The code behind an error, whether or not that is retriable and however it is wrapped. Null if no server sent it. */
export function serverCode(error: unknown): ServerCode | null {
  if (!(error instanceof Error)) return null;
  const { sqlState, errno, severity, code } = error as Error & Record<string, unknown>;
  if (typeof sqlState === 'string') return { sqlState, errno: Number(errno) };
  return severity !== undefined && typeof code === 'string' ? { sqlState: code, errno: null } : serverCode(error.cause);
}

export function connectionLost(reason: unknown): ConnectError {
  return jdbcError.JDBC_DATABASE_UNAVAILABLE(`Lost the connection to the database: ${messageOf(reason)}`, {
    cause: reason,
  });
}

/** One driver's connection. It runs one statement at a time. */
export interface DriverConnection {
  readonly socket: Socket;
  readonly dialect: JdbcDialect;
  readonly isOpen: boolean;
  /** Fills the result, and ends it with a `StatementError` or a `RetriableError` if it fails. */
  run(sql: string, result: ResultStream<unknown>): void;
  /** Stops the running statement: a server that is sorting, or waiting for a lock, does not notice a closed socket. */
  cancel(signal: AbortSignal): Promise<void>;
  end(): Promise<void>;
  destroy(): void;
}

/** Why a login failed, if waiting would not help. */
export interface LoginFailure {
  /** Follows the server's message. */
  readonly remedy: string;
  /** Whether the next choice of TLS may be let in. */
  readonly triesNextTransport: boolean;
}

export const CHECK_TLS = 'Check the TLS properties in connection.url.';
export const checkLogin = ({ use }: JdbcEndpoint): string =>
  `Check ${use.userKey}, connection.password and the database in connection.url.`;

export interface JdbcDriver {
  logIn(
    endpoint: JdbcEndpoint,
    address: JdbcAddress,
    transport: DatabaseTransport,
    signal: AbortSignal,
  ): Promise<DriverConnection>;
  /** Null if the failure may end by itself. */
  classify(error: unknown, endpoint: JdbcEndpoint): LoginFailure | null;
  /** Finishes setting the session up. False if the URL wants another server. */
  prepare(session: JdbcSession, endpoint: JdbcEndpoint, isLastChoice: boolean): Promise<boolean>;
}

interface RunningStatement<Row> {
  /** Known once `next` has answered. */
  columns(): readonly JdbcColumn[];
  next(): Promise<Row[] | null>;
}

export type JdbcTextRow = (string | null)[];

const textRow: RowMaker<JdbcTextRow> = (bytes, cells, base, width) =>
  Array.from({ length: width }, (_, index) => {
    const start = cells[base + 2 * index] as number;
    return start < 0 ? null : bytes.toString('utf8', start, cells[base + 2 * index + 1]);
  });

/**
 * A connection in UTC on which each statement is a transaction of its own, unless a text that starts with BEGIN has
 * opened one. A text of SET statements alone holds for all later ones, also behind a pooler, where any other state of
 * the session is lost with the transaction. Every wait ends with the signal, or when the server stops answering.
 */
export class JdbcSession {
  readonly dialect: JdbcDialect;
  private latest: ResultStream<unknown> | null = null;

  constructor(
    private readonly connection: DriverConnection,
    private readonly timeoutMs: number,
    private readonly signal: AbortSignal,
  ) {
    this.dialect = connection.dialect;
  }

  /** False once the connection is lost, or while a statement is unfinished. */
  get isReady(): boolean {
    return this.connection.isOpen && this.latest?.ended !== false;
  }

  /**
   * The caller must read the statement to its end, or close the session. Only the time spent waiting for rows counts
   * against the timeout.
   */
  stream<Row>(sql: string, makeRow: RowMaker<Row>, batchRows: number): RunningStatement<Row> {
    const result = new ResultStream(makeRow, batchRows, this.connection.socket);
    this.latest = result;
    this.connection.run(sql, result);
    let leftMs = this.timeoutMs;
    const timedOut = (): Error =>
      jdbcError.JDBC_STATEMENT_TIMEOUT(`A statement took over ${this.timeoutMs} ms (query.timeout.ms).`);
    const timed = async (): Promise<Row[] | null> => {
      const began = performance.now();
      const rows = await withTimeout(Math.max(leftMs, 1), timedOut, (signal) => result.next(signal), this.signal);
      leftMs -= performance.now() - began;
      return rows;
    };
    return { columns: () => result.columns, next: this.timeoutMs > 0 ? timed : () => result.next(this.signal) };
  }

  /** For statements with few rows. */
  async query(sql: string): Promise<JdbcTextRow[]> {
    const statement = this.stream(sql, textRow, Number.POSITIVE_INFINITY);
    const batches: JdbcTextRow[][] = [];
    for (let rows = await statement.next(); rows; rows = await statement.next()) batches.push(rows);
    return batches.flat();
  }

  /** The first row, or an empty one. */
  async first(sql: string): Promise<JdbcTextRow> {
    return (await this.query(sql))[0] ?? [];
  }

  /** What the server sends ahead of a statement's rows. */
  async columnsOf(sql: string): Promise<readonly JdbcColumn[]> {
    await this.query(sql);
    return this.latest?.columns ?? [];
  }

  /** Never fails. */
  async close(): Promise<void> {
    const { connection } = this;
    const disconnect = (signal: AbortSignal): Promise<void> =>
      this.isReady ? connection.end() : connection.cancel(signal);
    if (connection.isOpen)
      await withTimeout(CLOSE_TIMEOUT_MS, () => new Error('No answer'), disconnect).catch(() => {});
    connection.destroy();
  }
}
