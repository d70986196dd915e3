import { Condition, ConnectError, type Logger, messageOf, sleep } from '../../api/index.js';
import type { Backoff, KafkaClient } from '../client.js';
import { ErrorCode, isRetriable, throwIfRefused } from '../errors.js';
import type { Link, Links } from '../link.js';
import { type FetchedPartition, fetchTopic, type Isolation } from './fetch-request.js';
import { listOffsets, partitionsByLeader } from './partition-offsets.js';
import { type FetchedRecord, visibleRecords } from './visible-records.js';

export interface TopicReaderOptions {
  readonly topic: string;
  readonly isolation: Isolation;
  readonly log: Logger;
  /** Offsets to start from, by partition, in place of the earliest. */
  readonly startAt?: ReadonlyMap<number, bigint>;
  /** Called in each partition's order. The bytes are views of a whole reply: copy what is kept. */
  onRecords(records: readonly FetchedRecord[]): void;
  /** Reading has ended for good. Outages are waited out, and do not come here. */
  onFailure(error: Error): void;
}

/** Follows every partition of a topic from its start, without a consumer group. */
export class TopicReader {
  private positions: bigint[] = [];
  private readonly progress = new Condition();
  private readonly ended = new AbortController();
  private readonly links: Links;
  private readonly backoff: Backoff;
  private following: Promise<void> = Promise.resolve();

  constructor(
    private readonly client: KafkaClient,
    private readonly options: TopicReaderOptions,
  ) {
    this.links = client.newLinks();
    this.backoff = client.newBackoff();
  }

  /** Waits for the topic to exist. */
  async start(signal: AbortSignal): Promise<void> {
    this.positions = (await this.offsets('earliest', signal)).map((earliest, partition) => {
      const wanted = this.options.startAt?.get(partition) ?? 0n;
      return wanted > earliest ? wanted : earliest;
    });
    this.following = this.follow().catch((error: Error) => {
      if (this.ended.signal.aborted) return;
      this.end(error);
      this.options.onFailure(error);
    });
  }

  /** Resolves once all that was written before the call is read. It waits for open transactions to end. */
  async readToEnd(signal: AbortSignal): Promise<void> {
    const ends = await this.offsets('latest', signal);
    // Partitions were added: the round under way does not cover them.
    if (ends.length > this.positions.length) this.links.disconnect();
    await this.progress.until(() => {
      this.ended.signal.throwIfAborted();
      return ends.every((end, partition) => (this.positions[partition] ?? 0n) >= end);
    }, signal);
  }

  /** Rejects when reading has ended, or the signal aborts. */
  untilFailure(signal: AbortSignal): Promise<void> {
    return this.progress.until(() => this.ended.signal.throwIfAborted() ?? false, signal);
  }

  async stop(): Promise<void> {
    this.end(new ConnectError(`The reader of the topic ${this.options.topic} has stopped.`));
    await this.following;
  }

  private end(reason: Error): void {
    this.ended.abort(reason);
    this.links.disconnect();
    this.progress.notify();
  }

  private offsets(which: 'earliest' | 'latest', signal: AbortSignal): Promise<bigint[]> {
    return this.client.retrying(() => listOffsets(this.client, this.options.topic, which, signal), signal);
  }

  /** A round lasts until a leader fails or moves. */
  private async follow(): Promise<never> {
    const { signal } = this.ended;
    for (;;) {
      let polls: Promise<never>[] = [];
      try {
        const byLeader = await partitionsByLeader(this.client, this.options.topic, signal);
        signal.throwIfAborted();
        polls = [...byLeader].map(([leader, partitions]) => this.poll(this.links.to(leader), partitions));
        await Promise.all(polls);
      } catch (error) {
        this.links.disconnect();
        await Promise.allSettled(polls);
        if (signal.aborted || !isRetriable(error)) throw error;
        await sleep(this.backoff.nextDelayMs(error), signal);
      }
    }
  }

  private async poll(link: Link, partitions: number[]): Promise<never> {
    const { topic, isolation } = this.options;
    for (const partition of partitions) this.positions[partition] ??= 0n;
    for (;;) {
      // A full reply leaves out the last partitions, so each takes its turn at the front.
      partitions.push(...partitions.splice(0, 1));
      const positions = partitions.map((partition) => ({ partition, offset: this.positions[partition] ?? 0n }));
      for (const fetched of await fetchTopic(link, topic, positions, isolation)) {
        if (fetched.errorCode === ErrorCode.OFFSET_OUT_OF_RANGE) await this.rewind(fetched.partition);
        else this.deliver(fetched);
      }
      this.backoff.reset();
      this.progress.notify();
    }
  }

  private deliver(fetched: FetchedPartition): void {
    const { partition, errorCode } = fetched;
    const name = `${this.options.topic}-${partition}`;
    throwIfRefused(errorCode, `serve ${name}`);
    try {
      for (const { records, next } of visibleRecords(fetched, this.positions[partition] ?? 0n)) {
        if (records.length > 0) this.options.onRecords(records);
        this.positions[partition] = next;
      }
    } catch (error) {
      const where = `the batch at offset ${this.positions[partition]} of ${name}`;
      throw new ConnectError(`Cannot read ${where}: ${messageOf(error)}.`, { cause: error });
    }
  }

  private async rewind(partition: number): Promise<void> {
    const { topic, log } = this.options;
    const start = (await this.offsets('earliest', this.ended.signal))[partition] ?? 0n;
    log.warn(`${topic}-${partition} no longer has offset ${this.positions[partition]}. Reading on from ${start}.`);
    this.positions[partition] = start;
  }
}
