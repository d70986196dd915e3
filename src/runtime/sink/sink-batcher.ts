import type { Logger, SinkAssignment, SinkRecord } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import {
  type ConsumerAssignment,
  type FetchedBatch,
  type FetchedRecord,
  type Position,
  partitionName,
  type TopicPartition,
} from '../../kafka/index.js';
import { abortable } from '../../support/waiting.js';
import type { TaskControl } from '../task/task-control.js';
import { HeldPartitions, type HoldError } from './held-partitions.js';
import { PartitionProgress } from './partition-progress.js';
import type { RecordReader } from './record-reader.js';
import type { Put, SinkWriter } from './sink-writer.js';
import { TaskCommits } from './task-commits.js';

/** Counts records as they are in Kafka. Two batches are in memory at most: one being written, and the next. */
const MAX_BATCH_BYTES = 4 * 1024 * 1024;
/** How often a task that has `open` gets a `put` while no records come. */
const IDLE_PUT_INTERVAL_MS = 2000;

export interface SinkBatcherOptions {
  readonly settings: WorkerSettings;
  readonly maxRecords: number;
  readonly log: Logger;
  readonly control: TaskControl;
  readonly reader: RecordReader;
  readonly writer: SinkWriter;
  readonly hasSeveralTopics: boolean;
  /** The part of a sink's assignment that is the same for all of them. */
  readonly shared: Pick<SinkAssignment, 'consumerGroup' | 'toleratesErrors' | 'flushDeadLetters'>;
  logBounds(topic: string, signal: AbortSignal): ReturnType<SinkAssignment['logBounds']>;
}

/** Records that were converted together. */
interface Part {
  /** Counts the parts of an assignment. */
  readonly serial: number;
  readonly records: readonly SinkRecord[];
  readonly positions: readonly Position[];
}

/** The records of one write. */
interface Batch {
  readonly parts: Part[];
  /** `count` and `bytes` include the records that were dropped or skipped. */
  count: number;
  bytes: number;
}

/**
 * Moves one assignment's records through the reader to the writer, and commits their offsets. While a batch is written,
 * the next is fetched and converted, and grows until the writer is ready for it.
 */
export class SinkBatcher {
  readonly progress: PartitionProgress;
  readonly held: HeldPartitions;
  readonly assignedAt = new Date().toISOString();
  private fetched: FetchedRecord[] = [];
  private fetchedBytes = 0;
  private positions: Position[] = [];
  private nextSerial = 0;
  private waiting: Batch | null = null;
  /** Resolves when the sink takes the waiting batch. */
  private taken: Promise<void> = Promise.resolve();
  private writing: Promise<void> = Promise.resolve();
  private isReading = false;
  /** For each partition that the sink has sought in, the serial of the first part that was fetched afterwards. */
  private readonly validFrom = new Map<string, number>();
  /** For each partition, the offset below which failed records have had their dead letter. */
  private readonly convertedUpTo = new Map<string, bigint>();
  private readonly failed = new AbortController();
  private readonly taskCommits: TaskCommits | null;
  private committing: Promise<void> = Promise.resolve();
  private isCommitWaiting = false;
  /** The partitions that the task has paused. Those in `pausing` still have records in the present write. */
  private readonly paused = new Set<string>();
  private readonly pausing = new Map<string, TopicPartition>();
  private isWriting = false;
  /** Counts the times that fetched records were discarded. */
  private discards = 0;
  private wakeTimer: NodeJS.Timeout | undefined;
  /** Set once the assignment is over, when the task's requests no longer count. */
  private isEnding = false;

  constructor(
    readonly assignment: ConsumerAssignment,
    private readonly options: SinkBatcherOptions,
  ) {
    const { settings, writer, log } = options;
    const choosesOffsets = writer.task?.preCommit !== undefined;
    const progress = new PartitionProgress(assignment, settings, log, choosesOffsets);
    this.progress = progress;
    this.held = new HeldPartitions((position) => this.fetchFrom(position), log);
    const seek = (position: Position): void => this.seek(position);
    this.taskCommits = choosesOffsets ? new TaskCommits({ assignment, progress, writer, log, seek }) : null;
  }

