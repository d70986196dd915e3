// An operation is a call into a connector's code that may take any time, and so has a thread to itself.
import type { Config, SourceOffset } from '../../api/index.js';
import type { TaskRequest } from '../task/task-requests.js';
import type { ConnectorCall } from './connector-calls.js';

/** How far an operation has come. */
export interface Progress {
  /** What it is doing, as a sentence without its full stop. */
  readonly step: string;
  /** The rows or records of this step. */
  readonly done: number;
  readonly total: number | null;
}

/** What an operation needs of the cluster. */
export interface OperationServices {
  onProgress(progress: Progress): void;
  /** Gives the answers of a connector's tasks in their order, or of the one that is named. */
  askTasks(connector: string, request: TaskRequest, task?: number): Promise<unknown[]>;
}

export interface OperationCall extends ConnectorCall, OperationServices {
  /** Stores offsets under the connector's name, where `context.storedOffset` finds them. */
  storeOffsets(offsets: readonly SourceOffset[]): Promise<void>;
}

export type Operation = (call: OperationCall, raw: Config, ...args: never[]) => Promise<unknown>;
