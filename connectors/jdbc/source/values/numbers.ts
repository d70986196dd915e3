import { Decimal, schemas } from 'penstock/api';
import { parseFloat32 } from '#src/api/values.js';
import { type ColumnContext, type EmitCell, type JdbcCodec, unrepresentable } from './codec.js';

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

export function unsignedCodec(context: ColumnContext): JdbcCodec {
  if (context.options.settings['bigint.unsigned.handling.mode'] === 'precise') return exactCodec(context, 20, 0);
  return {
    schema: schemas.primitive('int64'),
    emit(bytes, start, end, sink) {
      if (end - start >= 19 && BigInt(bytes.toString('latin1', start, end)) > MAX_INT64) {
        throw unrepresentable(context, 'a number too big for int64', 'Set bigint.unsigned.handling.mode=precise');
      }
      emitInteger(bytes, start, end, sink);
    },
  };
}

export function floatCodec(type: 'float32' | 'float64', isShortest: boolean): JdbcCodec {
  const parse = type === 'float32' ? parseFloat32 : Number;
  return {
    schema: schemas.primitive(type),
    emit: isShortest
      ? (bytes, start, end, sink) => sink.floatText(bytes, start, end)
      : (bytes, start, end, sink) => sink.value(parse(bytes.toString('latin1', start, end))),
  };
}

/** Symbols and separators vary with the server's locale, but the digits do not. */
export function moneyCodec({ column }: ColumnContext): JdbcCodec {
  return {
    schema: schemas.primitive('float64'),
    emit(bytes, start, end, sink) {
      const text = bytes.toString('utf8', start, end);
      sink.value(Number(`${/[-(]/.test(text) ? '-' : ''}${text.replace(/\D/g, '')}e-${column.scale}`));
    },
  };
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
  if (scale > 0 && (isEager || (mapping === 'best_fit' && precision <= 18))) return floatCodec('float64', false);
  // A negative scale adds zeros before the point.
  const digits = precision - scale;
  if (mapping === 'none' || scale > 0 || digits > 18 || (scale < 0 && mapping === 'precision_only')) {
    return exactCodec(context, precision, scale);
  }
  return {
    schema: schemas.primitive(digits <= 2 ? 'int8' : digits <= 4 ? 'int16' : digits <= 9 ? 'int32' : 'int64'),
    emit(bytes, start, end, sink) {
      if ((bytes[start] as number) > ZERO + 9) throw unrepresentable(context, 'NaN, which is not an integer');
      emitInteger(bytes, start, end, sink);
    },
  };
}
