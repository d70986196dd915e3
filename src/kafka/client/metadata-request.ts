import type { BrokerAddress } from '../protocol/addresses.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import type { VersionedRequest } from '../transport/kafkajs.js';

// The request is encoded here, since kafkajs's versions have neither leader epochs nor topic ids.

const METADATA = 3;
const FLEXIBLE = 9;
/** Older brokers can give a stale leader epoch while a partition is reassigned. */
const RELIABLE_EPOCHS = 9;
const TOPIC_IDS = 10;

export interface TopicRoute {
  readonly errorCode: number;
  readonly isInternal?: boolean;
  readonly topicId?: string;
  /** Each partition's leader, or null if it has none just now. */
  readonly leaders: readonly (BrokerAddress | null)[];
  /** Each partition's leader epoch, where the broker gives it. */
  readonly leaderEpochs: readonly (number | undefined)[];
}

export interface ClusterMetadata {
  readonly clusterId: string;
  readonly controller: BrokerAddress | null;
  /** By node id. */
  readonly brokers: ReadonlyMap<number, BrokerAddress>;
  readonly topics: ReadonlyMap<string, TopicRoute>;
}

function readTopic(reader: WireReader, version: number, brokers: ClusterMetadata['brokers']): [string, TopicRoute] {
  const [errorCode, name] = [reader.int16(), reader.string()];
  const topicId = version >= TOPIC_IDS ? reader.uuid() : undefined;
  const isInternal = reader.int8() !== 0;
  const partitions = reader.structs(() => {
    // A partition's error code may concern a follower, so only its leader counts.
    reader.skip(2);
    const [index, leader, epoch] = [reader.int32(), reader.int32(), version >= 7 ? reader.int32() : -1];
    // Skips the lists of all replicas, of those in sync, and of those offline.
    for (let lists = version >= 5 ? 3 : 2; lists > 0; lists--) reader.array(() => reader.int32());
    return { index, leader, epoch: version >= RELIABLE_EPOCHS && epoch >= 0 ? epoch : undefined };
  });
  // Skips the authorized operations.
  if (version >= 8) reader.skip(4);
  partitions.sort((a, b) => a.index - b.index);
  const leaders = partitions.map(({ leader }) => brokers.get(leader) ?? null);
  return [name, { errorCode, isInternal, topicId, leaders, leaderEpochs: partitions.map(({ epoch }) => epoch) }];
}

/** A null `topics` asks for every topic. */
export function metadataRequest(
  topics: readonly string[] | null,
  autoCreate: boolean,
): VersionedRequest<ClusterMetadata> {
  return {
    apiKey: METADATA,
    minVersion: 4,
    maxVersion: TOPIC_IDS,
    encode(version) {
      const writer = new WireWriter(version >= FLEXIBLE).tags().length(topics?.length ?? -1);
      for (const topic of topics ?? []) {
        if (version >= TOPIC_IDS) writer.uuid(undefined);
        writer.string(topic).tags();
      }
      writer.int8(autoCreate ? 1 : 0);
      // Asks for the authorized operations of neither the cluster nor the topics.
      if (version >= 8) writer.int8(0).int8(0);
      return writer.tags().finish();
    },
    decode(payload, version) {
      const reader = new WireReader(payload, 0, version >= FLEXIBLE).tags();
      const throttleMs = reader.int32();
      const brokers = new Map(
        reader.structs(() => {
          const [nodeId, host, port, _rack] = [reader.int32(), reader.string(), reader.int32(), reader.string()];
          return [nodeId, { host, port }] as const;
        }),
      );
      const [clusterId, controller] = [reader.string(), brokers.get(reader.int32()) ?? null];
      const routes = new Map(reader.structs(() => readTopic(reader, version, brokers)));
      return { throttleMs, clusterId, controller, brokers, topics: routes };
    },
  };
}
