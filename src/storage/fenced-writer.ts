import { type Logger, messageOf } from '../api/index.js';
import { ErrorCode, errorCodeOf, type KafkaClient, NO_HEADERS, Producer, TransactionSession } from '../kafka/index.js';
import { SerialQueue } from '../support/waiting.js';
import { storageError } from './error-codes.js';
import type { LogRecord } from './record-log.js';

/**
 * The timeout is short, because readers of the topic wait this long for a leader that died in mid-write and has no
 * successor.
 */
const TRANSACTION_TIMEOUT_MS = 10_000;

export function appendLogRecords(producer: Producer, topic: string, records: readonly LogRecord[]): void {
  for (const { key, value } of records) {
    producer.append(topic, null, Date.now(), Buffer.from(key), value === null ? null : Buffer.from(value), NO_HEADERS);
  }
}

/** A leader's writes to the config topic, in transactions. Claiming the id shuts the previous leader out. */
export class FencedWriter {
  private claimed: { readonly session: TransactionSession; readonly producer: Producer } | null = null;
  private isLeading = (): boolean => false;
  private readonly steps = new SerialQueue();

  constructor(
    private readonly client: KafkaClient,
    private readonly topic: string,
    private readonly transactionalId: string,
    private readonly log: Logger,
  ) {}

  get isClaimed(): boolean {
    return this.claimed !== null;
  }

  /** `isLeading` says whether the worker may claim the id again, should Kafka forget it. */
  claim(signal: AbortSignal, isLeading: () => boolean = () => false): Promise<void> {
    this.release();
    this.isLeading = isLeading;
    return this.steps.run(() => this.open(signal));
  }

  /** After a failure the id must be claimed again. */
  write(records: readonly LogRecord[], signal: AbortSignal): Promise<void> {
    return this.steps.run(async () => {
      try {
        await this.commit(records, signal).catch(async (error: unknown) => {
          // Kafka forgets an id that has been idle for transactional.id.expiration.ms. Nothing has been written then.
          if (errorCodeOf(error) !== ErrorCode.INVALID_PRODUCER_ID_MAPPING || !this.isLeading()) throw error;
          this.release();
          await this.open(signal);
          await this.commit(records, signal);
        });
      } catch (error) {
        this.release();
        throw storageError.CONFIG_NOT_STORED(`The config was not stored: ${messageOf(error)}`, { cause: error });
      }
    });
  }

  release(): void {
    this.claimed?.producer.close();
    this.claimed?.session.disconnect();
    this.claimed = null;
  }

  private async open(signal: AbortSignal): Promise<void> {
    const session = new TransactionSession(this.client, this.transactionalId, TRANSACTION_TIMEOUT_MS);
    await session.init(signal).catch((error: unknown) => {
      session.disconnect();
      throw error;
    });
    this.claimed = { session, producer: new Producer(this.client, {}, { log: this.log, transactions: session }) };
  }

  private async commit(records: readonly LogRecord[], signal: AbortSignal): Promise<void> {
    const { claimed } = this;
    if (!claimed) throw storageError.CONFIG_NOT_STORED('This worker does not hold the right to write configs.');
    appendLogRecords(claimed.producer, this.topic, records);
    await claimed.producer.flush(signal);
    await claimed.session.end(true, signal);
  }
}
