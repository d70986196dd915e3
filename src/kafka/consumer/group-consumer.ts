import { createHash } from 'node:crypto';
import { type Config, type GroupMember, messageOf, sleep } from '../../api/index.js';
import type { LogGap } from '../../api/report.js';
import { isRetriable } from '../../support/error-codes.js';
import { withTimeout } from '../../support/waiting.js';
import type { KafkaClient } from '../client/client.js';
import { GroupClient, type JoinResult, type Membership } from '../client/group-client.js';
import { type ConsumerSettings, consumerSettings } from '../client/settings.js';
import { Fetcher, type FetcherOptions } from '../fetch/fetcher.js';
import type { Position, TopicPartition } from '../protocol/addresses.js';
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
import { GroupPositions } from './group-positions.js';
import { Lease } from './lease.js';
import { PartitionEnds } from './partition-ends.js';
import { describeTopics, type TopicSelection, type TopicShapes, untilTopicsChange } from './subscription.js';
import { WaitReason } from './wait-reason.js';

const COOPERATIVE = 'cooperative-sticky';
/** A group needs a strategy that all its members offer, so this offers every strategy that Java's consumers have. */
const PROTOCOLS = ['range', 'roundrobin', 'sticky', COOPERATIVE];
const LEAVE_TIMEOUT_MS = 2000;
const UNKNOWN_MEMBER_CODES: readonly unknown[] = [ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.GROUP_ID_NOT_FOUND];
const REJOIN_CODES = [ErrorCode.REBALANCE_IN_PROGRESS, ErrorCode.ILLEGAL_GENERATION, ...UNKNOWN_MEMBER_CODES];

/** The partitions that a member holds from one rebalance to the next. */
export interface ConsumerAssignment {
  readonly partitions: readonly TopicPartition[];
  readonly member: GroupMember;
  /** The partitions' end offsets, by partition name, as far as they are known. */
  readonly ends: ReadonlyMap<string, bigint>;
  /** The subscribed topics that do not exist. */
  readonly missingTopics: readonly string[];
  /** How many of the subscribed topics exist, whichever members read them. */
  readonly topicCount: number;
  /** Where Kafka no longer had these partitions' records, also before this assignment. */
  gaps(): LogGap[];
  /** Aborts when the partitions must be given up: finish what is under way, commit, and return. */
  readonly revoked: AbortSignal;
  /** The committed offsets, or where `auto.offset.reset` says. Rejects with `revoked.reason` once that aborts. */
  startPositions(): Promise<Position[]>;
  /**
   * Resolves once the partitions are revoked. Each partition's first batch has its start position and no records. So
   * does the batch after a gap, whose offset may be lower than those before it.
   */
  read(start: readonly Position[], onReply: FetcherOptions['onReply']): Promise<void>;
  /** No batch of the partition is delivered after this, not even from a reply that is being iterated. */
  pause(partition: TopicPartition): void;
  resume(position: Position): void;
  /** False once the membership is lost, or may have lapsed by the clock. `revoked` has then aborted. */
  isOwned(): boolean;
  commit(positions: readonly Position[], signal: AbortSignal): Promise<void>;
  /** What the group has committed for these partitions, once no open transaction has an offset for them. */
  committed(signal: AbortSignal): Promise<Position[]>;
}

interface Joined {
  readonly membership: Membership;
  readonly partitions: readonly TopicPartition[];
}

const digestOf = (shapes: TopicShapes): Buffer =>
  createHash('sha256')
    .update(JSON.stringify([...shapes].map(([topic, { partitions }]) => [topic, partitions])))
    .digest();

const mustRejoin = (error: unknown): boolean => REJOIN_CODES.includes(errorCodeOf(error));

/** A member of a consumer group. All partitions are given up at each rebalance. */
export class GroupConsumer {
  readonly waitReason: WaitReason;
  private readonly settings: ConsumerSettings;
  private readonly group: GroupClient;
  private readonly positions: GroupPositions;
  private memberId = '';
  /** Set once a static member has been given an assignment that was made for other topics or partitions. */
  private rebalanceDemand: Buffer | null = null;
  private readonly lease: Lease;

  constructor(
    private readonly client: KafkaClient,
    config: Config,
    private readonly topics: TopicSelection,
  ) {
    this.waitReason = new WaitReason(client);
    this.settings = consumerSettings.read(config);
    this.lease = new Lease(this.settings['session.timeout.ms']);
    this.positions = new GroupPositions(client, this.settings);
    this.group = new GroupClient(client, {
      groupId: this.settings['group.id'],
      groupInstanceId: this.settings['group.instance.id'] || null,
      protocolType: 'consumer',
      sessionTimeoutMs: this.settings['session.timeout.ms'],
      rebalanceTimeoutMs: this.settings['max.poll.interval.ms'],
    });
  }

  /** Calls `consume` for one assignment after another, until it throws or the signal aborts. */
  async run(consume: (assignment: ConsumerAssignment) => Promise<void>, signal: AbortSignal): Promise<never> {
    try {
      for (let shapes: TopicShapes = new Map(); ; ) {
        signal.throwIfAborted();
        this.waitReason.waitFor('Kafka to describe its topics');
        shapes = await describeTopics(this.client, this.topics, shapes, signal);
        this.waitReason.waitFor(`the group ${this.settings['group.id']} to assign partitions`);
        const joined = await this.client.retrying(() => this.join(shapes, signal), signal);
        if (joined) await this.consumeAssignment(joined, shapes, consume, signal);
      }
    } finally {
      await this.leave();
    }
  }

