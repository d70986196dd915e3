import { crc32c } from '../codecs/crc32c.js';
import { kafkaError } from '../protocol/error-codes.js';
import { WireReader } from '../protocol/wire.js';
import { Attribute, BatchField, type EncodedHeaders, MAGIC } from './batch-format.js';
import { decompress } from './compression.js';

export interface RawRecord {
  readonly offsetDelta: number;
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: EncodedHeaders;
}

/** A record's objects cost far more than its bytes can, so a batch of very many is read a part at a time. */
const MAX_PART_RECORDS = 16_384;

export function readRecords(reader: WireReader, count: number, baseTimestamp: number): RawRecord[] {
  const records: RawRecord[] = [];
  while (records.length < count) {
    const length = reader.varint();
    const end = reader.skip(1) + length;
    const timestamp = baseTimestamp + reader.varint();
    const offsetDelta = reader.varint();
    const key = reader.slice(reader.varint());
    const value = reader.slice(reader.varint());
    const headers = reader.slice(Math.max(0, end - reader.position)) as EncodedHeaders;
    records.push({ offsetDelta, timestamp, key, value, headers });
  }
  return records;
}

/** One batch as a broker stores it. */
export class StoredBatch {
  readonly baseOffset: bigint;
  /** Compaction may have removed the record at this offset, or all of the batch's records. */
  readonly lastOffset: bigint;
  readonly producerId: bigint;
  readonly leaderEpoch: number | undefined;
  private readonly attributes: number;

  constructor(private readonly bytes: Buffer) {
    if (bytes[BatchField.MAGIC] !== MAGIC) {
      throw kafkaError.KAFKA_BATCH_UNREADABLE(
        'It is in a format from before Kafka 0.11. Copy the records to a new topic',
      );
    }
    if (crc32c(bytes.subarray(BatchField.ATTRIBUTES)) !== bytes.readUInt32BE(BatchField.CRC)) {
      throw kafkaError.KAFKA_BATCH_UNREADABLE("Its checksum is wrong. Check the broker's disk");
    }
    this.baseOffset = bytes.readBigInt64BE(BatchField.BASE_OFFSET);
    this.lastOffset = this.baseOffset + BigInt(bytes.readInt32BE(BatchField.LAST_OFFSET_DELTA));
    this.producerId = bytes.readBigInt64BE(BatchField.PRODUCER_ID);
    const leaderEpoch = bytes.readInt32BE(BatchField.LEADER_EPOCH);
    this.leaderEpoch = leaderEpoch < 0 ? undefined : leaderEpoch;
    this.attributes = bytes.readInt16BE(BatchField.ATTRIBUTES);
  }

  has(attribute: number): boolean {
    return (this.attributes & attribute) !== 0;
  }

  /** Gives at least one part. `size` is the bytes of its records, after decompression. */
  *parts(maxBytes: number): Generator<{ records: RawRecord[]; size: number; isLast: boolean }> {
    const { bytes } = this;
    let left = bytes.readInt32BE(BatchField.COUNT);
    const payload = bytes.subarray(BatchField.RECORDS);
    const reader = new WireReader(
      left > 0 ? decompress(this.attributes & Attribute.CODEC_MASK, payload, maxBytes) : payload,
    );
    const baseTimestamp = Number(bytes.readBigInt64BE(BatchField.BASE_TIMESTAMP));
    const timestamp = Number(bytes.readBigInt64BE(BatchField.MAX_TIMESTAMP));
    do {
      const start = reader.position;
      const read = readRecords(reader, Math.min(left, MAX_PART_RECORDS), baseTimestamp);
      left -= read.length;
      const records = this.has(Attribute.LOG_APPEND_TIME)
        ? read.map((record) => ({ ...record, timestamp, isLogAppendTime: true }))
        : read;
      yield { records, size: reader.position - start, isLast: left <= 0 };
    } while (left > 0);
  }
}

/** The whole batches of a fetched partition. A broker cuts the last one off at the size limit. */
export function* readBatches(data: Buffer): Generator<StoredBatch> {
  for (let start = 0; start + BatchField.LEADER_EPOCH <= data.length; ) {
    const end = start + BatchField.LEADER_EPOCH + data.readUInt32BE(start + BatchField.LENGTH);
    if (end > data.length) return;
    yield new StoredBatch(data.subarray(start, end));
    start = end;
  }
}
