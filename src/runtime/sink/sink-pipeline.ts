import { abortable, LONGEST_TIMER_MS, type Logger, messageOf, SerialQueue, type SinkRecord } from '../../api/index.js';
import { type Chunk, type FetchedRecord, type Position, partitionName, type Tenure } from '../../kafka/index.js';
import type { WorkerSettings } from '../config/worker-settings.js';
import { withinFlushTimeout } from '../source/flush-timeout.js';

/** Of records as they lie in Kafka. Two batches are in memory at most: one being written, and the next. */
const MAX_BATCH_BYTES = 4 * 1024 * 1024;

export interface PipelineOptions {
  readonly settings: WorkerSettings;
  readonly maxRecords: number;
  readonly log: Logger;
  /** Rejects if the signal aborts first. */
  untilResumed(signal: AbortSignal): Promise<void>;
  read(records: readonly FetchedRecord[], signal: AbortSignal): Promise<SinkRecord[]>;
  /** Resolves once the records, and the dead letters of those left out, are durable. */
  write(records: readonly SinkRecord[], revoked: AbortSignal): Promise<void>;
}

/** Moves one assignment's records to the sink, converting a batch while the one before it is written. */
export class SinkPipeline {
  private fetched: FetchedRecord[] = [];
  private fetchedBytes = 0;
  private positions: Position[] = [];
  private writing: Promise<void> = Promise.resolve();
  private durable = new Map<string, Position>();
  private readonly commits = new SerialQueue();
  private readonly failed = new AbortController();

  constructor(
    private readonly tenure: Tenure,
    private readonly options: PipelineOptions,
  ) {}

  /** Resolves after the last commit, once the partitions are revoked. */
  async run(): Promise<void> {
    const { revoked } = this.tenure;
    const intervalMs = Math.min(this.options.settings['offset.flush.interval.ms'], LONGEST_TIMER_MS);
    const timer = setInterval(() => void this.commit(), intervalMs);
    try {
      await abortable(
        this.tenure.read((chunks) => this.take(chunks)),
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

  private async take(chunks: Iterable<Chunk>): Promise<void> {
    for (const { records, next } of chunks) {
      for (const record of records) {
        if (this.fetched.length >= this.options.maxRecords || this.fetchedBytes >= MAX_BATCH_BYTES) {
          this.positions.push({ ...next, offset: record.offset });
          await this.pass();
        }
        this.fetched.push(record);
        this.fetchedBytes += (record.key?.length ?? 0) + (record.value?.length ?? 0);
      }
      this.positions.push(next);
    }
    if (this.positions.length > 0) await this.pass();
  }

  private async pass(): Promise<void> {
    const { revoked } = this.tenure;
    const { fetched, positions } = this;
    [this.fetched, this.fetchedBytes, this.positions] = [[], 0, []];
    await this.options.untilResumed(revoked);
    const records = await this.options.read(fetched, revoked);
    await this.writing;
    await this.options.untilResumed(revoked);
    this.writing = this.options.write(records, revoked).then(() => {
      for (const position of positions) this.durable.set(partitionName(position), position);
    });
    this.writing.catch((error: unknown) => this.failed.abort(error));
  }

  /** A commit that fails costs only repeats, so its offsets are kept for the next. */
  private commit(): Promise<void> {
    const { settings, log } = this.options;
    return this.commits.run(async () => {
      const taken = this.durable;
      if (taken.size === 0) return;
      this.durable = new Map();
      await withinFlushTimeout(settings, (signal) => this.tenure.commit([...taken.values()], signal)).catch((error) => {
        log.warn(`Could not commit offsets: ${messageOf(error)}`);
        this.durable = new Map([...taken, ...this.durable]);
      });
    });
  }
}
