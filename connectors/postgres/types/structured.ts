// time.precision.mode=structured, which sends the parts of a time instead of a count.
import { PlainStruct, type PrimitiveType, schemas, type Value } from 'penstock/api';
import { type CodecContext, fromText, type PgCodec } from './codec.js';
import { parseDateTime, parseMicrosOfDay, parseZonedTime } from './date-text.js';
import { parseInterval } from './intervals.js';

type Members = Record<string, PrimitiveType>;
type Parts = Record<string, Value>;

const DATE: Members = { year: 'int32', month: 'int8', day: 'int8' };
const CLOCK: Members = { hour: 'int8', minute: 'int8', second: 'int8', nanos: 'int32' };
const SPECIAL: Members = { specialValue: 'string' };
const OFFSET: Members = { offsetSeconds: 'int32' };
const PRECISION: Members = { precision: 'int32' };
const DURATION: Members = {
  years: 'int32',
  months: 'int32',
  days: 'int32',
  hours: 'int32',
  minutes: 'int32',
  seconds: 'int64',
  nanos: 'int32',
};

const SPECIAL_VALUES = new Map([
  ['infinity', 'POSITIVE_INFINITY'],
  ['-infinity', 'NEGATIVE_INFINITY'],
]);

function clockParts(micros: number): Parts {
  const seconds = Math.floor(micros / 1_000_000);
  const nanos = (micros % 1_000_000) * 1000;
  return { hour: Math.floor(seconds / 3600), minute: Math.floor(seconds / 60) % 60, second: seconds % 60, nanos };
}

function dateTimeParts(text: string, finite?: Parts): Parts {
  const specialValue = SPECIAL_VALUES.get(text);
  if (specialValue) return { specialValue };
  const { microsOfDay, ...date } = parseDateTime(text);
  return { ...date, ...clockParts(microsOfDay), ...finite };
}

function codec(name: string, members: Members, modifier: number, read: (text: string) => Parts, zero: Parts): PgCodec {
  const fields = Object.entries(members).map(([name, type]) => ({
    name,
    schema: schemas.primitive(type, { optional: true }),
  }));
  const schema = schemas.struct(fields, { name: `io.debezium.time.Structured${name}`, version: 1 });
  // An interval's modifier has its fields in the high half.
  const precision = modifier < 0 ? 6 : modifier & 0xffff;
  const struct = (parts: Parts): Value =>
    new PlainStruct(
      schema,
      fields.map((field) => (field.name === 'precision' ? precision : (parts[field.name] ?? null))),
    );
  return { schema, emit: fromText((text) => struct(read(text))), zero: struct(zero) };
}

function zonedTimeParts(text: string): Parts {
  const { microsOfDay, offsetSeconds } = parseZonedTime(text);
  return { ...clockParts(microsOfDay), offsetSeconds };
}

function durationParts(context: CodecContext, text: string): Parts {
  const { micros, ...whole } = parseInterval(context, text);
  return { ...whole, seconds: BigInt(Math.trunc(micros / 1_000_000)), nanos: (micros % 1_000_000) * 1000 || 0 };
}

const EPOCH = { ...dateTimeParts('1970-01-01'), offsetSeconds: 0 };
const IN_UTC = { offsetSeconds: 0, zoneId: 'Z' };

const ZONED_TIMESTAMP: Members = { ...DATE, ...CLOCK, ...OFFSET, zoneId: 'string', ...SPECIAL, ...PRECISION };

const CODECS: Record<string, (context: CodecContext, modifier: number) => PgCodec> = {
  date: () => codec('Date', { ...DATE, ...SPECIAL }, -1, dateTimeParts, EPOCH),
  time: (_, modifier) =>
    codec('Time', { ...CLOCK, ...PRECISION }, modifier, (text) => clockParts(parseMicrosOfDay(text)), EPOCH),
  timetz: (_, modifier) => codec('ZonedTime', { ...CLOCK, ...OFFSET, ...PRECISION }, modifier, zonedTimeParts, EPOCH),
  timestamp: (_, modifier) =>
    codec('Timestamp', { ...DATE, ...CLOCK, ...SPECIAL, ...PRECISION }, modifier, dateTimeParts, EPOCH),
  timestamptz: (_, modifier) =>
    codec('ZonedTimestamp', ZONED_TIMESTAMP, modifier, (text) => dateTimeParts(text, IN_UTC), EPOCH),
  interval: (context, modifier) => {
    const read = (text: string): Parts => durationParts(context, text);
    return codec('Duration', { ...DURATION, ...PRECISION }, modifier, read, read('PT0S'));
  },
};

export const STRUCTURED = new Map(Object.entries(CODECS));
