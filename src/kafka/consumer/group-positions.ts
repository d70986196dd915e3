import type { LogGap } from '../../api/report.js';
import { describeGap } from '../../support/task-report.js';
import { withTimeout } from '../../support/waiting.js';
import type { KafkaClient } from '../client/client.js';
import type { Membership } from '../client/group-client.js';
import type { ConsumerSettings } from '../client/settings.js';
import { collectOffsets } from '../fetch/partition-offsets.js';
import { inLogOf, isOtherTopic, resetRefused } from '../fetch/position-check.js';
import { type LogEnd, type Position, partitionName, type TopicPartition } from '../protocol/addresses.js';
import { kafkaError } from '../protocol/error-codes.js';
import { isOutage, KafkaError } from '../protocol/errors.js';
import { newGap } from '../protocol/log-gap.js';
import { GroupOffsets } from './group-offsets.js';
import type { TopicShape, TopicShapes } from './subscription.js';

/** The gaps are stored with a committed offset, where there is room for 4 KB. */
const MAX_GAPS_PER_PARTITION = 5;
/** A partition whose leader has not said where to start by then is left to the fetcher, and holds up no other. */
const START_TIMEOUT_MS = 3000;

/** A gap is met again if the position after it was not committed. */
const isSameGap = (a: LogGap, b: LogGap): boolean =>
  a.cause === b.cause && a.offset === b.offset && a.resumedAt === b.resumedAt;

/** Where a member starts in each partition, what it commits, and the gaps that it has met. It outlasts rebalances. */
export class GroupPositions {
  private readonly offsets: GroupOffsets;
  /** Kafka deletes a group's offsets with their topic, so only these tell that the topic is another one now. */
  private readonly latest = new Map<string, Position>();
  private readonly gaps = new Map<string, LogGap[]>();
  /** The subscribed topics as the member first saw them. */
  private readonly firstShapes = new Map<string, TopicShape>();

  constructor(
    private readonly client: KafkaClient,
    private readonly settings: ConsumerSettings,
  ) {
    this.offsets = new GroupOffsets(client, settings['group.id']);
  }

  gapsOf(partition: TopicPartition): readonly LogGap[] {
    return this.gaps.get(partitionName(partition)) ?? [];
  }

  addGap(gap: LogGap): void {
    this.client.log.warn(describeGap(gap));
    this.remember(gap);
  }

  async start(partitions: readonly TopicPartition[], shapes: TopicShapes, signal: AbortSignal): Promise<Position[]> {
    for (const [topic, shape] of shapes) if (!this.firstShapes.has(topic)) this.firstShapes.set(topic, shape);
    const committed = new Map((await this.offsets.read(signal)).map((one) => [partitionName(one), one]));
    const wanted = partitions.map(({ topic, partition }): Position => {
      const name = partitionName({ topic, partition });
      const shape = shapes.get(topic);
      const stored = committed.get(name);
      for (const gap of stored?.gaps ?? []) this.remember(gap);
      const last = stored ?? this.latest.get(name);
      if (last && shape && isOtherTopic(last, shape)) {
        const gap = newGap(last, 'recreation', 0n);
        if (this.settings['auto.offset.reset'] === 'none') throw resetRefused(gap);
        this.addGap(gap);
      } else if (stored) {
        const { gaps: _gaps, ...position } = stored;
        return position;
      }
      return {
        topic,
        partition,
        offset: 0n,
        isReset: true,
        topicId: shape?.topicId,
        startAt: this.startOfNew({ topic, partition }, shape),
      };
    });
    const start = await this.withOffsets(wanted, signal);
    for (const position of start) this.latest.set(partitionName(position), position);
    return start;
  }

  async committed(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<Position[]> {
    return partitions.length === 0 ? [] : this.offsets.readStable(partitions, signal);
  }

  /** Adds what is known of the log to a position that has only an offset, such as one from a sink's destination. */
  complete(position: Position): Position {
    return position.topicId === undefined ? inLogOf(this.latest.get(partitionName(position)), position) : position;
  }

  async commit(positions: readonly Position[], membership: Membership, signal: AbortSignal): Promise<void> {
    const known = positions.filter(({ startAt }) => !startAt).map((position) => this.complete(position));
    for (const position of known) this.latest.set(partitionName(position), position);
    const withGaps = known.map((position) => ({ ...position, gaps: this.gapsOf(position) }));
    if (known.length > 0) await this.offsets.commit(withGaps, signal, membership);
  }

  private remember(gap: LogGap): void {
    const inOrder = [...this.gapsOf(gap), gap].sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
    const distinct = inOrder.filter((one, index) => index === inOrder.findLastIndex((other) => isSameGap(one, other)));
    this.gaps.set(partitionName(gap), distinct.slice(-MAX_GAPS_PER_PARTITION));
  }

  /** All the records of a partition that came after the member did are new to it, so `latest` would lose some. */
  private startOfNew({ topic, partition }: TopicPartition, shape: TopicShape | undefined): LogEnd {
    const { 'auto.offset.reset': reset, 'group.id': groupId } = this.settings;
    if (reset === 'none') {
      throw kafkaError.KAFKA_OFFSET_MISSING(
        `The group ${groupId} has no offset for ${partitionName({ topic, partition })}. Set one, or change auto.offset.reset.`,
      );
    }
    const first = this.firstShapes.get(topic);
    return first && shape && (partition >= first.partitions || isOtherTopic(first, shape)) ? 'earliest' : reset;
  }

  private async withOffsets(wanted: readonly Position[], parent: AbortSignal): Promise<Position[]> {
    const { client, settings } = this;
    const offsets = new Map<string, bigint>();
    const ask = (end: LogEnd, signal: AbortSignal): Promise<void> => {
      const share = wanted.filter(({ startAt }) => startAt === end);
      return collectOffsets(client, share, { end, isolation: settings['isolation.level'], offsets }, signal);
    };
    const tooSlow = (): Error => new KafkaError('KAFKA_UNREACHABLE', 'A leader did not say where to start.');
    const askAll = (signal: AbortSignal): Promise<unknown> =>
      Promise.all([ask('earliest', signal), ask('latest', signal)]);
    await withTimeout(START_TIMEOUT_MS, tooSlow, askAll, parent).catch((error: unknown) => {
      if (!isOutage(error)) throw error;
    });
    return wanted.map((position) => {
      const { startAt: _startAt, ...rest } = position;
      const offset = offsets.get(partitionName(position));
      return offset === undefined ? position : { ...rest, offset };
    });
  }
}
