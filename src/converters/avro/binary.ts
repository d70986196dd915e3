import { mismatchError } from '../common/error-codes.js';
import type { Output } from '../common/output.js';

const MAX_VARINT_BYTES = 10;
const ONE_BYTE_RANGE = 64;
const MINUS = 0x2d;
const ZERO = 0x30;
/** The first two bytes of a long hold its sign and 13 bits, and the other 50 fit a double. */
const LOW_RANGE = 2 ** 13;
const HIGH_RANGE = 2 ** 50;
/** 10^13 is a multiple of 2^13, so the low bits of a number depend on its last 13 digits alone. */
const LOW_DIGITS = 13;
const MIN_NATIVE_COPY_BYTES = 48;

/** The zigzag varint of `high` × 2^13 + `low`, or, with `sign` 1, of its complement. */
function writeParts(out: Output, sign: number, low: number, high: number): void {
  if (high >= HIGH_RANGE) throw mismatchError('The number is not a whole one in the range of int64');
  const bytes = out.reserve(MAX_VARINT_BYTES);
  let at = out.position;
  const first = (low << 1) | sign;
  if (high === 0 && first < 0x80) bytes[at++] = first;
  else {
    bytes[at++] = first | 0x80;
    let pending = first >> 7;
    for (let rest = high; rest > 0; ) {
      bytes[at++] = pending | 0x80;
      const next = Math.floor(rest / 0x80);
      pending = rest - next * 0x80;
      rest = next;
    }
    bytes[at++] = pending;
  }
  out.position = at;
}

/** `value` must be a safe integer. */
export function writeInteger(out: Output, value: number): void {
  if (value >= 0 && value < ONE_BYTE_RANGE) {
    out.byte(value << 1);
    return;
  }
  const magnitude = value < 0 ? -value - 1 : value;
  const high = Math.floor(magnitude / LOW_RANGE);
  writeParts(out, value < 0 ? 1 : 0, magnitude - high * LOW_RANGE, high);
}

export function writeLong(out: Output, value: bigint): void {
  const magnitude = value < 0n ? ~value : value;
  writeParts(out, value < 0n ? 1 : 0, Number(magnitude & 0x1fffn), Number(magnitude >> 13n));
}

function digitsOf(text: Uint8Array, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + ((text[at] as number) - ZERO);
  return value;
}

/** Writes any long from its decimal digits, without making a BigInt. */
export function writeIntegerText(out: Output, text: Uint8Array, start: number, end: number): void {
  const sign = text[start] === MINUS ? 1 : 0;
  const split = Math.max(start + sign, end - LOW_DIGITS);
  const tail = digitsOf(text, split, end) - sign;
  const carry = Math.floor(tail / LOW_RANGE);
  const high = digitsOf(text, start + sign, split) * (10 ** LOW_DIGITS / LOW_RANGE) + carry;
  if (high < 0) out.byte(0);
  else writeParts(out, sign, tail - carry * LOW_RANGE, high);
}

export function writeRaw(out: Output, bytes: Uint8Array, start = 0, end = bytes.length): void {
  const length = end - start;
  if (length < MIN_NATIVE_COPY_BYTES) out.copy(bytes, start, end);
  else {
    out.reserve(length).set(length === bytes.length ? bytes : bytes.subarray(start, end), out.position);
    out.position += length;
  }
}

export function writeBytes(out: Output, bytes: Uint8Array, start = 0, end = bytes.length): void {
  writeInteger(out, end - start);
  writeRaw(out, bytes, start, end);
}

export function writeString(out: Output, text: string): void {
  const length = Buffer.byteLength(text);
  writeInteger(out, length);
  if (length === text.length && length < MIN_NATIVE_COPY_BYTES) out.ascii(text);
  else out.text(text);
}

export function writeFloat(out: Output, value: number, bits: 32 | 64): void {
  const bytes = out.reserve(8);
  out.position = bits === 32 ? bytes.writeFloatLE(value, out.position) : bytes.writeDoubleLE(value, out.position);
}

/** Writes a safe integer as `bytes` that hold its shortest two's complement. */
export function writeUnscaled(out: Output, value: number): void {
  let length = 1;
  for (let limit = 0x80; value >= limit || value < -limit; limit *= 0x100) length++;
  const bytes = out.reserve(length + 1);
  bytes[out.position] = length << 1;
  for (let at = length, rest = value; at > 0; at--) {
    const next = Math.floor(rest / 0x100);
    bytes[out.position + at] = rest - next * 0x100;
    rest = next;
  }
  out.position += length + 1;
}
