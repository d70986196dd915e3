import { type Logger, messageOf, type SinkRecord } from '../../api/index.js';
import type { SinkLag } from '../../api/report.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import {
  type ConsumerAssignment,
  type FetchedBatch,
  type FetchedRecord,
  type Position,
  partitionName,
} from '../../kafka/index.js';
import { abortable, SerialQueue } from '../../support/waiting.js';
import { type TaskControl, withinFlushTimeout } from '../task/task-control.js';
import type { RecordReader } from './record-reader.js';
import type { SinkWriter } from './sink-writer.js';

/** Counts records as they are in Kafka. Two batches are in memory at most: one being written, and the next. */
const MAX_BATCH_BYTES = 4 * 1024 * 1024;

export interface SinkBatcherOptions {
  readonly settings: WorkerSettings;
  readonly maxRecords: number;
  readonly log: Logger;
  readonly control: TaskControl;
  readonly reader: RecordReader;
  readonly writer: SinkWriter;
}

/** The records of one write. */
interface Batch {
  readonly records: SinkRecord[];
  readonly positions: Position[];
  /** `count` and `bytes` include the records that were dropped or skipped. */
  count: number;
  bytes: number;
}

/**
 * Moves one assignment's records through the reader to the writer, and commits their offsets. While a batch is written,
 * the next is fetched and converted, and grows until the writer is ready for it.
 */
export class SinkBatcher {
  private fetched: FetchedRecord[] = [];
  private fetchedBytes = 0;
  private positions: Position[] = [];
  private waiting: Batch | null = null;
  /** Resolves when the sink takes the waiting batch. */
  private taken: Promise<void> = Promise.resolve();
  private writing: Promise<void> = Promise.resolve();
  /** For each partition, the offset of the first record that is not yet written. */
  private readonly nextToWrite = new Map<string, bigint>();
  private uncommitted = new Map<string, Position>();
  private readonly commits = new SerialQueue();
  private readonly failed = new AbortController();

  constructor(
    readonly assignment: ConsumerAssignment,
    private readonly options: SinkBatcherOptions,
  ) {}

  /** Resolves after the last commit, once the partitions are revoked. */
  async run(): Promise<void> {
    const { revoked } = this.assignment;
    const intervalMs = Math.min(this.options.settings['offset.flush.interval.ms'], MAX_TIMER_MS);
    const timer = setInterval(() => void this.commit(), intervalMs);
    try {
      const start = await this.assignment.startPositions();
      await abortable(
        this.assignment.read(start, (chunks) => this.addFetched(chunks)),
        this.failed.signal,
      );
      await this.writing;
    } catch (error) {
      if (error !== revoked.reason) throw error;
    } finally {
      clearInterval(timer);
      await this.writing.catch(() => {});
      await this.commit();
    }
  }

  /** Null until the end of some partition is known. */
  lag(): SinkLag | null {
    const partitions = this.assignment.partitions.flatMap(({ topic, partition }) => {
      const name = partitionName({ topic, partition });
      const [end, nextToWrite] = [this.assignment.ends.get(name), this.nextToWrite.get(name)];
      if (end === undefined || nextToWrite === undefined) return [];
      return { topic, partition, records: Math.max(0, Number(end - nextToWrite)) };
    });
    if (partitions.length === 0 && this.assignment.partitions.length > 0) return null;
    return { records: partitions.reduce((sum, { records }) => sum + records, 0), partitions };
  }

  private async addFetched(chunks: Iterable<FetchedBatch>): Promise<void> {
    for (const { records, next } of chunks) {
      // The first chunk of a partition says where it starts.
      if (records.length === 0 && !this.nextToWrite.has(partitionName(next))) {
        this.nextToWrite.set(partitionName(next), next.offset);
      }
      for (const record of records) {
        if (this.isFull()) {
          this.positions.push({ ...next, offset: record.offset });
          await this.convertFetched();
        }
        this.fetched.push(record);
        this.fetchedBytes += (record.key?.length ?? 0) + (record.value?.length ?? 0);
      }
      this.positions.push(next);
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
    [this.fetched, this.fetchedBytes, this.positions] = [[], 0, []];
    await this.options.control.untilResumed(revoked);
    const records = await this.options.reader.read(fetched, revoked);
    this.options.writer.prepare(records);
    const batch = this.waiting ?? this.queueBatch();
    for (const record of records) batch.records.push(record);
    for (const position of positions) batch.positions.push(position);
    batch.count += Math.max(fetched.length, 1);
    batch.bytes += fetchedBytes;
    if (this.isFull()) await this.taken;
  }

  /** A write that fails also fails the one queued behind it, so no position passes a record that was not written. */
  private queueBatch(): Batch {
    const { revoked } = this.assignment;
    const batch: Batch = { records: [], positions: [], count: 0, bytes: 0 };
    this.waiting = batch;
    this.taken = this.writing.then(async () => {
      await this.options.control.untilResumed(revoked);
      this.waiting = null;
    });
    this.writing = this.taken.then(async () => {
      await this.options.writer.write(batch.records, revoked);
      for (const position of batch.positions) {
        this.uncommitted.set(partitionName(position), position);
        this.nextToWrite.set(partitionName(position), position.offset);
      }
    });
    this.writing.catch((error: unknown) => this.failed.abort(error));
    return batch;
  }

  /** A commit that fails costs only repeats, so its offsets are kept for the next. */
  private commit(): Promise<void> {
    const { settings, log } = this.options;
    return this.commits.run(async () => {
      const durable = this.uncommitted;
      if (durable.size === 0) return;
      this.uncommitted = new Map();
      await withinFlushTimeout(settings, (signal) => this.assignment.commit([...durable.values()], signal)).catch(
        (error) => {
          log.warn(`Could not commit offsets: ${messageOf(error)}`);
          this.uncommitted = new Map([...durable, ...this.uncommitted]);
        },
      );
    });
  }
}
