// Optional: a sink that writes in its own time, such as one that fills files, and says itself what may be committed.
import type { SinkOffset } from './sink-assignment.js';

export interface SinkCommit extends SinkOffset {
  /** Stored in Kafka beside the offset, in place of the worker's own notes. */
  readonly metadata?: string;
}

export interface OwnCommits {
  /**
   * A task that has this need not have written its records when `put` resolves. `offsets` says how far each partition
   * has been put. Only the offsets that it returns are committed, and none that is further on. If it rejects, the
   * records since the last commit or seek come again. It is called each `offset.flush.interval.ms`, after
   * `requestCommit`, at a pause and before `close`, but never during a `put`.
   */
  preCommit?(offsets: readonly SinkOffset[]): Promise<readonly SinkCommit[]>;

  /**
   * Ends an assignment. Drop what is not written: those records come again, to this task or another. If the partitions
   * were lost rather than given up, no `preCommit` comes before it.
   */
  close?(): Promise<void>;
}
