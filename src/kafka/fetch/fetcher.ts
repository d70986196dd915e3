import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ConnectError, messageOf } from '../../api/index.js';
import type { LogGap } from '../../api/report.js';
import { Condition, SerialQueue } from '../../support/waiting.js';
import type { KafkaClient } from '../client/client.js';
import type { ClusterMetadata } from '../client/metadata-request.js';
import { type FetchSettings, fetchSettings } from '../client/settings.js';
import {
  type BrokerAddress,
  formatAddress,
  type Position,
  partitionName,
  type TopicPartition,
} from '../protocol/addresses.js';
import { ErrorCode, isOutage, KafkaError, refusal } from '../protocol/errors.js';
import { type Answer, BrokerPoll } from './broker-poll.js';
import { Cursor } from './cursor.js';
import { CursorRouter } from './cursor-router.js';
import type { FetchedPartition } from './fetch-request.js';
import { routeOf } from './partition-offsets.js';
import { inLogOf, isOtherTopic, type ResetPolicy, routeName } from './position-check.js';
import { type FetchedRecord, type TransactionPart, visibleRecords } from './visible-records.js';

/** Decompressed batches are freed only between turns of the event loop, so a delivery ends after this many bytes. */
const MAX_DELIVERY_BYTES = 16 * 1024 * 1024;

/** A fetch meets these until someone acts. Any other code is the broker's own trouble, and is waited out. */
const LASTING_CODES: readonly unknown[] = [
  ErrorCode.TOPIC_AUTHORIZATION_FAILED,
  ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
  ErrorCode.INVALID_TOPIC,
  ErrorCode.UNSUPPORTED_COMPRESSION_TYPE,
  ErrorCode.UNSUPPORTED_VERSION,
];

/** A stored batch's records, which may be none or only a part of them, and the position after them. */
export interface FetchedBatch {
  readonly records: readonly FetchedRecord[];
  readonly next: Position;
  readonly transaction?: TransactionPart | null;
}

export interface FetcherOptions extends ResetPolicy {
  readonly settings?: FetchSettings;
  /** Calls never overlap. Batches are decompressed as they are taken, and the broker is not asked for more meanwhile. */
  onReply(batches: Iterable<FetchedBatch>): void | Promise<void>;
  /** A log has changed under the reader. The position that it goes on from is delivered next, with no records. */
  onGap?(gap: LogGap): void;
  /** Fetching some partition has failed, and will be tried again. */
  onRetry?(): void;
  /** Called before `onReply`, with the partitions that had no error. `allAnswered` is false while any other is failing. */
  onAnswer?(reply: readonly FetchedPartition[], allAnswered: boolean): void;
  /** Whether to wait out even the failures that need a person, such as a missing ACL. */
  outlastsRefusals?(): boolean;
}

/** Reads partitions through outages, leader changes and changes to their logs. Each partition fails on its own. */
export class Fetcher {
  private readonly settings: FetchSettings;
  private readonly cursors = new Map<string, Cursor>();
  private readonly polledBrokers = new Set<string>();
  private readonly router: CursorRouter;
  private readonly changed = new Condition();
  private readonly deliveries = new SerialQueue();
  private readonly ended = new AbortController();

  constructor(
    private readonly client: KafkaClient,
    start: readonly Position[],
    private readonly options: FetcherOptions,
  ) {
    this.settings = options.settings ?? fetchSettings.read({});
    setMaxListeners(0, this.ended.signal);
    this.router = new CursorRouter(client, this.cursors, options, {
      onReady: () => this.pollSources(),
      onMoved: (cursor, gap) => {
        if (gap) options.onGap?.(gap);
        this.announce([cursor]);
      },
      onFailure: (cursor, error) => this.fail(cursor, error),
    });
    for (const position of start) this.resume(position);
  }

  /** Rejects when the signal aborts or reading has failed for good, and not before the last `onReply` has ended. */
  async run(signal: AbortSignal): Promise<never> {
    const stop = (): void => this.ended.abort(signal.reason);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    await this.router.run(this.ended.signal).catch((error: unknown) => this.ended.abort(error));
    signal.removeEventListener('abort', stop);
    await this.deliveries.idle();
    throw signal.aborted ? signal.reason : this.ended.signal.reason;
  }

