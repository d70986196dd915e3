import type { KafkaClient } from '../client.js';
import { ErrorCode, refusal, throwIfRefused } from '../errors.js';
import type { BrokerAddress } from '../settings.js';

const TIMESTAMPS = { earliest: -2, latest: -1 } as const;

/** Each leader's partitions. One attempt, which fails while any partition has no leader. */
export async function partitionsByLeader(
  client: KafkaClient,
  topic: string,
  signal: AbortSignal,
): Promise<Map<BrokerAddress, number[]>> {
  const route = (await client.metadata([topic], false, signal)).topics.get(topic);
  throwIfRefused(route?.errorCode ?? ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, `describe the topic ${topic}`);
  const byLeader = new Map<BrokerAddress, number[]>();
  for (const [partition, leader] of route?.leaders.entries() ?? []) {
    if (!leader) throw refusal(ErrorCode.LEADER_NOT_AVAILABLE, `serve ${topic}-${partition}`);
    byLeader.set(leader, [...(byLeader.get(leader) ?? []), partition]);
  }
  return byLeader;
}

/** By partition. The latest offsets count the records of open transactions too. One attempt. */
export async function listOffsets(
  client: KafkaClient,
  topic: string,
  which: keyof typeof TIMESTAMPS,
  signal: AbortSignal,
): Promise<bigint[]> {
  const offsets: bigint[] = [];
  const ask = async ([leader, numbers]: [BrokerAddress, number[]]): Promise<void> => {
    const partitions = numbers.map((partition) => ({ partition, timestamp: TIMESTAMPS[which] }));
    const reply = await client.shared
      .to(leader)
      .call('ListOffsets', { isolationLevel: 0, topics: [{ topic, partitions }] });
    for (const { partition, errorCode, offset } of reply.responses.flatMap((response) => response.partitions)) {
      throwIfRefused(errorCode, `list the offsets of ${topic}-${partition}`);
      offsets[partition] = BigInt(offset);
    }
  };
  await Promise.all([...(await partitionsByLeader(client, topic, signal))].map(ask));
  return offsets;
}
