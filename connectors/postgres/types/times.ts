import { LogicalName, type Schema, schemas } from 'penstock/api';
import { DAY_MICROS, DAY_MS, epochDay, readMicrosOfDay } from '#src/support/calendar.js';
import {
  ALLOW_NO_LOSS,
  allowsLoss,
  type CodecContext,
  checking,
  codecWithZero,
  type EmitValue,
  fromText,
  INT64_MAX,
  INT64_MIN,
  literalsLike,
  type PgCodec,
  type ReadLiteral,
  reportLoss,
  semantic,
  unrepresentable,
} from './codec.js';
import {
  isOrdinary,
  isoDate,
  isoTime,
  parseDateTime,
  parseMicrosOfDay,
  parseZonedTime,
  readEpochDay,
} from './date-text.js';

/** A default may be a literal of any of date, timestamp and timestamptz, whichever of them the column is. */
function literalsAs(form: (date: string, time: string) => string): ReadLiteral {
  return (literal) => {
    const [, date, time = '00:00:00', era = ''] =
      /^(\d{4,}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d(?:\.\d+)?)(?:\+00)?)?( BC)?$/.exec(literal) ?? [];
    return date ? form(date, time) + era : null;
  };
}

const DATE_LITERAL = literalsAs((date) => date);
const TIME_LITERAL = literalsLike(/^\d\d:\d\d:\d\d(\.\d+)?$/);
const TIMESTAMP_LITERAL = literalsAs((date, time) => `${date} ${time}`);
const ZONED_LITERAL = literalsAs((date, time) => `${date} ${time}+00`);
const AS_STRING = 'Set time.precision.mode=isostring';

type Unit = 'milli' | 'micro' | 'nano';

const connectType = (type: 'int32' | 'int64', name: string): Schema => schemas.primitive(type, { name, version: 1 });

/** Adds the values that Debezium sends for the two infinities. */
function orInfinite<T>(positive: T, negative: T, finite: (text: string) => T): (text: string) => T {
  return (text) => (text === 'infinity' ? positive : text === '-infinity' ? negative : finite(text));
}

function unitOf(context: CodecContext, precision: number, type: 'time' | 'timestamp'): Unit {
  const mode = context.settings['time.precision.mode'];
  if (mode === 'connect') return 'milli';
  if (mode === 'nanoseconds') return 'nano';
  const adapts = mode === 'adaptive' || (mode === 'adaptive_time_microseconds' && type === 'timestamp');
  return adapts && precision >= 0 && precision <= 3 ? 'milli' : 'micro';
}

/** The `connect` mode asks for milliseconds whatever the column's precision, but keys must stay distinct. */
function inMilliseconds(context: CodecContext, emit: EmitValue): EmitValue {
  if (!context.isKey || context.settings['time.precision.mode'] !== 'connect') return emit;
  return checking((text) => {
    if (/\.\d{4}/.test(text)) reportLoss(context, 'a key finer than a millisecond', 'Set time.precision.mode=adaptive');
  }, emit);
}

export function dateCodec(context: CodecContext): PgCodec {
  const mode = context.settings['time.precision.mode'];
  if (mode === 'isostring') {
    const iso = orInfinite('+5877611-06-21Z', '-5877611-06-22Z', (text) => `${isoDate(parseDateTime(text))}Z`);
    return codecWithZero(semantic('string', 'time.IsoDate'), fromText(iso), DATE_LITERAL, '1970-01-01');
  }
  const slowly = fromText(
    orInfinite(2146033979, -2147472691, (text) => {
      const { year, month, day } = parseDateTime(text);
      return epochDay(year, month, day);
    }),
  );
  const emit: EmitValue = (bytes, start, end, sink) =>
    isOrdinary(bytes, start, end) ? sink.integer(readEpochDay(bytes, start)) : slowly(bytes, start, end, sink);
  const schema = mode === 'connect' ? connectType('int32', LogicalName.date) : semantic('int32', 'time.Date');
  return codecWithZero(schema, emit, DATE_LITERAL, '1970-01-01');
}

export function timeCodec(context: CodecContext, precision: number): PgCodec {
  const mode = context.settings['time.precision.mode'];
  const codec = (schema: Schema, emit: EmitValue): PgCodec => codecWithZero(schema, emit, TIME_LITERAL, '00:00:00');
  const counting =
    (convert: (micros: number) => number): EmitValue =>
    (bytes, start, end, sink) =>
      sink.integer(convert(readMicrosOfDay(bytes, start, end)));
  if (mode === 'isostring') {
    const emit = fromText((text) => {
      const micros = parseMicrosOfDay(text);
      if (micros < DAY_MICROS || !allowsLoss(context)) return `${isoTime(micros)}Z`;
      reportLoss(context, 'a time that Debezium moves to the start of the day', ALLOW_NO_LOSS);
      return '00:00:00Z';
    });
    return codec(semantic('string', 'time.IsoTime'), emit);
  }
  const unit = unitOf(context, precision, 'time');
  if (unit === 'milli') {
    const millis = counting((micros) => Math.floor(micros / 1000));
    const emit = inMilliseconds(context, millis);
    return codec(mode === 'connect' ? connectType('int32', LogicalName.time) : semantic('int32', 'time.Time'), emit);
  }
  const emit = counting((micros) => (unit === 'nano' ? micros * 1000 : micros));
  return codec(semantic('int64', unit === 'nano' ? 'time.NanoTime' : 'time.MicroTime'), emit);
}

/** The last 29 years that Postgres allows do not fit. Debezium sends infinity for them. */
function beyondMicros(context: CodecContext): bigint {
  const what = 'a time after the year 294246';
  if (context.isKey) throw unrepresentable(context, what, AS_STRING);
  reportLoss(context, what, AS_STRING);
  return INT64_MAX;
}

