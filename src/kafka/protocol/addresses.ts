export interface BrokerAddress {
  readonly host: string;
  readonly port: number;
}

export function formatAddress({ host, port }: BrokerAddress): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

/** A partition, and the offset of the next record to read in it. */
export interface Position extends TopicPartition {
  readonly offset: bigint;
  /** A short text that is stored with a committed offset. Absent if anything else committed the offset. */
  readonly tag?: string;
  /** A sink's own text, which is committed with the offset in place of the tag and all that follows here. */
  readonly metadata?: string;
  /** Set on a start position for which the group has no offset. */
  readonly isReset?: boolean;
  /** The topic that the offset counts in. A topic that is made again has another id. */
  readonly topicId?: string;
  /** The leader epoch of the last record read, by which a new leader can tell whether it has that record. */
  readonly leaderEpoch?: number;
  /** Set, with an offset of 0, while the partition's leader has yet to say where to start. It is never committed. */
  readonly startAt?: LogEnd;
}

export type LogEnd = 'earliest' | 'latest';

export function partitionName({ topic, partition }: TopicPartition): string {
  return `${topic}-${partition}`;
}

export function partitionsOf(topic: string, count: number): TopicPartition[] {
  return Array.from({ length: count }, (_, partition) => ({ topic, partition }));
}

export function groupByTopic<Item extends { readonly topic: string }>(items: Iterable<Item>): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(item.topic)?.push(item)) groups.set(item.topic, [item]);
  return groups;
}
