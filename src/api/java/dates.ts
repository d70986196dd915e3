import { LogicalName, type Schema } from '../schema.js';

const DAY_MS = 86_400_000n;
const WEEKDAYS = 'ThuFriSatSunMonTueWed';
const MONTHS = 'JanFebMarAprMayJunJulAugSepOctNovDec';
/** 15 October 1582. Java's old date classes use the Julian calendar before it. */
const FIRST_GREGORIAN_DAY = -141_427;
const JULIAN_DAY_OF_EPOCH = 2_440_588;

interface Moment {
  readonly epochDay: number;
  /** Counted within its era, so 1 BC is 1. */
  readonly year: number;
  readonly month: number;
  readonly day: number;
  /** `HH:mm:ss.SSS` */
  readonly time: string;
}

const pad = (value: number, width: number): string => String(value).padStart(width, '0');
const modulo = (value: number, divisor: number): number => ((value % divisor) + divisor) % divisor;

/** The milliseconds of the `java.util.Date` that Java holds for a Date, Time or Timestamp. Null for other schemas. */
export function javaDateMillis(schema: Schema | null, value: number | bigint): bigint | null {
  if (schema?.name === LogicalName.date) return BigInt(value) * DAY_MS;
  return schema?.name === LogicalName.time || schema?.name === LogicalName.timestamp ? BigInt(value) : null;
}

/** `Date.toString` on a JVM whose time zone is UTC. */
export function formatJavaDate(millis: bigint): string {
  const { epochDay, year, month, day, time } = momentOf(millis);
  const name = (names: string, index: number): string => names.slice(index * 3, index * 3 + 3);
  return `${name(WEEKDAYS, modulo(epochDay, 7))} ${name(MONTHS, month - 1)} ${pad(day, 2)} ${time.slice(0, 8)} UTC ${year}`;
}

/** Kafka Connect's text for a date, in UTC. The value alone decides whether it is a time, a date or both. */
export function formatConnectDate(millis: bigint): string {
  const { year, month, day, time } = momentOf(millis);
  if (millis < DAY_MS) return `${time}Z`;
  const date = `${pad(year, 4)}-${pad(month, 2)}-${pad(day, 2)}`;
  return millis % DAY_MS === 0n ? date : `${date}T${time}Z`;
}

function momentOf(millis: bigint): Moment {
  const ofDay = ((millis % DAY_MS) + DAY_MS) % DAY_MS;
  const epochDay = Number((millis - ofDay) / DAY_MS);
  // Richards' conversion of a Julian day number, which counts years from March.
  const julianDay = epochDay + JULIAN_DAY_OF_EPOCH;
  const skippedLeapDays = Math.floor((Math.floor((4 * julianDay + 274_277) / 146_097) * 3) / 4) - 38;
  const quarterDays = 4 * (julianDay + 1401 + (epochDay >= FIRST_GREGORIAN_DAY ? skippedLeapDays : 0)) + 3;
  const fifthDays = 5 * Math.floor(modulo(quarterDays, 1461) / 4) + 2;
  const month = ((Math.floor(fifthDays / 153) + 2) % 12) + 1;
  const year = Math.floor(quarterDays / 1461) - 4716 + (month <= 2 ? 1 : 0);
  return {
    epochDay,
    year: year > 0 ? year : 1 - year,
    month,
    day: Math.floor((fifthDays % 153) / 5) + 1,
    time: new Date(Number(ofDay)).toISOString().slice(11, 23),
  };
}
