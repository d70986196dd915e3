import { inspect } from 'node:util';
import { messageOf, type RecordOrigin } from '../../api/index.js';
import type { SinkSettings } from '../../config/settings/connector-settings.js';
import { encodeHeaders, type FetchedRecord, Producer } from '../../kafka/index.js';
import { policyOf } from '../../support/error-codes.js';
import { javaErrorOf, traceOf } from '../../support/trace.js';
import { runtimeError } from '../error-codes.js';
import { ErrorTolerance } from '../pipeline/error-tolerance.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';
import type { TaskRunnerOptions } from '../task/task-runner.js';
import { CONTEXT_PREFIX, NOT_SKIPPED_HEADER } from './dead-letter-headers.js';

/** A message may quote a value of the record, which would then be in the letter three times. */
const MAX_CONTEXT_LENGTH = 10_000;

export interface RecordFailure {
  readonly record: FetchedRecord;
  readonly stage: 'KEY_CONVERTER' | 'VALUE_CONVERTER' | 'HEADER_CONVERTER' | 'TRANSFORMATION' | 'TASK_PUT';
  /** The plugin at fault. */
  readonly className: string;
  readonly error: unknown;
}

/** Applies `errors.*` to a record that cannot be converted, transformed or written. */
export class SinkErrorHandler {
  readonly tolerance: ErrorTolerance;
  /** The records that reached the sink, and that it left out. */
  rejected = 0;
  /** The first failure of a record that the task rejected, and that it may not go on without. */
  private untolerated: { readonly error: unknown } | null = null;
  private readonly rejections = new Set<Promise<void>>();
  /** The dead letters that are being replayed, and whether each has failed again. */
  private replayed = new Map<RecordOrigin, boolean>();
  private sent = 0;
  private flushed = 0;
  private deadLetters: { readonly topic: string; readonly producer: Producer } | null = null;

  constructor(
    private readonly settings: SinkSettings,
    private readonly task: TaskRunnerOptions,
  ) {
    this.tolerance = new ErrorTolerance(settings, task.log);
  }

  async openDeadLetterTopic(kafka: ConnectorKafkaClients, signal: AbortSignal): Promise<void> {
    const topic = this.settings['errors.deadletterqueue.topic.name'];
    if (topic === null) return;
    const replicationFactor = this.settings['errors.deadletterqueue.topic.replication.factor'];
    const spec = { partitions: 1, replicationFactor, configs: {} };
    await kafka.ensureTopics([topic], () => spec, 'errors.deadletterqueue.topic.*', signal);
    const { log, byteLimit } = this.task;
    this.deadLetters = {
      topic,
      producer: new Producer(kafka.producerClient, kafka.producerConfig, { log, byteLimit }),
    };
  }

  /** Resolves if the record is to be skipped. As on the JVM, the record is a dead letter even if the task then fails. */
  async handle(failure: RecordFailure, signal: AbortSignal): Promise<void> {
    const { record, stage, error } = failure;
    const { topic, partition, offset, key, value } = record;
    const which = `The record at offset ${offset} of ${topic}-${partition}`;
    await this.sendDeadLetter(failure, which, signal);
    if (this.replayed.has(record)) return void this.replayed.set(record, true);
    if (!this.tolerance.tolerates) await this.flush(signal);
    const content = (): string => inspect({ key: key?.toString(), value: value?.toString() });
    this.tolerance.apply(`${which} failed in ${stage}: ${messageOf(error)}`, content, error);
    if (stage === 'TASK_PUT') this.rejected++;
  }

  /** Resolves to how many of the records have failed again. Each is a dead letter anew, whatever `errors.tolerance` says. */
  async whileReplaying(records: readonly FetchedRecord[], replay: () => Promise<void>): Promise<number> {
    this.replayed = new Map(records.map((record) => [record, false]));
    try {
      await replay();
      return [...this.replayed.values()].filter(Boolean).length;
    } finally {
      this.replayed = new Map();
    }
  }

  /** Keeps track of a rejection that a task may not wait for. That of a replayed letter fails only the replay. */
  track(origin: RecordOrigin, rejection: Promise<void>): Promise<void> {
    if (this.replayed.has(origin)) return rejection;
    const settled: Promise<void> = rejection
      .catch((error: unknown) => {
        this.untolerated ??= { error };
      })
      .finally(() => this.rejections.delete(settled));
    this.rejections.add(settled);
    return rejection;
  }

  /** Waits for the rejections so far, and throws if one of them must fail the task. */
  async settleRejections(): Promise<void> {
    await Promise.all(this.rejections);
    if (this.untolerated) throw this.untolerated.error;
  }

  /** No offset may pass a failed record before this has resolved. */
  async flush(signal: AbortSignal): Promise<void> {
    const { sent } = this;
    await this.deadLetters?.producer.flush(signal);
    this.flushed = Math.max(this.flushed, sent);
  }

  get hasUnflushed(): boolean {
    return this.sent > this.flushed;
  }

  close(): void {
    this.deadLetters?.producer.close();
  }

  /** A dead letter has the bytes that the record was read with. */
  private async sendDeadLetter(failure: RecordFailure, which: string, signal: AbortSignal): Promise<void> {
    if (!this.deadLetters) return;
    const { topic, producer } = this.deadLetters;
    const { timestamp, key, value, headers } = failure.record;
    const allHeaders = encodeHeaders([...headers, ...this.contextHeaders(failure)]);
    try {
      producer.append(topic, null, timestamp < 0 ? Date.now() : timestamp, key, value, allHeaders);
    } catch (cause) {
      const message = `${which} cannot go to the dead-letter topic. ${messageOf(cause)}`;
      throw runtimeError.DEAD_LETTER_FAILED(message, { cause });
    }
    this.sent++;
    if (producer.full) await producer.room(signal);
  }

  private contextHeaders({ record, stage, className, error }: RecordFailure): FetchedRecord['headers'] {
    if (!this.settings['errors.deadletterqueue.context.headers.enable']) return [];
    // Tools that read dead letters know Connect's names for errors.
    const javaClass = policyOf(error) === 'bad-record' ? 'DataException' : 'ConnectException';
    const context = {
      topic: record.topic,
      partition: record.partition,
      offset: record.offset,
      'connector.name': this.task.id.connector,
      'task.id': this.task.id.task,
      stage,
      'class.name': className,
      'exception.class.name': javaErrorOf(error)?.name ?? `org.apache.kafka.connect.errors.${javaClass}`,
      'exception.message': messageOf(error),
      'exception.stacktrace': traceOf(error),
    };
    const headers = Object.entries(context).map(([name, text]) => ({
      key: CONTEXT_PREFIX + name,
      value: Buffer.from(String(text).slice(0, MAX_CONTEXT_LENGTH)),
    }));
    const isSkipped = this.tolerance.tolerates || this.replayed.has(record);
    return isSkipped ? headers : [...headers, { key: NOT_SKIPPED_HEADER, value: Buffer.from('true') }];
  }
}
