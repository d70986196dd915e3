import type { Logger } from './logger.js';
import type { ConnectRecord } from './record.js';
import type { Config } from './settings.js';
import type { Connector, Report } from './source.js';

/** Where a record was read, whatever transforms have made of it since. */
export interface RecordOrigin {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
}

export interface SinkRecord extends ConnectRecord {
  readonly origin: RecordOrigin;
}

export interface SinkTaskContext {
  readonly connectorName: string;
  readonly taskId: number;
  readonly log: Logger;
  /** Aborts when a stopping task's time is up. Every wait must end with it. */
  readonly signal: AbortSignal;
  /**
   * For a record that can never be written. It is logged and sent to the dead-letter topic, as `errors.*` says. This
   * resolves if the task may go on without the record, and otherwise rejects with the error for `put` to throw.
   */
  reject(record: SinkRecord, error: unknown): Promise<void>;
  /** How many partitions a topic has now, whichever tasks read them. Null if there is no such topic. */
  partitionCount(topic: string): Promise<number | null>;
}

export interface SinkTask {
  /**
   * Resolves once the records are durable: their offsets may then be committed. Calls never overlap, and keep each
   * partition's order. After a `RetriableError`, a crash or a rebalance, records come again.
   */
  put(records: readonly SinkRecord[]): Promise<void>;

  /**
   * Shows records that the next `put` is likely to bring, usually while one is under way, so that working on them can
   * overlap with its wait. It must neither write nor wait. An error fails the task.
   */
  prepare?(records: readonly SinkRecord[]): void;

  /** What the task is doing, for `/penstock/connectors/{name}`. May be called at any time, and must not wait. */
  report?(): Report;

  /** The last call. */
  stop(): Promise<void>;
}

export interface SinkConnector extends Connector {
  /** A start that throws has released whatever it opened. After a `RetriableError` it is called again. */
  startTask(config: Config, context: SinkTaskContext): Promise<SinkTask>;
}
