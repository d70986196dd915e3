import { groupByTopic, partitionName, partitionsOf, type TopicPartition } from '../protocol/addresses.js';
import { WireReader, WireWriter } from '../protocol/wire.js';

// Kafka's consumer protocol. Later versions only add fields at the end, so every version reads as the first.

const NO_USER_DATA = -1;
const AFTER_VERSION = 2;

function withUserData(writer: WireWriter, userData: Buffer | null): Buffer {
  return Buffer.concat((userData ? writer.bytes([userData]) : writer.int32(NO_USER_DATA)).finish());
}

export function encodeSubscription(topics: readonly string[], userData: Buffer | null = null): Buffer {
  const writer = new WireWriter().int16(0).int32(topics.length);
  for (const topic of topics) writer.string(topic);
  return withUserData(writer, userData);
}

interface Subscription {
  readonly topics: readonly string[];
  /** What a cooperative member goes on reading during the rebalance. */
  readonly owned: readonly TopicPartition[];
}

export function decodeSubscription(bytes: Buffer): Subscription {
  const reader = new WireReader(bytes);
  const version = reader.int16();
  const topics = reader.array(() => reader.string());
  if (version === 0) return { topics, owned: [] };
  const userDataBytes = reader.int32();
  reader.slice(userDataBytes);
  return { topics, owned: readPartitions(reader) };
}

export function writePartitions(writer: WireWriter, partitions: readonly TopicPartition[]): WireWriter {
  return writer.groups(groupByTopic(partitions), ({ partition }) => writer.int32(partition));
}

export function encodeAssignment(partitions: readonly TopicPartition[], userData: Buffer | null = null): Buffer {
  return withUserData(writePartitions(new WireWriter().int16(0), partitions), userData);
}

export function decodeAssignment(bytes: Buffer): { partitions: TopicPartition[]; userData: Buffer | null } {
  if (bytes.length === 0) return { partitions: [], userData: null };
  const reader = new WireReader(bytes, AFTER_VERSION);
  return { partitions: readPartitions(reader), userData: reader.slice(reader.int32()) };
}

function readPartitions(reader: WireReader): TopicPartition[] {
  return reader.groups((topic) => ({ topic, partition: reader.int32() }));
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

/**
 * Holds back each partition that is to leave a cooperative member. That member gives it up and joins again, and the
 * next round hands it on.
 */
export function withoutMovedPartitions(
  shares: ReadonlyMap<string, readonly TopicPartition[]>,
  subscriptions: ReadonlyMap<string, Subscription>,
): Map<string, TopicPartition[]> {
  const owners = new Map(
    [...subscriptions].flatMap(([member, { owned }]) => owned.map((one) => [partitionName(one), member] as const)),
  );
  const isFreeFor = (member: string, one: TopicPartition): boolean =>
    (owners.get(partitionName(one)) ?? member) === member;
  return new Map([...shares].map(([member, share]) => [member, share.filter((one) => isFreeFor(member, one))]));
}
