export interface LogRecord {
  readonly key: string;
  /** Null is a tombstone. */
  readonly value: string | null;
}

export type LogListener = (record: LogRecord, offset: bigint) => void;

/** The log has lost the records from this offset on, and will give its offsets to others. */
export type LossListener = (from: bigint) => void;

/** A keyed log that a store replays into memory, and then follows. */
export interface RecordLog {
  /** Begins the replay. */
  start(listener: LogListener, signal: AbortSignal, onLoss?: LossListener): Promise<void>;
  /** Resolves once the records are durable. A write that was cancelled may still land. */
  write(records: readonly LogRecord[], signal: AbortSignal): Promise<void>;
  /** Resolves once all that was written before the call, by any worker, has reached the listener. */
  readToEnd(signal: AbortSignal): Promise<void>;
  /** Drops the writes that are not yet acknowledged, which then fail. */
  discardUnsent?(): void;
  stop(): Promise<void>;
}

/** The log of a standalone worker's configs and statuses, which last only as long as the process. */
export class MemoryLog implements RecordLog {
  private listener: LogListener | null = null;
  private nextOffset = 0n;

  async start(listener: LogListener): Promise<void> {
    this.listener = listener;
  }

  async write(records: readonly LogRecord[]): Promise<void> {
    for (const record of records) this.listener?.(record, this.nextOffset++);
  }

  async readToEnd(): Promise<void> {}

  async stop(): Promise<void> {
    this.listener = null;
  }
}
