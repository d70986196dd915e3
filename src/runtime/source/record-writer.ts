import { type Config, type ConnectRecord, DataError, type Logger, type Transformation } from '../../api/index.js';
import { KafkaClient, KafkaError, Producer } from '../../kafka/index.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import { adminConfig, producerConfig } from '../config/client-configs.js';
import { connectorSettings } from '../config/connector-settings.js';
import type { Environment } from '../config/environment.js';
import { topicCreationRules } from '../config/topic-creation-rules.js';
import { RecordErrors } from './record-errors.js';
import { TopicCreator } from './topic-creator.js';
import { type Converters, createConverters, TopicEncoders } from './topic-encoders.js';
import { createTransformChain } from './transform-chain.js';

export interface RecordWriterOptions {
  readonly environment: Environment;
  readonly id: TaskId;
  readonly connectorConfig: Config;
  readonly log: Logger;
  /** The task's share of the worker's byte budget. */
  byteLimit(): number;
  onTopic(topic: string): void;
}

/** A record's way to the broker: transforms, converters, topic creation and the producer. */
export class RecordWriter {
  readonly producer: Producer;
  private readonly client: KafkaClient;
  private readonly creator: TopicCreator | null;
  private readonly topics = new Map<string, TopicEncoders>();

  static async create(options: RecordWriterOptions): Promise<RecordWriter> {
    const { environment, connectorConfig, log } = options;
    const settings = connectorSettings.read(connectorConfig);
    const transform = await createTransformChain(environment.catalog, connectorConfig, settings.transforms, log);
    const converters = await createConverters(environment, connectorConfig);
    return new RecordWriter(options, transform, converters, new RecordErrors(settings, log));
  }

  private constructor(
    private readonly options: RecordWriterOptions,
    private readonly transform: Transformation,
    private readonly converters: Converters,
    private readonly errors: RecordErrors,
  ) {
    const { environment, connectorConfig, log, byteLimit } = options;
    const task = formatTaskId(options.id);
    const rules = environment.settings['topic.creation.enable'] ? topicCreationRules(connectorConfig) : null;
    const admin = adminConfig(environment, connectorConfig, `connector-adminclient-${task}`);
    this.creator = rules && new TopicCreator(admin, rules, log);
    const config = producerConfig(environment, connectorConfig, `connector-producer-${task}`);
    this.client = new KafkaClient(config, log);
    this.producer = new Producer(this.client, config, { log, byteLimit });
  }

  /** Resolves when the producer holds all the records and has room for more. */
  async write(records: readonly ConnectRecord[], signal: AbortSignal): Promise<void> {
    let now = Date.now();
    for (const original of records) {
      const record = this.transformed(original);
      if (record === null) continue;
      this.append(record, this.topics.get(record.topic) ?? (await this.openTopic(record.topic, signal)), now);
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

  async close(): Promise<void> {
    this.producer.close();
    await Promise.all([this.client.close(), this.creator?.close()]);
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

  private append(record: ConnectRecord, encoders: TopicEncoders, now: number): void {
    try {
      const headers = encoders.headers(record.headers);
      const key = encoders.key.encode(record.keySchema, record.key);
      const value = encoders.value.encode(record.valueSchema, record.value);
      this.producer.append(record.topic, record.partition, record.timestamp ?? now, key, value, headers);
    } catch (error) {
      // A failed producer is no fault of this record, and must never be tolerated.
      if (error instanceof KafkaError) throw error;
      this.errors.handle(record, error);
    }
  }

  private async openTopic(topic: string, signal: AbortSignal): Promise<TopicEncoders> {
    await this.creator?.ensure(topic, signal);
    const encoders = new TopicEncoders(this.converters, topic);
    this.topics.set(topic, encoders);
    this.options.onTopic(topic);
    return encoders;
  }
}
