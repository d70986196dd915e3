import type { ConnectError } from '../../api/index.js';
import type { LogGap } from '../../api/report.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { isRetriable } from '../../support/error-codes.js';
import type { ConnectionPool } from '../client/broker-connection.js';
import { KafkaBackoff, type KafkaClient } from '../client/client.js';
import type { ProducerSettings } from '../client/settings.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { ErrorCode, errorCodeOf, KafkaError, refusal } from '../protocol/errors.js';
import { Attribute } from '../records/batch-format.js';
import { CODECS, type Compress, compressor } from '../records/compression.js';
import type { PartitionQueue, ProducerBatch } from './partition-queue.js';
import { type PartitionData, type ProduceAnswers, produceRequest } from './produce-request.js';
import type { SendRate } from './send-rate.js';
import type { ProducerIdentity, ProducerSession } from './session.js';

const MAX_IDEMPOTENT_WINDOW = 5;
/** The broker has forgotten the producer, or has lost its last batches. Without transactions, it can number them anew. */
const LOST_SEQUENCE_CODES: readonly unknown[] = [
  ErrorCode.UNKNOWN_PRODUCER_ID,
  ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
  ErrorCode.INVALID_PRODUCER_EPOCH,
];

interface OutgoingBatch {
  readonly queue: PartitionQueue;
  readonly batch: ProducerBatch;
  readonly identity: ProducerIdentity;
}

interface SenderOptions {
  readonly client: KafkaClient;
  readonly settings: ProducerSettings;
  readonly session: ProducerSession;
  /** Aborts when the producer fails or closes. */
  readonly signal: AbortSignal;
  readonly rate: SendRate;
  onLeaderLost(queue: PartitionQueue): void;
  onGap(gap: LogGap): void;
  onFailure(error: unknown): void;
}

interface BrokerRequest {
  readonly leader: BrokerAddress;
  readonly batches: OutgoingBatch[];
  bytes: number;
}

/** Sends the batches that are due to their leaders, and turns each reply into an acknowledgement, a retry or a failure. */
export class Sender {
  /** While callers wait for a flush, open batches go at once. */
  flushes = 0;
  /** While callers wait for room, open batches do not linger. */
  roomWaiters = 0;
  /** Partitions that have batches, the longest unserved first. */
  private readonly active = new Set<PartitionQueue>();
  private scheduled = false;
  private preparing = false;
  private timer: NodeJS.Timeout | undefined;
  private wakeAt = Number.POSITIVE_INFINITY;
  private readonly maxInFlight: number;
  private readonly inFlight = new Map<string, number>();
  private readonly connections: ConnectionPool;
  private readonly backoffs = new WeakMap<PartitionQueue, KafkaBackoff>();
  private readonly compress: Compress;
  private readonly attributes: number;

  constructor(private readonly options: SenderOptions) {
    const { client, settings, session, signal } = options;
    this.connections = client.newPool();
    this.maxInFlight = Math.min(settings['max.in.flight.requests.per.connection'], MAX_IDEMPOTENT_WINDOW);
    this.compress = compressor(settings);
    this.attributes =
      CODECS.indexOf(settings['compression.type']) | (session.transactionalId === null ? 0 : Attribute.TRANSACTIONAL);
    signal.addEventListener('abort', () => {
      clearTimeout(this.timer);
      this.connections.disconnect();
    });
  }

