import { groupByTopic } from '../protocol/addresses.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import type { VersionedRequest } from '../transport/kafkajs.js';

const PRODUCE = 0;
/** The version that brought each feature. The request is the same in all of them. */
const Since = { TRANSACTIONS: 3, LOG_START: 5, CLIENT_THROTTLING: 6, ZSTD: 7 } as const;

export interface PartitionData {
  readonly topic: string;
  readonly partition: number;
  readonly bytes: readonly Uint8Array[];
}

interface ProduceOptions {
  readonly transactionalId: string | null;
  readonly acks: number;
  readonly timeoutMs: number;
  readonly usesZstd: boolean;
}

/** Each partition's outcome, under its name. */
export type ProduceAnswers = ReadonlyMap<
  string,
  { readonly errorCode: number; readonly baseOffset: bigint; readonly appendTime: number }
>;

export function produceRequest(
  data: readonly PartitionData[],
  { transactionalId, acks, timeoutMs, usesZstd }: ProduceOptions,
): VersionedRequest<{ answers: ProduceAnswers }> {
  return {
    apiKey: PRODUCE,
    minVersion: usesZstd ? Since.ZSTD : Since.TRANSACTIONS,
    maxVersion: Since.ZSTD,
    encode() {
      const writer = new WireWriter().string(transactionalId).int16(acks).int32(timeoutMs);
      return writer.groups(groupByTopic(data), ({ partition, bytes }) => writer.int32(partition).bytes(bytes)).finish();
    },
    decode(payload, version) {
      const reader = new WireReader(payload);
      const answers = reader.groups((topic) => {
        const [partition, errorCode, baseOffset] = [reader.int32(), reader.int16(), reader.int64()];
        const appendTime = Number(reader.int64());
        // Skips the log start offset.
        if (version >= Since.LOG_START) reader.skip(8);
        return [`${topic}-${partition}`, { errorCode, baseOffset, appendTime }] as const;
      });
      return { answers: new Map(answers), throttleMs: version >= Since.CLIENT_THROTTLING ? reader.int32() : 0 };
    },
  };
}
