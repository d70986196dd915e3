import { LogicalName, type Schema, type Struct } from 'penstock/api';
import { setJavaDate } from '#src/java/index.js';
import { DAY_MS, DAY_SECONDS, epochDay, setCivilDate } from '#src/support/calendar.js';
import { jdbcError } from '../../common/error-codes.js';
import type { TimeZone } from '../../common/time-zone.js';
import { avroTypeOf, type EncodeCell, isDebeziumType, logicalKind, type TypeFamily } from './types.js';

export interface TimeRules {
  readonly zone: TimeZone;
  readonly julian: boolean;
  readonly readsIso: boolean;
}

/** Debezium sends an infinity as a count beyond these, or as a year beyond the last. */
const INFINITE_COUNT = 9_223_372_036_825_200_000n;
const INFINITE_DAYS = 2_146_033_979;
const LAST_YEAR = 5_874_897;
const LAST_ORDINARY_DAY = epochDay(9999, 12, 31);

const ISO_TIMESTAMP =
  /^([+-]?\d{4,})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(\.\d+)?)?)?(Z|[+-]\d\d(?::?\d\d){0,2})?$/;
const ZONED_CLOCK = /^(\d\d:\d\d:\d\d)(\.\d+)?([+-]\d\d(?::\d\d){1,2})$/;
const ORDINARY_INSTANT = /^[1-9]\d{3}-\d\d-\d\dT[\d:.]+Z$/;

const civil = { year: 0, month: 0, day: 0 };

const infinity = (isPositive: boolean): string => (isPositive ? 'infinity' : '-infinity');

function digitsOf(schema: Schema | null): number {
  const name = `${schema?.name} ${avroTypeOf(schema)}`;
  return /\.Nano|-nanos$/.test(name) ? 9 : /\.Micro|-micros$/.test(name) ? 6 : 3;
}

/** `isInstant` says whether the seconds count from 1970 in UTC, or on a wall clock. */
function timestampText(
  seconds: number,
  fraction: string,
  isInstant: boolean,
  family: TypeFamily,
  rules: TimeRules,
): string {
  const { zone } = rules;
  let shifted = seconds;
  if (isInstant && family !== 'instant') shifted = zone.toLocal(seconds * 1000) / 1000;
  else if (!isInstant && family === 'instant') shifted = zone.toInstant(seconds * 1000) / 1000;
  shifted = Math.round(shifted);
  const day = Math.floor(shifted / DAY_SECONDS);
  const ofDay = shifted - day * DAY_SECONDS;
  // A time of day stays in the text for a column of dates, whose limits then refuse it.
  const isDateAlone = family === 'date' && ofDay === 0 && fraction === '';
  return dateText(day, isDateAlone ? '' : ` ${clockText(ofDay, fraction)}`, rules.julian);
}

/** For a count of 10^-`digits` seconds since 1970. */
export function countEncoder(digits: number, isInstant: boolean, family: TypeFamily, rules: TimeRules): EncodeCell {
  const unit = 10n ** BigInt(digits);
  const smallUnit = Number(unit);
  return (value) => {
    const small = Number(value);
    if (small >= 0 && Number.isSafeInteger(small)) {
      const units = small % smallUnit;
      return timestampText((small - units) / smallUnit, fractionText(units, digits), isInstant, family, rules);
    }
    const count = BigInt(value as bigint);
    if (count >= INFINITE_COUNT || count <= -INFINITE_COUNT) return infinity(count > 0n);
    const rest = count % unit;
    const seconds = Number(count / unit) - (rest < 0n ? 1 : 0);
    const fraction = fractionText(Number(rest < 0n ? rest + unit : rest), digits);
    return timestampText(seconds, fraction, isInstant, family, rules);
  };
}

