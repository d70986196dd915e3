import {
  type DataError,
  Decimal,
  LogicalName,
  type PrimitiveType,
  type Schema,
  schemas,
  type ValueSink,
} from 'penstock/api';
import { parseFloat32 } from '#src/api/values.js';
import { DAY_MS, epochDay, readMicrosOfDay } from '#src/support/calendar.js';
import { jdbcError } from '../../common/error-codes.js';
import { UTC } from '../../common/time-zone.js';
import type { JdbcColumn, JdbcColumnKind } from '../../db/dialect.js';
import type { PollingOptions } from '../config/options.js';
import { CivilTime, isPastEndOfMonth, isZeroDate, readDuration } from './civil-time.js';

type EmitCell = (bytes: Buffer, start: number, end: number, sink: ValueSink) => void;

/** Reads one column's text. `schema` is not optional, even if the column is. */
export interface JdbcCodec {
  readonly schema: Schema;
  readonly emit: EmitCell;
  /** Set if some values that are not NULL are sent as null. */
  readonly readsAsNull?: (bytes: Buffer, start: number) => boolean;
}

interface ColumnContext {
  readonly table: string;
  readonly column: JdbcColumn;
  readonly options: PollingOptions;
}

const primitiveCodec = (type: PrimitiveType, emit: EmitCell): JdbcCodec => ({ schema: schemas.primitive(type), emit });

const DEFAULT_REMEDY = 'Cast it to text in a query, or leave it out of table.columns';

export function unrepresentable({ table, column }: ColumnContext, what: string, remedy = DEFAULT_REMEDY): DataError {
  return jdbcError.JDBC_UNREADABLE_VALUE(`Column ${column.name} of ${table} holds ${what}. ${remedy}.`);
}

const ZERO = 0x30;
const MINUS = 0x2d;
const POINT = 0x2e;
const SAFE_DIGITS = 15;
const MAX_INT64 = 2n ** 63n - 1n;
/** The scale that Confluent's connector gives a numeric with no precision. */
const UNCONSTRAINED_SCALE = 127;

/** ZEROFILL columns come with leading zeros. */
export const emitInteger: EmitCell = (bytes, start, end, sink) => {
  let first = start;
  while (bytes[first] === ZERO && first < end - 1) first++;
  sink.integerText(bytes, first, end);
};

function unsignedCodec(context: ColumnContext): JdbcCodec {
  if (context.options.settings['bigint.unsigned.handling.mode'] === 'precise') return exactCodec(context, 20, 0);
  return primitiveCodec('int64', (bytes, start, end, sink) => {
    if (end - start >= 19 && BigInt(bytes.toString('latin1', start, end)) > MAX_INT64) {
      throw unrepresentable(context, 'a number too big for int64', 'Set bigint.unsigned.handling.mode=precise');
    }
    emitInteger(bytes, start, end, sink);
  });
}

export function floatCodec(type: 'float32' | 'float64', isShortest: boolean): JdbcCodec {
  if (isShortest) return primitiveCodec(type, (bytes, start, end, sink) => sink.floatText(bytes, start, end));
  const parse = type === 'float32' ? parseFloat32 : Number;
  return primitiveCodec(type, (bytes, start, end, sink) => sink.value(parse(bytes.toString('latin1', start, end))));
}

/** The digits that count in a decimal's text. */
const significant = (text: string): string => text.replace(/e.*|\D/g, '').replace(/^0+|0+$/g, '');

/** A double holds any decimal of 15 digits. A longer one is sent only if the double gives its digits back. */
function exactDouble(context: ColumnContext, text: string, remedy?: string): number {
  const value = Number(text);
  if (text.length <= SAFE_DIGITS || significant(String(value)) === significant(text)) return value;
  throw unrepresentable(context, 'a number with more digits than a double has', remedy);
}

/** Symbols and separators vary with the server's locale, but the digits do not. */
export function moneyCodec(context: ColumnContext): JdbcCodec {
  return primitiveCodec('float64', (bytes, start, end, sink) => {
    const text = bytes.toString('utf8', start, end);
    const number = `${/[-(]/.test(text) ? '-' : ''}${text.replace(/\D/g, '')}e-${context.column.scale}`;
    sink.value(exactDouble(context, number, 'Cast it to numeric in a query'));
  });
}

