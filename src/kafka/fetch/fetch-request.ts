import type { BrokerConnection } from '../client/broker-connection.js';
import { groupByTopic, type Position, type TopicPartition } from '../protocol/addresses.js';
import { WireReader, WireWriter } from '../protocol/wire.js';

const FETCH = 1;
/** The first version that allows zstd, from Kafka 2.1. */
const VERSION = 10;
const MAX_WAIT_MS = 5000;
const MAX_REPLY_BYTES = 4 * 1024 * 1024;
const MAX_PARTITION_BYTES = 1024 * 1024;

export type Isolation = 'read_committed' | 'read_uncommitted';

interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: bigint;
}

export interface FetchedPartition extends TopicPartition {
  readonly errorCode: number;
  readonly highWatermark: bigint;
  readonly aborted: readonly AbortedTransaction[];
  readonly batches: Buffer;
}

/** In a long poll, the broker answers as soon as one of the partitions has something. */
export async function fetchPartitions(
  connection: BrokerConnection,
  positions: readonly Position[],
  isolation: Isolation,
  isLongPoll: boolean,
): Promise<FetchedPartition[]> {
  const [consumerReplica, minBytes, noSession, noEpoch, noForgottenTopics] = [-1, 1, 0, -1, 0];
  const waitMs = isLongPoll ? MAX_WAIT_MS : 0;
  const writer = new WireWriter().int32(consumerReplica).int32(waitMs).int32(minBytes).int32(MAX_REPLY_BYTES);
  writer
    .int8(isolation === 'read_committed' ? 1 : 0)
    .int32(noSession)
    .int32(noEpoch);
  writer.groups(groupByTopic(positions), ({ partition, offset }) => {
    writer.int32(partition).int32(noEpoch).int64(offset).int64(-1n).int32(MAX_PARTITION_BYTES);
  });
  const body = writer.int32(noForgottenTopics).finish();
  const reply = await connection.sendRaw({ apiKey: FETCH, apiVersion: VERSION, body, throttleAt: 'start' }, waitMs);

  // Skips the throttle time, and an error code and an id that concern only fetch sessions.
  const reader = new WireReader(reply, 10);
  return reader.groups((topic) => {
    const [partition, errorCode, highWatermark] = [reader.int32(), reader.int16(), reader.int64()];
    // Skips the last stable offset and the log start offset.
    reader.skip(16);
    const aborted = reader.array(() => ({ producerId: reader.int64(), firstOffset: reader.int64() }));
    const batches = reader.slice(reader.int32()) ?? Buffer.alloc(0);
    return { topic, partition, errorCode, highWatermark, aborted, batches };
  });
}
