import { type Config, type Logger, messageOf } from '../../api/index.js';
import type { LogGap } from '../../api/report.js';
import { isRetriable } from '../../support/error-codes.js';
import { describeGap } from '../../support/task-report.js';
import { abortable } from '../../support/waiting.js';
import type { KafkaClient } from '../client/client.js';
import { type ProducerSettings, producerSettings } from '../client/settings.js';
import { kafkaError } from '../protocol/error-codes.js';
import { errorCodeOf, KafkaError } from '../protocol/errors.js';
import { BatchField, type Bytes, type EncodedHeaders } from '../records/batch-format.js';
import { AckTracker } from './ack-tracker.js';
import { type EnsureTopics, MetadataUpdater } from './metadata-updater.js';
import type { PartitionQueue, Receipt } from './partition-queue.js';
import { SendRate } from './send-rate.js';
import { Sender } from './sender.js';
import { IdempotentSession, NO_SESSION, type ProducerSession, type TransactionSession } from './session.js';
import { recordSizeBound, TopicQueue } from './topic-queue.js';

const MAX_GAPS = 20;
/**
 * Unless `batch.size` is set, a busy partition gets batches of this size, which cost the broker and the worker far less.
 * A consumer whose quota is too low for them could not keep up with such a partition anyway.
 */
const BUSY_BATCH_BYTES = 512 * 1024;

interface ProducerOptions {
  readonly log: Logger;
  /** A further limit on unacknowledged bytes, which may change. */
  readonly byteLimit?: () => number;
  /** Puts every record in this session's transactions. */
  readonly transactions?: TransactionSession;
  readonly ensureTopics?: EnsureTopics;
}

function sessionFor(client: KafkaClient, config: Config, log: Logger): ProducerSession {
  const { acks, 'enable.idempotence': isWanted } = producerSettings.read(config);
  const isExplicit = config['enable.idempotence'] !== undefined;
  if (acks === -1) return isWanted ? new IdempotentSession(client, isExplicit, log) : NO_SESSION;
  log.warn(
    `With acks=${config.acks?.trim()}, a broker that fails can lose rows whose offsets are stored. Prefer acks=all.`,
  );
  return NO_SESSION;
}

/**
 * Batches records and sends them, keeping each partition's order through retries and leader changes. Outages are
 * waited out. Once a broker refuses a record for good, nothing more is sent and every call throws that refusal.
 */
export class Producer {
  /** The latest places where a broker turned out to have lost records that it had acknowledged. */
  gaps: readonly LogGap[] = [];
  private readonly rate = new SendRate();
  private readonly settings: ProducerSettings;
  private readonly acks = new AckTracker();
  private readonly topics = new Map<string, TopicQueue>();
  private readonly ended = new AbortController();
  private readonly sender: Sender;
  private readonly metadataUpdater: MetadataUpdater;
  private readonly maxRecordBytes: number;
  /** The size of a batch for a partition that is not busy. */
  private readonly usualBatchBytes: number;
  private byteLimit = 0;

  constructor(
    private readonly client: KafkaClient,
    config: Config,
    private readonly options: ProducerOptions,
  ) {
    const settings = producerSettings.read(config);
    const { signal } = this.ended;
    const onFailure = (error: unknown): void => this.fail(error);
    this.settings = {
      ...settings,
      ...(options.transactions && { acks: -1 }),
      ...(config['batch.size'] === undefined && { 'batch.size': BUSY_BATCH_BYTES }),
    };
    this.usualBatchBytes = settings['batch.size'] - BatchField.RECORDS;
    this.maxRecordBytes = settings['max.request.size'] - BatchField.RECORDS;
    this.sender = new Sender({
      client,
      settings: this.settings,
      session: options.transactions ?? sessionFor(client, config, options.log),
      signal,
      rate: this.rate,
      onGap: (gap) => {
        options.log.warn(describeGap(gap));
        this.gaps = [...this.gaps, gap].slice(-MAX_GAPS);
      },
      onLeaderLost: ({ topic }) => this.metadataUpdater.request(this.topic(topic)),
      onFailure,
    });
    const listener = { onRouted: () => this.sender.dispatch(), onFailure, ensureTopics: options.ensureTopics };
    this.metadataUpdater = new MetadataUpdater(client, settings['delivery.timeout.ms'], signal, listener);
    this.updateByteLimit();
  }

  /** Whether the caller should wait for `room` before appending more. */
  get full(): boolean {
    return this.acks.bytes >= this.byteLimit;
  }

  /** Whether a quota has ever held the producer back. */
  get wasThrottled(): boolean {
    return this.rate.wasThrottled;
  }

  /** Copies the record. A `DataError` concerns this record alone; a `KafkaError` means that the producer has failed. */
  append(
    topic: string,
    partition: number | null,
    timestamp: number,
    key: Bytes,
    value: Bytes,
    headers: EncodedHeaders,
    receipt?: Receipt,
  ): void {
    this.check(topic, timestamp, key, value, headers);
    if (partition !== null && !(partition >= 0 && Number.isInteger(partition))) {
      throw kafkaError.KAFKA_RECORD_INVALID(`Its partition, ${partition}, is not a whole number from 0 up.`);
    }
    this.topic(topic).append(partition, timestamp, key, value, headers, receipt);
  }

