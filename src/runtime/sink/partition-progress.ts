import { type Logger, messageOf } from '../../api/index.js';
import type { SinkLag } from '../../api/report.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import {
  type ConsumerAssignment,
  type FetchedRecord,
  type Position,
  partitionName,
  type TopicPartition,
} from '../../kafka/index.js';
import { SerialQueue } from '../../support/waiting.js';
import { runtimeError } from '../error-codes.js';
import { withinFlushTimeout } from '../task/task-control.js';

interface PartitionLag extends TopicPartition {
  readonly records: number;
  readonly oldestTimestamp: number | undefined;
}

/** Records that have no timestamp, or that are yet to be fetched, add nothing to the seconds. */
export function sinkLagOf(partitions: readonly PartitionLag[]): SinkLag {
  const now = Date.now();
  const ageMs = ({ records, oldestTimestamp = -1 }: PartitionLag): number =>
    records > 0 && oldestTimestamp >= 0 ? now - oldestTimestamp : 0;
  return {
    records: partitions.reduce((sum, { records }) => sum + records, 0),
    seconds: partitions.reduce((most, one) => Math.max(most, ageMs(one)), 0) / 1000,
    partitions: partitions.map(({ topic, partition, records }) => ({ topic, partition, records })),
  };
}

/** How far the sink has written each partition of an assignment, and the commits of those offsets. */
export class PartitionProgress {
  /** For each partition, the first record that is not yet written. */
  private readonly nextToWrite = new Map<string, Position>();
  /** For each partition, the fetched batches that are not yet wholly written, in order. */
  private readonly unwritten = new Map<string, { readonly end: bigint; readonly timestamp: number }[]>();
  /** What may be committed. It is the same map unless the task chooses its own offsets. */
  private readonly committable: Map<string, Position>;
  private readonly uncommitted = new Set<string>();
  private readonly tags = new Map<string, string>();
  private readonly commits = new SerialQueue();

  constructor(
    private readonly assignment: ConsumerAssignment,
    private readonly settings: WorkerSettings,
    private readonly log: Logger,
    taskChoosesOffsets: boolean,
  ) {
    this.committable = taskChoosesOffsets ? new Map() : this.nextToWrite;
  }

  get positions(): Position[] {
    return [...this.nextToWrite.values()];
  }

  moveTo(position: Position): void {
    const name = partitionName(position);
    this.nextToWrite.set(name, position);
    if (this.committable === this.nextToWrite) this.uncommitted.add(name);
    const batches = this.unwritten.get(name) ?? [];
    const written = batches.findIndex(({ end }) => end > position.offset);
    batches.splice(0, written < 0 ? batches.length : written);
  }

  /** Undefined if the partition is not in this assignment. */
  positionOf(partition: TopicPartition): Position | undefined {
    return this.nextToWrite.get(partitionName(partition));
  }

  /** Takes an offset that the task has chosen for the next commit. */
  allow(position: Position): void {
    const name = partitionName(position);
    const last = this.committable.get(name);
    if (last?.offset === position.offset && last.metadata === position.metadata) return;
    this.committable.set(name, position);
    this.uncommitted.add(name);
  }

  /** `first` begins a fetched batch, and `next` follows it. After a seek, it replaces the batches that it repeats. */
  noteFetched(first: FetchedRecord, next: Position): void {
    const name = partitionName(next);
    const batches = this.unwritten.get(name) ?? [];
    while ((batches.at(-1)?.end ?? 0n) > first.offset) batches.pop();
    batches.push({ end: next.offset, timestamp: first.timestamp });
    this.unwritten.set(name, batches);
  }

  /** Whether the partition's leader had not said where to start, so that nothing could be committed for it. */
  lacksOffset(position: Position): boolean {
    return this.nextToWrite.get(partitionName(position))?.startAt !== undefined;
  }

  tag(position: Position, tag: string): void {
    this.tags.set(partitionName(position), tag);
  }

  /** Null until the end of some partition is known. */
  lag(): SinkLag | null {
    const partitions = [...this.nextToWrite].flatMap(([name, { topic, partition, offset }]) => {
      const end = this.assignment.ends.get(name);
      const oldestTimestamp = this.unwritten.get(name)?.[0]?.timestamp;
      return end === undefined ? [] : { topic, partition, records: Math.max(0, Number(end - offset)), oldestTimestamp };
    });
    if (partitions.length === 0 && this.assignment.partitions.length > 0) return null;
    return sinkLagOf(partitions);
  }

  /** Commits what has moved. A commit that fails costs only repeats, so its offsets are kept for the next. */
  async commitMoved(): Promise<void> {
    await this.commit().catch((error: unknown) =>
      this.log[this.assignment.isOwned() ? 'warn' : 'debug'](messageOf(error)),
    );
  }

  /** Rejects with a retriable error unless Kafka takes a commit of every partition from this member. */
  commitAll(): Promise<void> {
    for (const name of this.committable.keys()) this.uncommitted.add(name);
    return this.commit();
  }

  private commit(): Promise<void> {
    return this.commits.run(async () => {
      const names = [...this.uncommitted];
      if (names.length === 0) return;
      this.uncommitted.clear();
      const positions = names.map((name) => {
        const { tag: _earlier, ...position } = this.committable.get(name) as Position;
        const tag = this.tags.get(name);
        return tag === undefined ? position : { ...position, tag };
      });
      try {
        await withinFlushTimeout(this.settings, (signal) => this.assignment.commit(positions, signal));
      } catch (cause) {
        for (const name of names) this.uncommitted.add(name);
        throw runtimeError.SINK_COMMIT_FAILED(`Could not commit offsets: ${messageOf(cause)}`, { cause });
      }
    });
  }
}
