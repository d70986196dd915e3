import { messageOf, sleep } from '../../api/index.js';
import { isRetriable } from '../../support/error-codes.js';
import { Condition, SerialQueue } from '../../support/waiting.js';
import type { BrokerConnection, ConnectionPool } from '../client/broker-connection.js';
import { KafkaBackoff, type KafkaClient } from '../client/client.js';
import { type Position, partitionName, type TopicPartition } from '../protocol/addresses.js';
import { kafkaError } from '../protocol/error-codes.js';
import { ErrorCode, KafkaError, throwIfRefused } from '../protocol/errors.js';
import { type FetchedPartition, fetchPartitions, type Isolation } from './fetch-request.js';
import { confirmLeader, groupByLeader, type LogEnd, listOffsets } from './partition-offsets.js';
import { type FetchedRecord, visibleRecords } from './visible-records.js';

/** One stored batch's records, which may be none, and the position after them. */
export interface FetchedBatch {
  readonly records: readonly FetchedRecord[];
  readonly next: Position;
}

export interface FetcherOptions {
  readonly isolation: Isolation;
  /** Where to go on when a partition no longer has the wanted offset. */
  readonly reset: LogEnd | 'none';
  /** Calls never overlap. Batches are decompressed as they are taken, and the broker is not asked for more meanwhile. */
  onReply(batches: Iterable<FetchedBatch>): void | Promise<void>;
  /** Fetching has failed, and will be tried again. */
  onRetry?(): void;
  /**
   * Called before `onReply`, for a reply with no error. `allAnswered` is true once every leader has given one since the
   * last retry.
   */
  onAnswer?(reply: readonly FetchedPartition[], allAnswered: boolean): void;
}

/**
 * A plugin's retriable error from `onReply` is no outage: the position has moved on, so fetching again would skip
 * records.
 */
const isOutage = (error: unknown): error is KafkaError => error instanceof KafkaError && isRetriable(error);

/** Reads a fixed set of partitions through outages and leader changes. */
export class Fetcher {
  private readonly positions: Map<string, Position>;
  private readonly connections: ConnectionPool;
  private readonly backoff: KafkaBackoff;
  private readonly deliveries = new SerialQueue();
  private readonly paused = new Set<string>();
  private readonly resumed = new Condition();
  private resumptions = 0;
  private unansweredLeaders = new Set<BrokerConnection>();

  constructor(
    private readonly client: KafkaClient,
    start: readonly Position[],
    private readonly options: FetcherOptions,
  ) {
    this.positions = new Map(start.map((position) => [partitionName(position), position]));
    this.connections = client.newPool();
    this.backoff = new KafkaBackoff(client);
  }

  /** Delivers the positions, with no records. A partition that is paused or resumed already is left as it is. */
  async startAt(start: readonly Position[]): Promise<void> {
    const { positions, paused } = this;
    const fresh = start.filter((one) => !paused.has(partitionName(one)) && !positions.has(partitionName(one)));
    for (const one of fresh) positions.set(partitionName(one), one);
    function* batches(): Generator<FetchedBatch> {
      for (const next of fresh) if (positions.get(partitionName(next)) === next) yield { records: [], next };
    }
    await this.deliveries.run(async () => this.options.onReply(batches()));
  }

  pause(partition: TopicPartition): void {
    this.paused.add(partitionName(partition));
    this.positions.delete(partitionName(partition));
  }

  resume(position: Position): void {
    this.paused.delete(partitionName(position));
    this.positions.set(partitionName(position), { ...position });
    this.resumptions++;
    this.resumed.notify();
    this.connections.disconnect();
  }

  /** Rejects when the signal aborts or reading has failed for good, and not before the last `onReply` has ended. */
  async run(signal: AbortSignal): Promise<never> {
    const disconnect = (): void => this.connections.disconnect();
    signal.addEventListener('abort', disconnect);
    try {
      for (;;) {
        const { resumptions } = this;
        await this.fetchFromLeaders(signal).catch((error: unknown) => {
          signal.throwIfAborted();
          if (!isOutage(error)) throw error;
          if (resumptions !== this.resumptions) return;
          this.options.onRetry?.();
          return sleep(this.backoff.nextDelayMs(error), signal);
        });
      }
    } finally {
      signal.removeEventListener('abort', disconnect);
    }
  }

