// Optional: a source that answers for each record, such as one that reads a queue.
import type { ConnectRecord } from './record.js';

/** Where Kafka has put a record. */
export interface RecordMetadata {
  readonly topic: string;
  readonly partition: number;
  /** -1 if the broker did not say. */
  readonly offset: bigint;
  readonly timestamp: number;
  /** In bytes, and -1 for null. */
  readonly keySize: number;
  readonly valueSize: number;
}

export interface Acknowledgements {
  /**
   * Called with each batch's `records`, in order, once they and all before them are acknowledged, and under exactly-once
   * when their transaction has ended. It comes before `committed` of that batch. A record's metadata is null if it was
   * dropped, skipped, aborted or a broadcast.
   */
  acknowledged?(records: readonly ConnectRecord[], metadata: readonly (RecordMetadata | null)[]): void;

  /** Whether `committed` is also called at each flush interval that has no offsets to store. */
  readonly wantsEmptyCommits?: boolean;

  /**
   * Whether the task has taken records from its source that `poll` has yet to return. A task that is asked to stop is
   * polled while this holds, within `offset.flush.timeout.ms`.
   */
  hasReadAhead?(): boolean;
}
