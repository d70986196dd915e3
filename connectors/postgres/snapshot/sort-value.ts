import { DAY_MICROS, epochDay, readMicrosOfDay } from '#src/support/calendar.js';
import type { Tuple } from '../protocol/tuple.js';
import type { PgType } from '../server/catalog.js';
import { isOrdinary, parseDateTime, readEpochDay } from '../types/date-text.js';
import { rootType } from '../types/mapping.js';

export type SortKind = 'time' | 'number';

const KINDS = new Map<string, SortKind>([
  ...['date', 'timestamp', 'timestamptz'].map((name) => [name, 'time'] as const),
  ...['int2', 'int4', 'int8', 'numeric', 'float4', 'float8'].map((name) => [name, 'number'] as const),
]);

/** Null for a type whose values cannot be compared with those of another table. */
export function sortKind(type: PgType): SortKind | null {
  const root = rootType(type);
  return (root.builtIn && KINDS.get(root.name)) || null;
}

const [ZERO, MINUS] = [0x30, 0x2d];
const DATE_LENGTH = 10;
/** A double tells apart all decimals of this many characters. */
const EXACT_LENGTH = 15;

/** Microseconds since the epoch, reading a timestamp without a zone as UTC. `infinity` is the largest double. */
export function readTime(bytes: Buffer, start: number, end: number): number {
  if (isOrdinary(bytes, start, end)) {
    const midnight = readEpochDay(bytes, start) * DAY_MICROS;
    if (end - start === DATE_LENGTH) return midnight;
    return midnight + readMicrosOfDay(bytes, start + DATE_LENGTH + 1, end);
  }
  const text = bytes.toString('latin1', start, end);
  if (text.endsWith('infinity')) return text.startsWith('-') ? -Number.MAX_VALUE : Number.MAX_VALUE;
  const { year, month, day, microsOfDay } = parseDateTime(text);
  return epochDay(year, month, day) * DAY_MICROS + microsOfDay;
}

/** The nearest finite double. NaN is the largest, as in Postgres. */
export function readNumber(bytes: Buffer, start: number, end: number): number {
  if (end - start <= EXACT_LENGTH) {
    const isNegative = bytes[start] === MINUS;
    let value = 0;
    let at = isNegative ? start + 1 : start;
    for (; at < end; at++) {
      const digit = (bytes[at] as number) - ZERO;
      if (digit < 0 || digit > 9) break;
      value = value * 10 + digit;
    }
    if (at === end) return isNegative ? -value : value;
  }
  const value = Number(bytes.toString('latin1', start, end));
  return Number.isNaN(value) ? Number.MAX_VALUE : Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, value));
}

/** Tells apart two numbers that round to one double, such as neighbouring bigints. */
export function compareCloseNumbers(one: Tuple, oneCell: number, other: Tuple, otherCell: number): number {
  if (cellLength(one, oneCell) <= EXACT_LENGTH && cellLength(other, otherCell) <= EXACT_LENGTH) return 0;
  const [left, right] = [cellText(one, oneCell), cellText(other, otherCell)].map((text) =>
    /^(-?\d+)(?:\.(\d+))?$/.exec(text ?? ''),
  );
  if (!left || !right) return 0;
  const scale = Math.max(left[2]?.length ?? 0, right[2]?.length ?? 0);
  const unscaled = ([, whole, fraction = '']: RegExpExecArray): bigint => BigInt(whole + fraction.padEnd(scale, '0'));
  return Number(unscaled(left) - unscaled(right));
}

function cellLength(row: Tuple, cell: number): number {
  return row.start(cell) < 0 ? 0 : row.end(cell) - row.start(cell);
}

export function cellText(row: Tuple, cell: number): string | null {
  return row.start(cell) < 0 ? null : row.bytes.toString('utf8', row.start(cell), row.end(cell));
}

/** About what a row took on the wire. */
export function rowBytes(row: Tuple): number {
  let bytes = 4 * row.length + 7;
  for (let cell = 0; cell < row.length; cell++) bytes += cellLength(row, cell);
  return bytes;
}
