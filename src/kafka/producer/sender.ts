import type { ConnectError } from '../../api/index.js';
import { isRetriable } from '../../support/error-codes.js';
import type { ConnectionPool } from '../client/broker-connection.js';
import { KafkaBackoff, type KafkaClient } from '../client/client.js';
import type { ProducerSettings } from '../client/settings.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { ErrorCode, errorCodeOf, KafkaError, refusal } from '../protocol/errors.js';
import { Attribute } from '../records/batch-format.js';
import { CODECS, type Compress, compressor } from '../records/compression.js';
import type { PartitionQueue, ProducerBatch } from './partition-queue.js';
import { type PartitionData, produceRequest, readProduceReply } from './produce-request.js';
import type { ProducerIdentity, ProducerSession } from './session.js';

const MAX_IDEMPOTENT_WINDOW = 5;

export interface OutgoingBatch {
  readonly queue: PartitionQueue;
  readonly batch: ProducerBatch;
  readonly identity: ProducerIdentity;
}

interface SenderListener {
  /** A request has ended, so more may be sent. */
  onReply(): void;
  onLeaderLost(queue: PartitionQueue): void;
  onFailure(error: unknown): void;
}

/** Sends batches to their leaders, and turns each reply into an acknowledgement, a retry or a failure. */
export class Sender {
  private readonly maxInFlight: number;
  private readonly inFlight = new Map<string, number>();
  private readonly connections: ConnectionPool;
  private readonly backoffs = new WeakMap<PartitionQueue, KafkaBackoff>();
  private readonly compress: Compress;
  private readonly attributes: number;

  constructor(
    private readonly client: KafkaClient,
    private readonly settings: ProducerSettings,
    private readonly session: ProducerSession,
    private readonly listener: SenderListener,
  ) {
    this.connections = client.newPool();
    this.maxInFlight = Math.min(settings['max.in.flight.requests.per.connection'], MAX_IDEMPOTENT_WINDOW);
    this.compress = compressor(settings);
    this.attributes =
      CODECS.indexOf(settings['compression.type']) | (session.transactionalId === null ? 0 : Attribute.TRANSACTIONAL);
  }

  /** How many of a partition's batches may be unacknowledged on the wire. */
  get window(): number {
    return this.session.isSequenced ? this.maxInFlight : 1;
  }

  hasRoomFor(broker: string): boolean {
    return (this.inFlight.get(broker) ?? 0) < this.maxInFlight;
  }

  send(leader: BrokerAddress, batches: readonly OutgoingBatch[]): void {
    const broker = formatAddress(leader);
    const count = (change: number): unknown => this.inFlight.set(broker, (this.inFlight.get(broker) ?? 0) + change);
    const request = produceRequest(
      batches.map((outgoing) => this.encode(outgoing)),
      {
        transactionalId: this.session.transactionalId,
        acks: this.settings.acks,
        timeoutMs: this.client.settings['request.timeout.ms'],
      },
    );
    count(1);
    this.connections
      .to(leader)
      .sendRaw(request)
      .then(
        (reply) => this.onReply(batches, reply),
        (error: unknown) => {
          for (const outgoing of batches) this.onRefusal(outgoing, error);
        },
      )
      .then(() => {
        count(-1);
        this.listener.onReply();
      }, this.listener.onFailure);
  }

  /** Holds a partition back for a while. Throws if its oldest batch has waited for too long. */
  postpone(queue: PartitionQueue, error: ConnectError): void {
    const now = performance.now();
    if (now - (queue.oldest?.createdAt ?? now) > this.settings['delivery.timeout.ms']) {
      throw new KafkaError(
        'KAFKA_DELIVERY_TIMEOUT',
        `${error.message} Gave up after delivery.timeout.ms.`,
        errorCodeOf(error),
      );
    }
    const backoff = this.backoffs.get(queue) ?? new KafkaBackoff(this.client);
    this.backoffs.set(queue, backoff);
    queue.retryAt = now + backoff.nextDelayMs(error);
    this.listener.onLeaderLost(queue);
  }

  disconnect(): void {
    this.connections.disconnect();
  }

  private encode({ queue, batch, identity: { producerId, epoch } }: OutgoingBatch): PartitionData {
    const sequence = queue.markSent(batch);
    const identity = { producerId, epoch: epoch + queue.epochBumps, sequence: producerId < 0n ? -1 : sequence };
    const bytes = batch.builder.encode(identity, this.attributes, this.compress);
    return { topic: queue.topic, partition: queue.partition, bytes };
  }

  private onReply(batches: readonly OutgoingBatch[], reply: Buffer): void {
    const codes = readProduceReply(reply);
    for (const outgoing of batches) {
      const { queue, batch } = outgoing;
      const code = codes.get(queue.name) ?? ErrorCode.UNKNOWN_SERVER_ERROR;
      if (code === ErrorCode.NONE || code === ErrorCode.DUPLICATE_SEQUENCE_NUMBER) {
        this.backoffs.delete(queue);
        queue.markAcknowledged(batch);
      } else {
        this.onRefusal(outgoing, refusal(code, `append to ${queue.name}`));
      }
    }
  }

  private onRefusal({ queue, batch }: OutgoingBatch, error: unknown): void {
    queue.markFailed(batch);
    // A later batch mostly fails because an earlier one did. Its own error counts once it is the oldest, and is sent
    // alone.
    if (batch !== queue.oldest) return;
    const code = errorCodeOf(error);
    const isTooLarge = code === ErrorCode.MESSAGE_TOO_LARGE || code === ErrorCode.RECORD_LIST_TOO_LARGE;
    if (isRetriable(error)) this.postpone(queue, error);
    else if (isTooLarge && batch.builder.count > 1) queue.splitOldest();
    else if (code === ErrorCode.UNKNOWN_PRODUCER_ID && this.session.transactionalId === null) {
      if (queue.isIdle) queue.restartSequence();
    } else throw error;
  }
}
