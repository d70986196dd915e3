import { type Logger, sleep } from '../../api/index.js';
import type { BrokerConnection } from '../client/broker-connection.js';
import type { KafkaClient } from '../client/client.js';
import { Coordinator } from '../client/coordinator.js';
import { groupByTopic } from '../protocol/addresses.js';
import { ErrorCode, KafkaError, refusal, throwIfRefused } from '../protocol/errors.js';
import type { PartitionQueue } from './partition-queue.js';

/** The markers of the last transaction take about this long to write. */
const CONCURRENT_RETRY_MS = 3;
const GIVE_ID = 'give out a producer id';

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
  /** One attempt. */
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
    /** Whether the user asked for idempotence by name. Otherwise a cluster that forbids it is used without. */
    private readonly isDemanded: boolean,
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
    const { errorCode, producerId, producerEpoch } = await this.client.callAny('InitProducerId', request, signal);
    if (errorCode === ErrorCode.CLUSTER_AUTHORIZATION_FAILED) return this.goWithout();
    throwIfRefused(errorCode, GIVE_ID);
    this.identity = { producerId: BigInt(producerId), epoch: producerEpoch };
  }

  /** Nothing has been sent yet, so no batch has a sequence to lose. */
  private goWithout(): void {
    const remedy =
      "Grant the client's principal IdempotentWrite on the cluster, or set producer.enable.idempotence=false";
    const error = refusal(ErrorCode.CLUSTER_AUTHORIZATION_FAILED, GIVE_ID, remedy);
    if (this.isDemanded) throw error;
    this.log.warn(`${error.message} Going on without idempotence: order holds, but a retry may repeat records.`);
    this.identity = NO_IDENTITY;
  }
}

/** A transactional id and its open transaction, which begins with the first batch after the last one ended. */
export class TransactionSession implements ProducerSession {
  readonly isSequenced = true;
  private readonly coordinator: Coordinator;
  private identity: ProducerIdentity | null = null;
  private readonly enlisted = new Set<PartitionQueue>();
  private begun = false;

  constructor(
    private readonly client: KafkaClient,
    readonly transactionalId: string,
    readonly timeoutMs: number,
  ) {
    this.coordinator = new Coordinator(client, 'transactional id', transactionalId);
  }

  /** Takes the id over. Whoever had it is fenced, and their open transaction has been aborted when this resolves. */
  init(signal: AbortSignal): Promise<void> {
    const { transactionalId, timeoutMs } = this;
    return this.ask(async (connection) => {
      const reply = await connection.call('InitProducerId', { transactionalId, transactionTimeout: timeoutMs });
      throwIfRefused(reply.errorCode, `hand over the transactional id ${transactionalId}`);
      this.identity = { producerId: BigInt(reply.producerId), epoch: reply.producerEpoch };
    }, signal);
  }

  identityFor(queue: PartitionQueue): ProducerIdentity | null {
    return this.enlisted.has(queue) ? this.identity : null;
  }

  async prepare(queues: readonly PartitionQueue[], signal: AbortSignal): Promise<void> {
    const topics = [...groupByTopic(queues)].map(([topic, members]) => ({
      topic,
      partitions: members.map(({ partition }) => partition),
    }));
    this.begun = true;
    await this.askOnce(async (connection) => {
      const { errors } = await connection.call('AddPartitionsToTxn', { ...this.credentials(), topics });
      for (const { topic, partitionErrors } of errors) {
        // The other partitions only say that they were left out because of the one at fault.
        const faults = partitionErrors.filter(({ errorCode }) => errorCode !== ErrorCode.OPERATION_NOT_ATTEMPTED);
        for (const { errorCode } of faults) throwIfRefused(errorCode, `add the topic ${topic} to a transaction`);
      }
    }, signal);
    for (const queue of queues) this.enlisted.add(queue);
  }

  async end(commit: boolean, signal: AbortSignal): Promise<void> {
    if (!this.begun) return;
    this.enlisted.clear();
    await this.ask(async (connection) => {
      const { errorCode } = await connection.call('EndTxn', { ...this.credentials(), transactionResult: commit });
      throwIfRefused(errorCode, `${commit ? 'commit' : 'abort'} the transaction of ${this.transactionalId}`);
    }, signal);
    this.begun = false;
  }

  disconnect(): void {
    this.coordinator.disconnect();
  }

  private credentials(): { transactionalId: string; producerId: string; producerEpoch: number } {
    if (!this.identity) throw new KafkaError('Transactions were not initialised.', null, false);
    const { producerId, epoch } = this.identity;
    return { transactionalId: this.transactionalId, producerId: String(producerId), producerEpoch: epoch };
  }

  private ask(exchange: (connection: BrokerConnection) => Promise<void>, signal: AbortSignal): Promise<void> {
    return this.client.retrying(() => this.askOnce(exchange, signal), signal);
  }

  private async askOnce(exchange: (connection: BrokerConnection) => Promise<void>, signal: AbortSignal): Promise<void> {
    for (let delayMs = CONCURRENT_RETRY_MS; ; delayMs *= 1.5) {
      try {
        return await this.coordinator.ask(exchange, signal);
      } catch (error) {
        const isBrief = error instanceof KafkaError && error.errorCode === ErrorCode.CONCURRENT_TRANSACTIONS;
        if (!isBrief || delayMs > this.client.settings['retry.backoff.ms']) throw error;
        await sleep(delayMs, signal);
      }
    }
  }
}
