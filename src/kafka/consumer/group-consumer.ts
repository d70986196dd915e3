import { type Config, messageOf, sleep } from '../../api/index.js';
import { isRetriable } from '../../support/error-codes.js';
import { withTimeout } from '../../support/waiting.js';
import type { KafkaClient } from '../client/client.js';
import { GroupClient, type JoinResult, type Membership } from '../client/group-client.js';
import { type ConsumerSettings, consumerSettings } from '../client/settings.js';
import { Fetcher, type FetcherOptions } from '../fetch/fetcher.js';
import { listOffsets } from '../fetch/partition-offsets.js';
import { type Position, partitionName, type TopicPartition } from '../protocol/addresses.js';
import { kafkaError } from '../protocol/error-codes.js';
import { ErrorCode, errorCodeOf, KafkaError } from '../protocol/errors.js';
import {
  assignEvenly,
  decodeAssignment,
  decodeSubscription,
  encodeAssignment,
  encodeSubscription,
  withoutMovedPartitions,
} from './assignor.js';
import { GroupOffsets } from './group-offsets.js';
import { Lease } from './lease.js';
import { PartitionEnds } from './partition-ends.js';
import { type PartitionCounts, partitionCounts, type TopicSelection, untilTopicsChange } from './subscription.js';
import { WaitReason } from './wait-reason.js';

const COOPERATIVE = 'cooperative-sticky';
/** A group needs a strategy that all its members offer, so this offers every strategy that Java's consumers have. */
const PROTOCOLS = ['range', 'roundrobin', 'sticky', COOPERATIVE];
const LEAVE_TIMEOUT_MS = 2000;
const REJOIN_CODES: readonly unknown[] = [
  ErrorCode.REBALANCE_IN_PROGRESS,
  ErrorCode.ILLEGAL_GENERATION,
  ErrorCode.UNKNOWN_MEMBER_ID,
];

/** The partitions that a member holds from one rebalance to the next. */
export interface ConsumerAssignment {
  readonly partitions: readonly TopicPartition[];
  /** The partitions' end offsets, by partition name, as far as they are known. */
  readonly ends: ReadonlyMap<string, bigint>;
  /** The subscribed topics that do not exist. */
  readonly missingTopics: readonly string[];
  /** Aborts when the partitions must be given up: finish what is under way, commit, and return. */
  readonly revoked: AbortSignal;
  /** The committed offsets, or where `auto.offset.reset` says. Rejects with `revoked.reason` once that aborts. */
  startPositions(): Promise<Position[]>;
  /** Resolves once the partitions are revoked. The first reply has the start positions, with no records. */
  read(start: readonly Position[], onReply: FetcherOptions['onReply']): Promise<void>;
  /** No batch of the partition is delivered after this, not even from a reply that is being iterated. */
  pause(partition: TopicPartition): void;
  resume(position: Position): void;
  /** False once the membership is lost, or may have lapsed by the clock. `revoked` has then aborted. */
  isOwned(): boolean;
  commit(positions: readonly Position[], signal: AbortSignal): Promise<void>;
}

interface Joined {
  readonly membership: Membership;
  readonly partitions: readonly TopicPartition[];
}

const mustRejoin = (error: unknown): boolean => REJOIN_CODES.includes(errorCodeOf(error));

/** A member of a consumer group. All partitions are given up at each rebalance. */
export class GroupConsumer {
  readonly waitReason: WaitReason;
  private readonly settings: ConsumerSettings;
  private readonly group: GroupClient;
  private readonly offsets: GroupOffsets;
  private memberId = '';
  private readonly lease: Lease;

  constructor(
    private readonly client: KafkaClient,
    config: Config,
    private readonly topics: TopicSelection,
  ) {
    this.waitReason = new WaitReason(client);
    this.settings = consumerSettings.read(config);
    this.lease = new Lease(this.settings['session.timeout.ms']);
    this.offsets = new GroupOffsets(client, this.settings['group.id']);
    this.group = new GroupClient(client, {
      groupId: this.settings['group.id'],
      protocolType: 'consumer',
      sessionTimeoutMs: this.settings['session.timeout.ms'],
      rebalanceTimeoutMs: this.settings['max.poll.interval.ms'],
    });
  }