  /** A sealed batch goes at once, so that the broker works while the next is filled. */
  activate(queue: PartitionQueue, sealed: boolean): void {
    this.active.add(queue);
    if (sealed) this.dispatch();
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      this.dispatch();
    });
  }

  dispatch(): void {
    if (this.options.signal.aborted) return;
    try {
      for (let requests = this.collect(); requests.length > 0; requests = this.collect()) {
        for (const { leader, batches } of requests) {
          for (const { queue } of batches) if (this.active.delete(queue)) this.active.add(queue);
          this.send(leader, batches);
        }
      }
    } catch (error) {
      this.options.onFailure(error);
    }
  }

  /** At most one request for each broker, with at most one batch for each partition. */
  private collect(): BrokerRequest[] {
    const { settings, session } = this.options;
    const now = performance.now();
    const requests = new Map<string, BrokerRequest>();
    const unprepared: PartitionQueue[] = [];
    for (const queue of this.active) {
      const batch = this.dueBatch(queue, now);
      if (!batch || !queue.leader) continue;
      const identity = session.identityFor(queue);
      if (!identity) unprepared.push(queue);
      const broker = formatAddress(queue.leader);
      if (!identity || (this.inFlight.get(broker) ?? 0) >= this.maxInFlight) continue;
      // A broker reads nothing while a quota holds it back. Batches wait here, where they can still fill or be dropped.
      const throttledUntil = this.connections.throttledUntil(broker);
      if (throttledUntil > now) {
        this.wakeBy(throttledUntil, now);
        continue;
      }
      const request = requests.get(broker) ?? { leader: queue.leader, batches: [], bytes: 0 };
      if (request.bytes > 0 && request.bytes + batch.builder.size > settings['max.request.size']) continue;
      request.batches.push({ queue, batch, identity });
      request.bytes += batch.builder.size;
      requests.set(broker, request);
    }
    if (unprepared.length > 0) this.prepare(unprepared);
    return [...requests.values()];
  }

  private dueBatch(queue: PartitionQueue, now: number): ProducerBatch | null {
    if (!queue.oldest) this.active.delete(queue);
    // The window is how many of a partition's batches may be unacknowledged on the wire.
    const window = this.options.session.isSequenced ? this.maxInFlight : 1;
    const batch = queue.next(window, now, this.flushes > 0);
    if (!batch) return null;
    if (!queue.leader && now >= queue.retryAt) {
      this.postpone(queue, refusal(ErrorCode.LEADER_NOT_AVAILABLE, `append to ${queue.name}`));
    }
    const lingers = batch.state === 'open' && this.flushes + this.roomWaiters === 0;
    const dueAt = Math.max(queue.retryAt, lingers ? batch.createdAt + this.options.settings['linger.ms'] : 0);
    if (dueAt <= now) return batch;
    this.wakeBy(dueAt, now);
    return null;
  }

  private prepare(queues: readonly PartitionQueue[]): void {
    if (this.preparing) return;
    this.preparing = true;
    this.options.session
      .prepare(queues, this.options.signal)
      .catch((error: unknown) => {
        if (!isRetriable(error)) throw error;
        // As after a refused batch, this looks the topics up again, and heeds delivery.timeout.ms.
        for (const queue of queues) this.postpone(queue, error);
      })
      .then(() => {
        this.preparing = false;
        this.dispatch();
      }, this.options.onFailure);
  }

  private wakeBy(time: number, now: number): void {
    if (time >= this.wakeAt) return;
    clearTimeout(this.timer);
    this.wakeAt = time;
    const wake = (): void => {
      this.wakeAt = Number.POSITIVE_INFINITY;
      this.dispatch();
    };
    this.timer = setTimeout(wake, Math.min(Math.ceil(time - now), MAX_TIMER_MS));
  }

  private send(leader: BrokerAddress, batches: readonly OutgoingBatch[]): void {
    const broker = formatAddress(leader);
    const count = (change: number): unknown => this.inFlight.set(broker, (this.inFlight.get(broker) ?? 0) + change);
    const { session, settings, client } = this.options;
    const data = batches.map((outgoing) => this.encode(outgoing));
    const request = produceRequest(data, {
      transactionalId: session.transactionalId,
      acks: settings.acks,
      timeoutMs: client.settings['request.timeout.ms'],
      usesZstd: settings['compression.type'] === 'zstd',
    });
    count(1);
    this.connections
      .to(leader)
      .send({ ...request, beforeWrite: () => client.requireLease() })
      .then(
        ({ answers, throttleMs }) => this.onReply(batches, answers, throttleMs),
        (error: unknown) => {
          for (const outgoing of batches) this.onRefusal(outgoing, error);
        },
      )
      .then(() => {
        count(-1);
        this.dispatch();
      }, this.options.onFailure);
  }

  /** Holds a partition back for a while. Throws if its oldest batch has waited for too long. */
  private postpone(queue: PartitionQueue, error: ConnectError): void {
    const now = performance.now();
    if (now - (queue.oldest?.createdAt ?? now) > this.options.settings['delivery.timeout.ms']) {
      throw new KafkaError(
        'KAFKA_DELIVERY_TIMEOUT',
        `${error.message} Gave up after delivery.timeout.ms.`,
        errorCodeOf(error),
      );
    }
    const backoff = this.backoffs.get(queue) ?? new KafkaBackoff(this.options.client);
    this.backoffs.set(queue, backoff);
    queue.retryAt = now + backoff.nextDelayMs(error);
    this.options.onLeaderLost(queue);
  }

  private encode({ queue, batch, identity: { producerId, epoch } }: OutgoingBatch): PartitionData {
    const sequence = queue.markSent(batch);
    const identity = { producerId, epoch: epoch + queue.epochBumps, sequence: producerId < 0n ? -1 : sequence };
    const bytes = batch.builder.encode(identity, this.attributes, this.compress);
    return { topic: queue.topic, partition: queue.partition, bytes };
  }

  private onReply(batches: readonly OutgoingBatch[], answers: ProduceAnswers, throttleMs: number): void {
    const { rate, onGap } = this.options;
    rate.acknowledged(0, throttleMs);
    for (const outgoing of batches) {
      const { queue, batch } = outgoing;
      const {
        errorCode = ErrorCode.UNKNOWN_SERVER_ERROR,
        baseOffset = -1n,
        appendTime = -1,
      } = answers.get(queue.name) ?? {};
      if (errorCode !== ErrorCode.NONE && errorCode !== ErrorCode.DUPLICATE_SEQUENCE_NUMBER) {
        this.onRefusal(outgoing, refusal(errorCode, `append to ${queue.name}`));
        continue;
      }
      const gap = queue.noteOffset(batch, baseOffset);
      if (gap) onGap(gap);
      this.backoffs.delete(queue);
      rate.acknowledged(batch.builder.size, 0);
      queue.fillReceipts(batch, baseOffset, appendTime);
      queue.markAcknowledged(batch);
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
    else if (LOST_SEQUENCE_CODES.includes(code) && this.options.session.transactionalId === null) {
      if (queue.isIdle) queue.restartSequence();
      if (code === ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER) queue.hasLostRecords = true;
      this.postpone(queue, error as KafkaError);
    } else throw error;
  }
}