  /** Resolves after the last commit, once the partitions are revoked. */
  async run(): Promise<void> {
    const { assignment, progress, taskCommits } = this;
    const { settings, writer, control } = this.options;
    const intervalMs = Math.min(settings['offset.flush.interval.ms'], MAX_TIMER_MS);
    const timers: NodeJS.Timeout[] = [];
    const requestCommit = (): void => this.requestCommit();
    let failure: { readonly error: unknown } | null = null;
    const noteFailure = (error: unknown): void => {
      if (error !== assignment.revoked.reason) failure ??= { error };
    };
    let isOpened = false;
    try {
      // The partitions' last owner may have put their offsets in a transaction that has yet to end.
      if (taskCommits) await writer.awaitTransactions(assignment);
      const committed = await assignment.startPositions();
      for (const position of committed) {
        progress.moveTo(position);
        taskCommits?.startAt(position, position.isReset ?? false);
      }
      if (taskCommits) await progress.commitMoved();
      isOpened = true;
      if (await writer.open(this.sinkAssignment(committed), assignment)) {
        timers.push(setInterval(() => this.wake(), IDLE_PUT_INTERVAL_MS));
      }
      timers.push(setInterval(requestCommit, intervalMs));
      if (taskCommits) control.on('pauseChanged', requestCommit);
      this.isReading = true;
      this.applyPauses();
      if (this.isCommitWaiting) this.queueCommit();
      await abortable(
        assignment.read(progress.positions, (chunks) => this.addFetched(chunks)),
        this.failed.signal,
      );
    } catch (error) {
      noteFailure(error);
    }
    this.isEnding = true;
    for (const timer of [...timers, this.wakeTimer]) clearInterval(timer);
    control.off('pauseChanged', requestCommit);
    await this.writing.catch(noteFailure);
    await this.committing.catch(noteFailure);
    this.held.close();
    // Before `open` has ended, a commit would take the sink's tags off the offsets.
    if (this.isReading) await this.commit().catch(noteFailure);
    if (isOpened) await writer.close().catch(noteFailure);
    if (failure) throw (failure as { error: unknown }).error;
  }

  /** Commits ahead of the flush interval. */
  async commitNow(): Promise<void> {
    this.requestCommit();
    await this.committing;
  }

  private commit(): Promise<void> {
    return this.taskCommits?.commit() ?? this.progress.commitMoved();
  }

  /** Requests that come before the commit has begun share it. */
  private requestCommit(): void {
    if (this.isCommitWaiting || this.isEnding) return;
    this.isCommitWaiting = true;
    if (this.isReading) this.queueCommit();
  }

  private queueCommit(): void {
    this.committing = this.committing.then(() => {
      this.isCommitWaiting = false;
      return this.commit();
    });
    this.committing.catch((error: unknown) => this.failed.abort(error));
  }

  /** Brings about a `put`, with whatever records there are. */
  private wake(): void {
    if (this.isReading && !this.isEnding && !this.waiting) this.queueBatch();
  }

  private sinkAssignment(offsets: readonly Position[]): SinkAssignment {
    const { assignment, progress, options } = this;
    return {
      ...options.shared,
      offsets,
      member: assignment.member,
      isOwned: () => assignment.isOwned(),
      commit: (tags = []) => {
        for (const [index, tag] of tags.entries()) progress.tag(offsets[index] as Position, tag);
        return progress.commitAll();
      },
      seek: ({ topic, partition, offset, leaderEpoch }) => this.seek({ topic, partition, offset, leaderEpoch }),
      hold: ({ topic, partition, offset }, error) => this.hold({ topic, partition, offset }, error),
      pause: (partition) => this.pause(partition),
      resume: (partition) => this.resume(partition),
      requestCommit: () => this.requestCommit(),
      timeout: (ms) => {
        clearTimeout(this.wakeTimer);
        if (!this.isEnding) this.wakeTimer = setTimeout(() => this.wake(), Math.min(ms, IDLE_PUT_INTERVAL_MS));
      },
      committedOffsets: () => assignment.committed(options.control.halted),
      logBounds: (topic) => options.logBounds(topic, assignment.revoked),
    };
  }

  private seek(position: Position): void {
    if (!this.progress.positionOf(position)) return;
    this.progress.moveTo(position);
    this.taskCommits?.startAt(position, false);
    if (!this.isReading) return;
    this.discardFetched(position);
    this.held.release(position);
    this.fetchFrom(position);
  }

  private fetchFrom(position: Position): void {
    const name = partitionName(position);
    if (!this.paused.has(name) || this.pausing.has(name)) this.assignment.resume(position);
  }

  private pause(partition: TopicPartition): void {
    const name = partitionName(partition);
    if (this.paused.has(name) || !this.progress.positionOf(partition)) return;
    this.paused.add(name);
    this.pausing.set(name, partition);
    if (this.isReading && !this.isWriting) this.applyPauses();
  }

  /** What was fetched ahead is dropped, and fetched again later, so that a paused partition takes no memory. */
  private applyPauses(): void {
    for (const partition of this.pausing.values()) this.discardFetched(partition);
    this.pausing.clear();
  }

  private resume(partition: TopicPartition): void {
    const name = partitionName(partition);
    if (!this.paused.delete(name) || this.pausing.delete(name)) return;
    this.assignment.resume(this.progress.positionOf(partition) as Position);
  }

  private hold(position: Position, error: HoldError): boolean {
    if (error.policy !== 'retry' && !this.options.hasSeveralTopics) return false;
    this.progress.moveTo(position);
    this.discardFetched(position);
    this.held.hold(position, error);
    return true;
  }

