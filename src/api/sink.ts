// What a sink must do.
import type { Connector, ConnectorContext } from './connector.js';
import type { CopySupport } from './copy.js';
import type { ConnectRecord } from './record.js';
import type { ReplayingTask, ReplaySupport } from './replay.js';
import type { ReportingTask } from './report.js';
import type { Config } from './settings.js';
import type { SinkAssignment, SinkOffset } from './sink-assignment.js';
import type { OwnCommits } from './sink-commits.js';

export interface SinkConnector extends Connector, CopySupport, ReplaySupport {
  /** A start that throws must have released whatever it opened. After a `RetriableError` it is called again. */
  startTask(config: Config, context: SinkTaskContext): Promise<SinkTask>;
}

export interface SinkTaskContext extends Pick<ConnectorContext, 'connectorName' | 'log'> {
  readonly taskId: number;
  /** Aborts when a stopping task's time is up, and when the task has ended. Every wait must end with it. */
  readonly signal: AbortSignal;
  /**
   * Logs a record that can never be written and sends it to the dead-letter topic, as `errors.*` says. Resolves if the
   * task may go on without the record, and otherwise rejects with the error for `put` to throw. A task that has
   * `preCommit` may call it at any time before it returns the record's offset.
   */
  reject(record: SinkRecord, error: unknown): Promise<void>;
  /** How many partitions a topic has now, whichever tasks read them. Null if there is no such topic. */
  partitionCount?(topic: string): Promise<number | null>;
}

export interface SinkTask extends ReportingTask, OwnCommits, ReplayingTask {
  /**
   * Resolves once the records are durable, unless the task has `preCommit`: their offsets may then be committed.
   * Calls never overlap, and keep each partition's order. After a `RetriableError`, a crash or a rebalance, records come
   * again. `ends` has the offset that each partition then stands at, which also passes the records that a transform
   * dropped.
   */
  put(records: readonly SinkRecord[], ends?: readonly SinkOffset[]): Promise<void>;

  /**
   * Called after each rebalance, before the partitions are read, and again after a `RetriableError`. A task that has it
   * also gets calls of `put` with no records, at least every two seconds.
   */
  open?(assignment: SinkAssignment): Promise<void>;

  /**
   * Shows records that the next `put` is likely to bring, so that work on them can overlap with the current `put`.
   * Must neither write nor wait. An error fails the task.
   */
  prepare?(records: readonly SinkRecord[]): void;

  /** The last call. */
  stop(): Promise<void>;
}

export interface SinkRecord extends ConnectRecord {
  readonly origin: RecordOrigin;
}

/** Where a record was read, whatever transforms have made of it since. */
export interface RecordOrigin {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
}
