import { setImmediate as nextTurn } from 'node:timers/promises';
import { inspect } from 'node:util';
import {
  type Broadcast,
  type ConnectRecord,
  messageOf,
  type RecordMetadata,
  Struct,
  type Value,
} from '../../api/index.js';
import { KafkaError, type Producer } from '../../kafka/index.js';
import { isRetriable } from '../../support/error-codes.js';
import { runtimeError } from '../error-codes.js';
import { type BatchSteps, FailedRecord, type StepResult } from '../pipeline/batch-steps.js';
import { broadcastEmptied, compactionKey, needsKeys, withBlankKey } from '../pipeline/broadcast.js';
import type { ErrorTolerance } from '../pipeline/error-tolerance.js';
import type { RecordPipeline } from '../pipeline/record-pipeline.js';
import type { TopicEncoders } from '../pipeline/topic-encoders.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';
import type { TaskRunnerOptions } from '../task/task-runner.js';

/** Costly transforms or compression must not keep the thread's other tasks and calls waiting for a whole batch. */
const MAX_TURN_MS = 10;
const RECORDS_PER_CLOCK_READ = 64;

interface RecordWriterOptions extends Pick<TaskRunnerOptions, 'onTopic'> {
  readonly kafka: ConnectorKafkaClients;
  readonly producer: Producer;
  /** The task's offsets topic, which no record may go to. */
  readonly offsetsTopic: string;
}

/** Where each record of a batch went. An entry is complete once its record is acknowledged. */
export type Receipts = (RecordMetadata | null)[];

export const cannotSend = (topic: string, error: unknown): string =>
  `A record for the topic ${topic} cannot be sent: ${messageOf(error)}`;

const emptyTopic = (): Error => runtimeError.EMPTY_TOPIC_NAME('its topic name is empty');

function readable(value: Value): unknown {
  if (!(value instanceof Struct)) return value;
  return Object.fromEntries(value.schema.fields.map(({ name }, index) => [name, readable(value.at(index))]));
}

function contentOf({ key, value }: ConnectRecord): string {
  try {
    return inspect({ key: readable(key), value: readable(value) }, { depth: 6, breakLength: Number.POSITIVE_INFINITY });
  } catch (error) {
    return `unreadable (${messageOf(error)})`;
  }
}

/** Takes a source's records through the pipeline to the producer. Applies `errors.*`. */
export class RecordWriter {
  private readonly producer: Producer;
  private readonly topics = new Map<string, TopicEncoders>();

  constructor(
    private readonly options: RecordWriterOptions,
    private readonly pipeline: RecordPipeline,
    readonly tolerance: ErrorTolerance,
  ) {
    this.producer = options.producer;
  }

