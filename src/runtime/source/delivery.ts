import { type Logger, messageOf, type SourceBatch, type SourceOffset } from '../../api/index.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { Producer } from '../../kafka/index.js';
import { failpoint } from './failpoints.js';
import type { Receipts, RecordWriter } from './record-writer.js';
import type { TaskStorage } from './task-storage.js';

/** The rule by which a task's records and offsets reach Kafka. Each run of a task has its own. */
export interface Delivery {
  /** Hands the batch's records to the writer, and sees to the storing of its offsets. */
  deliver(batch: SourceBatch): Promise<void>;
  /** Called when the run is over. Stores what can be stored within `offset.flush.timeout.ms`. */
  finish(): Promise<void>;
  /** Stores nothing more. */
  close(): void;
}

export interface DeliveryOptions {
  readonly writer: RecordWriter;
  readonly producer: Producer;
  readonly storage: TaskStorage;
  readonly settings: WorkerSettings;
  readonly log: Logger;
  /** Aborts after a failure, and when the time for stopping is up. */
  readonly signal: AbortSignal;
  onStored(offsets: readonly SourceOffset[]): void | Promise<void>;
  /** Null unless the task wants to hear of each record. Never throws. */
  readonly onAcknowledged: ((records: SourceBatch['records'], receipts: Receipts) => void) | null;
  /** Whether `onStored` is also called at a flush that has nothing to store. */
  readonly wantsEmptyCommits: boolean;
  markCleanStop(offsets: readonly SourceOffset[]): readonly SourceOffset[];
  /** Called when no later offset can ever be stored. */
  onFailure(error: unknown): void;
}

/** A failure to confirm is only logged, since the offsets are safe and the next ones are confirmed in their turn. */
export async function confirmToSource(
  confirm: DeliveryOptions['onStored'],
  offsets: readonly SourceOffset[],
  log: Logger,
): Promise<void> {
  try {
    await confirm(offsets);
    failpoint('after-confirm');
  } catch (error) {
    log.warn(`Offsets are stored, but the source could not be told: ${messageOf(error)}`);
  }
}