function unscaledOf(context: ColumnContext, text: string, scale: number): bigint {
  const match = /^(-?\d+)(?:\.(\d+))?$/.exec(text);
  if (!match) throw unrepresentable(context, `${text}, which is not a decimal`);
  const [, whole, fraction = ''] = match;
  const digits = BigInt(whole + fraction);
  if (scale >= fraction.length) return digits * 10n ** BigInt(scale - fraction.length);
  const divisor = 10n ** BigInt(fraction.length - scale);
  if (digits % divisor !== 0n) throw unrepresentable(context, `more than the ${scale} decimals of its schema`);
  return digits / divisor;
}

function exactCodec(context: ColumnContext, precision: number, scale: number): JdbcCodec {
  const parameters = new Map(
    context.options.vendor === 'confluent' ? [['connect.decimal.precision', `${precision}`]] : [],
  );
  return {
    schema: schemas.decimal(scale, { parameters }),
    emit(bytes, start, end, sink) {
      const point = scale > 0 ? end - scale - 1 : -1;
      let isPlain = end - start <= SAFE_DIGITS && (scale === 0 || (point > start && bytes[point] === POINT));
      let unscaled = 0;
      for (let at = bytes[start] === MINUS ? start + 1 : start; isPlain && at < end; at++) {
        if (at === point) continue;
        const digit = (bytes[at] as number) - ZERO;
        isPlain = digit >= 0 && digit <= 9;
        unscaled = unscaled * 10 + digit;
      }
      if (isPlain) sink.unscaled(bytes[start] === MINUS ? 0 - unscaled : unscaled);
      else sink.value(new Decimal(unscaledOf(context, bytes.toString('latin1', start, end), scale), scale));
    },
  };
}

export function decimalCodec(context: ColumnContext): JdbcCodec {
  const { precision, scale } = context.column;
  const { settings, vendor } = context.options;
  const mapping = settings['numeric.mapping'] ?? (settings['numeric.precision.mapping'] ? 'precision_only' : 'none');
  const isEager = mapping === 'best_fit_eager_double';
  if (precision === 0) {
    if (isEager) return floatCodec('float64', false);
    return exactCodec(context, 0, vendor === 'confluent' ? UNCONSTRAINED_SCALE : 0);
  }
  if (scale > 0 && isEager) return floatCodec('float64', false);
  if (scale > 0 && mapping === 'best_fit' && precision <= 18) {
    const remedy = 'Set numeric.mapping=none to send it exactly, or best_fit_eager_double to round it';
    return primitiveCodec('float64', (bytes, start, end, sink) =>
      sink.value(exactDouble(context, bytes.toString('latin1', start, end), remedy)),
    );
  }
  // A negative scale adds zeros before the point.
  const digits = precision - scale;
  if (mapping === 'none' || scale > 0 || digits > 18 || (scale < 0 && mapping === 'precision_only')) {
    return exactCodec(context, precision, scale);
  }
  const type = digits <= 2 ? 'int8' : digits <= 4 ? 'int16' : digits <= 9 ? 'int32' : 'int64';
  return primitiveCodec(type, (bytes, start, end, sink) => {
    if ((bytes[start] as number) > ZERO + 9) throw unrepresentable(context, 'NaN, which is not an integer');
    emitInteger(bytes, start, end, sink);
  });
}

/** What Postgres's JDBC driver reads the infinities as. */
const INFINITY_MS = 9_223_372_036_825_200_000n;
const MINUS_INFINITY_MS = -9_223_372_036_832_400_000n;
const COLON = 0x3a;
const MAX_SAFE_MILLIS = Math.floor(Number.MAX_SAFE_INTEGER / 1000);
/** Milliseconds are exact up to here. */
const LAST_YEAR = 275_000;

const logical = (type: PrimitiveType, name: string): Schema => schemas.primitive(type, { name, version: 1 });
const civil = new CivilTime();

/** Connect's own types count milliseconds, so unless they are asked for, a finer column gets Debezium's. */
const needsMicros = ({ column, options }: ColumnContext): boolean =>
  column.scale > 3 && options.settings['timestamp.granularity'] === null;