function offsetSeconds(offset: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = (offset.match(/\d\d/g) ?? []).map(Number);
  return (offset.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

/** A column of times has no room for an offset. */
function clockInUtc(text: string): string {
  const [, clock, fraction = '', offset = ''] = ZONED_CLOCK.exec(text) ?? [];
  if (clock === undefined) return text.replace(/Z$/, '');
  return clockText((offsetSeconds(clock) - offsetSeconds(offset) + DAY_SECONDS) % DAY_SECONDS, fraction);
}

/** Text that is not a valid ISO 8601 time is left for the server to judge. `isWallClock` disregards its zone. */
export function isoText(text: string, isWallClock: boolean, family: TypeFamily, rules: TimeRules): string {
  if (family === 'time' || family === 'zonedTime') return family === 'time' ? clockInUtc(text) : text;
  if (family === 'instant' && rules.readsIso && !isWallClock && ORDINARY_INSTANT.test(text)) return text;
  const match = ISO_TIMESTAMP.exec(text);
  if (!match) return text;
  const [year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0] = match
    .slice(1, 7)
    .map((part) => +(part ?? 0));
  if (Math.abs(year) > LAST_YEAR) return infinity(year > 0);
  const days = epochDay(year, month, day);
  const isDate =
    month >= 1 && day >= 1 && days < (month === 12 ? epochDay(year + 1, 1, 1) : epochDay(year, month + 1, 1));
  if (!isDate || hour > 23 || minute > 59 || second > 59) return text;
  const offset = isWallClock ? undefined : match[8];
  const seconds = days * DAY_SECONDS + hour * 3600 + minute * 60 + second - offsetSeconds(offset ?? '');
  return timestampText(seconds, match[7] ?? '', offset !== undefined, family, { ...rules, julian: false });
}

function timeText(count: number, digits: number): string {
  const size = Math.abs(count);
  return (count < 0 ? '-' : '') + clockText(Math.floor(size / 10 ** digits), fractionText(size % 10 ** digits, digits));
}

/** For the structs of `time.precision.mode=structured`. */
function structuredText(struct: Struct, family: TypeFamily, rules: TimeRules): string {
  const parts = new Map(struct.schema.fields.map(({ name }, index) => [name, struct.at(index)]));
  const part = (name: string): number => Number(parts.get(name) ?? 0);
  const special = parts.get('specialValue');
  if (special) return infinity(special === 'POSITIVE_INFINITY');
  if (parts.has('years')) {
    const seconds = timeText(part('seconds') * 1e9 + part('nanos'), 9).replace(/^(-?)00:00:/, '$1');
    return `P${part('years')}Y${part('months')}M${part('days')}DT${part('hours')}H${part('minutes')}M${seconds}S`;
  }
  const ofDay = part('hour') * 3600 + part('minute') * 60 + part('second');
  const [fraction, offset] = [fractionText(part('nanos'), 9), part('offsetSeconds')];
  if (!parts.has('year')) {
    const zone = family === 'zonedTime' ? (offset < 0 ? '-' : '+') + clockText(Math.abs(offset), '') : '';
    return clockText(ofDay, fraction) + zone;
  }
  const seconds = epochDay(part('year'), part('month'), part('day')) * DAY_SECONDS + ofDay - offset;
  return timestampText(seconds, fraction, parts.has('offsetSeconds'), family, rules);
}

function refuseNumber(): never {
  throw jdbcError.JDBC_VALUE_DOES_NOT_FIT(
    'it is not text, and no schema says what it counts. Send ISO 8601 text or a schema, or use TimestampConverter',
  );
}

/** For a column of dates or times, or for one of Connect's own times in a column of text. */
export function timeEncoder(schema: Schema | null, family: TypeFamily, given: TimeRules): EncodeCell {
  const kind = logicalKind(schema);
  const avroType = avroTypeOf(schema);
  const isDebezium = isDebeziumType(schema);
  const rules = isDebezium || avroType ? { ...given, julian: false } : given;
  const digits = digitsOf(schema);
  if (schema?.type === 'struct' && kind) return (value) => structuredText(value as Struct, family, rules);
  if (schema?.type === 'int32' || schema?.type === 'int64') {
    if (kind === 'timestamp') return countEncoder(digits, !isDebezium && !avroType.startsWith('local-'), family, rules);
    if (kind === 'duration') {
      return family === 'interval' ? (value) => `${value} microseconds` : (value) => timeText(Number(value), digits);
    }
    if (kind === 'date') {
      return (value) => {
        const day = value as number;
        return Math.abs(day) >= INFINITE_DAYS ? infinity(day > 0) : dateText(day, '', rules.julian);
      };
    }
    if (schema.name === LogicalName.time && !rules.zone.isUtc) {
      return (value) => timeText((rules.zone.toLocal(value as number) + DAY_MS) % DAY_MS, digits);
    }
    if (kind === 'time') return (value) => timeText(Number(value), digits);
  }
  // Debezium's isostring mode puts a Z after times that have no zone.
  const isWallClock = kind === 'timestamp' || kind === 'date';
  return (value) => {
    if (typeof value === 'string') return isoText(value, isWallClock, family, rules);
    // Connect and Debezium agree on days for a date. They count a timestamp in three different units.
    const isDays = family === 'date' && Number.isInteger(value) && Math.abs(value as number) <= LAST_ORDINARY_DAY;
    return isDays ? dateText(value as number, '', false) : refuseNumber();
  };
}

const TWO_DIGITS = Array.from({ length: 100 }, (_, value) => String(value).padStart(2, '0'));
const two = (value: number): string => TWO_DIGITS[value] ?? String(value);

/** `YYYY-MM-DD`, then `clock`, then Postgres's mark of the era. With `julian`, old dates are as in `java.util.Date`. */
export function dateText(day: number, clock: string, julian: boolean): string {
  if (julian) setJavaDate(civil, day);
  else setCivilDate(civil, day);
  const { year } = civil;
  const date = `${String(year > 0 ? year : 1 - year).padStart(4, '0')}-${two(civil.month)}-${two(civil.day)}`;
  return year > 0 ? date + clock : `${date}${clock} BC`;
}

/** Hours may pass 24, as in MySQL's TIME. `fraction` is empty or begins with the point. */
function clockText(seconds: number, fraction: string): string {
  return `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}${fraction}`;
}

function fractionText(units: number, digits: number): string {
  return units === 0 ? '' : `.${String(units).padStart(digits, '0')}`;
}
