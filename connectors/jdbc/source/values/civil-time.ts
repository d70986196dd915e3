import { javaEpochDay } from '#src/java/index.js';
import { DAY_MICROS, epochDay, readMicrosOfDay, readTwoDigits } from '#src/support/calendar.js';

const ZERO = 0x30;
const DASH = 0x2d;
const COLON = 0x3a;
const HOUR_MICROS = 3_600_000_000;
const LETTER_C = 0x43;
const LETTER_Y = 0x79;
/** This is in the year 1827. Microseconds are exact from here on, and every older timestamp counts as this one. */
const OLDEST_MICROS = -(2 ** 52);

/** MySQL's `0000-00-00`, or a date with a zero month or day. */
export function isZeroDate(bytes: Buffer, start: number): boolean {
  return readTwoDigits(bytes, start + 5) === 0 || readTwoDigits(bytes, start + 8) === 0;
}

/** Such as 31 April, which MySQL stores under ALLOW_INVALID_DATES. */
export function isPastEndOfMonth(bytes: Buffer, start: number): boolean {
  const day = readTwoDigits(bytes, start + 8);
  if (day <= 28) return false;
  const [year, month] = [
    100 * readTwoDigits(bytes, start) + readTwoDigits(bytes, start + 2),
    readTwoDigits(bytes, start + 5),
  ];
  return month > 0 && month < 12 && epochDay(year, month, day) >= epochDay(year, month + 1, 1);
}

/** The microseconds of a time of day, or of MySQL's TIME, which may be negative and have three digits of hours. */
export function readDuration(bytes: Buffer, start: number, end: number): number {
  const first = bytes[start] === DASH ? start + 1 : start;
  const hasHundreds = bytes[first + 2] !== COLON;
  const hundreds = hasHundreds ? (bytes[first] as number) - ZERO : 0;
  const micros = hundreds * 100 * HOUR_MICROS + readMicrosOfDay(bytes, first + Number(hasHundreds), end);
  return first === start ? micros : -micros;
}

/** The fields of a date or timestamp as either server writes it. One object is reused for every value. */
export class CivilTime {
  year = 0;
  month = 0;
  day = 0;
  microsOfDay = 0;
  /** 1 or -1 for Postgres's infinities, which have no fields. */
  infinite = 0;

  read(bytes: Buffer, start: number, end: number): this {
    this.infinite = bytes[end - 1] !== LETTER_Y ? 0 : bytes[start] === DASH ? -1 : 1;
    if (this.infinite !== 0) return this;
    let at = start;
    let year = 0;
    while (at < end && bytes[at] !== DASH) year = year * 10 + (bytes[at++] as number) - ZERO;
    this.year = bytes[end - 1] === LETTER_C ? 1 - year : year;
    this.month = readTwoDigits(bytes, at + 1);
    this.day = readTwoDigits(bytes, at + 4);
    this.microsOfDay = at + 15 <= end ? readMicrosOfDay(bytes, at + 7, end) : 0;
    return this;
  }

  /** A zero month or day counts as 1. With `julian`, dates before October 1582 are Julian, as in `java.util.Date`. */
  epochDay(julian: boolean): number {
    const month = this.month || 1;
    const day = this.month === 0 ? 1 : this.day || 1;
    return julian ? javaEpochDay(this.year, month, day) : epochDay(this.year, month, day);
  }

  /** Microseconds since 1970 on the column's own clock, in the order that the server sorts by. */
  timestamp(): number {
    if (this.infinite !== 0) return this.infinite < 0 ? OLDEST_MICROS : Number.MAX_SAFE_INTEGER;
    const withinDay = this.month === 0 || this.day === 0 ? -1 : this.microsOfDay;
    return Math.max(this.epochDay(false) * DAY_MICROS + withinDay, OLDEST_MICROS);
  }
}

const scratch = new CivilTime();

export function readTimestamp(bytes: Buffer, start: number, end: number): number {
  return scratch.read(bytes, start, end).timestamp();
}

export function parseTimestamp(text: string): number {
  return readTimestamp(Buffer.from(text), 0, text.length);
}

/** `YYYY-MM-DD HH:MM:SS.ffffff`, for years of four digits. */
export function formatTimestamp(micros: number): string {
  const seconds = Math.floor(micros / 1_000_000);
  const whole = new Date(seconds * 1000).toISOString().slice(0, 19).replace('T', ' ');
  return `${whole}.${String(micros - seconds * 1_000_000).padStart(6, '0')}`;
}