function withZeroDates(context: ColumnContext, schema: Schema, emit: EmitCell): JdbcCodec {
  const { zeroDates, isPostgres } = context.options;
  if (isPostgres) return { schema, emit };
  const rounded = Buffer.from('0001-01-01 00:00:00');
  return {
    schema,
    readsAsNull: zeroDates === 'null' ? isZeroDate : undefined,
    emit(bytes, start, end, sink) {
      if (isPastEndOfMonth(bytes, start)) throw unrepresentable(context, 'a date that does not exist');
      if (!isZeroDate(bytes, start)) emit(bytes, start, end, sink);
      else if (zeroDates === 'null') sink.value(null);
      else if (zeroDates === 'fail') {
        throw unrepresentable(context, 'a zero date', 'Add zeroDateTimeBehavior=CONVERT_TO_NULL to connection.url');
      } else if (civil.read(bytes, start, end).year === 0) emit(rounded, 0, rounded.length, sink);
      else emit(bytes, start, end, sink);
    },
  };
}

export function dateCodec(context: ColumnContext): JdbcCodec {
  const julian = context.options.settings['date.calendar.system'] === 'LEGACY';
  return withZeroDates(context, logical('int32', LogicalName.date), (bytes, start, end, sink) => {
    if (civil.read(bytes, start, end).infinite !== 0) throw unrepresentable(context, 'an infinite date');
    sink.integer(civil.epochDay(julian));
  });
}

function yearCodec(): JdbcCodec {
  return {
    schema: logical('int32', LogicalName.date),
    emit: (bytes, start, end, sink) => sink.integer(epochDay(Number(bytes.toString('latin1', start, end)), 1, 1)),
  };
}

export function timeCodec(context: ColumnContext): JdbcCodec {
  const zone = context.options.settings['db.timezone'];
  const toUtc = (local: number, bytes: Buffer, start: number, end: number): number => {
    if (context.column.kind === 'time') return zone.toInstant(local);
    const [, sign, ...parts] = /([+-])(\d+):?(\d*):?(\d*)$/.exec(bytes.toString('latin1', start, end)) ?? [];
    return local - (sign === '-' ? -1000 : 1000) * parts.reduce((sum, part) => sum * 60 + Number(part), 0);
  };
  if (needsMicros(context)) {
    return {
      schema: logical('int64', 'io.debezium.time.MicroTime'),
      emit(bytes, start, end, sink) {
        const micros = readDuration(bytes, start, end);
        const local = Math.floor(micros / 1000);
        // MySQL's TIME may be a duration, which no zone shifts.
        const utc = local < 0 || local > DAY_MS ? local : toUtc(local, bytes, start, end);
        sink.integer(utc === local ? micros : 1000 * (((utc % DAY_MS) + DAY_MS) % DAY_MS) + (micros % 1000));
      },
    };
  }
  return {
    schema: logical('int32', LogicalName.time),
    emit(bytes, start, end, sink) {
      const local = Math.floor(readMicrosOfDay(bytes, start, end) / 1000);
      if (bytes[start + 2] !== COLON || bytes[start] === MINUS || local > DAY_MS)
        throw unrepresentable(context, 'a time outside one day');
      const utc = toUtc(local, bytes, start, end);
      sink.integer(utc === local ? local : ((utc % DAY_MS) + DAY_MS) % DAY_MS);
    },
  };
}

