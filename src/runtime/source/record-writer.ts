import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  type Broadcast,
  type Config,
  ConnectError,
  type ConnectRecord,
  DataError,
  type Logger,
  type Transformation,
} from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { connectorSettings } from '../../config/settings/connector-settings.js';
import { type NewTopicSpec, topicCreationRules } from '../../config/settings/topic-creation.js';
import { KafkaError, type Producer } from '../../kafka/index.js';
import { compactionKey, needsKeys, withBlankKey } from '../pipeline/broadcast.js';
import { convertWhenReady, type ReadinessOptions } from '../pipeline/converter-readiness.js';
import { type Converters, createConverters, TopicEncoders } from '../pipeline/topic-encoders.js';
import { createTransformChain } from '../pipeline/transform-chain.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';
import { RecordErrors } from './record-errors.js';

/** Costly transforms or compression must not keep the thread's other tasks and calls waiting for a whole batch. */
const LONGEST_TURN_MS = 10;
const RECORDS_PER_CLOCK_READ = 64;

export interface RecordWriterOptions {
  readonly environment: WorkerEnvironment;
  readonly connectorConfig: Config;
  readonly destination: ConnectorKafkaClients;
  readonly producer: Producer;
  /** The task's offsets topic, which no record may go to. */
  readonly reserved: string;
  readonly log: Logger;
  onTopic(topic: string): void;
}

/** A record's way to the producer: transforms, topic creation and converters. */
export class RecordWriter {
  private readonly producer: Producer;
  private readonly shapeOf: ((topic: string) => NewTopicSpec) | null;
  private readonly topics = new Map<string, TopicEncoders>();

  static async create(options: RecordWriterOptions): Promise<RecordWriter> {
    const { environment, connectorConfig, log } = options;
    const settings = connectorSettings.read(connectorConfig);
    const transform = await createTransformChain(environment.catalog, connectorConfig, settings.transforms, log);
    const converters = await createConverters(environment, connectorConfig);
    const readiness = { longestDelayMs: settings['errors.retry.delay.max.ms'], log };
    return new RecordWriter(options, transform, converters, new RecordErrors(settings, log), readiness);
  }

  private constructor(
    private readonly options: RecordWriterOptions,
    private readonly transform: Transformation,
    private readonly converters: Converters,
    private readonly errors: RecordErrors,
    private readonly readiness: ReadinessOptions,
  ) {
    this.producer = options.producer;
    this.shapeOf = options.environment.settings['topic.creation.enable']
      ? topicCreationRules(options.connectorConfig)
      : null;
  }

  get skipped(): number {
    return this.errors.skipped;
  }

  /** Resolves when the producer holds all the records and has room for more. */
  async write(records: readonly ConnectRecord[], signal: AbortSignal): Promise<void> {
    let now = Date.now();
    let count = 0;
    for (const original of records) {
      if (++count % RECORDS_PER_CLOCK_READ === 0 && Date.now() - now >= LONGEST_TURN_MS) {
        await nextTurn();
        signal.throwIfAborted();
        now = Date.now();
      }
      const { broadcast } = original;
      const record = broadcast ? await this.keyedBroadcast(original, broadcast, signal) : this.transformed(original);
      if (record === null) continue;
      const encoders = this.topics.get(record.topic) ?? (await this.openTopic(record.topic, signal));
      try {
        this.append(record, encoders, now);
      } catch (error) {
        await this.recover(record, encoders, error, signal);
      }
      if (this.producer.full) {
        await this.producer.room(signal);
        now = Date.now();
      }
    }
  }

  /** Makes the next record of each topic report that topic again. */
  forgetTopics(): void {
    this.topics.clear();
  }

  private transformed(original: ConnectRecord): ConnectRecord | null {
    try {
      const record = this.transform(original);
      if (record?.topic === '') throw new DataError('its topic name is empty');
      return record;
    } catch (error) {
      this.errors.handle(original, error);
      return null;
    }
  }

  /** The topic's config is read each time, since it may have been made compacted while the task runs. */
  private async keyedBroadcast(
    original: ConnectRecord,
    broadcast: Broadcast,
    signal: AbortSignal,
  ): Promise<ConnectRecord | null> {
    const record = this.transformed(withBlankKey(original, broadcast));
    if (record === null) return null;
    const config = await this.options.destination.topicConfig(record.topic, signal);
    const key = needsKeys(config) ? compactionKey(record.keySchema, broadcast) : { keySchema: null, key: null };
    return { ...record, ...key, broadcast };
  }

  private append(record: ConnectRecord, encoders: TopicEncoders, now: number): void {
    const headers = encoders.headers(record.headers);
    const key = encoders.key.encode(record.keySchema, record.key);
    const value = encoders.value.encode(record.valueSchema, record.value);
    const timestamp = record.timestamp ?? now;
    if (record.broadcast) this.producer.appendToAll(record.topic, timestamp, key, value, headers);
    else this.producer.append(record.topic, record.partition, timestamp, key, value, headers);
  }

  private async recover(
    record: ConnectRecord,
    encoders: TopicEncoders,
    first: unknown,
    signal: AbortSignal,
  ): Promise<void> {
    const append = (): void => this.append(record, encoders, Date.now());
    const outcome = await convertWhenReady(first, append, this.readiness, signal);
    if ('result' in outcome) return;
    const { error } = outcome;
    // A failed producer is no fault of this record, and must never be tolerated.
    if (error instanceof KafkaError) throw error;
    this.errors.handle(record, error);
  }

  private async openTopic(topic: string, signal: AbortSignal): Promise<TopicEncoders> {
    if (topic === this.options.reserved) {
      throw new ConnectError(`A record is addressed to ${topic}, which holds offsets. Route it to another topic.`);
    }
    if (this.shapeOf)
      await this.options.destination.ensureTopic(topic, this.shapeOf(topic), 'topic.creation.*', signal);
    const encoders = new TopicEncoders(this.converters, topic);
    this.topics.set(topic, encoders);
    this.options.onTopic(topic);
    return encoders;
  }
}