  /** Like `append`, with a copy in each partition that the topic has now. */
  appendToAll(topic: string, timestamp: number, key: Bytes, value: Bytes, headers: EncodedHeaders): void {
    this.check(topic, timestamp, key, value, headers);
    this.topic(topic).appendToAll(timestamp, key, value, headers);
  }

  async room(signal: AbortSignal): Promise<void> {
    this.sender.roomWaiters++;
    if (this.full) this.sender.dispatch();
    const hasRoom = (): boolean => {
      if (this.acks.failure) throw this.acks.failure;
      this.updateByteLimit();
      return !this.full;
    };
    await this.acks.changed.until(hasRoom, signal).finally(() => this.sender.roomWaiters--);
  }

  /** Resolves, in call order, once every record appended so far is acknowledged. */
  acknowledged(): Promise<void> {
    return this.acks.acknowledged();
  }

  /** Like `acknowledged`, but sends open batches at once, whatever `linger.ms` is. */
  async flush(signal: AbortSignal): Promise<void> {
    this.sender.flushes++;
    this.sender.dispatch();
    await abortable(this.acknowledged(), signal).finally(() => this.sender.flushes--);
  }

  /** Where the key's records go. Null until the topic's partitions are known. */
  partitionOf(topic: string, key: Uint8Array): number | null {
    return this.topic(topic).partitionOf(key);
  }

  /** Waits only for the partitions that these keys hash to, so that a sick one holds up no other. */
  async flushKeys(topic: string, keys: readonly Uint8Array[], signal: AbortSignal): Promise<void> {
    let isAcknowledged: (() => boolean) | null = null;
    const isDone = (): boolean => {
      if (this.acks.failure) throw this.acks.failure;
      isAcknowledged ??= this.topic(topic).watch(keys);
      return isAcknowledged?.() ?? false;
    };
    this.sender.flushes++;
    this.sender.dispatch();
    await this.acks.changed.until(isDone, signal).finally(() => this.sender.flushes--);
  }

  /** Drops whatever is not yet acknowledged. */
  close(): void {
    this.fail(new KafkaError('KAFKA_CLIENT_STOPPED', 'The producer is closed.'));
  }

  private check(topic: string, timestamp: number, key: Bytes, value: Bytes, headers: EncodedHeaders): void {
    if (this.acks.failure) throw this.acks.failure;
    const size = recordSizeBound(key, value, headers);
    if (size > this.maxRecordBytes) {
      throw kafkaError.KAFKA_RECORD_TOO_LARGE(
        `It takes ${size + BatchField.RECORDS} bytes, and max.request.size is ${this.settings['max.request.size']}. Raise ` +
          `producer.override.max.request.size, and max.message.bytes of the topic ${topic}.`,
      );
    }
    if (timestamp < 0 || !Number.isSafeInteger(timestamp)) {
      throw kafkaError.KAFKA_RECORD_INVALID(
        `Its timestamp, ${timestamp}, is not a whole number of milliseconds since 1970.`,
      );
    }
  }

  private topic(name: string): TopicQueue {
    let topic = this.topics.get(name);
    if (topic === undefined) {
      topic = new TopicQueue(name, this.settings, this.acks, {
        onBatch: (queue, sealed) => this.onBatch(queue, sealed),
        maxBatchBytes: (queue) => this.maxBatchBytes(queue),
        onRouteNeeded: (unrouted) => this.metadataUpdater.request(unrouted),
      });
      this.topics.set(name, topic);
    }
    return topic;
  }

  private maxBatchBytes(queue: PartitionQueue): number {
    if (this.rate.isThrottled) return Math.min(this.rate.backlogBytes, this.usualBatchBytes);
    return queue.isBusy ? Number.POSITIVE_INFINITY : this.usualBatchBytes;
  }

  private onBatch(queue: PartitionQueue, sealed: boolean): void {
    const topic = this.topic(queue.topic);
    if (performance.now() - topic.routedAt > this.client.settings['metadata.max.age.ms'])
      this.metadataUpdater.request(topic);
    this.updateByteLimit();
    this.sender.activate(queue, sealed);
  }

  private updateByteLimit(): void {
    const share = this.options.byteLimit?.() ?? Number.POSITIVE_INFINITY;
    // A transaction must send its backlog before it times out. Under a quota, so must a task that is being stopped.
    const isPaced = this.options.transactions !== undefined || this.rate.isThrottled;
    const pace = isPaced ? this.rate.backlogBytes : Number.POSITIVE_INFINITY;
    this.byteLimit = Math.max(1, Math.min(this.settings['buffer.memory'], share, pace));
  }

  private fail(error: unknown): void {
    if (this.acks.failure) return;
    // A failed producer stays failed, so its error must not ask for a retry.
    const code = isRetriable(error) ? 'KAFKA_DELIVERY_TIMEOUT' : 'KAFKA_REFUSED';
    const isFinal = error instanceof KafkaError && error.policy === 'manual';
    const failure = isFinal ? error : new KafkaError(code, messageOf(error), errorCodeOf(error));
    this.acks.fail(failure);
    this.ended.abort(failure);
  }
}