  /** Calls `consume` for one assignment after another, until it throws or the signal aborts. */
  async run(consume: (assignment: ConsumerAssignment) => Promise<void>, signal: AbortSignal): Promise<never> {
    try {
      for (;;) {
        signal.throwIfAborted();
        this.waitReason.waitFor('Kafka to describe its topics');
        const counts = await partitionCounts(this.client, this.topics, signal);
        this.waitReason.waitFor(`the group ${this.settings['group.id']} to assign partitions`);
        const joined = await this.client.retrying(() => this.join(counts, signal), signal);
        if (joined) await this.consumeAssignment(joined, counts, consume, signal);
      }
    } finally {
      await this.leave();
    }
  }

  /** Returns null if another rebalance began meanwhile. */
  private async join(counts: PartitionCounts, signal: AbortSignal): Promise<Joined | null> {
    const metadata = encodeSubscription(this.topics instanceof RegExp ? [...counts.keys()] : this.topics);
    const protocols = PROTOCOLS.map((name) => ({ name, metadata }));
    try {
      const joined = await this.group.join(this.memberId, protocols, signal);
      const { memberId, generation } = joined;
      this.memberId = memberId;
      const assignments = joined.leaderId === memberId ? await this.assign(joined, signal) : [];
      const partitions = decodeAssignment(await this.group.sync(memberId, generation, assignments, signal));
      // A sync can wait for longer than a session lasts, so a heartbeat starts the lease.
      await this.heartbeat({ memberId, generation }, signal);
      return { membership: { memberId, generation }, partitions };
    } catch (error) {
      if (!mustRejoin(error)) throw error;
      if (errorCodeOf(error) === ErrorCode.UNKNOWN_MEMBER_ID) this.memberId = '';
      return null;
    }
  }

  private async assign(
    { members, protocol }: JoinResult,
    signal: AbortSignal,
  ): Promise<{ memberId: string; assignment: Buffer }[]> {
    const subscriptions = new Map(members.map(({ memberId, metadata }) => [memberId, decodeSubscription(metadata)]));
    const wanted = new Map([...subscriptions].map(([memberId, { topics }]) => [memberId, topics]));
    const counts = await partitionCounts(this.client, [...new Set([...wanted.values()].flat())], signal);
    const even = assignEvenly(wanted, counts);
    const shares = protocol === COOPERATIVE ? withoutMovedPartitions(even, subscriptions) : even;
    return [...shares].map(([memberId, share]) => ({ memberId, assignment: encodeAssignment(share) }));
  }

  private async consumeAssignment(
    { membership, partitions }: Joined,
    counts: PartitionCounts,
    consume: (assignment: ConsumerAssignment) => Promise<void>,
    parent: AbortSignal,
  ): Promise<void> {
    const [revoker, ended] = [new AbortController(), new AbortController()];
    const revoke = (): void => revoker.abort(kafkaError.KAFKA_CLIENT_STOPPED('The partitions were revoked'));
    const failures: unknown[] = [];
    const revokeAfter = (watch: Promise<void>): Promise<void> =>
      watch.catch((error: unknown) => void (ended.signal.aborted || failures.push(error))).finally(revoke);
    if (parent.aborted) revoke();
    parent.addEventListener('abort', revoke);
    let isLost = false;
    const lose = (): void => {
      isLost = true;
    };
    void revokeAfter(this.sendHeartbeats(membership, revoke, ended.signal).finally(lose));
    void revokeAfter(untilTopicsChange(this.client, this.topics, counts, ended.signal));
    const ends = new PartitionEnds(this.client, partitions);
    void ends.follow(ended.signal);
    let onReply: FetcherOptions['onReply'] = () => {};
    const fetcher = this.newFetcher(ends, (batches) => onReply(batches));
    try {
      await consume({
        partitions,
        ends: ends.offsets,
        missingTopics: this.topics instanceof RegExp ? [] : this.topics.filter((topic) => !counts.has(topic)),
        revoked: revoker.signal,
        startPositions: () => this.startPositions(partitions, revoker.signal),
        read: (start, listener) => {
          onReply = listener;
          return this.read(fetcher, start, revoker.signal);
        },
        pause: (partition) => fetcher.pause(partition),
        resume: (position) => fetcher.resume(position),
        isOwned: () => {
          isLost ||= !this.lease.isHeld;
          if (isLost) revoke();
          return !isLost;
        },
        commit: (positions, signal) => this.offsets.commit(positions, signal, membership),
      });
      if (failures.length > 0) throw failures[0];
    } finally {
      parent.removeEventListener('abort', revoke);
      revoke();
      ended.abort();
    }
  }

