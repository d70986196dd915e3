import type { LogGap } from '../../api/report.js';
import { describeGap } from '../../support/task-report.js';
import type { KafkaClient } from '../client/client.js';
import { type BrokerAddress, formatAddress, type LogEnd, type Position } from '../protocol/addresses.js';
import { ErrorCode, KafkaError } from '../protocol/errors.js';
import { newGap } from '../protocol/log-gap.js';
import type { Cursor } from './cursor.js';
import type { Isolation } from './fetch-request.js';
import { askEpochEnds, askOffsets, type OffsetAnswers, offsetIn, type PartitionRoute } from './partition-offsets.js';

/** A cursor as it was when its route was looked up. */
export interface Routed {
  readonly cursor: Cursor;
  readonly position: Position;
  readonly route: PartitionRoute;
}

/** `doubt` means that the position seems to be outside the log, and that another broker must confirm the route first. */
export type Verdict = 'good' | 'doubt' | { readonly next: Position; readonly gap: LogGap | null };

export interface ResetPolicy {
  readonly isolation: Isolation;
  /** Where to go on when a partition no longer has the wanted offset. */
  readonly reset: LogEnd | 'none';
}

export const routeName = ({ leader, leaderEpoch, topicId }: PartitionRoute): string =>
  `${formatAddress(leader)} ${leaderEpoch} ${topicId}`;

export const isOtherTopic = (a: { topicId?: string }, b: { topicId?: string }): boolean =>
  a.topicId !== undefined && b.topicId !== undefined && a.topicId !== b.topicId;

/**
 * Adds what a known position says of the log to one that may have only an offset. An epoch holds for earlier offsets
 * too: a log in which it ends before them has lost them.
 */
export function inLogOf(known: Position | undefined, position: Position): Position {
  if (!known || isOtherTopic(known, position)) return position;
  const { topicId = known.topicId, leaderEpoch = known.offset >= position.offset ? known.leaderEpoch : undefined } =
    position;
  return { ...position, topicId, leaderEpoch };
}

export function resetRefused(gap: LogGap): KafkaError {
  const message = `${describeGap(gap)} Set the offset, or change auto.offset.reset from none.`;
  return new KafkaError('KAFKA_OFFSET_MISSING', message, ErrorCode.OFFSET_OUT_OF_RANGE);
}

const isConfirmed = ({ cursor, route }: Routed): boolean => cursor.doubtedUnder === routeName(route);

/** What one leader has said about some positions, and what follows from that for each. */
export class PositionCheck {
  private constructor(
    private readonly policy: ResetPolicy,
    private readonly epochEnds: OffsetAnswers | null,
    private readonly logEnds: Readonly<Record<LogEnd, OffsetAnswers>>,
  ) {}

  /** Sends no request for positions that are of the leader's own epoch, and not in doubt. */
  static async ask(
    client: KafkaClient,
    leader: BrokerAddress,
    all: readonly Routed[],
    policy: ResetPolicy,
  ): Promise<PositionCheck> {
    const questions = all.flatMap(({ position, route }) => {
      const [{ leaderEpoch }, { leaderEpoch: currentLeaderEpoch }] = [position, route];
      if (leaderEpoch === undefined || currentLeaderEpoch === undefined || leaderEpoch === currentLeaderEpoch)
        return [];
      return isOtherTopic(position, route) ? [] : { ...position, leaderEpoch, currentLeaderEpoch };
    });
    const moving = all.filter((one) => one.position.startAt || isConfirmed(one)).map(({ position }) => position);
    const [epochEnds, earliest, latest] = await Promise.all([
      askEpochEnds(client, leader, questions),
      askOffsets(client, leader, moving, 'earliest', policy.isolation),
      askOffsets(
        client,
        leader,
        moving.filter(({ startAt = policy.reset }) => startAt === 'latest'),
        'latest',
        policy.isolation,
      ),
    ]);
    return new PositionCheck(policy, epochEnds, { earliest, latest });
  }

  /** Throws if the leader refused to answer for this partition, or if the policy forbids a reset. */
  judge(routed: Routed): Verdict {
    const { cursor, position, route } = routed;
    const endAt = (end: LogEnd): bigint => offsetIn(this.logEnds[end], cursor.name);
    if (position.startAt) return this.moveTo(routed, endAt(position.startAt), null);
    // All of a new topic is unread, whatever the policy says of a first start.
    if (isOtherTopic(position, route)) {
      return isConfirmed(routed) ? this.moveTo(routed, endAt('earliest'), 'recreation') : 'doubt';
    }
    const epochEnd = this.epochEnds?.has(cursor.name) ? offsetIn(this.epochEnds, cursor.name) : null;
    if (epochEnd !== null && epochEnd >= 0n && epochEnd < position.offset)
      return this.moveTo(routed, epochEnd, 'truncation');
    if (!isConfirmed(routed)) return epochEnd !== null && epochEnd < 0n ? 'doubt' : 'good';
    // The log may have grown past the position since it was refused, so nothing says where the two logs part.
    const cause = position.offset < endAt('earliest') ? 'retention' : 'truncation';
    return this.moveTo(routed, endAt(this.policy.reset === 'latest' ? 'latest' : 'earliest'), cause);
  }

  private moveTo({ position, route }: Routed, offset: bigint, cause: LogGap['cause'] | null): Verdict {
    const gap = cause && newGap(position, cause, offset);
    if (gap && this.policy.reset === 'none') throw resetRefused(gap);
    const { topic, partition } = position;
    return { gap, next: { topic, partition, offset, topicId: route.topicId } };
  }
}
