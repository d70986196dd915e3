import type { SinkLag } from '../../api/report.js';
import {
  consumerSettings,
  Fetcher,
  type KafkaClient,
  listOffsets,
  type Position,
  partitionName,
  type TopicSelection,
} from '../../kafka/index.js';
import { withTimeout } from '../../support/waiting.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';
import { sinkLagOf } from './partition-progress.js';
import { groupOf, subscribedPartitions } from './sink-offsets.js';

/** An open transaction can keep a partition's next record from being read. */
const READ_TIMEOUT_MS = 2000;

/** The timestamp of the first committed record from each position on, by partition name. */
async function nextTimestamps(
  client: KafkaClient,
  positions: readonly Position[],
  ends: ReadonlyMap<string, bigint>,
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const timestamps = new Map<string, number>();
  const unread = new Set(positions.map(partitionName));
  if (unread.size === 0) return timestamps;
  const done = new Error('No more timestamps are wanted');
  const fetcher: Fetcher = new Fetcher(client, positions, {
    isolation: 'read_committed',
    reset: 'earliest',
    onReply: (batches) => {
      for (const { records, next } of batches) {
        const [name, [first]] = [partitionName(next), records];
        if (!first && next.offset < (ends.get(name) ?? 0n)) continue;
        if (unread.delete(name) && first) timestamps.set(name, first.timestamp);
        fetcher.pause(next);
      }
      if (unread.size === 0) throw done;
    },
  });
  await withTimeout(
    READ_TIMEOUT_MS,
    () => done,
    (limit) => fetcher.run(limit),
    signal,
  ).catch((error: unknown) => {
    if (error !== done) throw error;
  });
  return timestamps;
}

/** The lag of a sink whose tasks are not reading, from its group's committed offsets. */
export async function readStoredLag(
  kafka: ConnectorKafkaClients,
  topics: TopicSelection,
  signal: AbortSignal,
): Promise<SinkLag> {
  const client = kafka.consumerClient;
  const partitions = await subscribedPartitions(kafka, topics, signal);
  const [committed, starts, ends] = await Promise.all([
    groupOf(kafka).read(signal),
    listOffsets(client, partitions, 'earliest', signal),
    listOffsets(client, partitions, 'latest', signal),
  ]);
  const offsets = new Map(committed.map((position) => [partitionName(position), position.offset]));
  const unset = consumerSettings.read(kafka.consumerConfig)['auto.offset.reset'] === 'latest' ? ends : starts;
  const positions = partitions.map((partition) => {
    const name = partitionName(partition);
    const [offset = 0n, start = 0n] = [offsets.get(name) ?? unset.get(name), starts.get(name)];
    const isDeleted = offset < start;
    return { ...partition, offset: isDeleted ? start : offset };
  });
  const behind = (position: Position): number =>
    Math.max(0, Number((ends.get(partitionName(position)) ?? 0n) - position.offset));
  const timestamps = await nextTimestamps(client, positions.filter(behind), ends, signal);
  return sinkLagOf(
    positions.map((position) => ({
      ...position,
      records: behind(position),
      oldestTimestamp: timestamps.get(partitionName(position)),
    })),
  );
}
