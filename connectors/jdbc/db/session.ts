import { ConnectError, RetriableError } from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import type { Column, Dialect } from './dialect.js';
import { type Flow, Result, type RowMaker } from './result.js';

const GOODBYE_TIMEOUT_MS = 2000;

/** The server refused a statement, and would do so again. Its `cause` is the driver's error. */
export class StatementError extends ConnectError {}

/** One driver's connection. It runs one statement at a time. */
export interface Link extends Flow {
  readonly dialect: Dialect;
  readonly isOpen: boolean;
  /** Fills the result, and ends it with a `StatementError` or a `RetriableError` if it fails. */
  run(sql: string, result: Result<unknown>): void;
  /** Stops the running statement: a server that is sorting, or waiting for a lock, does not notice a closed socket. */
  cancel(signal: AbortSignal): Promise<void>;
  end(): Promise<void>;
  destroy(): void;
}

export interface Statement<Row> {
  /** Known once `next` has answered. */
  columns(): readonly Column[];
  next(): Promise<Row[] | null>;
}

export type TextRow = (string | null)[];

const textRow: RowMaker<TextRow> = (bytes, cells, base, width) =>
  Array.from({ length: width }, (_, index) => {
    const start = cells[base + 2 * index] as number;
    return start < 0 ? null : bytes.toString('utf8', start, cells[base + 2 * index + 1]);
  });

/** A connection in UTC on which each statement is a transaction of its own. Every wait ends with the signal. */
export class Session {
  readonly dialect: Dialect;
  private latest: Result<unknown> | null = null;

  constructor(
    private readonly link: Link,
    private readonly timeoutMs: number,
    private readonly signal: AbortSignal,
  ) {
    this.dialect = link.dialect;
  }

  /** False once it is lost, or while a statement is unfinished. */
  get isReady(): boolean {
    return this.link.isOpen && this.latest?.ended !== false;
  }

  /** The caller reads it to its end, or closes the session. Only time spent waiting for rows counts as the server's. */
  stream<Row>(sql: string, makeRow: RowMaker<Row>, batchRows: number): Statement<Row> {
    const result = new Result(makeRow, batchRows, this.link);
    this.latest = result;
    this.link.run(sql, result);
    let leftMs = this.timeoutMs;
    const timedOut = (): Error => new RetriableError(`A statement took over ${this.timeoutMs} ms (query.timeout.ms).`);
    const timed = async (): Promise<Row[] | null> => {
      const began = performance.now();
      const rows = await withTimeout(Math.max(leftMs, 1), timedOut, (signal) => result.next(signal), this.signal);
      leftMs -= performance.now() - began;
      return rows;
    };
    return { columns: () => result.columns, next: this.timeoutMs > 0 ? timed : () => result.next(this.signal) };
  }

  /** For statements with few rows. */
  async query(sql: string): Promise<TextRow[]> {
    const statement = this.stream(sql, textRow, Number.POSITIVE_INFINITY);
    const batches: TextRow[][] = [];
    for (let rows = await statement.next(); rows; rows = await statement.next()) batches.push(rows);
    return batches.flat();
  }

  /** The first row, or an empty one. */
  async first(sql: string): Promise<TextRow> {
    return (await this.query(sql))[0] ?? [];
  }

  /** What the server sends ahead of a statement's rows. */
  async columnsOf(sql: string): Promise<readonly Column[]> {
    await this.query(sql);
    return this.latest?.columns ?? [];
  }

  /** Never fails. */
  async close(): Promise<void> {
    const { link } = this;
    const goodbye = (signal: AbortSignal): Promise<void> => (this.isReady ? link.end() : link.cancel(signal));
    if (link.isOpen) await withTimeout(GOODBYE_TIMEOUT_MS, () => new Error('No answer'), goodbye).catch(() => {});
    link.destroy();
  }
}
