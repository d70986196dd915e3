import type { KafkaClient } from '../client.js';
import { ErrorCode, refusal, throwIfRefused } from '../errors.js';
import type { BrokerAddress } from '../settings.js';
import { groupByTopic, partitionName, type TopicPartition } from '../topic-partition.js';

const TIMESTAMPS = { earliest: -2, latest: -1 } as const;

export type LogEnd = keyof typeof TIMESTAMPS;

/** Each leader's share of the partitions. One attempt, which fails while any of them has no leader. */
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

/** By partition name. The latest offsets count the records of open transactions too. It waits out an outage. */
export function listOffsets(
  client: KafkaClient,
  partitions: readonly TopicPartition[],
  end: LogEnd,
  signal: AbortSignal,
): Promise<Map<string, bigint>> {
  const offsets = new Map<string, bigint>();
  const ask = async ([leader, share]: [BrokerAddress, TopicPartition[]]): Promise<void> => {
    const topics = [...groupByTopic(share)].map(([topic, members]) => ({
      topic,
      partitions: members.map(({ partition }) => ({ partition, timestamp: TIMESTAMPS[end] })),
    }));
    const { responses } = await client.shared.to(leader).call('ListOffsets', { isolationLevel: 0, topics });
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
