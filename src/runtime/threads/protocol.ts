import type { Config, Logger, Metric, OffsetMap, SourceOffset, TaskReport } from '../../api/index.js';
import type { KeyDefinition } from '../../config/validation/descriptions.js';
import type { MisspelledKey } from '../../config/validation/misspelled-keys.js';
import type { JavaScan } from '../../jvm/catalog/discovery.js';
import type { TaskId } from '../../storage/task-id.js';
import type { Progress } from '../calls/operations.js';
import type { ExternalPlugin } from '../plugins/plugin-module.js';
import type { RunningState } from '../task/activity.js';
import type { StopMode } from '../task/task-control.js';
import type { TaskRequest } from '../task/task-requests.js';
import type { CallResult } from './remote-error.js';

/** A plugin thread's `workerData`. */
export interface ThreadData {
  /** The worker's properties, with placeholders resolved. */
  readonly config: Config;
  readonly isDistributed: boolean;
  readonly externalPlugins: readonly ExternalPlugin[];
  readonly javaScan: JavaScan;
  /** One shared number: the bytes that each task's producer may hold just now. */
  readonly byteShare: Float64Array;
  /** The memory of the worker's `Lease`. */
  readonly leaseCells: BigInt64Array;
}

/** A task, or under the number `CONNECTOR_INSTANCE` a connector's instance, which has an empty task config. */
export interface TaskSpec {
  readonly id: TaskId;
  readonly connectorConfig: Config;
  readonly taskConfig: Config;
}

/** What the main thread asks of a plugin thread. `run` tells the runs of one task apart. */
export interface ThreadCalls {
  ping(): void;
  checkWorker(): Promise<CallResult<void>>;
  describePlugin(name: string, version: string): Promise<CallResult<KeyDefinition[]>>;
  misspelledKeys(config: Config): Promise<CallResult<MisspelledKey[]>>;
  /** Runs the `ConnectorFunction` of this name. The first argument is the connector's config. */
  callConnector(name: string, args: readonly unknown[]): Promise<CallResult<unknown>>;
  /** Runs the `Operation` of this name, on a thread that does nothing else. */
  runOperation(name: string, args: readonly unknown[]): Promise<CallResult<unknown>>;
  cancelOperation(): void;
  /** Loads the code that tasks of these connector classes would need. */
  preload(connectorClasses: readonly string[]): Promise<CallResult<void>>;
  /** Resolves when the task has ended. */
  runTask(run: number, spec: TaskSpec, paused: boolean, leaseTerm: bigint): Promise<CallResult<void>>;
  report(run: number): TaskReport | null;
  /** Null if the task is not running here. */
  askTask(run: number, request: TaskRequest): Promise<CallResult<unknown> | null>;
  metrics(run: number): readonly Metric[];
  setPaused(run: number, paused: boolean): void;
  forgetTopics(run: number): void;
  stopTask(run: number, mode: StopMode): void;
}

/** What an operation's thread also asks of the main thread. */
export interface OperationMainCalls {
  operationProgress(progress: Progress): void;
  askTasks(connector: string, request: TaskRequest, task?: number): Promise<CallResult<unknown[]>>;
  storeOperationOffsets(offsets: readonly SourceOffset[]): Promise<CallResult<void>>;
}

/** What a plugin thread asks of the main thread. Rows never cross: only offsets, states and log lines do. */
export interface MainCalls {
  log(level: keyof Logger, logger: string, message: string): void;
  javaSocket(connector: string): Promise<CallResult<string>>;
  whyJavaEnded(socket: string): Promise<CallResult<string>>;
  /** Java plugins log through the main thread, which must know what to hide. */
  hideFromJavaLog(value: string, placeholder: string): void;
  readOffset(connector: string, partition: OffsetMap): Promise<CallResult<OffsetMap | null>>;
  offsetKeys(connector: string, partitions: readonly OffsetMap[]): string[][];
  storeOffsets(run: number, offsets: readonly SourceOffset[]): Promise<CallResult<void>>;
  fenceOldTasks(run: number): Promise<CallResult<void>>;
  confirmOwnership(run: number): Promise<CallResult<void>>;
  taskState(run: number, state: RunningState): void;
  /** `digest` stands for the values that the task has been given for its connector's placeholders. */
  secretsResolved(run: number, digest: string): void;
  /** A connector's instance wants these task configs stored. */
  tasksPlanned(run: number, configs: readonly Config[]): void;
  topicUsed(run: number, topic: string): void;
  /** The task's code goes on although it was stopped, and only the end of its thread can end it. */
  taskStuck(run: number): void;
}
