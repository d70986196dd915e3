import { createRequire } from 'node:module';
import type { DataError } from '../../api/index.js';
import { converterError } from '../common/error-codes.js';

/** avsc's reader of Avro's primitives. After a read past the end, values are arbitrary and `isValid` is false. */
export interface Tap {
  readonly buf: Buffer;
  pos: number;
  isValid(): boolean;
  readBoolean(): boolean;
  /** Exact up to 2^52. */
  readLong(): number;
  /** A long as eight little-endian bytes. */
  unpackLongBytes(): Buffer;
  readFloat(): number;
  readDouble(): number;
  readFixed(length: number): Buffer;
}

export const { Tap } = createRequire(import.meta.url)('avsc/lib/utils.js') as {
  Tap: new (bytes: Buffer, position: number) => Tap;
};

/** Items of an empty record take no bytes, so the length of a message does not bound their number. */
const MAX_EMPTY_ITEMS = 65_536;

export const damaged = (): DataError =>
  converterError.UNREADABLE_MESSAGE('it is cut short, or was not written with the schema of its id');

export const readLong = (tap: Tap): bigint => tap.unpackLongBytes().readBigInt64LE();

export function readInt(tap: Tap, min = -(2 ** 31), max = 2 ** 31 - 1): number {
  const value = tap.readLong();
  if (!(value >= min && value <= max)) throw damaged();
  return value;
}

export function readFixed(tap: Tap, length: number): Buffer {
  if (tap.pos + length > tap.buf.length) throw damaged();
  return tap.readFixed(length);
}

export const readBytes = (tap: Tap): Buffer => readFixed(tap, readInt(tap, 0));

export function readString(tap: Tap): string {
  const length = readInt(tap, 0, tap.buf.length);
  const start = tap.pos;
  tap.pos += length;
  return tap.buf.toString('utf8', start, tap.pos);
}

/** The items of an array or a map. Unlike avsc's own loop, this does not believe a damaged count. */
export function readBlocks<T>(tap: Tap, readItem: (tap: Tap) => T): T[] {
  const items: T[] = [];
  for (let count = readInt(tap); count !== 0; count = readInt(tap)) {
    // A negative count is followed by the block's size.
    if (count < 0) tap.readLong();
    for (let left = Math.abs(count); left > 0; left--) {
      if (!tap.isValid() || items.length > tap.buf.length + MAX_EMPTY_ITEMS) throw damaged();
      items.push(readItem(tap));
    }
  }
  return items;
}
