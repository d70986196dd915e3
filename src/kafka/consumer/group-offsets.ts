import { Admin } from '../client/admin.js';
import type { BrokerConnection } from '../client/broker-connection.js';
import type { KafkaClient } from '../client/client.js';
import { Coordinator } from '../client/coordinator.js';
import type { Membership } from '../client/group-client.js';
import { groupByTopic, partitionName, type TopicPartition } from '../protocol/addresses.js';
import { ErrorCode, throwIfRefused } from '../protocol/errors.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import { writePartitions } from './assignor.js';
import { type CommittedPosition, decodeOffsetMetadata, encodeOffsetMetadata } from './offset-metadata.js';

const OFFSET_DELETE = 47;

/** Kafka takes a commit from outside the group only while the group has no members. */
const NON_MEMBER: Membership = { memberId: '', generation: -1 };

/** A consumer group's committed offsets. Every method waits out an outage until its signal aborts. */
export class GroupOffsets {
  private readonly coordinator: Coordinator;

  constructor(
    private readonly client: KafkaClient,
    private readonly groupId: string,
  ) {
    this.coordinator = new Coordinator(client, 'group', groupId);
  }

  read(signal: AbortSignal): Promise<CommittedPosition[]> {
    const { groupId } = this;
    return this.ask(async (connection) => {
      const { errorCode, responses } = await connection.call('OffsetFetch', { groupId, topics: [] });
      if (errorCode === ErrorCode.GROUP_ID_NOT_FOUND) return [];
      throwIfRefused(errorCode, `give the offsets of the group ${groupId}`);
      const positions = responses.flatMap(({ topic, partitions }) =>
        partitions.map(({ partition, offset, metadata, errorCode: code }) => {
          throwIfRefused(code, `give the offset of ${partitionName({ topic, partition })} in the group ${groupId}`);
          return {
            topic,
            partition,
            offset: BigInt(offset),
            ...decodeOffsetMetadata(metadata, { topic, partition }, this.client.clusterId),
          };
        }),
      );
      return positions.filter(({ offset }) => offset >= 0n);
    }, signal);
  }

  /** A member's offsets in partitions that have been deleted are left out. */
  commit(
    positions: readonly CommittedPosition[],
    signal: AbortSignal,
    { memberId, generation } = NON_MEMBER,
  ): Promise<void> {
    const { groupId } = this;
    const topics = [...groupByTopic(positions)].map(([topic, members]) => ({
      topic,
      partitions: members.map((one) => ({
        partition: one.partition,
        offset: String(one.offset),
        metadata: one.metadata || encodeOffsetMetadata(one, this.client.clusterId),
      })),
    }));
    return this.ask(async (connection) => {
      const request = { groupId, memberId, groupGenerationId: generation, topics };
      const { responses } = await connection.call('OffsetCommit', request);
      for (const { topic, partitions } of responses) {
        for (const { partition, errorCode } of partitions) {
          const mayBeGone = memberId !== '' && errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION;
          if (mayBeGone && partition >= ((await new Admin(this.client).partitionCount(topic, signal)) ?? 0)) continue;
          const inUse = memberId === '' && errorCode === ErrorCode.UNKNOWN_MEMBER_ID;
          const action = `commit an offset of ${partitionName({ topic, partition })} in the group ${groupId}`;
          throwIfRefused(errorCode, action, inUse ? 'The group still has members: stop them first' : null);
        }
      }
    }, signal);
  }

  /** The request is encoded here, since kafkajs has no OffsetDelete. */
  remove(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<void> {
    const body = writePartitions(new WireWriter().string(this.groupId), partitions).finish();
    const request = { apiKey: OFFSET_DELETE, apiVersion: 0, body };
    return this.ask(async (connection) => {
      const reader = new WireReader(await connection.sendRaw(request));
      const check = (code: number): void => {
        if (code !== ErrorCode.GROUP_ID_NOT_FOUND) throwIfRefused(code, `delete offsets of the group ${this.groupId}`);
      };
      check(reader.int16());
      // Skips the throttle time.
      reader.skip(4);
      reader.groups(() => [reader.int32(), check(reader.int16())]);
    }, signal);
  }

  private ask<T>(exchange: (connection: BrokerConnection) => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.client.retrying(() => this.coordinator.ask(exchange, signal), signal);
  }
}
