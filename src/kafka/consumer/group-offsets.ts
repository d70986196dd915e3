import { Admin } from '../client/admin.js';
import type { BrokerConnection } from '../client/broker-connection.js';
import type { KafkaClient } from '../client/client.js';
import { Coordinator } from '../client/coordinator.js';
import type { Membership } from '../client/group-client.js';
import { groupByTopic, type Position, partitionName, type TopicPartition } from '../protocol/addresses.js';
import { ErrorCode, throwIfRefused } from '../protocol/errors.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import { writePartitions } from './assignor.js';
import { type CommittedPosition, decodeOffsetMetadata, encodeOffsetMetadata } from './offset-metadata.js';
import { stableOffsetsRequest } from './stable-offsets-request.js';

const LEAVE_GROUP = 13;
const DESCRIBE_GROUPS = 15;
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

  /** Waits for the open transactions that have offsets for these partitions. A sink may commit its own in that way. */
  readStable(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<Position[]> {
    const { groupId } = this;
    return this.ask(async (connection) => {
      const { errorCode, offsets } = await connection.send(stableOffsetsRequest(groupId, partitions));
      throwIfRefused(errorCode, `give the offsets of the group ${groupId}`);
      return offsets.flatMap(({ errorCode: code, ...position }) => {
        if (code === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION) return [];
        throwIfRefused(code, `give the offset of ${partitionName(position)} in the group ${groupId}`);
        return position.offset >= 0n ? position : [];
      });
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

  /**
   * Removes the members that have these client ids. A static member, or one whose process was killed, would otherwise stay
   * until its session ends. The versions are the first that know static members, which kafkajs lacks.
   */
  evict(isOwn: (clientId: string) => boolean, signal: AbortSignal): Promise<void> {
    const { groupId } = this;
    return this.ask(async (connection) => {
      const question = new WireWriter().int32(1).string(groupId).int8(0).finish();
      const described = new WireReader(
        await connection.sendRaw({ apiKey: DESCRIBE_GROUPS, apiVersion: 4, body: question }),
      );
      // Skips the throttle time and the number of groups.
      described.skip(8);
      throwIfRefused(described.int16(), `describe the group ${groupId}`);
      // Skips the group's id, state, protocol type and protocol.
      for (let texts = 4; texts > 0; texts--) described.string();
      const own = described
        .array(() => {
          const [memberId, instanceId, clientId, _host] = [
            described.string(),
            described.string(),
            described.string(),
            described.string(),
          ];
          // Skips the subscription and the assignment.
          for (let parts = 2; parts > 0; parts--) described.skip(Math.max(0, described.int32()));
          return { memberId, instanceId, clientId };
        })
        .filter(({ clientId }) => isOwn(clientId));
      if (own.length === 0) return;
      const writer = new WireWriter().string(groupId).int32(own.length);
      for (const { memberId, instanceId } of own) writer.string(memberId).string(instanceId || null);
      const left = new WireReader(
        await connection.sendRaw({ apiKey: LEAVE_GROUP, apiVersion: 3, body: writer.finish() }),
      );
      left.skip(4);
      throwIfRefused(left.int16(), `remove members of the group ${groupId}`);
    }, signal);
  }

  private ask<T>(exchange: (connection: BrokerConnection) => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.client.retrying(() => this.coordinator.ask(exchange, signal), signal);
  }
}
