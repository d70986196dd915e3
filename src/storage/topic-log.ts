import type { Config, Logger } from '../api/index.js';
import { Admin, type KafkaClient, Producer, TopicReader } from '../kafka/index.js';
import { type CompactedTopic, ensureCompactedTopic } from './compacted-topic.js';
import { appendLogRecords } from './fenced-writer.js';
import type { LogListener, LogRecord, RecordLog } from './record-log.js';

// The JVM's settings, so that a principal that ran Connect needs no further ACL.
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
    private readonly topic: CompactedTopic,
    private readonly log: Logger,
    private readonly onFailure: (error: Error) => void,
  ) {}

  async start(listener: LogListener, signal: AbortSignal): Promise<void> {
    await ensureCompactedTopic(new Admin(this.client), this.topic, signal);
    this.reader = new TopicReader(this.client, {
      topic: this.topic.name,
      isolation: 'read_committed',
      onFailure: this.onFailure,
      onRecords: (records) => {
        for (const { key, value, offset } of records) {
          listener({ key: key?.toString() ?? '', value: value?.toString() ?? null }, offset);
        }
      },
    });
    await this.reader.start(signal);
  }

  async write(records: readonly LogRecord[], signal: AbortSignal): Promise<void> {
    this.producer ??= new Producer(this.client, PRODUCER_CONFIG, { log: this.log });
    const producer = this.producer;
    try {
      await producer.room(signal);
      appendLogRecords(producer, this.topic.name, records);
    } finally {
      await this.flush(signal);
    }
  }

  async readToEnd(signal: AbortSignal): Promise<void> {
    // A write whose caller gave up may still be pending, and must not land after this read.
    await this.flush(signal);
    await this.reader?.readToEnd(signal);
  }

  discardUnsent(): void {
    this.producer?.close();
    this.producer = null;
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
      if (!signal.aborted && this.producer === producer) this.discardUnsent();
      throw error;
    }
  }
}
