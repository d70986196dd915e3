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
}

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