  private discardFetched(partition: TopicPartition): void {
    this.assignment.pause(partition);
    this.discards++;
    this.validFrom.set(partitionName(partition), this.nextSerial);
  }

  private isValid(partition: TopicPartition, serial: number): boolean {
    return serial >= (this.validFrom.get(partitionName(partition)) ?? 0);
  }

  private async addFetched(chunks: Iterable<FetchedBatch>): Promise<void> {
    for (const { records, next } of chunks) {
      if (records[0]) this.progress.noteFetched(records[0], next);
      let isSought = false;
      for (const record of records) {
        if (this.isFull()) {
          const serial = this.nextSerial;
          this.positions.push({ ...next, offset: record.offset });
          await this.convertFetched();
          isSought = !this.isValid(next, serial);
          if (isSought) break;
        }
        this.fetched.push(record);
        this.fetchedBytes += (record.key?.length ?? 0) + (record.value?.length ?? 0);
      }
      if (!isSought) this.positions.push(next);
    }
    if (this.positions.length > 0) await this.convertFetched();
  }

  private isFull(): boolean {
    const { waiting } = this;
    return (
      this.fetched.length + (waiting?.count ?? 0) >= this.options.maxRecords ||
      this.fetchedBytes + (waiting?.bytes ?? 0) >= MAX_BATCH_BYTES
    );
  }

  /** Adds what was fetched to the waiting batch. Resolves when there is room for more. */
  private async convertFetched(): Promise<void> {
    const { revoked } = this.assignment;
    const { fetched, fetchedBytes, positions } = this;
    const serial = this.nextSerial++;
    [this.fetched, this.fetchedBytes, this.positions] = [[], 0, []];
    await this.options.control.untilResumed(revoked);
    const records = await this.options.reader.read(fetched, revoked, (record) => this.wasConverted(record));
    for (const position of positions) {
      if (!this.wasConverted(position)) this.convertedUpTo.set(partitionName(position), position.offset);
    }
    this.options.writer.prepare(records);
    const batch = this.waiting ?? this.queueBatch();
    batch.parts.push({ serial, records, positions });
    batch.count += Math.max(fetched.length, 1);
    batch.bytes += fetchedBytes;
    if (this.isFull()) await this.taken;
  }

  /** Only a seek brings a record twice. Without one, a lower offset is a new record in a log that was truncated. */
  private wasConverted(position: Position): boolean {
    const name = partitionName(position);
    return this.validFrom.has(name) && position.offset < (this.convertedUpTo.get(name) ?? 0n);
  }

  /** A write that fails also fails the one queued behind it, so no position passes a record that was not written. */
  private queueBatch(): Batch {
    const batch: Batch = { parts: [], count: 0, bytes: 0 };
    this.waiting = batch;
    this.taken = this.writing.then(async () => {
      await this.options.control.untilResumed(this.assignment.revoked);
      this.failed.signal.throwIfAborted();
      this.waiting = null;
    });
    this.writing = this.taken.then(() => this.write(batch));
    this.writing.catch((error: unknown) => this.failed.abort(error));
    return batch;
  }

  private async write({ parts }: Batch): Promise<void> {
    const { writer } = this.options;
    let put: (Put & { readonly ends: Position[]; readonly discards: number }) | undefined;
    const current = (): NonNullable<typeof put> => {
      const { discards } = this;
      if (put?.discards !== discards)
        put = { records: this.validRecords(parts), ends: this.validEnds(parts), discards };
      return put;
    };
    let hasFirstOffset = false;
    const onTaken = (): void => {
      // The sink may have sought meanwhile.
      const { records, ends } = current();
      writer.countPut(records.length);
      for (const position of ends) {
        if (this.progress.lacksOffset(position)) {
          hasFirstOffset = true;
          const first = records.find(({ origin }) => partitionName(origin) === partitionName(position))?.origin;
          const { topic, partition, topicId } = position;
          this.taskCommits?.startAt(first ? { topic, partition, topicId, offset: first.offset } : position, true);
        }
        this.progress.moveTo(position);
        this.held.release(position);
      }
    };
    this.isWriting = true;
    await writer.write(current, onTaken, this.assignment);
    this.isWriting = false;
    this.applyPauses();
    if (hasFirstOffset) await this.progress.commitMoved();
  }

  private validRecords(parts: readonly Part[]): SinkRecord[] {
    const valid = parts.map(({ serial, records, positions }) =>
      positions.every((position) => this.isValid(position, serial))
        ? records
        : records.filter(({ origin }) => this.isValid(origin, serial)),
    );
    return ([] as SinkRecord[]).concat(...valid);
  }

  /** The last position of each partition. */
  private validEnds(parts: readonly Part[]): Position[] {
    const ends = new Map<string, Position>();
    for (const { serial, positions } of parts) {
      for (const position of positions) if (this.isValid(position, serial)) ends.set(partitionName(position), position);
    }
    return [...ends.values()];
  }
}
