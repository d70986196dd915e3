import { type Logger, sleep } from '../../api/index.js';
import { backoffMs } from '../../support/backoff.js';
import type { BrokerConnection } from '../client/broker-connection.js';
import type { KafkaClient } from '../client/client.js';
import { Coordinator } from '../client/coordinator.js';
import { groupByTopic } from '../protocol/addresses.js';
import { ErrorCode, errorCodeOf, KafkaError, refusal, throwIfRefused } from '../protocol/errors.js';
import { UnsendableError } from '../transport/kafkajs.js';
import type { PartitionQueue } from './partition-queue.js';

/** The markers of the last transaction take about this long to write. */
const CONCURRENT_RETRY_MS = 3;
const MAX_CONCURRENT_RETRY_MS = 12;
const IDEMPOTENCE_DENIED =
  "Grant the client's principal IdempotentWrite on the cluster, or set producer.enable.idempotence=false";
const NO_IDEMPOTENCE_CODES: readonly unknown[] = [
  ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
  ErrorCode.UNSUPPORTED_VERSION,
  ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT,
];

export interface ProducerIdentity {
  readonly producerId: bigint;
  readonly epoch: number;
}

/** What a producer must have from the brokers before it sends to a partition. */
export interface ProducerSession {
  readonly transactionalId: string | null;
  /** Whether brokers keep this producer's batches in order, so that a partition may have several in flight. */
  readonly isSequenced: boolean;
  /** Null until `prepare` has been called for the partition. */
  identityFor(queue: PartitionQueue): ProducerIdentity | null;
  /** Makes one attempt. The caller retries. */
  prepare(queues: readonly PartitionQueue[], signal: AbortSignal): Promise<void>;
}

const NO_IDENTITY: ProducerIdentity = { producerId: -1n, epoch: -1 };

export const NO_SESSION: ProducerSession = {
  transactionalId: null,
  isSequenced: false,
  identityFor: () => NO_IDENTITY,
  prepare: async () => {},
};

export class IdempotentSession implements ProducerSession {
  readonly transactionalId = null;
  private identity: ProducerIdentity | null = null;

  constructor(
    private readonly client: KafkaClient,
    /**
     * Whether the config sets `enable.idempotence`. If it does not, a cluster that forbids idempotence is used without
     * it.
     */
    private readonly isExplicit: boolean,
    private readonly log: Logger,
  ) {}

  get isSequenced(): boolean {
    return this.identity !== NO_IDENTITY;
  }

  identityFor(): ProducerIdentity | null {
    return this.identity;
  }

  async prepare(_queues: readonly PartitionQueue[], signal: AbortSignal): Promise<void> {
    const request = { transactionalId: null, transactionTimeout: -1 };
    try {
      const { errorCode, producerId, producerEpoch } = await this.client.callAny('InitProducerId', request, signal);
      const isDenied = errorCode === ErrorCode.CLUSTER_AUTHORIZATION_FAILED;
      throwIfRefused(errorCode, 'give out a producer id', isDenied ? IDEMPOTENCE_DENIED : null);
      this.identity = { producerId: BigInt(producerId), epoch: producerEpoch };
    } catch (error) {
      if (!(error instanceof UnsendableError) && !NO_IDEMPOTENCE_CODES.includes(errorCodeOf(error))) throw error;
      this.disableIdempotence(error as KafkaError);
    }
  }

  /** Nothing has been sent yet, so no batch has a sequence to lose. */
  private disableIdempotence(error: KafkaError): void {
    if (this.isExplicit) throw error;
    this.log.warn(`${error.message} Going on without idempotence: order holds, but a retry may repeat records.`);
    this.identity = NO_IDENTITY;
  }
}

/** A transactional id and its open transaction, which begins with the first batch after the last one ended. */
export class TransactionSession implements ProducerSession {
  readonly isSequenced = true;
  private readonly coordinator: Coordinator;
  private identity: ProducerIdentity | null = null;
  private readonly addedPartitions = new Set<PartitionQueue>();
  private begun = false;

