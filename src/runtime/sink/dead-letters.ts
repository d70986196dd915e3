import { ConnectError, DataError, type Logger, messageOf } from '../../api/index.js';
import type { SinkSettings } from '../../config/settings/sink-settings.js';
import { encodeHeaders, type FetchedRecord, Producer } from '../../kafka/index.js';
import type { TaskId } from '../../storage/task-id.js';
import { traceOf } from '../../support/trace.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';

export interface RecordFailure {
  readonly record: FetchedRecord;
  readonly stage: 'KEY_CONVERTER' | 'VALUE_CONVERTER' | 'HEADER_CONVERTER' | 'TRANSFORMATION' | 'TASK_PUT';
  /** The plugin at fault. */
  readonly className: string;
  readonly error: unknown;
}

/** The topic that gets a sink's failed records, with the bytes that they were read with. */
export class DeadLetters {
  private constructor(
    private readonly topic: string,
    private readonly producer: Producer,
    private readonly id: TaskId,
    private readonly withContext: boolean,
  ) {}

  static async open(
    { settings, destination, id, log, byteLimit }: DeadLetterOptions,
    signal: AbortSignal,
  ): Promise<DeadLetters | null> {
    const name = settings['errors.deadletterqueue.topic.name'];
    if (name === null) return null;
    const replicationFactor = settings['errors.deadletterqueue.topic.replication.factor'];
    const shape = { partitions: 1, replicationFactor, configs: {} };
    await destination.ensureTopic(name, shape, 'errors.deadletterqueue.topic.*', signal);
    const producer = new Producer(destination.producerClient, destination.producerConfig, { log, byteLimit });
    return new DeadLetters(name, producer, id, settings['errors.deadletterqueue.context.headers.enable']);
  }

  async send(failure: RecordFailure, signal: AbortSignal): Promise<void> {
    const { topic, partition, offset, timestamp, key, value, headers } = failure.record;
    const allHeaders = encodeHeaders([...headers, ...(this.withContext ? this.contextHeaders(failure) : [])]);
    try {
      this.producer.append(this.topic, null, timestamp < 0 ? Date.now() : timestamp, key, value, allHeaders);
    } catch (error) {
      const which = `The record at offset ${offset} of ${topic}-${partition}`;
      throw new ConnectError(`${which} cannot go to the dead-letter topic. ${messageOf(error)}`, { cause: error });
    }
    if (this.producer.full) await this.producer.room(signal);
  }

  /** No offset may pass a failed record before this has resolved. */
  flush(signal: AbortSignal): Promise<void> {
    return this.producer.flush(signal);
  }

  close(): void {
    this.producer.close();
  }

  private contextHeaders({ record, stage, className, error }: RecordFailure): FetchedRecord['headers'] {
    const context = {
      topic: record.topic,
      partition: record.partition,
      offset: record.offset,
      'connector.name': this.id.connector,
      'task.id': this.id.task,
      stage,
      'class.name': className,
      'exception.class.name': javaClassOf(error),
      'exception.message': messageOf(error),
      'exception.stacktrace': traceOf(error),
    };
    return Object.entries(context).map(([name, text]) => ({
      key: `__connect.errors.${name}`,
      value: Buffer.from(String(text)),
    }));
  }
}

export interface DeadLetterOptions {
  readonly settings: SinkSettings;
  readonly destination: ConnectorKafkaClients;
  readonly id: TaskId;
  readonly log: Logger;
  byteLimit(): number;
}

/** Tools that read dead letters know Connect's names for errors. */
function javaClassOf(error: unknown): string {
  const isData = error instanceof DataError;
  return `org.apache.kafka.connect.errors.${isData ? 'DataException' : 'ConnectException'}`;
}