  /** Resolves when the producer holds all the records and has room for more. Adds an entry for each to `receipts`. */
  async write(records: readonly ConnectRecord[], signal: AbortSignal, receipts?: Receipts): Promise<void> {
    const { batched } = this.pipeline;
    if (batched) return this.writeBatched(batched, records, signal, receipts);
    let now = Date.now();
    let count = 0;
    for (const original of records) {
      if (++count % RECORDS_PER_CLOCK_READ === 0 && Date.now() - now >= MAX_TURN_MS) {
        await nextTurn();
        signal.throwIfAborted();
        now = Date.now();
      }
      receipts?.push(null);
      const { broadcast } = original;
      const record = broadcast ? await this.keyedBroadcast(original, broadcast, signal) : this.transformed(original);
      if (record === null) continue;
      const encoders = this.topics.get(record.topic) ?? this.openTopic(record.topic);
      try {
        this.append(record, encoders, now, receipts);
      } catch (error) {
        await this.recover(record, encoders, error, signal, receipts);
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

  /** For a pipeline with steps in Java. A broadcast is rare, and takes its steps alone. */
  private async writeBatched(
    batched: BatchSteps,
    records: readonly ConnectRecord[],
    signal: AbortSignal,
    receipts?: Receipts,
  ): Promise<void> {
    let next = 0;
    while (next < records.length) {
      const broadcastAt = records.findIndex((record, index) => index >= next && record.broadcast);
      const slices =
        broadcastAt === next
          ? [[await this.batchedBroadcast(batched, records[next] as ConnectRecord, signal)]]
          : batched.slices(records.slice(next, broadcastAt < 0 ? undefined : broadcastAt), signal);
      for await (const results of slices) {
        await this.writeResults(records.slice(next, next + results.length), results, signal, receipts);
        next += results.length;
      }
    }
  }

  private async writeResults(
    originals: readonly ConnectRecord[],
    results: readonly StepResult[],
    signal: AbortSignal,
    receipts?: Receipts,
  ): Promise<void> {
    const now = Date.now();
    for (const [index, record] of results.entries()) {
      receipts?.push(null);
      if (record === null) continue;
      if (record instanceof FailedRecord || record.topic === '') {
        this.skipOrThrow(
          originals[index] as ConnectRecord,
          record instanceof FailedRecord ? record.error : emptyTopic(),
        );
        continue;
      }
      const encoders = this.topics.get(record.topic) ?? this.openTopic(record.topic);
      try {
        this.append(record, encoders, now, receipts);
      } catch (error) {
        await this.recover(record, encoders, error, signal, receipts);
      }
      if (this.producer.full) await this.producer.room(signal);
    }
  }

  private async batchedBroadcast(
    batched: BatchSteps,
    original: ConnectRecord,
    signal: AbortSignal,
  ): Promise<StepResult> {
    const broadcast = original.broadcast as Broadcast;
    const { stages } = this.pipeline;
    let record: StepResult = withBlankKey(original, broadcast);
    for (const [index, { alias, className }] of stages.entries()) {
      record = await batched.one(record, signal, index, index + 1);
      if (record === null || record instanceof FailedRecord) return record;
      if (record.value === null) return new FailedRecord('TRANSFORMATION', className, broadcastEmptied(alias));
    }
    return batched.one(await this.withBroadcastKey(record, broadcast, signal), signal, stages.length);
  }

  private transformed(original: ConnectRecord): ConnectRecord | null {
    try {
      const record = this.pipeline.transform(original);
      if (record?.topic === '') throw emptyTopic();
      return record;
    } catch (error) {
      // A transform's outage is no fault of the record. The task starts again from its stored offsets.
      if (isRetriable(error)) throw error;
      this.skipOrThrow(original, error);
      return null;
    }
  }

  private async keyedBroadcast(
    original: ConnectRecord,
    broadcast: Broadcast,
    signal: AbortSignal,
  ): Promise<ConnectRecord | null> {
    const record = this.transformed(withBlankKey(original, broadcast));
    return record && this.withBroadcastKey(record, broadcast, signal);
  }

  /** The topic's config is read each time, since the topic may have been made compacted while the task runs. */
  private async withBroadcastKey(
    record: ConnectRecord,
    broadcast: Broadcast,
    signal: AbortSignal,
  ): Promise<ConnectRecord> {
    const config = await this.options.kafka.topicConfig(record.topic, signal);
    const key = needsKeys(config) ? compactionKey(record.keySchema, broadcast) : { keySchema: null, key: null };
    return { ...record, ...key, broadcast };
  }

  private append(record: ConnectRecord, encoders: TopicEncoders, now: number, receipts?: Receipts): void {
    const headers = encoders.headers(record.headers);
    const key = encoders.key.encode(record.keySchema, record.key);
    const value = encoders.value.encode(record.valueSchema, record.value);
    const timestamp = record.timestamp ?? now;
    const { topic } = record;
    if (record.broadcast) {
      this.producer.appendToAll(topic, timestamp, key, value, headers);
      return;
    }
    const partition = record.partition ?? (key === null && record.keepsOrder ? 0 : null);
    const receipt = receipts && {
      topic,
      partition: -1,
      offset: -1n,
      timestamp,
      keySize: key?.length ?? -1,
      valueSize: value?.length ?? -1,
    };
    this.producer.append(topic, partition, timestamp, key, value, headers, receipt);
    if (receipt) receipts[receipts.length - 1] = receipt;
  }

  private async recover(
    record: ConnectRecord,
    encoders: TopicEncoders,
    firstError: unknown,
    signal: AbortSignal,
    receipts?: Receipts,
  ): Promise<void> {
    const append = (): void => this.append(record, encoders, Date.now(), receipts);
    const outcome = await this.pipeline.convertWhenReady(firstError, append, signal);
    if ('result' in outcome) return;
    const { error } = outcome;
    // A failed producer is no fault of this record, and must never be tolerated.
    if (error instanceof KafkaError) throw error;
    this.skipOrThrow(record, error);
  }

  private skipOrThrow(record: ConnectRecord, error: unknown): void {
    const problem = cannotSend(record.topic, error);
    const description = record.broadcast ? `${problem}\n${record.broadcast.remedy}` : problem;
    this.tolerance.apply(description, () => contentOf(record), error);
  }

  private openTopic(topic: string): TopicEncoders {
    if (topic === this.options.offsetsTopic) {
      throw runtimeError.RESERVED_TOPIC(
        `A record is addressed to ${topic}, which holds offsets. Route it to another topic.`,
      );
    }
    const encoders = this.pipeline.encoders(topic);
    this.topics.set(topic, encoders);
    this.options.onTopic(topic);
    return encoders;
  }
}