  constructor(
    private readonly client: KafkaClient,
    readonly transactionalId: string,
    readonly timeoutMs: number,
  ) {
    this.coordinator = new Coordinator(client, 'transactional id', transactionalId);
  }

  /** Takes the id over. When this resolves, its last holder is fenced, and that holder's open transaction is aborted. */
  init(signal: AbortSignal): Promise<void> {
    const { transactionalId, timeoutMs } = this;
    return this.ask(async (connection) => {
      const reply = await connection.call('InitProducerId', { transactionalId, transactionTimeout: timeoutMs });
      throwIfRefused(reply.errorCode, `hand over the transactional id ${transactionalId}`);
      this.identity = { producerId: BigInt(reply.producerId), epoch: reply.producerEpoch };
    }, signal);
  }

  identityFor(queue: PartitionQueue): ProducerIdentity | null {
    return this.addedPartitions.has(queue) ? this.identity : null;
  }

  async prepare(queues: readonly PartitionQueue[], signal: AbortSignal): Promise<void> {
    const topics = [...groupByTopic(queues)].map(([topic, members]) => ({
      topic,
      partitions: members.map(({ partition }) => partition),
    }));
    this.begun = true;
    await this.askOnce(async (connection) => {
      const { errors } = await connection.call('AddPartitionsToTxn', { ...this.transactionFields(), topics });
      for (const { topic, partitionErrors } of errors) {
        // The other partitions only say that they were left out because of the one at fault.
        const faults = partitionErrors.filter(({ errorCode }) => errorCode !== ErrorCode.OPERATION_NOT_ATTEMPTED);
        for (const { errorCode } of faults) throwIfRefused(errorCode, `add the topic ${topic} to a transaction`);
      }
    }, signal);
    for (const queue of queues) this.addedPartitions.add(queue);
  }

  async end(commit: boolean, signal: AbortSignal): Promise<void> {
    if (!this.begun) return;
    this.addedPartitions.clear();
    await this.ask(async (connection) => {
      const { errorCode } = await connection.call('EndTxn', { ...this.transactionFields(), transactionResult: commit });
      if (errorCode === ErrorCode.NONE) return;
      const error = refusal(errorCode, `${commit ? 'commit' : 'abort'} the transaction of ${this.transactionalId}`);
      // Kafka 4.4 has given this answer to a commit that crossed with a claim of its id. Only a new claim settles it.
      throw errorCode === ErrorCode.UNKNOWN_SERVER_ERROR
        ? new KafkaError('KAFKA_REFUSED', error.message, errorCode)
        : error;
    }, signal);
    this.begun = false;
  }

  disconnect(): void {
    this.coordinator.disconnect();
  }

  private transactionFields(): { transactionalId: string; producerId: string; producerEpoch: number } {
    if (!this.identity) throw new KafkaError('KAFKA_CLIENT_STOPPED', 'Transactions were not initialised.');
    const { producerId, epoch } = this.identity;
    return { transactionalId: this.transactionalId, producerId: String(producerId), producerEpoch: epoch };
  }

  private ask(exchange: (connection: BrokerConnection) => Promise<void>, signal: AbortSignal): Promise<void> {
    return this.client.retrying(() => this.askOnce(exchange, signal), signal);
  }

  /** Retries only while the last transaction is still ending, and far sooner than after other failures. */
  private async askOnce(exchange: (connection: BrokerConnection) => Promise<void>, signal: AbortSignal): Promise<void> {
    const giveUpAt = performance.now() + 2 * this.client.settings['retry.backoff.ms'];
    for (let failures = 0; ; failures++) {
      try {
        this.client.requireLease();
        return await this.coordinator.ask(exchange, signal);
      } catch (error) {
        if (errorCodeOf(error) !== ErrorCode.CONCURRENT_TRANSACTIONS || performance.now() > giveUpAt) throw error;
        await sleep(backoffMs(failures, CONCURRENT_RETRY_MS, MAX_CONCURRENT_RETRY_MS), signal);
      }
    }
  }
}