  /** Adds partitions, and delivers their positions with no records. One that is paused or resumed already is left alone. */
  startAt(start: readonly Position[]): void {
    const added = start.filter((position) => !this.cursors.has(partitionName(position)));
    this.announce(added.map((position) => this.resume(position)));
  }

  pause({ topic, partition }: TopicPartition): void {
    const name = partitionName({ topic, partition });
    const position = this.cursors.get(name)?.position ?? { topic, partition, offset: 0n };
    this.replace(new Cursor(name, position)).state = 'paused';
    this.options.onAnswer?.([], this.isHealthy());
  }

  resume({ tag: _tag, ...position }: Position): Cursor {
    const name = partitionName(position);
    const cursor = this.replace(new Cursor(name, inLogOf(this.cursors.get(name)?.position, position)));
    this.router.wake();
    return cursor;
  }

  /** Whether the partition has been delivered up to this offset, and its present leader has confirmed that. */
  hasReached(name: string, offset: bigint): boolean {
    const cursor = this.cursors.get(name);
    return cursor?.state === 'ready' && cursor.position.offset >= offset;
  }

  /** Looks up again the partitions of which the metadata knows a newer leader or another topic. */
  compareWith(metadata: ClusterMetadata): void {
    for (const cursor of this.cursors.values()) {
      const [known, latest] = [cursor.route, routeOf(metadata, cursor.position)];
      if (!known || latest instanceof KafkaError) continue;
      if (isOtherTopic(known, latest) || (latest.leaderEpoch ?? 0) > (known.leaderEpoch ?? Infinity))
        this.reroute(cursor);
    }
  }

  private replace(cursor: Cursor): Cursor {
    const old = this.cursors.get(cursor.name);
    if (old) {
      old.lose(null);
      old.state = 'paused';
    }
    this.cursors.set(cursor.name, cursor);
    return cursor;
  }

  private isHealthy(): boolean {
    for (const { problem } of this.cursors.values()) if (problem) return false;
    return true;
  }

  private reroute(cursor: Cursor): void {
    cursor.lose(null);
    this.router.wake();
  }

  private fail(cursor: Cursor, error: unknown): void {
    const canWait =
      error instanceof KafkaError && error.code !== 'KAFKA_CLIENT_STOPPED' && this.options.outlastsRefusals?.();
    if (!isOutage(error) && !canWait) {
      this.ended.abort(error);
      return;
    }
    cursor.lose(error as KafkaError);
    this.router.retryLater(error as KafkaError);
    this.options.onRetry?.();
  }

  private pollSources(): void {
    for (const { source } of this.cursors.values()) {
      if (source && !this.polledBrokers.has(formatAddress(source))) this.startPoll(source);
    }
    this.changed.notify();
  }

  private startPoll(address: BrokerAddress): void {
    const { client, settings, cursors, changed, options } = this;
    this.polledBrokers.add(formatAddress(address));
    const poll = new BrokerPoll(address, {
      client,
      settings,
      cursors,
      changed,
      isolation: options.isolation,
      onAnswers: (answers) => this.take(answers),
      onQuotaTooLow: (starved, problem) => {
        for (const cursor of starved) cursor.problem = problem;
        this.router.retryLater(problem);
        options.onRetry?.();
      },
    });
    poll.run(this.ended.signal).catch((error: unknown) => this.ended.abort(error));
  }

  private async take(all: readonly Answer[]): Promise<void> {
    const served: [Answer, FetchedPartition][] = [];
    for (const answer of all) {
      const { cursor, asked, fetched } = answer;
      if (cursor.position !== asked) continue;
      if (fetched instanceof KafkaError) this.fail(cursor, fetched);
      else if (fetched.errorCode !== ErrorCode.NONE) this.refused(cursor, fetched.errorCode);
      else served.push([answer, fetched]);
    }
    if (served.length === 0) return;
    for (const [{ cursor }] of served) [cursor.problem, cursor.isFresh] = [null, false];
    const isHealthy = this.isHealthy();
    if (isHealthy) this.router.recovered();
    this.options.onAnswer?.(
      served.map(([, fetched]) => fetched),
      isHealthy,
    );
    await this.deliverAll(served);
    for (const [{ cursor }, { preferredReplica }] of served) this.reconsiderSource(cursor, preferredReplica);
  }

