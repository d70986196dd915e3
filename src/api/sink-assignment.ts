// Optional: for a sink that keeps offsets in its destination, or that can go on with some topics while others wait.
import type { ConnectError } from './errors.js';

export interface SinkPartition {
  readonly topic: string;
  readonly partition: number;
}

/** A partition, and the offset of the next record to read in it. */
export interface SinkOffset extends SinkPartition {
  readonly offset: bigint;
  /** Store it with the offset. On a seek, it shows whether Kafka has since lost records before that offset. */
  readonly leaderEpoch?: number | undefined;
}

export interface CommittedOffset extends SinkOffset {
  /** What the task gave to `commit`. Absent if anything else set the offset, such as the offsets API or a JVM task. */
  readonly tag?: string;
  /** Whether the group has no offset for the partition, so that `auto.offset.reset` has chosen this one. */
  readonly isReset?: boolean;
}

/** What a Kafka transaction needs in order to commit a consumer's offsets. */
export interface GroupMember {
  readonly groupId: string;
  readonly memberId: string;
  readonly generation: number;
  readonly groupInstanceId: string | null;
}

/** The partitions that a task holds from one rebalance to the next. Call `commit` and `hold` only in `open` and `put`. */
export interface SinkAssignment {
  /** Names the Kafka cluster and the consumer group. */
  readonly consumerGroup: string;
  readonly member: GroupMember;
  /** Where each partition is read from, unless `open` seeks. */
  readonly offsets: readonly CommittedOffset[];
  /** Whether `errors.tolerance` lets the task go on without a rejected record. */
  readonly toleratesErrors: boolean;

  /** False once another task may have the partitions, as after a freeze. Nothing may be written then. */
  isOwned(): boolean;

  /**
   * Commits the offsets reached so far, which Kafka allows only while the task has the partitions. `tags` has a short
   * text for each of `offsets`, which goes with this commit and every later one.
   */
  commit(tags?: readonly string[]): Promise<void>;

  /** Reads the partition from this offset. Its records in the present `put` do not count as written. */
  seek(offset: SinkOffset): void;

  /**
   * Like `seek`, but after a delay that grows, and with the error in the task's report meanwhile. Returns false and does
   * nothing if the error needs a person and the connector has no other topic, so that the task should fail instead.
   */
  hold(offset: SinkOffset, error: ConnectError & { readonly sql?: string | undefined }): boolean;

  /** No `put` after the present one has records of the partition, until `resume` or the next assignment. */
  pause(partition: SinkPartition): void;
  resume(partition: SinkPartition): void;

  /** Asks for a commit, and so for `preCommit`, as soon as no `put` is under way. */
  requestCommit(): void;

  /** Asks for a `put` within this time, even if no records come. */
  timeout(ms: number): void;

  /** The offsets that the group has for these partitions now, whoever committed them. */
  committedOffsets(): Promise<readonly SinkOffset[]>;

  /** The first offset of each of a topic's partitions, and the offset after its last committed record. */
  logBounds(topic: string): Promise<readonly { readonly start: bigint; readonly end: bigint }[]>;

  /** Resolves once the dead letters of the records rejected so far are durable. No offset may pass them before. */
  flushDeadLetters(): Promise<void>;
}
