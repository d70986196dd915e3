import { messageOf, sleep } from '../../api/index.js';
import type { LogGap } from '../../api/report.js';
import { describeGap } from '../../support/task-report.js';
import { Condition, withTimeout } from '../../support/waiting.js';
import type { KafkaClient } from '../client/client.js';
import { checkIntervalMs } from '../client/settings.js';
import { type Position, partitionsOf, type TopicPartition } from '../protocol/addresses.js';
import { kafkaError } from '../protocol/error-codes.js';
import { ErrorCode, KafkaError, throwIfRefused } from '../protocol/errors.js';
import type { Isolation } from './fetch-request.js';
import { type FetchedBatch, Fetcher } from './fetcher.js';
import { collectOffsets } from './partition-offsets.js';
import type { FetchedRecord } from './visible-records.js';

const PARTITION_CHECK_INTERVAL_MS = 30_000;
/** A log that is cut short never reaches its old end, so a long wait asks for the ends again. */
const END_CHECK_INTERVAL_MS = 5000;

interface TopicReaderOptions {
  readonly topic: string;
  readonly isolation: Isolation;
  /** Offsets to start from, by partition, in place of the earliest. */
  readonly startAt?: ReadonlyMap<number, bigint | Position>;
  /** Once the brokers have served it, the reader waits out even the failures that need a person. */
  readonly outlastsRefusals?: boolean;
  /** Called in each partition's order. The bytes are views of a whole reply: copy what is kept. */
  onRecords?(records: readonly FetchedRecord[]): void;
  /** Like `onRecords`, but also for batches that have none, such as the markers of transactions. */
  onBatch?(batch: FetchedBatch): void;
  onGap?(gap: LogGap): void;
  /** Reading has ended for good. Outages are waited out, and do not come here. */
  onFailure?(error: Error): void;
}

/** Follows all of a topic's partitions, also those that are added, without a consumer group. */
export class TopicReader {
  private readonly fetcher: Fetcher;
  private partitionCount = 0;
  private topicId: string | undefined;
  private wasServed = false;
  private readonly progress = new Condition();
  private readonly ended = new AbortController();
  private following: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly client: KafkaClient,
    private readonly options: TopicReaderOptions,
  ) {
    this.fetcher = new Fetcher(client, [], {
      isolation: options.isolation,
      reset: 'earliest',
      onReply: (batches) => this.deliver(batches),
      onGap: (gap) => this.reportGap(gap),
      onAnswer: (reply) => {
        this.wasServed ||= reply.length > 0;
      },
      outlastsRefusals: () => this.wasServed && options.outlastsRefusals === true,
    });
  }

  /** Waits for the topic to exist. */
  async start(signal: AbortSignal): Promise<void> {
    await this.client.retrying(() => this.findPartitions(signal), signal);
    const reading = this.fetcher.run(this.ended.signal).catch((error: Error) => {
      if (this.ended.signal.aborted) return;
      this.end(error);
      this.options.onFailure?.(error);
    });
    this.following = Promise.all([reading, this.watchPartitions(this.ended.signal)]);
  }

  /** Resolves once all that was written before the call is read. Under `read_committed`, it waits for open transactions. */
  async readToEnd(signal: AbortSignal): Promise<void> {
    const overdue = new KafkaError('KAFKA_NOT_READY', `The topic ${this.options.topic} is not yet read to its end.`);
    const targets = new Map<string, bigint>();
    for (;;) {
      const ends = await this.client.retrying(() => this.findEnds(signal), signal);
      // An end that has moved on is not chased.
      for (const [name, end] of ends) if (end <= (targets.get(name) ?? end)) targets.set(name, end);
      const isRead = (): boolean =>
        [...targets].every(([name, end]) => !ends.has(name) || this.fetcher.hasReached(name, end));
      try {
        return await withTimeout(
          END_CHECK_INTERVAL_MS,
          () => overdue,
          (limit) => this.until(isRead, limit),
          signal,
        );
      } catch (error) {
        if (error !== overdue) throw error;
      }
    }
  }

  /** Resolves once `isMet` holds. It is asked after each reply. Rejects when reading has ended, or the signal aborts. */
  until(isMet: () => boolean, signal: AbortSignal): Promise<void> {
    return this.progress.until(() => {
      this.ended.signal.throwIfAborted();
      return isMet();
    }, signal);
  }

  /** Rejects when reading has ended, or the signal aborts. */
  untilFailure(signal: AbortSignal): Promise<void> {
    return this.until(() => false, signal);
  }

  async stop(): Promise<void> {
    this.end(kafkaError.KAFKA_CLIENT_STOPPED(`The reader of the topic ${this.options.topic} has stopped.`));
    await this.following;
  }

  private async findEnds(signal: AbortSignal): Promise<Map<string, bigint>> {
    this.ended.signal.throwIfAborted();
    const offsets = new Map<string, bigint>();
    const partitions = await this.findPartitions(signal);
    await collectOffsets(this.client, partitions, { end: 'latest', isolation: 'read_uncommitted', offsets }, signal);
    return offsets;
  }

  /** Makes one attempt, and has the fetcher read the partitions that it finds. */
  private async findPartitions(signal: AbortSignal): Promise<TopicPartition[]> {
    const { topic } = this.options;
    const metadata = await this.client.metadata([topic], false, signal);
    const {
      errorCode = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
      leaders = [],
      topicId,
    } = metadata.topics.get(topic) ?? {};
    throwIfRefused(errorCode, `describe the topic ${topic}`);
    // Fewer partitions in the same topic are only a broker's stale view of it.
    const count = topicId === this.topicId ? Math.max(leaders.length, this.partitionCount) : leaders.length;
    const partitions = partitionsOf(topic, count);
    for (const gone of partitionsOf(topic, this.partitionCount).slice(count)) this.fetcher.pause(gone);
    for (const added of partitions.slice(this.partitionCount)) this.fetcher.resume(this.startOf(added));
    [this.partitionCount, this.topicId] = [count, topicId];
    this.fetcher.compareWith(metadata);
    return partitions;
  }

  private startOf(partition: TopicPartition): Position {
    const start = this.options.startAt?.get(partition.partition);
    if (typeof start === 'object') return start;
    return start ? { ...partition, offset: start } : { ...partition, offset: 0n, startAt: 'earliest' };
  }

  private async watchPartitions(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await sleep(checkIntervalMs(this.client.settings, PARTITION_CHECK_INTERVAL_MS), signal);
        await this.findPartitions(signal);
      } catch (error) {
        if (!signal.aborted) this.client.log.debug(`Could not look for new partitions: ${messageOf(error)}`);
      }
    }
  }

  private reportGap(gap: LogGap): void {
    const isBeforeStart = gap.cause === 'retention' && gap.offset === String(this.options.startAt?.get(gap.partition));
    if (!isBeforeStart) this.client.log.warn(describeGap(gap));
    this.options.onGap?.(gap);
  }

  private deliver(batches: Iterable<FetchedBatch>): void {
    for (const batch of batches) {
      if (batch.records.length > 0) this.options.onRecords?.(batch.records);
      this.options.onBatch?.(batch);
    }
    this.progress.notify();
  }

  private end(reason: Error): void {
    this.ended.abort(reason);
    this.progress.notify();
  }
}
