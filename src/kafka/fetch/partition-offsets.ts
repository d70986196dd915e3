import type { KafkaClient } from '../client/client.js';
import {
  type BrokerAddress,
  formatAddress,
  groupByTopic,
  partitionName,
  type TopicPartition,
} from '../protocol/addresses.js';
import { ErrorCode, KafkaError, refusal, throwIfRefused } from '../protocol/errors.js';
import type { Isolation } from './fetch-request.js';

const TIMESTAMPS = { earliest: -2, latest: -1 } as const;

export type LogEnd = keyof typeof TIMESTAMPS;

/** Groups the partitions by their leader. This is one attempt, which fails while any of them has no leader. */
export async function groupByLeader<Item extends TopicPartition>(
  client: KafkaClient,
  items: readonly Item[],
  signal: AbortSignal,
): Promise<Map<BrokerAddress, Item[]>> {
  const { topics } = await client.metadata([...groupByTopic(items).keys()], false, signal);
  const byLeader = new Map<BrokerAddress, Item[]>();
  for (const item of items) {
    const route = topics.get(item.topic);
    throwIfRefused(route?.errorCode ?? ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `describe the topic ${item.topic}`);
    const leader = route?.leaders[item.partition];
    if (!leader) throw refusal(ErrorCode.LEADER_NOT_AVAILABLE, `serve ${partitionName(item)}`);
    if (!byLeader.get(leader)?.push(item)) byLeader.set(leader, [item]);
  }
  return byLeader;
}

/**
 * Throws a retriable error unless this broker still leads the partitions. One that is cut off from its controller goes
 * on answering as their leader, from a log that has stopped growing.
 */
export async function confirmLeader(
  client: KafkaClient,
  broker: BrokerAddress,
  partitions: readonly TopicPartition[],
  signal: AbortSignal,
): Promise<void> {
  const where = formatAddress(broker);
  for (const [leader, share] of await groupByLeader(client, partitions, signal)) {
    if (formatAddress(leader) === where) continue;
    throw new KafkaError(
      'KAFKA_NOT_READY',
      `The broker at ${where} no longer leads ${share.map(partitionName).join(', ')}.`,
    );
  }
}

/**
 * Returns offsets by partition name, and waits out an outage. Under `read_committed`, the latest offset is where the
 * first open transaction begins.
 */
export function listOffsets(
  client: KafkaClient,
  partitions: readonly TopicPartition[],
  end: LogEnd,
  signal: AbortSignal,
  isolation: Isolation = 'read_uncommitted',
): Promise<Map<string, bigint>> {
  const isolationLevel = isolation === 'read_committed' ? 1 : 0;
  const offsets = new Map<string, bigint>();
  const ask = async ([leader, share]: [BrokerAddress, TopicPartition[]]): Promise<void> => {
    const topics = [...groupByTopic(share)].map(([topic, members]) => ({
      topic,
      partitions: members.map(({ partition }) => ({ partition, timestamp: TIMESTAMPS[end] })),
    }));
    const { responses } = await client.shared.to(leader).call('ListOffsets', { isolationLevel, topics });
    for (const { topic, partitions: answers } of responses) {
      for (const { partition, errorCode, offset } of answers) {
        const name = partitionName({ topic, partition });
        throwIfRefused(errorCode, `list the offsets of ${name}`);
        offsets.set(name, BigInt(offset));
      }
    }
  };
  return client.retrying(async () => {
    if (partitions.length > 0) await Promise.all([...(await groupByLeader(client, partitions, signal))].map(ask));
    return offsets;
  }, signal);
}