function countSinceEpoch(context: CodecContext, unit: Unit): (text: string) => bigint {
  const finite = (text: string): bigint => {
    const { year, month, day, microsOfDay } = parseDateTime(text);
    const days = BigInt(epochDay(year, month, day));
    if (unit === 'milli') return days * 86_400_000n + BigInt(Math.floor(microsOfDay / 1000));
    const micros = days * BigInt(DAY_MICROS) + BigInt(microsOfDay);
    if (unit === 'micro') return micros < INT64_MAX ? micros : beyondMicros(context);
    const nanos = micros * 1000n;
    if (nanos >= INT64_MIN && nanos <= INT64_MAX) return nanos;
    throw unrepresentable(context, 'a time outside the years 1677 to 2262', AS_STRING);
  };
  return unit === 'milli'
    ? orInfinite(9223372036825200000n, -9223372036832400000n, finite)
    : orInfinite(INT64_MAX, INT64_MIN, finite);
}

/** Microseconds are exact in a double for this many days on either side of 1970. */
const SAFE_DAYS = 104_000;

function emitTimestamp(context: CodecContext, unit: Unit): EmitValue {
  const slowly = fromText(countSinceEpoch(context, unit));
  if (unit === 'nano') return slowly;
  const inMillis = unit === 'milli';
  return (bytes, start, end, sink) => {
    if (!isOrdinary(bytes, start, end)) return slowly(bytes, start, end, sink);
    const days = readEpochDay(bytes, start);
    const micros = readMicrosOfDay(bytes, start + 11, end);
    if (inMillis) sink.integer(days * DAY_MS + Math.floor(micros / 1000));
    else if (Math.abs(days) < SAFE_DAYS) sink.integer(days * DAY_MICROS + micros);
    else slowly(bytes, start, end, sink);
  };
}

const scratch = Buffer.alloc(32);
const SECONDS_END = 'YYYY-MM-DD HH:MM:SS'.length;

/** Pads the fraction to `digits`, and puts Z in place of the `offset` that Postgres's text ends with. */
function emitIsoTimestamp(infinities: [positive: string, negative: string], digits: number, offset: string): EmitValue {
  const paddedLength = digits === 0 ? SECONDS_END : SECONDS_END + 1 + digits;
  const slowly = fromText(
    orInfinite(...infinities, (text) => {
      const parsed = parseDateTime(text);
      return `${isoDate(parsed)}T${isoTime(parsed.microsOfDay, digits)}Z`;
    }),
  );
  return (bytes, start, end, sink) => {
    if (!isOrdinary(bytes, start, end)) return slowly(bytes, start, end, sink);
    let length = end - start - offset.length;
    for (let at = 0; at < length; at++) scratch[at] = bytes[start + at] as number;
    scratch[10] = 0x54; // T
    if (length === SECONDS_END && digits > 0) scratch[length++] = 0x2e; // .
    while (length < paddedLength) scratch[length++] = 0x30; // 0
    scratch[length] = 0x5a; // Z
    sink.utf8(scratch, 0, length + 1);
  };
}

const TIMESTAMP_NAMES = { milli: 'time.Timestamp', micro: 'time.MicroTimestamp', nano: 'time.NanoTimestamp' };

export function timestampCodec(context: CodecContext, precision: number): PgCodec {
  const mode = context.settings['time.precision.mode'];
  const codec = (schema: Schema, emit: EmitValue): PgCodec =>
    codecWithZero(schema, emit, TIMESTAMP_LITERAL, '1970-01-01 00:00:00');
  if (mode === 'isostring') {
    const emit = emitIsoTimestamp(['+292278994-08-16T23:00:00Z', '-292275055-05-16T23:00:00Z'], 0, '');
    return codec(semantic('string', 'time.IsoTimestamp'), emit);
  }
  const unit = unitOf(context, precision, 'timestamp');
  const schema =
    mode === 'connect' ? connectType('int64', LogicalName.timestamp) : semantic('int64', TIMESTAMP_NAMES[unit]);
  const emit = emitTimestamp(context, unit);
  return codec(schema, unit === 'milli' ? inMilliseconds(context, emit) : emit);
}

export function zonedTimestampCodec(precision: number): PgCodec {
  // The session is in UTC.
  const emit = emitIsoTimestamp(['infinity', '-infinity'], precision < 0 ? 6 : precision, '+00');
  return {
    schema: semantic('string', 'time.ZonedTimestamp'),
    emit,
    zero: '1970-01-01T00:00:00Z',
    defaults: { read: ZONED_LITERAL, standIn: '1970-01-01 00:00:00+00' },
  };
}

function inUtc(microsOfDay: number, offsetSeconds: number): string {
  const micros = microsOfDay - offsetSeconds * 1_000_000;
  return `${isoTime((micros + DAY_MICROS) % DAY_MICROS)}Z`;
}

function isoOffset(seconds: number): string {
  return (seconds < 0 ? '-' : '+') + isoTime(Math.abs(seconds) * 1_000_000).replace(/:00$/, '');
}

/** Postgres stores the offset, and tells two values apart by it. Debezium moves the time to UTC. */
export function zonedTimeCodec(context: CodecContext): PgCodec {
  const emit = fromText((text) => {
    const { microsOfDay, offsetSeconds } = parseZonedTime(text);
    if (offsetSeconds === 0) return `${isoTime(microsOfDay)}Z`;
    if (!allowsLoss(context)) return isoTime(microsOfDay) + isoOffset(offsetSeconds);
    reportLoss(context, 'a time with an offset from UTC', ALLOW_NO_LOSS);
    return inUtc(microsOfDay, offsetSeconds);
  });
  return { schema: semantic('string', 'time.ZonedTime'), emit, zero: '00:00:00Z' };
}
