import { groupByTopic, type TopicPartition } from '../protocol/addresses.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import type { VersionedRequest } from '../transport/kafkajs.js';

const FETCH = 1;

/** The version that brought each feature. */
const Since = {
  ISOLATION: 4,
  LOG_START: 5,
  SESSIONS: 7,
  /** Before this version, a broker served a quota's delay itself, before it answered. */
  CLIENT_THROTTLING: 8,
  LEADER_EPOCHS: 9,
  RACKS: 11,
  FLEXIBLE: 12,
  TOPIC_IDS: 13,
} as const;

const CONSUMER_REPLICA = -1;
const NO_SESSION = 0;
const NO_EPOCH = -1;

export type Isolation = 'read_committed' | 'read_uncommitted';

export interface WantedPartition extends TopicPartition {
  readonly offset: bigint;
  /** A broker refuses the fetch unless its topic has this id, and its leader this epoch. */
  readonly topicId: string | undefined;
  readonly currentLeaderEpoch: number | undefined;
}

export interface FetchLimits {
  readonly isolation: Isolation;
  readonly rack: string;
  readonly waitMs: number;
  readonly minBytes: number;
  readonly maxBytes: number;
  readonly maxPartitionBytes: number;
}

interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: bigint;
}

export interface FetchedPartition extends TopicPartition {
  readonly errorCode: number;
  readonly highWatermark: bigint;
  readonly aborted: readonly AbortedTransaction[];
  /** The node id of a replica in the client's rack, or -1. */
  readonly preferredReplica: number;
  readonly batches: Buffer;
}

interface FetchReply {
  readonly errorCode: number;
  /** Empty if the reply would have gone over a quota. */
  readonly partitions: readonly FetchedPartition[];
}

function encode(wanted: readonly WantedPartition[], limits: FetchLimits, version: number): Uint8Array[] {
  const writer = new WireWriter(version >= Since.FLEXIBLE).tags().int32(CONSUMER_REPLICA);
  writer.int32(limits.waitMs).int32(limits.minBytes).int32(limits.maxBytes);
  writer.int8(limits.isolation === 'read_committed' ? 1 : 0);
  if (version >= Since.SESSIONS) writer.int32(NO_SESSION).int32(NO_EPOCH);
  const byTopic = groupByTopic(wanted);
  writer.length(byTopic.size);
  for (const [topic, partitions] of byTopic) {
    if (version >= Since.TOPIC_IDS) writer.uuid(partitions[0]?.topicId);
    else writer.string(topic);
    writer.length(partitions.length);
    for (const { partition, offset, currentLeaderEpoch = NO_EPOCH } of partitions) {
      writer.int32(partition);
      if (version >= Since.LEADER_EPOCHS) writer.int32(currentLeaderEpoch);
      writer.int64(offset);
      // The last fetched epoch and the log start offset are for followers.
      if (version >= Since.FLEXIBLE) writer.int32(NO_EPOCH);
      if (version >= Since.LOG_START) writer.int64(-1n);
      writer.int32(limits.maxPartitionBytes).tags();
    }
    writer.tags();
  }
  // Without a session there are no topics to forget.
  if (version >= Since.SESSIONS) writer.length(0);
  if (version >= Since.RACKS) writer.string(limits.rack);
  return writer.tags().finish();
}

function readPartition(reader: WireReader, topic: string, version: number): FetchedPartition {
  const [partition, errorCode, highWatermark] = [reader.int32(), reader.int16(), reader.int64()];
  // Skips the last stable offset and the log start offset.
  reader.skip(version >= Since.LOG_START ? 16 : 8);
  const aborted = reader.structs(() => ({ producerId: reader.int64(), firstOffset: reader.int64() }));
  const preferredReplica = version >= Since.RACKS ? reader.int32() : -1;
  const batches = reader.slice(reader.length()) ?? Buffer.alloc(0);
  return { topic, partition, errorCode, highWatermark, aborted, preferredReplica, batches };
}

/** The partitions of a topic must have one topic id. */
export function fetchRequest(wanted: readonly WantedPartition[], limits: FetchLimits): VersionedRequest<FetchReply> {
  const topicsById = new Map(wanted.map(({ topicId, topic }) => [topicId, topic]));
  return {
    apiKey: FETCH,
    minVersion: Since.ISOLATION,
    maxVersion: topicsById.has(undefined) ? Since.TOPIC_IDS - 1 : Since.TOPIC_IDS,
    encode: (version) => encode(wanted, limits, version),
    decode(payload, version) {
      const reader = new WireReader(payload, 0, version >= Since.FLEXIBLE).tags();
      const throttleMs = reader.int32();
      const [errorCode = 0, _sessionId] = version >= Since.SESSIONS ? [reader.int16(), reader.int32()] : [];
      const topics = reader.structs(() => {
        const topic = version >= Since.TOPIC_IDS ? (topicsById.get(reader.uuid()) ?? '') : reader.string();
        return reader.structs(() => readPartition(reader, topic, version));
      });
      return { throttleMs: version >= Since.CLIENT_THROTTLING ? throttleMs : 0, errorCode, partitions: topics.flat() };
    },
  };
}
