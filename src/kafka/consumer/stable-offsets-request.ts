import { groupByTopic, type Position, type TopicPartition } from '../protocol/addresses.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import type { VersionedRequest } from '../transport/kafkajs.js';

// The request is encoded here, since kafkajs's versions of OffsetFetch cannot wait for transactions.

const OFFSET_FETCH = 9;
/** The version that brought each feature. */
const Since = { THROTTLING: 3, LEADER_EPOCH: 5, FLEXIBLE: 6, REQUIRE_STABLE: 7 } as const;

interface StableOffsets {
  readonly errorCode: number;
  /** The offset is -1 where there is none. */
  readonly offsets: readonly (Position & { readonly errorCode: number })[];
}

/** A broker refuses a partition for as long as an open transaction has an offset for it. */
export function stableOffsetsRequest(
  groupId: string,
  partitions: readonly TopicPartition[],
): VersionedRequest<StableOffsets> {
  return {
    apiKey: OFFSET_FETCH,
    minVersion: Since.THROTTLING,
    maxVersion: Since.REQUIRE_STABLE,
    encode(version) {
      const topics = groupByTopic(partitions);
      const writer = new WireWriter(version >= Since.FLEXIBLE).tags().string(groupId).length(topics.size);
      for (const [topic, members] of topics) {
        writer.string(topic).length(members.length);
        for (const { partition } of members) writer.int32(partition);
        writer.tags();
      }
      if (version >= Since.REQUIRE_STABLE) writer.int8(1);
      return writer.tags().finish();
    },
    decode(payload, version) {
      const reader = new WireReader(payload, 0, version >= Since.FLEXIBLE).tags();
      const throttleMs = reader.int32();
      const byTopic = reader.structs(() => {
        const topic = reader.string();
        return reader.structs(() => {
          const [partition, offset] = [reader.int32(), reader.int64()];
          if (version >= Since.LEADER_EPOCH) reader.skip(4);
          const [_metadata, errorCode] = [reader.string(), reader.int16()];
          return { topic, partition, offset, errorCode };
        });
      });
      return { throttleMs, offsets: byTopic.flat(), errorCode: reader.int16() };
    },
  };
}
