import { endianness } from 'node:os';
import { parseFloat32 } from '../../api/values.js';
import { formatJavaDouble, formatJavaFloat } from '../../java/index.js';
import type { Output } from '../common/output.js';

const ZERO = 0x30;
const NINE = 0x39;
const MINUS = 0x2d;
const POINT = 0x2e;
const MILLION = 1_000_000;
const BILLION = 1_000_000_000;
const MAX_SAFE_INTEGER_LENGTH = 17;
/** With more digits before the point, Java uses an exponent. */
const MAX_PLAIN_DIGITS = 7;
const SAFE_HIGH_HALF = 2 ** 21;
const HIGH_HALF = endianness() === 'LE' ? 1 : 0;

const int64 = new BigInt64Array(1);
const int64Halves = new Int32Array(int64.buffer);

/** Makes a bigint of a safe integer from its two halves, since `BigInt()` is a slow call into the engine. */
export function toBigInt(value: number): bigint {
  int64Halves[HIGH_HALF] = Math.floor(value / 2 ** 32);
  int64Halves[1 - HIGH_HALF] = value;
  return int64[0] as bigint;
}

function digitCount(value: number): number {
  if (value < 10_000) return value < 100 ? (value < 10 ? 1 : 2) : value < 1000 ? 3 : 4;
  if (value < 1_000_000) return value < 100_000 ? 5 : 6;
  return value < 100_000_000 ? (value < 10_000_000 ? 7 : 8) : 9;
}

/** Writes a value below a billion as exactly `count` digits, in 32-bit arithmetic, and returns the end. */
function writeDigits(bytes: Buffer, start: number, value: number, count: number): number {
  let rest = value | 0;
  let at = start + count;
  for (; at - start >= 2; at -= 2) {
    const hundreds = (rest / 100) | 0;
    const pair = rest - hundreds * 100;
    const tens = (pair * 103) >> 10;
    bytes[at - 2] = ZERO + tens;
    bytes[at - 1] = ZERO + pair - tens * 10;
    rest = hundreds;
  }
  if (at > start) bytes[start] = ZERO + rest;
  return start + count;
}

export function writeSafeInteger(out: Output, value: number): void {
  const bytes = out.reserve(MAX_SAFE_INTEGER_LENGTH);
  let at = out.position;
  if (value < 0) bytes[at++] = MINUS;
  const size = Math.abs(value);
  const billions = (size / BILLION) | 0;
  const rest = (size - billions * BILLION) | 0;
  if (billions > 0) at = writeDigits(bytes, at, billions, digitCount(billions));
  out.position = writeDigits(bytes, at, rest, billions > 0 ? 9 : digitCount(rest));
}

/** Writes an int64 from its two halves, since printing a bigint, or making a number of one, is slow. */
export function writeInt64(out: Output, value: bigint): void {
  int64[0] = value;
  const high = int64Halves[HIGH_HALF] as number;
  const low = (int64Halves[1 - HIGH_HALF] as number) >>> 0;
  if (high > -SAFE_HIGH_HALF && high < SAFE_HIGH_HALF) {
    writeSafeInteger(out, high * 2 ** 32 + low);
  } else if (high < 0) {
    out.ascii(value.toString());
  } else {
    // 2^32 is 4,294 million and 967,296, and with these factors no step leaves the safe range.
    const units = high * 967_296 + low;
    const carry = Math.floor(units / MILLION);
    writeSafeInteger(out, high * 4294 + carry);
    out.position = writeDigits(out.reserve(6), out.position, units - carry * MILLION, 6);
  }
}

/** JSON has no NaN or infinity, so Jackson quotes them. */
export function writeFloat(out: Output, value: number, bits: 32 | 64): void {
  const float = bits === 32 ? Math.fround(value) : value;
  if (Number.isFinite(float)) out.ascii(bits === 32 ? formatJavaFloat(float) : formatJavaDouble(float));
  else out.ascii(`"${float}"`);
}

/** Takes a float's shortest text, and copies it where that is also Java's. */
export function writeFloatText(out: Output, source: Buffer, start: number, end: number, bits: 32 | 64): void {
  const first = source[start] === MINUS ? start + 1 : start;
  const point = endOfDigits(source, first, end);
  const isWhole = point === end;
  const isPlain = isWhole || (source[point] === POINT && endOfDigits(source, point + 1, end) === end);
  if (isPlain && point - first <= MAX_PLAIN_DIGITS && (isWhole || !isSmall(source, first, bits))) {
    out.copy(source, start, end);
    if (isWhole) out.ascii('.0');
  } else {
    const text = source.toString('latin1', start, end);
    writeFloat(out, bits === 32 ? parseFloat32(text) : Number(text), bits);
  }
}

function endOfDigits(source: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && (source[at] as number) >= ZERO && (source[at] as number) <= NINE) at++;
  return at;
}

/** Below 0.01 for a double and 0.1 for a float, Java's digits are not always the shortest. */
function isSmall(source: Buffer, first: number, bits: 32 | 64): boolean {
  return source[first] === ZERO && source[first + 2] === ZERO && (bits === 32 || source[first + 3] === ZERO);
}
