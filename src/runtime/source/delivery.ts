import type { Logger, SourceBatch, SourceOffset } from '../../api/index.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { Producer } from '../../kafka/index.js';
import type { TaskStorage } from './task-storage.js';

/** The rule by which a task's records and offsets reach Kafka. One serves one run of a task. */
export interface Delivery {
  /** Calls `write`, which hands the batch's records to the producer, and sees to the batch's offsets. */
  deliver(batch: SourceBatch, write: () => Promise<void>): Promise<void>;
  /** The run is over: stores what can be stored within `offset.flush.timeout.ms`. */
  finish(): Promise<void>;
  /** Stores nothing more. */
  close(): void;
}

export interface DeliveryOptions {
  readonly producer: Producer;
  readonly storage: TaskStorage;
  readonly settings: WorkerSettings;
  readonly log: Logger;
  /** Aborts after a failure, and when the time for stopping is up. */
  readonly signal: AbortSignal;
  onStored(offsets: readonly SourceOffset[]): void | Promise<void>;
  /** No later offset will ever be stored. */
  onFailure(error: unknown): void;
}