  /** Heartbeats go on during a rebalance, while the last records are written. Resolves if the membership is lost. */
  private async sendHeartbeats(membership: Membership, revoke: () => void, parent: AbortSignal): Promise<void> {
    const sessionExpired = new KafkaError(
      'KAFKA_UNREACHABLE',
      'The group coordinator did not answer for session.timeout.ms.',
    );
    const beat = (signal: AbortSignal): Promise<void> =>
      this.client.retrying(() => this.heartbeat(membership, signal), signal);
    for (;;) {
      await sleep(this.settings['heartbeat.interval.ms'], parent);
      try {
        await withTimeout(this.settings['session.timeout.ms'], () => sessionExpired, beat, parent);
      } catch (error) {
        if (!mustRejoin(error) && !isRetriable(error)) throw error;
        if (errorCodeOf(error) !== ErrorCode.REBALANCE_IN_PROGRESS) return;
        revoke();
      }
    }
  }

  private async heartbeat({ memberId, generation }: Membership, signal: AbortSignal): Promise<void> {
    const renew = this.lease.renewal();
    try {
      await this.group.heartbeat(memberId, generation, signal);
      renew();
    } catch (error) {
      if (errorCodeOf(error) === ErrorCode.REBALANCE_IN_PROGRESS) renew();
      throw error;
    }
  }

  private newFetcher(ends: PartitionEnds, onReply: FetcherOptions['onReply']): Fetcher {
    const { waitReason, settings } = this;
    return new Fetcher(this.client, [], {
      isolation: settings['isolation.level'],
      reset: settings['auto.offset.reset'],
      onReply,
      onRetry: () => waitReason.waitFor('Kafka to serve its partitions'),
      onAnswer: (reply, allAnswered) => {
        ends.update(reply);
        if (allAnswered) waitReason.end();
      },
    });
  }

  private async read(fetcher: Fetcher, start: readonly Position[], revoked: AbortSignal): Promise<void> {
    try {
      this.waitReason.end();
      // Delivering the start positions gets them committed. Otherwise a restart would go to the latest offset again,
      // and skip records.
      await fetcher.startAt(start);
      await fetcher.run(revoked);
    } catch (error) {
      if (error !== revoked.reason) throw error;
    }
  }

  private async startPositions(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<Position[]> {
    const { 'auto.offset.reset': reset, 'group.id': groupId, 'isolation.level': isolation } = this.settings;
    this.waitReason.waitFor('Kafka to say where to start');
    const committed = new Map((await this.offsets.read(signal)).map((one) => [partitionName(one), one]));
    const unknown = partitions.filter((one) => !committed.has(partitionName(one)));
    if (reset === 'none' && unknown.length > 0) {
      const names = unknown.map(partitionName).join(', ');
      throw kafkaError.KAFKA_OFFSET_MISSING(
        `The group ${groupId} has no offset for ${names}. Set one, or change auto.offset.reset.`,
      );
    }
    const end = reset === 'latest' ? 'latest' : 'earliest';
    const fallback = await listOffsets(this.client, unknown, end, signal, isolation);
    this.waitReason.end();
    return partitions.map(
      (one) => committed.get(partitionName(one)) ?? { ...one, offset: fallback.get(partitionName(one)) ?? 0n },
    );
  }

  private async leave(): Promise<void> {
    const { memberId } = this;
    if (memberId === '') return;
    const tooSlow = (): Error => kafkaError.KAFKA_UNREACHABLE('Kafka did not answer');
    await withTimeout(LEAVE_TIMEOUT_MS, tooSlow, (signal) => this.group.leave(memberId, signal)).catch((error) => {
      this.client.log.debug(`Could not leave the consumer group, which will notice by itself: ${messageOf(error)}`);
    });
  }
}
