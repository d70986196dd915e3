import { WireReader } from '../wire.js';
import { sizedLength, varintSize, writeSized, writeVarint } from './layout.js';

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

export function decodeHeaders(encoded: EncodedHeaders): RecordHeader[] {
  const reader = new WireReader(encoded);
  const headers: RecordHeader[] = [];
  for (let left = reader.varint(); left > 0; left--) {
    headers.push({ key: reader.slice(reader.varint())?.toString() ?? '', value: reader.slice(reader.varint()) });
  }
  return headers;
}

export const NO_HEADERS: EncodedHeaders = encodeHeaders([]);
