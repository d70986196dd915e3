import { crc32c } from '../codecs/crc32c.js';
import { WireReader } from '../protocol/wire.js';
import {
  BatchField,
  type Bytes,
  type EncodedHeaders,
  MAGIC,
  sizedLength,
  varintSize,
  writeSized,
  writeVarint,
} from './batch-format.js';
import { type RawRecord, readRecords } from './batch-reader.js';
import { returnBuffer, takeBuffer } from './buffer-pool.js';
import type { Compress } from './compression.js';

/** What lets a broker tell a retry from a new batch. All three are -1 without idempotence. */
interface BatchIdentity {
  readonly producerId: bigint;
  readonly epoch: number;
  readonly sequence: number;
}

/** Encodes records straight into the bytes of one batch. */
export class BatchBuilder {
  count = 0;
  /** The bytes of the records, before compression. */
  size = 0;
  private buffer: Buffer;
  private baseTimestamp = 0;
  private maxTimestamp = 0;
  private payload: Buffer | null = null;

  constructor(expectedSize: number) {
    this.buffer = takeBuffer(expectedSize);
  }

  append(timestamp: number, key: Bytes, value: Bytes, headers: EncodedHeaders): void {
    if (this.count === 0) this.baseTimestamp = timestamp;
    if (timestamp > this.maxTimestamp) this.maxTimestamp = timestamp;
    const timeDelta = timestamp - this.baseTimestamp;
    const length =
      1 + varintSize(timeDelta) + varintSize(this.count) + sizedLength(key) + sizedLength(value) + headers.length;
    const end = this.size + varintSize(length) + length;
    if (end > this.buffer.length) this.grow(end);

    const { buffer } = this;
    let position = writeVarint(buffer, this.size, length);
    buffer[position++] = 0;
    position = writeVarint(buffer, position, timeDelta);
    position = writeVarint(buffer, position, this.count++);
    position = writeSized(buffer, position, key);
    position = writeSized(buffer, position, value);
    buffer.set(headers, position);
    this.size = end;
  }

  /** The whole batch, as a header and a payload. No record may be added afterwards. */
  encode({ producerId, epoch, sequence }: BatchIdentity, attributes: number, compress: Compress): [Buffer, Buffer] {
    this.payload ??= compress(this.buffer.subarray(0, this.size));
    const header = Buffer.allocUnsafe(BatchField.RECORDS);
    header.writeBigInt64BE(0n, BatchField.BASE_OFFSET);
    header.writeInt32BE(BatchField.RECORDS - BatchField.LEADER_EPOCH + this.payload.length, BatchField.LENGTH);
    header.writeInt32BE(-1, BatchField.LEADER_EPOCH);
    header.writeInt8(MAGIC, BatchField.MAGIC);
    header.writeInt16BE(attributes, BatchField.ATTRIBUTES);
    header.writeInt32BE(this.count - 1, BatchField.LAST_OFFSET_DELTA);
    header.writeBigInt64BE(BigInt(this.baseTimestamp), BatchField.BASE_TIMESTAMP);
    header.writeBigInt64BE(BigInt(this.maxTimestamp), BatchField.MAX_TIMESTAMP);
    header.writeBigInt64BE(producerId, BatchField.PRODUCER_ID);
    header.writeInt16BE(epoch, BatchField.PRODUCER_EPOCH);
    header.writeInt32BE(sequence, BatchField.BASE_SEQUENCE);
    header.writeInt32BE(this.count, BatchField.COUNT);
    header.writeUInt32BE(crc32c(this.payload, crc32c(header.subarray(BatchField.ATTRIBUTES))), BatchField.CRC);
    return [header, this.payload];
  }

  /** Views of the records, valid until `release`. */
  records(): RawRecord[] {
    return readRecords(new WireReader(this.buffer), this.count, this.baseTimestamp);
  }

  release(): void {
    returnBuffer(this.buffer);
  }

  private grow(size: number): void {
    const larger = takeBuffer(size);
    this.buffer.copy(larger, 0, 0, this.size);
    returnBuffer(this.buffer);
    this.buffer = larger;
  }
}
