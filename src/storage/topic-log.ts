import { type Config, ConnectError, type Logger, splitList } from '../api/index.js';
import { Admin, type KafkaClient, NO_HEADERS, Producer, TopicReader } from '../kafka/index.js';
import type { LogListener, LogRecord, RecordLog } from './record-log.js';

export interface InternalTopic {
  /** The worker key that names the topic, for messages. */
  readonly setting: string;
  readonly name: string;
  readonly partitions: number;
  readonly replicationFactor: number;
  readonly configs: Config;
  /** The config topic is replayed in order, which only one partition gives. */
  readonly singlePartition: boolean;
  readonly createIfMissing: boolean;
}

// As on the JVM, so that a principal that ran Connect needs no further ACL.
const PRODUCER_CONFIG: Config = {
  acks: 'all',
  'enable.idempotence': 'false',
  'max.in.flight.requests.per.connection': '1',
  'buffer.memory': String(4 * 1024 * 1024),
};

/** One of Connect's compacted internal topics. */
export class TopicLog implements RecordLog {
  private reader: TopicReader | null = null;
  private producer: Producer | null = null;

  constructor(
    private readonly client: KafkaClient,
    private readonly topic: InternalTopic,
    private readonly log: Logger,
    private readonly onFailure: (error: Error) => void,
  ) {}

  async start(listener: LogListener, signal: AbortSignal): Promise<void> {
    await this.ensureTopic(signal);
    this.reader = new TopicReader(this.client, {
      topic: this.topic.name,
      isolation: 'read_committed',
      log: this.log,
      onFailure: this.onFailure,
      onRecords: (records) => {
        for (const { key, value, offset } of records) {
          listener({ key: key?.toString() ?? '', value: value?.toString() ?? null }, offset);
        }
      },
    });
    await this.reader.start(signal);
    await this.reader.readToEnd(signal);
  }

  async write(records: readonly LogRecord[], signal: AbortSignal): Promise<void> {
    this.producer ??= new Producer(this.client, PRODUCER_CONFIG, { log: this.log });
    const producer = this.producer;
    try {
      await producer.room(signal);
      for (const { key, value } of records) {
        const bytes = value === null ? null : Buffer.from(value);
        producer.append(this.topic.name, null, Date.now(), Buffer.from(key), bytes, NO_HEADERS);
      }
    } finally {
      await this.flush(signal);
    }
  }

  async readToEnd(signal: AbortSignal): Promise<void> {
    // A write that its caller gave up on must not land after a read that was meant to be the last word.
    await this.flush(signal);
    await this.reader?.readToEnd(signal);
  }

  async stop(): Promise<void> {
    this.producer?.close();
    await this.reader?.stop();
  }

  private async flush(signal: AbortSignal): Promise<void> {
    const producer = this.producer;
    try {
      await producer?.flush(signal);
    } catch (error) {
      // A producer stays failed once the broker refuses a record. The next write gets a new one.
      if (!signal.aborted && this.producer === producer) {
        producer?.close();
        this.producer = null;
      }
      throw error;
    }
  }

  private async ensureTopic(signal: AbortSignal): Promise<void> {
    const admin = new Admin(this.client);
    const { setting, name } = this.topic;
    const existing = await admin.partitionCount(name, signal);
    if (existing === null && (await this.create(admin, signal))) return;

    const partitions = existing ?? (await admin.partitionCount(name, signal));
    if (this.topic.singlePartition && partitions !== 1) {
      throw new ConnectError(
        `The topic ${name} (${setting}) has ${partitions} partitions, but configs must be kept in order in one. ` +
          'Name a topic with one partition, or a new one for the worker to create.',
      );
    }
    const policy = (await admin.topicConfig(name, signal))?.['cleanup.policy'];
    if (policy !== undefined && splitList(policy).some((part) => part !== 'compact')) {
      throw new ConnectError(
        `The topic ${name} (${setting}) has cleanup.policy=${policy}, so Kafka would delete what the worker ` +
          'stores there. Set its cleanup.policy to compact.',
      );
    }
  }

  private async create(admin: Admin, signal: AbortSignal): Promise<boolean> {
    const { setting, name, partitions, replicationFactor, configs } = this.topic;
    if (!this.topic.createIfMissing) {
      throw new ConnectError(
        `The topic ${name} (${setting}) does not exist, and internal.topics.automatic.creation.enable is false. ` +
          'Create it with cleanup.policy=compact.',
      );
    }
    try {
      const compacted = { ...configs, 'cleanup.policy': 'compact' };
      return await admin.createTopic({ name, partitions, replicationFactor, configs: compacted }, signal);
    } catch (error) {
      if (!(error instanceof ConnectError) || signal.aborted) throw error;
      const factor = setting.replace(/topic$/, 'replication.factor');
      throw new ConnectError(
        `${error.message} (The topic is ${setting}; ${factor} is ${replicationFactor}, and cannot exceed the ` +
          'number of brokers.)',
        { cause: error },
      );
    }
  }
}