  private refused(cursor: Cursor, code: number): void {
    const error = refusal(code, `serve ${cursor.name}`);
    if (code !== ErrorCode.OFFSET_OUT_OF_RANGE) {
      this.fail(cursor, LASTING_CODES.includes(code) ? error : new KafkaError('KAFKA_NOT_READY', error.message, code));
    } else if (cursor.replica || !cursor.route) {
      // A follower may lag, so only the leader is believed.
      this.fail(cursor, new KafkaError('KAFKA_NOT_READY', error.message, code));
    } else this.router.doubt(cursor, routeName(cursor.route));
  }

  /** A broker that is cut off from its controller goes on answering from a log that has stopped growing. */
  private reconsiderSource(cursor: Cursor, preferredReplica: number): void {
    if (cursor.state !== 'ready') return;
    if (preferredReplica >= 0) {
      cursor.replica = this.client.brokers.get(preferredReplica) ?? null;
      if (cursor.replica) this.pollSources();
      else this.fail(cursor, refusal(ErrorCode.REPLICA_NOT_AVAILABLE, `serve ${cursor.name} from the client's rack`));
    } else if (performance.now() - cursor.routedAt > this.client.settings['metadata.max.age.ms']) this.reroute(cursor);
  }

  private announce(cursors: readonly Cursor[]): void {
    const known = cursors
      .filter(({ position }) => !position.startAt)
      .map((cursor) => ({ cursor, next: cursor.position }));
    function* batches(): Generator<FetchedBatch> {
      for (const { cursor, next } of known) if (cursor.state !== 'paused') yield { records: [], next };
    }
    void this.deliver(batches());
  }

  /** A failure of the reader ends the fetcher at once: the positions have moved on, so fetching again would skip records. */
  private deliver(batches: Iterable<FetchedBatch>): Promise<void> {
    return this.deliveries.run(async () => {
      try {
        if (!this.ended.signal.aborted) await this.options.onReply(batches);
      } catch (error) {
        this.ended.abort(error);
      }
    });
  }

  private async deliverAll(served: readonly [Answer, FetchedPartition][]): Promise<void> {
    const batches = this.batchesOf(served);
    for (;;) {
      const delivery = { hasMore: false };
      await this.deliver(oneDelivery(batches, delivery));
      if (!delivery.hasMore) return;
      await nextTurn();
    }
  }

  private *batchesOf(served: readonly [Answer, FetchedPartition][]): Generator<FetchedBatch & { size: number }, void> {
    for (const [{ cursor, asked }, fetched] of served) {
      if (cursor.position !== asked) continue;
      const { topic, partition, topicId } = asked;
      // The leader has accepted the offset, so the log before it is as it was in this leader's epoch.
      let position = asked.leaderEpoch === undefined ? { ...asked, leaderEpoch: cursor.route?.leaderEpoch } : asked;
      cursor.position = position;
      try {
        const parts = visibleRecords(fetched, asked.offset, this.settings['penstock.max.batch.bytes']);
        for (const { records, next: offset, leaderEpoch, transaction, size } of parts) {
          position = { topic, partition, offset, topicId, leaderEpoch };
          cursor.position = position;
          yield { records, next: position, transaction, size };
          if (cursor.position !== position) break;
        }
      } catch (error) {
        const isTooLarge = error instanceof ConnectError && error.code === 'KAFKA_BATCH_TOO_LARGE';
        const message = `Cannot read the batch at offset ${position.offset} of ${cursor.name}: ${messageOf(error)}.`;
        this.fail(cursor, new KafkaError(isTooLarge ? 'KAFKA_BATCH_TOO_LARGE' : 'KAFKA_BATCH_UNREADABLE', message));
        if (this.ended.signal.aborted) return;
      }
    }
  }
}

/**
 * The next batches, up to the size of a delivery. As a closure it would keep every reply until a major collection, since
 * V8 gives each generator function a hidden class in the old generation.
 */
function* oneDelivery(
  batches: Iterator<FetchedBatch & { size: number }>,
  delivery: { hasMore: boolean },
): Generator<FetchedBatch> {
  for (let bytes = 0; bytes < MAX_DELIVERY_BYTES; ) {
    const { done, value } = batches.next();
    if (done) return;
    bytes += value.size;
    yield value;
  }
  delivery.hasMore = true;
}
