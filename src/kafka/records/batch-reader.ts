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

export function readRecords(data: Buffer, count: number, baseTimestamp: number): RawRecord[] {
  const reader = new WireReader(data);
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
    this.attributes = bytes.readInt16BE(BatchField.ATTRIBUTES);
  }

  has(attribute: number): boolean {
    return (this.attributes & attribute) !== 0;
  }

  records(): RawRecord[] {
    const { bytes } = this;
    const count = bytes.readInt32BE(BatchField.COUNT);
    if (count === 0) return [];
    const data = decompress(this.attributes & Attribute.CODEC_MASK, bytes.subarray(BatchField.RECORDS));
    const records = readRecords(data, count, Number(bytes.readBigInt64BE(BatchField.BASE_TIMESTAMP)));
    if (!this.has(Attribute.LOG_APPEND_TIME)) return records;
    const timestamp = Number(bytes.readBigInt64BE(BatchField.MAX_TIMESTAMP));
    return records.map((record) => ({ ...record, timestamp }));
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
