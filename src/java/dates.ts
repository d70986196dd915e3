import { LogicalName, type Schema } from '../api/schema.js';
import { BIG_DAY_MS } from './calendar.js';
import { JavaDateFormat } from './date-format.js';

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