  /** Returns null if another rebalance began meanwhile. */
  private async join(shapes: TopicShapes, signal: AbortSignal): Promise<Joined | null> {
    const metadata = encodeSubscription(
      this.topics instanceof RegExp ? [...shapes.keys()] : this.topics,
      this.rebalanceDemand,
    );
    const protocols = PROTOCOLS.map((name) => ({ name, metadata }));
    try {
      const joined = await this.group.join(this.memberId, protocols, signal, (given) => {
        this.memberId = given;
      });
      const { memberId, generation } = joined;
      this.memberId = memberId;
      const assignments = joined.leaderId === memberId ? await this.assign(joined, shapes, signal) : [];
      const { partitions, userData } = decodeAssignment(
        await this.group.sync(memberId, generation, assignments, signal),
      );
      // A static member that returns gets its old assignment, whatever has changed. Only a change in what it offers
      // makes the group rebalance.
      if (
        this.settings['group.instance.id'] &&
        !this.rebalanceDemand &&
        userData &&
        !userData.equals(digestOf(shapes))
      ) {
        this.rebalanceDemand = Buffer.from(memberId);
        return null;
      }
      // A sync can wait for longer than a session lasts, so a heartbeat starts the lease.
      await this.heartbeat({ memberId, generation }, signal);
      return { membership: { memberId, generation }, partitions };
    } catch (error) {
      if (!mustRejoin(error)) throw error;
      if (UNKNOWN_MEMBER_CODES.includes(errorCodeOf(error))) this.memberId = '';
      return null;
    }
  }

  private async assign(
    { members, protocol }: JoinResult,
    own: TopicShapes,
    signal: AbortSignal,
  ): Promise<{ memberId: string; assignment: Buffer }[]> {
    const subscriptions = new Map(members.map(({ memberId, metadata }) => [memberId, decodeSubscription(metadata)]));
    const wanted = new Map([...subscriptions].map(([memberId, { topics }]) => [memberId, topics]));
    // This member watches for changes to `own`, so it assigns exactly those partitions.
    const others = [...new Set([...wanted.values()].flat())].filter((topic) => !own.has(topic));
    const shapes = [...own, ...(await describeTopics(this.client, others, own, signal))];
    const counts = new Map(shapes.map(([topic, { partitions }]) => [topic, partitions]));
    const even = assignEvenly(wanted, counts);
    const shares = protocol === COOPERATIVE ? withoutMovedPartitions(even, subscriptions) : even;
    // Only static members need the digest, and Kafka does not upgrade a group with user data to the consumer protocol.
    const digest = this.settings['group.instance.id'] ? digestOf(own) : null;
    return [...shares].map(([memberId, share]) => ({ memberId, assignment: encodeAssignment(share, digest) }));
  }

  private async consumeAssignment(
    { membership, partitions }: Joined,
    shapes: TopicShapes,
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
    void revokeAfter(untilTopicsChange(this.client, this.topics, shapes, ended.signal));
    const ends = new PartitionEnds(this.client, partitions);
    void ends.follow(ended.signal);
    let onReply: FetcherOptions['onReply'] = () => {};
    const fetcher = this.newFetcher(ends, (batches) => onReply(batches));
    try {
      await consume({
        partitions,
        member: {
          ...membership,
          groupId: this.settings['group.id'],
          groupInstanceId: this.settings['group.instance.id'] || null,
        },
        committed: (signal) => this.positions.committed(partitions, signal),
        ends: ends.offsets,
        missingTopics: this.topics instanceof RegExp ? [] : this.topics.filter((topic) => !shapes.has(topic)),
        topicCount: shapes.size,
        gaps: () => partitions.flatMap((partition) => this.positions.gapsOf(partition)),
        revoked: revoker.signal,
        startPositions: () => this.startPositions(partitions, shapes, revoker.signal),
        read: (start, listener) => {
          onReply = listener;
          return this.read(fetcher, start, revoker.signal);
        },
        pause: (partition) => fetcher.pause(partition),
        resume: (position) => void fetcher.resume(this.positions.complete(position)),
        isOwned: () => {
          isLost ||= !this.lease.isHeld;
          if (isLost) revoke();
          return !isLost;
        },
        // A sink may take a commit for proof of its membership, also when there is no offset to store yet.
        commit: (positions, signal) =>
          positions.length > 0 && positions.every(({ startAt }) => startAt)
            ? this.client.retrying(() => this.heartbeat(membership, signal), signal)
            : this.positions.commit(positions, membership, signal),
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
      settings,
      onReply,
      onGap: (gap) => this.positions.addGap(gap),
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
      fetcher.startAt(start.map((position) => this.positions.complete(position)));
      await fetcher.run(revoked);
    } catch (error) {
      if (error !== revoked.reason) throw error;
    }
  }

  private async startPositions(
    partitions: readonly TopicPartition[],
    shapes: TopicShapes,
    signal: AbortSignal,
  ): Promise<Position[]> {
    this.waitReason.waitFor('Kafka to say where to start');
    const start = await this.positions.start(partitions, shapes, signal);
    this.waitReason.end();
    return start;
  }

  /** A static member stays in the group, which keeps its partitions for it until its session ends. */
  private async leave(): Promise<void> {
    const { memberId } = this;
    if (memberId === '' || this.settings['group.instance.id']) return;
    const tooSlow = (): Error => kafkaError.KAFKA_UNREACHABLE('Kafka did not answer');
    await withTimeout(LEAVE_TIMEOUT_MS, tooSlow, (signal) => this.group.leave(memberId, signal)).catch((error) => {
      this.client.log.debug(`Could not leave the consumer group, which will notice by itself: ${messageOf(error)}`);
    });
  }
}
