import type { Config, Logger } from '../api/index.js';
import { Admin, type KafkaClient, NO_HEADERS, Producer, TopicReader } from '../kafka/index.js';
import { type CompactedTopic, ensureCompactedTopic } from './compacted-topic.js';
import { appendLogRecords } from './fenced-writer.js';
import { KeyHomes } from './key-homes.js';
import type { LogListener, LogRecord, LossListener, RecordLog } from './record-log.js';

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
  private homes = new KeyHomes();

  constructor(
    private readonly client: KafkaClient,
    private readonly topic: CompactedTopic,
    private readonly log: Logger,
    private readonly onFailure: (error: Error) => void,
  ) {}

  async start(listener: LogListener, signal: AbortSignal, onLoss?: LossListener): Promise<void> {
    await ensureCompactedTopic(new Admin(this.client), this.topic, signal);
    this.reader = new TopicReader(this.client, {
      topic: this.topic.name,
      isolation: 'read_committed',
      onFailure: this.onFailure,
      outlastsRefusals: true,
      onRecords: (records) => {
        for (const record of records) {
          const key = record.key?.toString() ?? '';
          if (this.homes.accept(key, record)) listener({ key, value: record.value?.toString() ?? null }, record.offset);
        }
      },
      onGap: ({ cause, resumedAt }) => {
        if (cause === 'recreation') this.homes = new KeyHomes();
        if (cause !== 'retention') onLoss?.(BigInt(resumedAt));
      },
    });
    await this.reader.start(signal);
  }

  async write(records: readonly LogRecord[], signal: AbortSignal): Promise<void> {
    this.producer ??= new Producer(this.client, PRODUCER_CONFIG, { log: this.log });
    const producer = this.producer;
    const { name } = this.topic;
    await this.awaitProducer(signal, async () => {
      await producer.room(signal);
      const latest = new Map(records.map(({ key, value }) => [key, value]));
      const removals = [...latest].flatMap(([key, value]) => (value === null ? key : []));
      const removedAt = Date.now();
      appendLogRecords(producer, name, records);
      await producer.flushKeys(
        name,
        records.map(({ key }) => Buffer.from(key)),
        signal,
      );
      await this.removeFromOldPartitions(producer, removals, removedAt, signal);
    });
  }

  async readToEnd(signal: AbortSignal): Promise<void> {
    // A write whose caller gave up may still be pending, and must not land after this read.
    await this.awaitProducer(signal, async () => this.producer?.flush(signal));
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

  private async removeFromOldPartitions(
    producer: Producer,
    keys: readonly string[],
    timestamp: number,
    signal: AbortSignal,
  ): Promise<void> {
    const { name } = this.topic;
    const copies = keys.flatMap((text) => {
      const key = Buffer.from(text);
      const home = producer.partitionOf(name, key);
      return this.homes.partitionsWith(text).flatMap((partition) => (partition === home ? [] : { key, partition }));
    });
    for (const { key, partition } of copies) producer.append(name, partition, timestamp, key, null, NO_HEADERS);
    if (copies.length > 0) await producer.flush(signal);
  }

  private async awaitProducer(signal: AbortSignal, wait: () => Promise<void>): Promise<void> {
    const producer = this.producer;
    try {
      await wait();
    } catch (error) {
      // A producer stays failed once the broker refuses a record. The next write gets a new one.
      if (!signal.aborted && this.producer === producer) this.discardUnsent();
      throw error;
    }
  }
}
