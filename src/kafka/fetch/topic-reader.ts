import { Condition } from '../../support/waiting.js';
import { Admin } from '../client/admin.js';
import type { KafkaClient } from '../client/client.js';
import { type Position, partitionName, partitionsOf, type TopicPartition } from '../protocol/addresses.js';
import { kafkaError } from '../protocol/error-codes.js';
import { ErrorCode, refusal } from '../protocol/errors.js';
import type { Isolation } from './fetch-request.js';
import { type FetchedBatch, Fetcher } from './fetcher.js';
import { listOffsets } from './partition-offsets.js';
import type { FetchedRecord } from './visible-records.js';

interface TopicReaderOptions {
  readonly topic: string;
  readonly isolation: Isolation;
  /** Offsets to start from, by partition, in place of the earliest. */
  readonly startAt?: ReadonlyMap<number, bigint>;
  /** Called in each partition's order. The bytes are views of a whole reply: copy what is kept. */
  onRecords(records: readonly FetchedRecord[]): void;
  /** Reading has ended for good. Outages are waited out, and do not come here. */
  onFailure?(error: Error): void;
}

/** Follows the partitions that a topic has at the start, without a consumer group. */
export class TopicReader {
  private partitions: TopicPartition[] = [];
  private readonly delivered = new Map<string, bigint>();
  private readonly progress = new Condition();
  private readonly ended = new AbortController();
  private following: Promise<void> = Promise.resolve();

  constructor(
    private readonly client: KafkaClient,
    private readonly options: TopicReaderOptions,
  ) {}

  /** Waits for the topic to exist. */
  async start(signal: AbortSignal): Promise<void> {
    const { isolation, onFailure } = this.options;
    const start = await this.startPositions(signal);
    for (const position of start) this.delivered.set(partitionName(position), position.offset);
    const onReply = (batches: Iterable<FetchedBatch>): void => this.deliver(batches);
    const fetcher = new Fetcher(this.client, start, { isolation, reset: 'earliest', onReply });
    this.following = fetcher.run(this.ended.signal).catch((error: Error) => {
      if (this.ended.signal.aborted) return;
      this.end(error);
      onFailure?.(error);
    });
  }

  /** Resolves once all that was written before the call is read. It waits for open transactions to end. */
  async readToEnd(signal: AbortSignal): Promise<void> {
    const ends = [...(await listOffsets(this.client, this.partitions, 'latest', signal))];
    await this.until(() => ends.every(([name, end]) => (this.delivered.get(name) ?? 0n) >= end), signal);
  }

  /** Rejects when reading has ended, or the signal aborts. */
  untilFailure(signal: AbortSignal): Promise<void> {
    return this.until(() => false, signal);
  }

  async stop(): Promise<void> {
    this.end(kafkaError.KAFKA_CLIENT_STOPPED(`The reader of the topic ${this.options.topic} has stopped.`));
    await this.following;
  }

  private async startPositions(signal: AbortSignal): Promise<Position[]> {
    const { topic, startAt } = this.options;
    this.partitions = await this.client.retrying(async () => {
      const count = await new Admin(this.client).partitionCount(topic, signal);
      if (count === null) throw refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `describe the topic ${topic}`);
      return partitionsOf(topic, count);
    }, signal);
    const earliest = await listOffsets(this.client, this.partitions, 'earliest', signal);
    return this.partitions.map((one) => {
      const [first, wanted] = [earliest.get(partitionName(one)) ?? 0n, startAt?.get(one.partition) ?? 0n];
      return { ...one, offset: wanted > first ? wanted : first };
    });
  }

  private deliver(batches: Iterable<FetchedBatch>): void {
    for (const { records, next } of batches) {
      if (records.length > 0) this.options.onRecords(records);
      this.delivered.set(partitionName(next), next.offset);
    }
    this.progress.notify();
  }

  private until(isMet: () => boolean, signal: AbortSignal): Promise<void> {
    return this.progress.until(() => {
      this.ended.signal.throwIfAborted();
      return isMet();
    }, signal);
  }

  private end(reason: Error): void {
    this.ended.abort(reason);
    this.progress.notify();
  }
}