export function timestampCodec(context: ColumnContext): JdbcCodec {
  const { settings } = context.options;
  const granularity = settings['timestamp.granularity'] ?? 'connect_logical';
  const julian = settings['date.calendar.system'] === 'LEGACY';
  const zone = context.column.kind === 'instant' ? UTC : settings['db.timezone'];
  const millis = (): number => {
    if (civil.year > LAST_YEAR) throw unrepresentable(context, `a time after the year ${LAST_YEAR}`);
    return zone.toInstant(civil.epochDay(julian) * DAY_MS + Math.floor(civil.microsOfDay / 1000));
  };

  if (needsMicros(context)) {
    return withZeroDates(context, logical('int64', 'io.debezium.time.MicroTimestamp'), (bytes, start, end, sink) => {
      if (civil.read(bytes, start, end).infinite !== 0)
        return sink.value(civil.infinite > 0 ? INFINITY_MS : MINUS_INFINITY_MS);
      const whole = millis();
      const micros = civil.microsOfDay - 1000 * Math.floor(civil.microsOfDay / 1000);
      if (Math.abs(whole) < MAX_SAFE_MILLIS) return sink.integer(1000 * whole + micros);
      return sink.value(BigInt(whole) * 1000n + BigInt(micros));
    });
  }
  if (granularity === 'connect_logical') {
    return withZeroDates(context, logical('int64', LogicalName.timestamp), (bytes, start, end, sink) => {
      if (civil.read(bytes, start, end).infinite === 0) sink.integer(millis());
      else sink.value(civil.infinite > 0 ? INFINITY_MS : MINUS_INFINITY_MS);
    });
  }
  const inNanos = granularity.startsWith('nanos');
  const isLong = granularity.endsWith('long');
  return withZeroDates(context, schemas.primitive(isLong ? 'int64' : 'string'), (bytes, start, end, sink) => {
    if (civil.read(bytes, start, end).infinite !== 0) throw unrepresentable(context, 'an infinite timestamp');
    const micros = civil.microsOfDay % 1000;
    if (granularity.includes('iso')) {
      const local = new Date(settings['db.timezone'].toLocal(millis())).toISOString().slice(0, -1);
      sink.value(`${local}${String(micros).padStart(3, '0')}${inNanos ? '000' : ''}`);
      return;
    }
    const count = (BigInt(millis()) * 1000n + BigInt(micros)) * (inNanos ? 1000n : 1n);
    if (isLong && BigInt.asIntN(64, count) !== count) {
      throw unrepresentable(context, `a time too far off for ${granularity}`, 'Change timestamp.granularity');
    }
    sink.value(isLong ? count : String(count));
  });
}

const FALSE_LETTER = 0x66;

/** An int8 would make eight bits negative. */
const typeOfBits = ({ precision }: JdbcColumn): PrimitiveType => (precision < 8 ? 'int8' : 'int16');

function textBitsCodec({ column }: ColumnContext): JdbcCodec {
  if (column.precision > 0 && column.precision <= 8) {
    return primitiveCodec(typeOfBits(column), (bytes, start, end, sink) =>
      sink.integer(Number.parseInt(bytes.toString('latin1', start, end), 2)),
    );
  }
  return primitiveCodec('bytes', (bytes, start, end, sink) => {
    const hex = BigInt(`0b0${bytes.toString('latin1', start, end)}`).toString(16);
    sink.value(Buffer.from(hex.padStart(2 * Math.ceil((end - start) / 8), '0'), 'hex'));
  });
}

const emitBoolean: EmitCell = (bytes, start, _end, sink) =>
  sink.value(bytes[start] !== FALSE_LETTER && bytes[start] !== ZERO && bytes[start] !== 0);

const emitHexBytes: EmitCell = (bytes, start, end, sink) =>
  sink.value(Buffer.from(bytes.toString('latin1', start + 2, end), 'hex'));

const CODECS: Readonly<Record<JdbcColumnKind, (context: ColumnContext) => JdbcCodec>> = {
  int8: () => primitiveCodec('int8', emitInteger),
  int16: () => primitiveCodec('int16', emitInteger),
  int32: () => primitiveCodec('int32', emitInteger),
  int64: () => primitiveCodec('int64', emitInteger),
  uint64: unsignedCodec,
  float32: ({ options }) => floatCodec('float32', options.isPostgres),
  float64: ({ options }) => floatCodec('float64', options.isPostgres),
  decimal: decimalCodec,
  money: moneyCodec,
  boolean: () => primitiveCodec('boolean', emitBoolean),
  rawBits: ({ column }) =>
    primitiveCodec(typeOfBits(column), (bytes, _start, end, sink) => sink.integer(bytes.readUInt8(end - 1))),
  textBits: textBitsCodec,
  text: () => primitiveCodec('string', (bytes, start, end, sink) => sink.utf8(bytes, start, end)),
  rawBytes: () => primitiveCodec('bytes', (bytes, start, end, sink) => sink.value(bytes.subarray(start, end))),
  hexBytes: () => primitiveCodec('bytes', emitHexBytes),
  date: dateCodec,
  year: yearCodec,
  time: timeCodec,
  zonedTime: timeCodec,
  datetime: timestampCodec,
  instant: timestampCodec,
};

export const codecFor = (context: ColumnContext): JdbcCodec => CODECS[context.column.kind](context);
