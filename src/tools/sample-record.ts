import { isUtf8 } from 'node:buffer';
import { asBuffer } from '../support/bytes.js';

export const MAX_SAMPLES = 100;
const MAX_SHOWN_BYTES = 65_536;

/** Bytes for people to read. `size` is their whole length, which is more than is shown if `truncated` is set. */
export interface ShownBytes {
  readonly encoding: 'text' | 'base64';
  readonly content: string;
  readonly size: number;
  readonly truncated?: true;
  /** What the connector's converter reads in bytes that are not text, as JSON. */
  readonly decoded?: string;
}

export interface SampleRecord {
  readonly topic: string;
  readonly partition: number | null;
  /** Text, because an offset is an int64. Only a record that is in Kafka has one. */
  readonly offset?: string;
  readonly timestamp: number | null;
  readonly key: ShownBytes | null;
  readonly value: ShownBytes | null;
  readonly headers: readonly { readonly key: string; readonly value: ShownBytes | null }[];
}

export function show(bytes: Uint8Array | null): ShownBytes | null {
  if (bytes === null) return null;
  const all = asBuffer(bytes);
  const isText = isUtf8(all) && !all.includes(0);
  return {
    encoding: isText ? 'text' : 'base64',
    content: all.toString(isText ? 'utf8' : 'base64', 0, MAX_SHOWN_BYTES),
    size: all.length,
    ...(all.length > MAX_SHOWN_BYTES && { truncated: true }),
  };
}
