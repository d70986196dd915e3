import { groupByTopic } from '../protocol/addresses.js';
import { WireReader, WireWriter } from '../protocol/wire.js';
import type { RawRequest } from '../transport/kafkajs.js';

const PRODUCE = 0;
/** The first version that allows zstd, from Kafka 2.1. */
const VERSION = 7;

export interface PartitionData {
  readonly topic: string;
  readonly partition: number;
  readonly bytes: readonly Uint8Array[];
}

export function produceRequest(
  data: readonly PartitionData[],
  transactionalId: string | null,
  acks: number,
  timeoutMs: number,
): RawRequest {
  const writer = new WireWriter().string(transactionalId).int16(acks).int32(timeoutMs);
  writer.groups(groupByTopic(data), ({ partition, bytes }) => writer.int32(partition).bytes(bytes));
  return { apiKey: PRODUCE, apiVersion: VERSION, body: writer.finish(), throttleAt: 'end' };
}

/** The error code of each partition, under its name. */
export function readProduceReply(reply: Buffer): Map<string, number> {
  const codes = new Map<string, number>();
  const reader = new WireReader(reply);
  reader.groups((topic) => {
    codes.set(`${topic}-${reader.int32()}`, reader.int16());
    // Skips the base offset, the append time and the log start offset.
    reader.skip(24);
  });
  return codes;
}