  /** Polls each partition's leader, until one fails or moves. */
  private async fetchFromLeaders(signal: AbortSignal): Promise<void> {
    await this.resumed.until(() => this.positions.size > 0, signal);
    const { resumptions } = this;
    const byLeader = await groupByLeader(this.client, [...this.positions.values()], signal);
    signal.throwIfAborted();
    if (resumptions !== this.resumptions || byLeader.size === 0) return;
    const shares = [...byLeader].map(
      ([leader, share]) => [this.connections.to(leader), share.map(partitionName)] as const,
    );
    this.unansweredLeaders = new Set(shares.map(([connection]) => connection));
    const polls = shares.map(([connection, names]) => this.poll(connection, names, signal));
    await Promise.race(polls).catch(() => this.connections.disconnect());
    // One failure disconnects the other polls. A fatal one is thrown in preference to those disconnections.
    const failures = (await Promise.allSettled(polls)).map((result) => (result as PromiseRejectedResult).reason);
    throw failures.find((failure) => !isOutage(failure)) ?? (await Promise.race(polls));
  }

  private async poll(connection: BrokerConnection, names: string[], signal: AbortSignal): Promise<never> {
    let confirmedAt = performance.now();
    // The first answer comes at once, so that the end of an outage is known even if there is nothing to read.
    for (let isLongPoll = false; ; isLongPoll = true) {
      // A full reply leaves out the last partitions, so each takes its turn at the front.
      names.push(...names.splice(0, 1));
      const wanted = names.flatMap((name) => this.positions.get(name) ?? []);
      const reply = await fetchPartitions(connection, wanted, this.options.isolation, isLongPoll);
      if (reply.every(({ errorCode }) => errorCode === 0)) {
        this.unansweredLeaders.delete(connection);
        this.options.onAnswer?.(reply, this.unansweredLeaders.size === 0);
      }
      await this.deliveries.run(async () => this.options.onReply(this.batchesOf(reply, wanted)));
      // Resetting an offset repeats or skips records, so another broker must first confirm that this one is the leader.
      const lacksOffset = reply.some(({ errorCode }) => errorCode === ErrorCode.OFFSET_OUT_OF_RANGE);
      if (lacksOffset) this.client.preferAnotherBroker();
      if (lacksOffset || performance.now() - confirmedAt > this.client.settings['metadata.max.age.ms']) {
        await confirmLeader(this.client, connection.address, wanted, signal);
        confirmedAt = performance.now();
      }
      for (const fetched of reply) {
        if (fetched.errorCode === ErrorCode.OFFSET_OUT_OF_RANGE) await this.reset(fetched, signal);
        else throwIfRefused(fetched.errorCode, `serve ${partitionName(fetched)}`);
      }
      if (this.unansweredLeaders.size === 0) this.backoff.reset();
    }
  }

  private *batchesOf(reply: readonly FetchedPartition[], wanted: readonly Position[]): Generator<FetchedBatch> {
    const asked = new Map(wanted.map((one) => [partitionName(one), one]));
    for (const fetched of reply) {
      const { topic, partition } = fetched;
      const name = partitionName(fetched);
      const offset = (): bigint => this.positions.get(name)?.offset ?? 0n;
      let current = asked.get(name);
      try {
        for (const { records, next } of visibleRecords(fetched, offset())) {
          if (this.positions.get(name) !== current) break;
          const position = { topic, partition, offset: next };
          current = position;
          this.positions.set(name, position);
          yield { records, next: position };
        }
      } catch (error) {
        const where = `the batch at offset ${offset()} of ${name}`;
        throw kafkaError.KAFKA_BATCH_UNREADABLE(`Cannot read ${where}: ${messageOf(error)}.`, { cause: error });
      }
    }
  }

  private async reset({ topic, partition }: FetchedPartition, signal: AbortSignal): Promise<void> {
    const { reset, isolation } = this.options;
    const name = partitionName({ topic, partition });
    const problem = `${name} has no offset ${this.positions.get(name)?.offset}: its records were deleted or lost.`;
    if (reset === 'none') {
      throw new KafkaError(
        'KAFKA_OFFSET_MISSING',
        `${problem} Set the offset, or auto.offset.reset.`,
        ErrorCode.OFFSET_OUT_OF_RANGE,
      );
    }
    const offset = (await listOffsets(this.client, [{ topic, partition }], reset, signal, isolation)).get(name) ?? 0n;
    this.client.log.warn(`${problem} Reading on from ${offset}.`);
    if (this.paused.has(name)) return;
    const next = { topic, partition, offset };
    this.positions.set(name, next);
    await this.deliveries.run(async () => this.options.onReply([{ records: [], next }]));
  }
}
