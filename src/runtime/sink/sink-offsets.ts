import type { OffsetMap } from '../../api/index.js';
import { type Admin, consumerSettings, GroupOffsets, partitionName, type TopicPartition } from '../../kafka/index.js';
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

/** Throws if a user's offsets are not those of Kafka partitions. */
export function checkSinkOffsets(offsets: readonly StoredOffset[]): void {
  for (const { partition, offset } of offsets) {
    topicPartition(partition);
    if (offset) wholeNumber(offset, 'kafka_offset');
  }
}

const groupOf = ({ adminClient, consumerConfig }: ConnectorKafkaClients): GroupOffsets =>
  new GroupOffsets(adminClient, consumerSettings.read(consumerConfig)['group.id']);

/** A sink's consumer group offsets, in the shape of the REST API. */
export async function readSinkOffsets(kafka: ConnectorKafkaClients, signal: AbortSignal): Promise<StoredOffset[]> {
  return (await groupOf(kafka).read(signal)).map(({ topic, partition, offset }) => ({
    partition: { kafka_partition: BigInt(partition), kafka_topic: topic },
    offset: { kafka_offset: offset },
  }));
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
