import type { OffsetMap } from '../../api/index.js';
import {
  type Admin,
  consumerSettings,
  describeTopics,
  GroupOffsets,
  listOffsets,
  partitionName,
  partitionsOf,
  type TopicPartition,
  type TopicSelection,
} from '../../kafka/index.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import { runtimeError } from '../error-codes.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';

const invalidOffset = (message: string): Error => runtimeError.INVALID_SINK_OFFSET(message);

function wholeNumber(map: OffsetMap | null, key: string): bigint {
  const value = map?.[key];
  if ((typeof value === 'bigint' || typeof value === 'string') && /^\d+$/.test(String(value))) return BigInt(value);
  throw invalidOffset(
    `The value of '${key}' must be a whole number from 0 up, and it is ${String(value ?? 'missing')}.`,
  );
}

function topicPartition(partition: OffsetMap | null): TopicPartition {
  const topic = partition?.kafka_topic;
  if (typeof topic !== 'string') {
    throw invalidOffset(
      "The partition for a sink connector offset must contain the keys 'kafka_topic' and 'kafka_partition'",
    );
  }
  return { topic, partition: Number(wholeNumber(partition, 'kafka_partition')) };
}

/** The partitions of those of the topics that exist. */
export async function subscribedPartitions(
  { consumerClient }: ConnectorKafkaClients,
  topics: TopicSelection,
  signal: AbortSignal,
): Promise<TopicPartition[]> {
  const shapes = await describeTopics(consumerClient, topics, new Map(), signal);
  return [...shapes].flatMap(([topic, { partitions }]) => partitionsOf(topic, partitions));
}

/** Throws unless each of a user's offsets is in its partition's log. From any other, the sink would start at an end. */
export async function checkSinkOffsets(
  kafka: ConnectorKafkaClients,
  offsets: readonly StoredOffset[],
  signal: AbortSignal,
): Promise<void> {
  const positions = offsets.flatMap(({ partition, offset }) => {
    const place = topicPartition(partition);
    return offset ? { ...place, offset: wholeNumber(offset, 'kafka_offset') } : [];
  });
  if (positions.length === 0) return;
  await requirePartitions(kafka.admin, positions, signal);
  const partitions = [...new Map(positions.map((one) => [partitionName(one), one])).values()];
  const starts = await listOffsets(kafka.consumerClient, partitions, 'earliest', signal);
  const ends = await listOffsets(kafka.consumerClient, partitions, 'latest', signal);
  for (const position of positions) {
    const name = partitionName(position);
    const [start = 0n, end = 0n] = [starts.get(name), ends.get(name)];
    if (position.offset >= start && position.offset <= end) continue;
    throw invalidOffset(
      `The offset ${position.offset} is outside the log of ${name}. Give one from ${start} to ${end}.`,
    );
  }
}

export interface RewindRequest {
  /** An end of the log, or a time in milliseconds since 1970. */
  readonly to: 'earliest' | 'latest' | number;
  /** Empty for all of the sink's topics. */
  readonly topics: readonly string[];
}

/** Offsets are text, since they have 64 bits. */
export interface OffsetMove extends TopicPartition {
  /** Null if the group has no offset for the partition. */
  readonly from: string | null;
  readonly to: string;
  /** The offset after the last record. */
  readonly end: string;
}

/** Where each partition would stand. One with no record from the time on goes to its end. */
export async function planSinkRewind(
  kafka: ConnectorKafkaClients,
  subscribed: TopicSelection,
  { to, topics }: RewindRequest,
  signal: AbortSignal,
): Promise<OffsetMove[]> {
  const all = await subscribedPartitions(kafka, subscribed, signal);
  const unread = topics.find((topic) => !all.some((one) => one.topic === topic));
  if (unread !== undefined) {
    throw runtimeError.INVALID_REWIND(`The sink does not read the topic ${unread}, or there is no such topic.`);
  }
  if (all.length === 0) throw runtimeError.INVALID_REWIND("None of the sink's topics exists.");
  const partitions = all.filter(({ topic }) => topics.length === 0 || topics.includes(topic));
  const isolation = consumerSettings.read(kafka.consumerConfig)['isolation.level'];
  const committed = new Map((await groupOf(kafka).read(signal)).map((one) => [partitionName(one), one.offset]));
  // The ends are asked for first, so that a record which comes between the two questions is not passed over.
  const ends = await listOffsets(kafka.consumerClient, partitions, 'latest', signal, isolation);
  const found = to === 'latest' ? ends : await listOffsets(kafka.consumerClient, partitions, to, signal, isolation);
  return partitions.map((partition) => {
    const name = partitionName(partition);
    const [offset = -1n, end = 0n] = [found.get(name), ends.get(name)];
    const from = committed.get(name)?.toString() ?? null;
    return { ...partition, from, to: String(offset < 0n ? end : offset), end: String(end) };
  });
}

export const groupOf = ({ adminClient, consumerConfig }: ConnectorKafkaClients): GroupOffsets =>
  new GroupOffsets(adminClient, consumerSettings.read(consumerConfig)['group.id']);

/** A sink's consumer group offsets, in the shape of the REST API. */
export async function readSinkOffsets(kafka: ConnectorKafkaClients, signal: AbortSignal): Promise<StoredOffset[]> {
  return (await groupOf(kafka).read(signal)).map(({ topic, partition, offset }) => ({
    partition: { kafka_partition: BigInt(partition), kafka_topic: topic },
    offset: { kafka_offset: offset },
  }));
}

/** A stopped sink's tasks may still be members of its group. If they cannot be removed, the commit says so. */
async function evictTasks(kafka: ConnectorKafkaClients, signal: AbortSignal): Promise<void> {
  const own = kafka.consumerConfig['client.id']?.trim();
  // Unless the config sets the client id, a task adds its number to the connector's.
  const isOwn = (clientId: string): boolean => clientId === own || clientId.replace(/-\d+$/, '') === own;
  await groupOf(kafka)
    .evict(isOwn, signal)
    .catch(() => signal.throwIfAborted());
}

export async function writeSinkOffsets(
  kafka: ConnectorKafkaClients,
  offsets: readonly StoredOffset[],
  signal: AbortSignal,
): Promise<void> {
  const group = groupOf(kafka);
  const positions = offsets.flatMap(({ partition, offset }) =>
    offset ? [{ ...topicPartition(partition), offset: wholeNumber(offset, 'kafka_offset') }] : [],
  );
  const removals = offsets.flatMap(({ partition, offset }) => (offset ? [] : [topicPartition(partition)]));
  await requirePartitions(kafka.admin, [...positions, ...removals], signal);
  await evictTasks(kafka, signal);
  if (positions.length > 0) await group.commit(positions, signal);
  if (removals.length > 0) await group.remove(removals, signal);
}

/** Kafka refuses a missing partition as it does one that is just being created, so the client would keep retrying. */
async function requirePartitions(admin: Admin, partitions: TopicPartition[], signal: AbortSignal): Promise<void> {
  const counts = new Map<string, number>();
  for (const one of partitions) {
    const count = counts.get(one.topic) ?? (await admin.partitionCount(one.topic, signal)) ?? 0;
    counts.set(one.topic, count);
    if (one.partition < count) continue;
    throw invalidOffset(`Kafka has no partition ${partitionName(one)}. Check kafka_topic and kafka_partition.`);
  }
}
