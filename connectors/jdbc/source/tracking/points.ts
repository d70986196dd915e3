import type { OffsetMap } from 'penstock/api';
import type { Term } from '../layout.js';
import { integerMember } from '../progress.js';
import type { Scanner } from '../scanner.js';
import { formatStamp } from '../values/civil-time.js';
import type { Zone } from '../values/zone.js';
import { isAbove, type Rank } from './seen.js';

/** A place in the order of time and id. With no id, it is after every row of that time. */
export interface Point {
  /** Microseconds on the column's own clock. */
  readonly stamp: number;
  readonly id?: string;
}

/** Null is before every row. */
export function rankOf(point: Point | null): Rank {
  const minor = point?.id === undefined ? Number.POSITIVE_INFINITY : Number(point.id);
  return { major: point?.stamp ?? Number.NEGATIVE_INFINITY, minor };
}

export function later(one: Point | null, other: Point | null): Point | null {
  if (one?.id !== undefined && other?.id !== undefined && one.stamp === other.stamp) {
    return BigInt(other.id) > BigInt(one.id) ? other : one;
  }
  return isAbove(rankOf(other), rankOf(one)) ? other : one;
}

export function stampSql(scanner: Scanner, stamp: number): string {
  return scanner.literal(scanner.layout.time as Term, formatStamp(stamp));
}

export function afterSql(scanner: Scanner, point: Point | null): string[] {
  const { time, id } = scanner.layout;
  if (!point || !time) return [];
  const terms = (point.id === undefined || !id ? [time] : [time, id]).map((term) => ({ ...term, nullable: false }));
  return [scanner.beyond(terms, [formatStamp(point.stamp), point.id ?? null].slice(0, terms.length))];
}

function shifted(micros: number, convert: (millis: number) => number): number {
  const millis = Math.floor(micros / 1000);
  return micros + 1000 * (convert(millis) - millis);
}

export const stampAt = (zone: Zone, instant: number): number => shifted(instant, (millis) => zone.toLocal(millis));
export const instantAt = (zone: Zone, stamp: number): number => shifted(stamp, (millis) => zone.toInstant(millis));

/** The stamp that every row written over `micros` before this one is at or below, across a change of the clocks too. */
export function stampBefore(zone: Zone, stamp: number, micros: number): number {
  const repeatedBy = (local: number): number => 1000 * zone.repeatedBy(Math.floor(local / 1000));
  const earlier = stampAt(zone, instantAt(zone, stamp) - repeatedBy(stamp) - micros);
  // An hour that comes twice stays open until the second is over.
  return earlier - repeatedBy(earlier);
}

export function pointOfOffset(offset: OffsetMap | null, zone: Zone, hasIds: boolean): Point | null {
  const millis = integerMember(offset, 'timestamp');
  if (millis === null) return null;
  const nanos = integerMember(offset, 'timestamp_nanos');
  const seconds = Math.floor(Number(millis) / 1000);
  const instant = nanos === null ? Number(millis) * 1000 : seconds * 1_000_000 + Number(nanos / 1000n);
  const id = hasIds ? String(integerMember(offset, 'incrementing') ?? -1) : undefined;
  return { stamp: stampAt(zone, instant), id };
}

export function offsetOfPoint(point: Point | null, zone: Zone): OffsetMap {
  if (!point) return {};
  const instant = instantAt(zone, point.stamp);
  return {
    timestamp_nanos: BigInt(instant - Math.floor(instant / 1_000_000) * 1_000_000) * 1000n,
    ...(point.id !== undefined && { incrementing: BigInt(point.id) }),
    timestamp: BigInt(Math.floor(instant / 1000)),
  };
}
