import { LogicalName, type PrimitiveType, type Schema, schemas } from 'penstock/api';
import { DAY_MS, epochDay, readMicrosOfDay } from '#src/support/calendar.js';
import { UTC } from '../../common/time-zone.js';
import { CivilTime, isZeroDate } from './civil-time.js';
import { type ColumnContext, type EmitCell, type JdbcCodec, unrepresentable } from './codec.js';

/** What Postgres's JDBC driver reads the infinities as. */
const INFINITY_MS = 9_223_372_036_825_200_000n;
const MINUS_INFINITY_MS = -9_223_372_036_832_400_000n;
const COLON = 0x3a;

const logical = (type: PrimitiveType, name: string): Schema => schemas.primitive(type, { name, version: 1 });
const civil = new CivilTime();

function withZeroDates(context: ColumnContext, schema: Schema, emit: EmitCell): JdbcCodec {
  const { zeroDates, isPostgres } = context.options;
  if (isPostgres) return { schema, emit };
  const rounded = Buffer.from('0001-01-01 00:00:00');
  return {
    schema,
    readsAsNull: zeroDates === 'null' ? isZeroDate : undefined,
    emit(bytes, start, end, sink) {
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

export function yearCodec(): JdbcCodec {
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
  return {
    schema: logical('int32', LogicalName.time),
    emit(bytes, start, end, sink) {
      const local = Math.floor(readMicrosOfDay(bytes, start, end) / 1000);
      if (bytes[start + 2] !== COLON || local > DAY_MS) throw unrepresentable(context, 'a time outside one day');
      const utc = toUtc(local, bytes, start, end);
      sink.integer(utc === local ? local : ((utc % DAY_MS) + DAY_MS) % DAY_MS);
    },
  };
}

export function timestampCodec(context: ColumnContext): JdbcCodec {
  const { settings } = context.options;
  const granularity = settings['timestamp.granularity'];
  const julian = settings['date.calendar.system'] === 'LEGACY';
  const zone = context.column.kind === 'instant' ? UTC : settings['db.timezone'];
  const millis = (): number => zone.toInstant(civil.epochDay(julian) * DAY_MS + Math.floor(civil.microsOfDay / 1000));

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
