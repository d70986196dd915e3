import type { Backoff, KafkaClient } from '../client.js';
import { ErrorCode, isRetriable, KafkaError, refusal } from '../errors.js';
import type { Links } from '../link.js';
import { CODECS, type Compress, compressor } from '../records/compression.js';
import { Attribute } from '../records/layout.js';
import { type BrokerAddress, formatAddress, type ProducerSettings } from '../settings.js';
import type { Batch, PartitionQueue } from './partition-queue.js';
import { type PartitionData, produceRequest, readProduceReply } from './produce-request.js';
import type { ProducerIdentity, ProducerSession } from './session.js';

const MAX_IDEMPOTENT_WINDOW = 5;

export interface Parcel {
  readonly queue: PartitionQueue;
  readonly batch: Batch;
  readonly identity: ProducerIdentity;
}

export interface SenderListener {
  /** A request has ended, so more may be sent. */
  onReply(): void;
  onLeaderLost(queue: PartitionQueue): void;
  onFailure(error: unknown): void;
}

/** Sends batches to their leaders, and turns each reply into an acknowledgement, a retry or a failure. */
export class Sender {
  private readonly maxInFlight: number;
  private readonly inFlight = new Map<string, number>();
  private readonly links: Links;
  private readonly backoffs = new WeakMap<PartitionQueue, Backoff>();
  private readonly compress: Compress;
  private readonly attributes: number;

  constructor(
    private readonly client: KafkaClient,
    private readonly settings: ProducerSettings,
    private readonly session: ProducerSession,
    private readonly listener: SenderListener,
  ) {
    this.links = client.newLinks();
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

  send(leader: BrokerAddress, parcels: readonly Parcel[]): void {
    const broker = formatAddress(leader);
    const count = (change: number): unknown => this.inFlight.set(broker, (this.inFlight.get(broker) ?? 0) + change);
    const request = produceRequest(
      parcels.map((parcel) => this.encode(parcel)),
      {
        transactionalId: this.session.transactionalId,
        acks: this.settings.acks,
        timeoutMs: this.client.settings['request.timeout.ms'],
      },
    );
    count(1);
    this.links
      .to(leader)
      .sendRaw(request)
      .then(
        (reply) => this.onReply(parcels, reply),
        (error: unknown) => {
          for (const parcel of parcels) this.onRefusal(parcel, error);
        },
      )
      .then(() => {
        count(-1);
        this.listener.onReply();
      }, this.listener.onFailure);
  }

  /** Holds a partition back for a while. Throws if its oldest batch has waited for too long. */
  postpone(queue: PartitionQueue, error: KafkaError): void {
    const now = performance.now();
    if (now - (queue.oldest?.createdAt ?? now) > this.settings['delivery.timeout.ms']) {
      throw new KafkaError(`${error.message} Gave up after delivery.timeout.ms.`, error.errorCode, false);
    }
    const backoff = this.backoffs.get(queue) ?? this.client.newBackoff();
    this.backoffs.set(queue, backoff);
    queue.retryAt = now + backoff.nextDelayMs(error);
    this.listener.onLeaderLost(queue);
  }

  disconnect(): void {
    this.links.disconnect();
  }

  private encode({ queue, batch, identity: { producerId, epoch } }: Parcel): PartitionData {
    const sequence = queue.markSent(batch);
    const identity = { producerId, epoch: epoch + queue.epochBumps, sequence: producerId < 0n ? -1 : sequence };
    const bytes = batch.builder.encode(identity, this.attributes, this.compress);
    return { topic: queue.topic, partition: queue.partition, bytes };
  }

  private onReply(parcels: readonly Parcel[], reply: Buffer): void {
    const codes = readProduceReply(reply);
    for (const parcel of parcels) {
      const { queue, batch } = parcel;
      const code = codes.get(queue.name) ?? ErrorCode.UNKNOWN_SERVER_ERROR;
      if (code === ErrorCode.NONE || code === ErrorCode.DUPLICATE_SEQUENCE_NUMBER) {
        this.backoffs.delete(queue);
        queue.markAcknowledged(batch);
      } else {
        this.onRefusal(parcel, refusal(code, `append to ${queue.name}`));
      }
    }
  }

  private onRefusal({ queue, batch }: Parcel, error: unknown): void {
    queue.markFailed(batch);
    // A later batch mostly fails because an earlier one did. It is judged when it is the oldest, and goes alone.
    if (batch !== queue.oldest) return;
    const code = error instanceof KafkaError ? error.errorCode : null;
    const isTooLarge = code === ErrorCode.MESSAGE_TOO_LARGE || code === ErrorCode.RECORD_LIST_TOO_LARGE;
    if (isRetriable(error)) this.postpone(queue, error);
    else if (isTooLarge && batch.builder.count > 1) queue.splitOldest();
    else if (code === ErrorCode.UNKNOWN_PRODUCER_ID && this.session.transactionalId === null) {
      if (queue.isIdle) queue.restartSequence();
    } else throw error;
  }
}
