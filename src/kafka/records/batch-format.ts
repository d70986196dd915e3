import { kafkaError } from '../protocol/error-codes.js';
import { WireReader } from '../protocol/wire.js';

/** Where each field of a record batch's header lies (message format 2). */
export const BatchField = {
  BASE_OFFSET: 0,
  LENGTH: 8,
  LEADER_EPOCH: 12,
  MAGIC: 16,
  CRC: 17,
  ATTRIBUTES: 21,
  LAST_OFFSET_DELTA: 23,
  BASE_TIMESTAMP: 27,
  MAX_TIMESTAMP: 35,
  PRODUCER_ID: 43,
  PRODUCER_EPOCH: 51,
  BASE_SEQUENCE: 53,
  COUNT: 57,
  RECORDS: 61,
} as const;

export const MAGIC = 2;

export const Attribute = { CODEC_MASK: 7, LOG_APPEND_TIME: 8, TRANSACTIONAL: 16, CONTROL: 32 } as const;

/** The longest that a record's own fields can be, apart from key, value and headers. */
export const MAX_RECORD_OVERHEAD = 31;

// This uses arithmetic, not 32-bit shifts, since the timestamps in one batch can lie years apart.
const zigzag = (value: number): number => (value < 0 ? -2 * value - 1 : 2 * value);

export function varintSize(value: number): number {
  let size = 1;
  for (let rest = zigzag(value); rest >= 128; rest /= 128) size++;
  return size;
}

/** Returns the position after the varint. */
export function writeVarint(buffer: Uint8Array, start: number, value: number): number {
  let position = start;
  let rest = zigzag(value);
  for (; rest >= 128; rest = Math.floor(rest / 128)) buffer[position++] = (rest & 0x7f) | 0x80;
  buffer[position] = rest;
  return position + 1;
}

/** Writes bytes after their length, which is -1 for null. */
export function writeSized(buffer: Uint8Array, start: number, bytes: Bytes): number {
  if (bytes === null) return writeVarint(buffer, start, -1);
  const position = writeVarint(buffer, start, bytes.length);
  buffer.set(bytes, position);
  return position + bytes.length;
}

export function sizedLength(bytes: Bytes): number {
  return bytes === null ? 1 : varintSize(bytes.length) + bytes.length;
}

/** A record's key or value. */
export type Bytes = Uint8Array | null;

export interface RecordHeader {
  readonly key: string;
  readonly value: Buffer | null;
}

/** A record's headers as they lie in a batch. They are never changed, so records may share them. */
export type EncodedHeaders = Buffer & { readonly encodedHeaders: true };

export function encodeHeaders(headers: readonly RecordHeader[]): EncodedHeaders {
  const fields = headers.flatMap(({ key, value }) => [Buffer.from(key), value]);
  const size = fields.reduce((total, field) => total + sizedLength(field), varintSize(headers.length));
  const buffer = Buffer.allocUnsafe(size);
  fields.reduce((position, field) => writeSized(buffer, position, field), writeVarint(buffer, 0, headers.length));
  return buffer as EncodedHeaders;
}

const MAX_HEADERS = 100_000;

export function decodeHeaders(encoded: EncodedHeaders): RecordHeader[] {
  const reader = new WireReader(encoded);
  const headers: RecordHeader[] = [];
  const count = reader.varint();
  if (count > MAX_HEADERS)
    throw kafkaError.KAFKA_BATCH_UNREADABLE(`A record has ${count} headers, and the limit is ${MAX_HEADERS}`);
  for (let left = count; left > 0; left--) {
    headers.push({ key: reader.slice(reader.varint())?.toString() ?? '', value: reader.slice(reader.varint()) });
  }
  return headers;
}

export const NO_HEADERS: EncodedHeaders = encodeHeaders([]);
