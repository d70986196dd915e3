import { MAX_TIMER_MS } from '../../api/sleep.js';
import { isRetriable } from '../../support/error-codes.js';
import type { KafkaClient } from '../client/client.js';
import type { ProducerSettings } from '../client/settings.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { ErrorCode, refusal } from '../protocol/errors.js';
import type { PartitionQueue, ProducerBatch } from './partition-queue.js';
import { type OutgoingBatch, Sender } from './sender.js';
import type { ProducerSession } from './session.js';

interface DispatcherOptions {
  readonly client: KafkaClient;
  readonly settings: ProducerSettings;
  readonly session: ProducerSession;
  /** Aborts when the producer fails or closes. */
  readonly signal: AbortSignal;
  onLeaderLost(queue: PartitionQueue): void;
  onFailure(error: unknown): void;
}

interface BrokerRequest {
  readonly leader: BrokerAddress;
  readonly batches: OutgoingBatch[];
  bytes: number;
}

/** Decides which batches go out when. */
export class BatchDispatcher {
  /** While callers wait for a flush, open batches go at once. */
  flushes = 0;
  /** While callers wait for room, open batches do not linger. */
  roomWaiters = 0;
  /** Partitions that have batches, the longest unserved first. */
  private readonly active = new Set<PartitionQueue>();
  private readonly sender: Sender;
  private scheduled = false;
  private preparing = false;
  private timer: NodeJS.Timeout | undefined;
  private wakeAt = Number.POSITIVE_INFINITY;

  constructor(private readonly options: DispatcherOptions) {
    const { client, settings, session, signal, onLeaderLost, onFailure } = options;
    this.sender = new Sender(client, settings, session, { onReply: () => this.dispatch(), onLeaderLost, onFailure });
    signal.addEventListener('abort', () => {
      clearTimeout(this.timer);
      this.sender.disconnect();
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
          this.sender.send(leader, batches);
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
      if (!identity || !this.sender.hasRoomFor(broker)) continue;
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
    const batch = queue.next(this.sender.window, now, this.flushes > 0);
    if (!batch) return null;
    if (!queue.leader && now >= queue.retryAt) {
      this.sender.postpone(queue, refusal(ErrorCode.LEADER_NOT_AVAILABLE, `append to ${queue.name}`));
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
        for (const queue of queues) this.sender.postpone(queue, error);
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
}
