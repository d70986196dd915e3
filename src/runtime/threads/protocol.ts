import type { Config, Holding, Logger, Metric, OffsetMap, SourceOffset, TaskReport } from '../../api/index.js';
import type { ConfigValidation, KeyDefinition } from '../../config/validation/descriptions.js';
import type { MisspelledKey } from '../../config/validation/misspelled-keys.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import type { TaskId } from '../../storage/task-id.js';
import type { Preview } from '../../tools/preview/preview.js';
import type { TailPage, TailRequest } from '../../tools/tail/tail.js';
import type { StopMode } from '../task/task-control.js';

export interface ThreadData {
  /** The worker's properties, with placeholders resolved. */
  readonly config: Config;
  /** One shared number: the bytes that each task's producer may hold just now. */
  readonly byteShare: Float64Array;
}

export interface TaskSpec {
  readonly id: TaskId;
  readonly connectorConfig: Config;
  readonly taskConfig: Config;
}

/** A failure that the worker's users should hear of. It crosses threads as text, with secrets taken out. */
export interface SerializedFailure {
  readonly message: string;
  readonly trace: string;
  readonly retriable: boolean;
  /** The task was fenced, or found another on what it reads. */
  readonly contested: boolean;
  readonly endedThread?: boolean;
}

export type CallResult<T> =
  { readonly value: T; readonly failure?: undefined } | { readonly failure: SerializedFailure };

/** What the main thread asks of a plugin thread. `run` tells the runs of one task apart. */
export interface ThreadCalls {
  ping(): void;
  checkWorker(): Promise<CallResult<void>>;
  describePlugin(name: string): Promise<CallResult<KeyDefinition[]>>;
  validate(config: Config, nullKeys: readonly string[]): Promise<CallResult<ConfigValidation>>;
  misspelledKeys(config: Config): Promise<CallResult<MisspelledKey[]>>;
  planTasks(config: Config): Promise<CallResult<Config[]>>;
  /** Rejects if the connector cannot run here. */
  handBackRisks(config: Config): Promise<CallResult<readonly string[]>>;
  checkOffsets(config: Config, offsets: readonly SourceOffset[]): Promise<CallResult<void>>;
  holdings(config: Config): Promise<CallResult<Holding[]>>;
  releaseHoldings(config: Config, others: readonly Config[]): Promise<CallResult<void>>;
  preview(config: Config, limit: number): Promise<CallResult<Preview>>;
  tail(config: Config, request: TailRequest): Promise<CallResult<TailPage>>;
  /** These three reach the cluster that the connector produces to, with its own credentials. */
  readOwnOffsets(config: Config): Promise<CallResult<StoredOffset[]>>;
  writeOwnOffsets(config: Config, offsets: readonly StoredOffset[]): Promise<CallResult<void>>;
  fenceTasks(config: Config, count: number): Promise<CallResult<void>>;
  /** Loads the code that tasks of these connector classes would need. */
  preload(connectorClasses: readonly string[]): Promise<CallResult<void>>;
  /** Resolves when the task has ended. */
  runTask(run: number, spec: TaskSpec, paused: boolean): Promise<CallResult<void>>;
  report(run: number): TaskReport | null;
  metrics(run: number): readonly Metric[];
  setPaused(run: number, paused: boolean): void;
  forgetTopics(run: number): void;
  stopTask(run: number, mode: StopMode): void;
}

/** What a plugin thread asks of the main thread. Rows never cross: only offsets, states and log lines do. */
export interface MainCalls {
  log(level: keyof Logger, logger: string, message: string): void;
  readOffset(connector: string, partition: OffsetMap): Promise<CallResult<OffsetMap | null>>;
  storeOffsets(run: number, offsets: readonly SourceOffset[]): Promise<CallResult<void>>;
  fenceOldTasks(run: number): Promise<CallResult<void>>;
  confirmOwnership(run: number): Promise<CallResult<void>>;
  taskState(run: number, state: 'RUNNING' | 'PAUSED'): void;
  topicUsed(run: number, topic: string): void;
}
