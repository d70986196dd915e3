import { LogicalName, type Schema } from '../api/schema.js';
import { BIG_DAY_MS, type JavaDateTime, javaDateTimeOf, javaEpochDay, modulo } from './calendar.js';
import {
  type DatePart,
  FRACTION,
  type JavaInstant,
  MONTHS,
  parseDate,
  parseDatePattern,
  WEEKDAYS,
} from './date-parser.js';

/** `SimpleDateFormat` in UTC and American English, except where that gives another time than the one meant. */
export class JavaDateFormat {
  private readonly parts: readonly DatePart[];

  constructor(readonly pattern: string) {
    this.parts = parseDatePattern(pattern);
  }

  /** `nanos` are those after the millisecond. */
  format(millis: bigint, nanos = 0): string {
    const dateTime = javaDateTimeOf(millis);
    let text = '';
    for (const part of this.parts) {
      if (typeof part === 'string') text += part;
      else if (part.letter === FRACTION) text += fractionText(part.count, (dateTime.millisOfDay % 1000) * 1e6 + nanos);
      else text += fieldText(part.letter, part.count, dateTime);
    }
    return text;
  }

  /** Milliseconds since 1970. Null if the text does not fit, or a field is out of its range. */
  parse(text: string): bigint | null {
    return this.parseExactly(text)?.millis ?? null;
  }

  /** Like `parse`, but keeps the nanoseconds after the millisecond. */
  parseExactly(text: string): JavaInstant | null {
    return parseDate(this.parts, text);
  }
}

const pad = (value: number, width: number): string =>
  (value < 0 ? '-' : '') + String(Math.abs(value)).padStart(width, '0');
const named = (names: readonly string[], index: number, count: number): string =>
  names[index]?.slice(0, count < 4 ? 3 : undefined) ?? '';
const weekdayOf = (epochDay: number): number => modulo(epochDay + 4, 7);
const sundayOf = (epochDay: number): number => epochDay - weekdayOf(epochDay);
const weekSince = (firstDay: number, epochDay: number): number => (sundayOf(epochDay) - sundayOf(firstDay)) / 7 + 1;

/** A week begins on Sunday, and belongs to the year of its Saturday. */
const weekYearOf = ({ epochDay, year }: JavaDateTime): number =>
  sundayOf(epochDay) + 6 >= javaEpochDay(year + 1, 1, 1) ? year + 1 : year;

/** As in Java, fewer than three letters do not cut the milliseconds. */
function fractionText(count: number, nanos: number): string {
  const width = nanos < 1e6 ? count : Math.max(count, 3);
  return pad(nanos, 9).padEnd(width, '0').slice(0, width);
}

function fieldText(letter: string, count: number, dateTime: JavaDateTime): string {
  switch (letter) {
    case 'G':
      return dateTime.year > 0 ? 'AD' : 'BC';
    case 'y':
    case 'Y': {
      const year = letter === 'Y' ? weekYearOf(dateTime) : dateTime.year > 0 ? dateTime.year : 1 - dateTime.year;
      return pad(count === 2 ? year % 100 : year, count);
    }
    case 'M':
    case 'L':
      return count < 3 ? pad(dateTime.month, count) : named(MONTHS, dateTime.month - 1, count);
    case 'E':
      return named(WEEKDAYS, weekdayOf(dateTime.epochDay), count);
    case 'a':
      return dateTime.millisOfDay < 43_200_000 ? 'AM' : 'PM';
    case 'z':
      return count < 4 ? 'UTC' : 'Coordinated Universal Time';
    case 'Z':
      return '+0000';
    case 'X':
      return 'Z';
    default:
      return pad(fieldNumber(letter, dateTime), count);
  }
}

function fieldNumber(letter: string, dateTime: JavaDateTime): number {
  const { epochDay, year, month, day, millisOfDay } = dateTime;
  const hour = Math.floor(millisOfDay / 3_600_000);
  switch (letter) {
    case 'd':
      return day;
    case 'H':
      return hour;
    case 'm':
      return Math.floor(millisOfDay / 60_000) % 60;
    case 's':
      return Math.floor(millisOfDay / 1000) % 60;
    case 'S':
      return millisOfDay % 1000;
    case 'k':
      return hour || 24;
    case 'K':
      return hour % 12;
    case 'h':
      return hour % 12 || 12;
    case 'u':
      return weekdayOf(epochDay) || 7;
    case 'D':
      return epochDay - javaEpochDay(year, 1, 1) + 1;
    case 'F':
      return Math.floor((epochDay - javaEpochDay(year, month, 1)) / 7) + 1;
    case 'W':
      return weekSince(javaEpochDay(year, month, 1), epochDay);
    default:
      return weekSince(javaEpochDay(weekYearOf(dateTime), 1, 1), epochDay);
  }
}

const TO_STRING = new JavaDateFormat('EEE MMM dd HH:mm:ss zzz y');

/** The three ways in which Kafka Connect spells a date. */
export const connectDateFormats = {
  date: new JavaDateFormat('yyyy-MM-dd'),
  time: new JavaDateFormat("HH:mm:ss.SSS'Z'"),
  timestamp: new JavaDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'"),
} as const;

/** The milliseconds of the `java.util.Date` that Java holds for a Date, Time or Timestamp. Null for other schemas. */
export function javaDateMillis(schema: Schema | null, value: number | bigint): bigint | null {
  if (schema?.name === LogicalName.date) return BigInt(value) * BIG_DAY_MS;
  return schema?.name === LogicalName.time || schema?.name === LogicalName.timestamp ? BigInt(value) : null;
}

/** The inverse of `javaDateMillis`. A Date keeps only the day, and a Time only the time of day. */
export function logicalDateValue(kind: keyof typeof connectDateFormats, millis: bigint): number | bigint {
  if (kind === 'timestamp') return millis;
  const ofDay = ((millis % BIG_DAY_MS) + BIG_DAY_MS) % BIG_DAY_MS;
  return Number(kind === 'time' ? ofDay : (millis - ofDay) / BIG_DAY_MS);
}

/** `Date.toString` on a JVM whose time zone is UTC. */
export function formatJavaDate(millis: bigint): string {
  return TO_STRING.format(millis);
}

/**
 * Kafka Connect's text for a date, in UTC. The value alone decides whether it is a time, a date or both. Java takes
 * anything before 1970 for a time too, and so loses its day.
 */
export function formatConnectDate(millis: bigint): string {
  const { date, time, timestamp } = connectDateFormats;
  return (millis >= 0n && millis < BIG_DAY_MS ? time : millis % BIG_DAY_MS === 0n ? date : timestamp).format(millis);
}
