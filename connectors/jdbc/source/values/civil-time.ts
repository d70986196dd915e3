import { epochDay } from '../../../shared/calendar.js';
import { DAY_MS } from './zone.js';

const ZERO = 0x30;
const DASH = 0x2d;
const POINT = 0x2e;
const LETTER_C = 0x43;
const LETTER_Y = 0x79;
const FIRST_GREGORIAN_DAY = epochDay(1582, 10, 15);
/** The year 1827. Microseconds are exact from here on, and all older stamps count as this one. */
const OLDEST_MICROS = -(2 ** 52);

const isDigit = (byte: number | undefined): boolean => (byte as number) >= ZERO && (byte as number) <= ZERO + 9;

function twoDigits(bytes: Buffer, at: number): number {
  return ((bytes[at] as number) - ZERO) * 10 + (bytes[at + 1] as number) - ZERO;
}

/** Reads `HH:MM:SS[.ffffff]`, and passes over whatever follows. */
export function microsOfDay(bytes: Buffer, start: number, end: number): number {
  const seconds = twoDigits(bytes, start) * 3600 + twoDigits(bytes, start + 3) * 60 + twoDigits(bytes, start + 6);
  let micros = seconds * 1_000_000;
  if (start + 8 >= end || bytes[start + 8] !== POINT) return micros;
  for (let at = start + 9, unit = 100_000; at < end && unit >= 1 && isDigit(bytes[at]); at++, unit /= 10) {
    micros += ((bytes[at] as number) - ZERO) * unit;
  }
  return micros;
}

/** MySQL's `0000-00-00`, or a date with a zero month or day. */
export function isZeroDate(bytes: Buffer, start: number): boolean {
  return twoDigits(bytes, start + 5) === 0 || twoDigits(bytes, start + 8) === 0;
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
    this.month = twoDigits(bytes, at + 1);
    this.day = twoDigits(bytes, at + 4);
    this.microsOfDay = at + 15 <= end ? microsOfDay(bytes, at + 7, end) : 0;
    return this;
  }

  /** A zero month or day counts as 1. With `julian`, dates before October 1582 are Julian, as in `java.util.Date`. */
  epochDay(julian: boolean): number {
    const { year } = this;
    const month = this.month || 1;
    const days = epochDay(year, month, this.month === 0 ? 1 : this.day || 1);
    if (!julian || days >= FIRST_GREGORIAN_DAY) return days;
    const last = month > 2 ? year : year - 1;
    return days + Math.floor(last / 100) - Math.floor(last / 400) - 2;
  }

  /** Microseconds since 1970 on the column's own clock, in the order that the server sorts by. */
  stamp(): number {
    if (this.infinite !== 0) return this.infinite < 0 ? OLDEST_MICROS : Number.MAX_SAFE_INTEGER;
    const withinDay = this.month === 0 || this.day === 0 ? -1 : this.microsOfDay;
    return Math.max(this.epochDay(false) * DAY_MS * 1000 + withinDay, OLDEST_MICROS);
  }
}

const scratch = new CivilTime();

export function readStamp(bytes: Buffer, start: number, end: number): number {
  return scratch.read(bytes, start, end).stamp();
}

export function parseStamp(text: string): number {
  return readStamp(Buffer.from(text), 0, text.length);
}

/** `YYYY-MM-DD HH:MM:SS.ffffff`, for years of four digits. */
export function formatStamp(micros: number): string {
  const seconds = Math.floor(micros / 1_000_000);
  const whole = new Date(seconds * 1000).toISOString().slice(0, 19).replace('T', ' ');
  return `${whole}.${String(micros - seconds * 1_000_000).padStart(6, '0')}`;
}
