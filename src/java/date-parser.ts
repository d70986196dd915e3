import { BIG_DAY_MS, javaDateTimeOf, javaEpochDay } from './calendar.js';
import { javaError } from './error-codes.js';

/** A run of one pattern letter, or literal text. */
export type DatePart = { readonly letter: string; readonly count: number } | string;

/**
 * The letter that stands for an `S` after a decimal sign, or for more than three. Java takes any `S` for a count of
 * milliseconds, so it reads `.5` as 5 ms and `.844195` as 14 minutes.
 */
export const FRACTION = 'f';

export const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

const LETTERS = 'GyYMLwWDdFEuaHkKhmsSzZX';
const TOKEN = /''|'((?:[^']|'')*)'(?!')|'|([A-Za-z])\2*|[^A-Za-z']+/g;

export function parseDatePattern(pattern: string): DatePart[] {
  return [...pattern.matchAll(TOKEN)].map(({ 0: text, 1: quoted, 2: letter, index }) => {
    if (text === "'") throw javaError.INVALID_DATE_PATTERN('A quote in the date pattern is never closed');
    if (letter === undefined) return (quoted ?? text).replaceAll("''", "'");
    if (!LETTERS.includes(letter) || text.startsWith('XXXX')) {
      throw javaError.INVALID_DATE_PATTERN(
        `${text} means nothing in a SimpleDateFormat pattern. Put literal letters in single quotes`,
      );
    }
    const isFraction = letter === 'S' && (text.length > 3 || /[.,]'?$/.test(pattern.slice(0, index)));
    return { letter: isFraction ? FRACTION : letter, count: text.length };
  });
}

const HOUR_MS = 3_600_000;
const MINUTE_MS = 60_000;
const ZONE = /^(?:GMT([+-])(\d\d?):(\d\d)|([+-])(\d\d)(\d\d)|UTC|GMT(?![+-])|Coordinated Universal Time)/i;
const ISO_ZONES = [/^(?:Z|([+-])(\d\d)(?::?(\d\d))?)/, /^(?:Z|([+-])(\d\d)(\d\d))/, /^(?:Z|([+-])(\d\d):(\d\d))/];

/** Pattern letters that set the same field as another letter. */
const NUMBER_FIELDS: Readonly<Record<string, string>> = { L: 'M', k: 'H', K: 'h' };

/** The highest value of each field of the clock. 24:00 ends a day, and a leap second is the 60th. */
const LIMITS: Readonly<Record<string, number>> = { H: 24, k: 24, K: 11, h: 12, m: 59, s: 60, S: 999 };

export interface JavaInstant {
  readonly millis: bigint;
  /** The nanoseconds after the millisecond. */
  readonly nanos: number;
}

export function parseDate(parts: readonly DatePart[], text: string): JavaInstant | null {
  checkReadable(parts);
  const reader = new DateReader(text);
  for (const [index, part] of parts.entries()) {
    const fits = typeof part === 'string' ? reader.literal(part) : reader.field(part, isNumber(parts[index + 1]));
    if (!fits) return null;
  }
  return reader.instant();
}

function isNumber(part: DatePart | undefined): boolean {
  if (typeof part !== 'object') return false;
  return 'ML'.includes(part.letter) ? part.count <= 2 : !'GaEzZX'.includes(part.letter);
}

function checkReadable(parts: readonly DatePart[]): void {
  let letters = '';
  for (const part of parts) if (typeof part === 'object') letters += part.letter;
  // Without a day of the month, Java lets a weekday move the date.
  const [letter] = (letters.includes('d') ? /[YwWDFu]/ : /[YwWDFuE]/).exec(letters) ?? [];
  if (letter)
    throw javaError.UNREADABLE_DATE_PATTERN(
      `Penstock cannot read a date by the pattern letter ${letter}. Use y, M and d`,
    );
}

class DateReader {
  private position = 0;
  private readonly fields = new Map<string, number>();
  private hasShortYear = false;
  private nanos = 0;

  constructor(private readonly text: string) {}

  literal(expected: string): boolean {
    const fits = this.text.startsWith(expected, this.position);
    this.position += expected.length;
    return fits;
  }

  /** A number directly before another number takes only as many characters as its pattern has letters. */
  field({ letter, count }: Exclude<DatePart, string>, isBeforeNumber: boolean): boolean {
    const start = this.position;
    while (this.text[this.position] === ' ' || this.text[this.position] === '\t') this.position++;
    if (letter === 'G') return this.name('G', [['BC', 'AD']]);
    if (letter === 'a') return this.name('a', [['AM', 'PM']]);
    if (letter === 'E') return this.name('E', inFullAndShort(WEEKDAYS));
    if ((letter === 'M' || letter === 'L') && count > 2) return this.name('M', inFullAndShort(MONTHS), 1);
    if (letter === 'z' || letter === 'Z') return this.zone(ZONE);
    if (letter === 'X') return this.zone(ISO_ZONES[count - 1] ?? ZONE);
    if (isBeforeNumber && start + count > this.text.length) return false;
    const rest = this.text.slice(this.position, isBeforeNumber ? start + count : undefined);
    if (letter === FRACTION) return this.fraction(rest);
    const [digits] = /^-?\d{1,9}(?!\d)/.exec(rest) ?? [];
    if (digits === undefined) return false;
    this.position += digits.length;
    const value = Number(digits);
    const limit = LIMITS[letter];
    if (limit !== undefined && (value < 0 || value > limit)) return false;
    const wraps = (letter === 'k' && value === 24) || (letter === 'h' && value === 12);
    if (letter === 'y') this.hasShortYear = count <= 2 && /^\d\d$/.test(digits);
    this.fields.set(NUMBER_FIELDS[letter] ?? letter, wraps ? 0 : value);
    return true;
  }

  instant(): JavaInstant | null {
    const get = (field: string, fallback = 0): number => this.fields.get(field) ?? fallback;
    // Digits after a time of day are a fraction or an offset. A pattern of only a date asks for no more than that.
    const hasClock = this.fields.has('H') || this.fields.has('h');
    if (hasClock && /[1-9]/.test(this.text.slice(this.position))) return null;
    const clock = get('H', get('h') + 12 * get('a')) * HOUR_MS + get('m') * MINUTE_MS + get('s') * 1000 + get('S');
    if (get('H') === 24 && clock > 24 * HOUR_MS) return null;
    const [month, day] = [get('M', 1), get('d', 1)];
    const midnightIn = (year: number): bigint =>
      BigInt(javaEpochDay(get('G', 1) === 1 ? year : 1 - year, month, day)) * BIG_DAY_MS;
    const time = BigInt(clock - get('zone'));
    const written = get('y', 1970);
    const midnight = midnightIn(this.hasShortYear ? fullYear(written, (year) => midnightIn(year) + time) : written);
    // A day that the calendar lacks, such as 30 February, has rolled over.
    const found = javaDateTimeOf(midnight);
    return found.month === month && found.day === day ? { millis: midnight + time, nanos: this.nanos } : null;
  }

  private fraction(text: string): boolean {
    const [digits] = /^\d+/.exec(text) ?? [];
    if (digits === undefined) return false;
    this.position += digits.length;
    const nanos = Number(digits.padEnd(9, '0').slice(0, 9));
    this.fields.set('S', Math.floor(nanos / 1e6));
    this.nanos = nanos % 1e6;
    return true;
  }

  private name(field: string, lists: readonly (readonly string[])[], first = 0): boolean {
    const rest = this.text.slice(this.position).toLowerCase();
    for (const names of lists) {
      const index = names.findIndex((name) => rest.startsWith(name.toLowerCase()));
      if (index < 0) continue;
      this.position += names[index]?.length ?? 0;
      this.fields.set(field, first + index);
      return true;
    }
    return false;
  }

  private zone(syntax: RegExp): boolean {
    const [text, ...groups] = syntax.exec(this.text.slice(this.position)) ?? [];
    const [sign, hours = '0', minutes = '0'] = groups.filter((group) => group !== undefined);
    if (text === undefined || Number(hours) > 23 || Number(minutes) > 59) return false;
    this.position += text.length;
    this.fields.set('zone', (sign === '-' ? -1 : 1) * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS));
    return true;
  }
}

/** Two digits mean a time in the century that began 80 years ago. */
function fullYear(digits: number, millisIn: (year: number) => bigint): number {
  const start = new Date();
  const firstYear = start.getUTCFullYear() - 80;
  start.setUTCFullYear(firstYear);
  const guess = firstYear + ((digits + 100 - (firstYear % 100)) % 100);
  return guess === firstYear && millisIn(guess) < start.getTime() ? guess + 100 : guess;
}

function inFullAndShort(names: readonly string[]): (readonly string[])[] {
  return [names, names.map((name) => name.slice(0, 3))];
}
