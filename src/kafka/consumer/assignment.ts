import { groupByTopic, partitionsOf, type TopicPartition } from '../topic-partition.js';
import { WireReader, WireWriter } from '../wire.js';

// Kafka's consumer protocol. Later versions only add fields at the end, so every version reads as the first.

const NO_USER_DATA = -1;
const AFTER_VERSION = 2;

export function encodeSubscription(topics: readonly string[]): Buffer {
  const writer = new WireWriter().int16(0).int32(topics.length);
  for (const topic of topics) writer.string(topic);
  return Buffer.concat(writer.int32(NO_USER_DATA).finish());
}

export function decodeSubscription(bytes: Buffer): string[] {
  const reader = new WireReader(bytes, AFTER_VERSION);
  return reader.array(() => reader.string());
}

export function encodeAssignment(partitions: readonly TopicPartition[]): Buffer {
  const topics = groupByTopic(partitions);
  const writer = new WireWriter().int16(0).int32(topics.size);
  for (const [topic, members] of topics) {
    writer.string(topic).int32(members.length);
    for (const { partition } of members) writer.int32(partition);
  }
  return Buffer.concat(writer.int32(NO_USER_DATA).finish());
}

export function decodeAssignment(bytes: Buffer): TopicPartition[] {
  if (bytes.length === 0) return [];
  const reader = new WireReader(bytes, AFTER_VERSION);
  const readTopic = (): TopicPartition[] => {
    const topic = reader.string();
    return reader.array(() => ({ topic, partition: reader.int32() }));
  };
  return reader.array(readTopic).flat();
}

/**
 * Gives each partition to the subscriber that has the fewest so far. Only the leader runs this, so it need not be
 * Java's range assignor, which would give every one-partition topic to the same member.
 */
export function assignEvenly(
  subscriptions: ReadonlyMap<string, readonly string[]>,
  partitionCounts: ReadonlyMap<string, number>,
): Map<string, TopicPartition[]> {
  const shares = new Map([...subscriptions.keys()].sort().map((member): [string, TopicPartition[]] => [member, []]));
  for (const [topic, count] of partitionCounts) {
    const candidates = [...shares].filter(([member]) => subscriptions.get(member)?.includes(topic));
    if (candidates.length === 0) continue;
    for (const partition of partitionsOf(topic, count)) {
      const [, smallest] = candidates.reduce((best, next) => (next[1].length < best[1].length ? next : best));
      smallest.push(partition);
    }
  }
  return shares;
}
