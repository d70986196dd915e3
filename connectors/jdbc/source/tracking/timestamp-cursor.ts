import type { OffsetMap } from 'penstock/api';
import type { TimeZone } from '../../common/time-zone.js';
import type { SelectTerm } from '../scan/layout.js';
import type { KeysetPosition, TableScanner } from '../scan/scanner.js';
import { formatTimestamp } from '../values/civil-time.js';
import { integerMember } from './progress.js';
import { isAbove, type RowRank } from './sent-versions.js';

/**
 * A position in the order of timestamp and id. With no id, it is after every row of that timestamp. The names of its
 * members are stored.
 */
export interface TimestampCursor {
  /** Microseconds on the column's own clock. */
  readonly stamp: number;
  readonly id?: string;
}

/** A null cursor ranks before every row. */
export function rankOf(cursor: TimestampCursor | null): RowRank {
  const minor = cursor?.id === undefined ? Number.POSITIVE_INFINITY : Number(cursor.id);
  return { major: cursor?.stamp ?? Number.NEGATIVE_INFINITY, minor };
}

export function later(one: TimestampCursor | null, other: TimestampCursor | null): TimestampCursor | null {
  if (one?.id !== undefined && other?.id !== undefined && one.stamp === other.stamp) {
    return BigInt(other.id) > BigInt(one.id) ? other : one;
  }
  return isAbove(rankOf(other), rankOf(one)) ? other : one;
}

export function timestampSql(scanner: TableScanner, stamp: number): string {
  return scanner.literal(scanner.layout.time as SelectTerm, formatTimestamp(stamp));
}

export function positionOfCursor({ stamp, id }: TimestampCursor): KeysetPosition {
  return id === undefined ? [formatTimestamp(stamp)] : [formatTimestamp(stamp), id];
}

export function afterSql(scanner: TableScanner, cursor: TimestampCursor | null): string[] {
  const { time, id } = scanner.layout;
  if (!cursor || !time) return [];
  const terms = (cursor.id === undefined || !id ? [time] : [time, id]).map((term) => ({ ...term, nullable: false }));
  return [scanner.keysetCondition(terms, [formatTimestamp(cursor.stamp), cursor.id ?? null].slice(0, terms.length))];
}

function shifted(micros: number, convert: (millis: number) => number): number {
  const millis = Math.floor(micros / 1000);
  return micros + 1000 * (convert(millis) - millis);
}

export const timestampAt = (zone: TimeZone, instant: number): number =>
  shifted(instant, (millis) => zone.toLocal(millis));
export const instantAt = (zone: TimeZone, stamp: number): number => shifted(stamp, (millis) => zone.toInstant(millis));

/**
 * An upper bound on the timestamps of rows written more than `micros` before `stamp`. The bound also holds across a
 * daylight saving change.
 */
export function timestampBefore(zone: TimeZone, stamp: number, micros: number): number {
  const repeatedBy = (local: number): number => 1000 * zone.repeatedBy(Math.floor(local / 1000));
  const earlier = timestampAt(zone, instantAt(zone, stamp) - repeatedBy(stamp) - micros);
  // An hour that comes twice stays open until the second is over.
  return earlier - repeatedBy(earlier);
}

export function cursorOfOffset(offset: OffsetMap | null, zone: TimeZone, hasIds: boolean): TimestampCursor | null {
  const millis = integerMember(offset, 'timestamp');
  if (millis === null) return null;
  const nanos = integerMember(offset, 'timestamp_nanos');
  const seconds = Math.floor(Number(millis) / 1000);
  const instant = nanos === null ? Number(millis) * 1000 : seconds * 1_000_000 + Number(nanos / 1000n);
  const id = hasIds ? String(integerMember(offset, 'incrementing') ?? -1) : undefined;
  return { stamp: timestampAt(zone, instant), id };
}

export function offsetOfCursor(cursor: TimestampCursor | null, zone: TimeZone): OffsetMap {
  if (!cursor) return {};
  const instant = instantAt(zone, cursor.stamp);
  return {
    timestamp_nanos: BigInt(instant - Math.floor(instant / 1_000_000) * 1_000_000) * 1000n,
    ...(cursor.id !== undefined && { incrementing: BigInt(cursor.id) }),
    timestamp: BigInt(Math.floor(instant / 1000)),
  };
}
