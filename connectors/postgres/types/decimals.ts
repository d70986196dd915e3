import { Decimal, PlainStruct, schemas, type Value } from 'penstock/api';
import {
  type CodecContext,
  codecWithZero,
  decodeText,
  type EmitValue,
  fromText,
  namedStruct,
  type PgCodec,
  placeholderOf,
  type ReadLiteral,
  reportLoss,
  unrepresentable,
} from './codec.js';

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
/** Text no longer than this has an unscaled value below 2^53. */
const SAFE_LENGTH = 15;
const POWERS_OF_TEN = Array.from({ length: SAFE_LENGTH }, (_, exponent) => Number(`1e${exponent}`));

const SPECIAL_NAMES = new Map([
  ['NaN', 'NAN'],
  ['Infinity', 'POSITIVE_INFINITY'],
  ['-Infinity', 'NEGATIVE_INFINITY'],
]);

const VARIABLE_SCALE = namedStruct(
  'io.debezium.data.VariableScaleDecimal',
  { scale: schemas.primitive('int32'), value: schemas.primitive('bytes') },
  { doc: 'Variable scaled decimal' },
);

function parseDecimal(text: string): Decimal {
  const [whole = '', fraction = ''] = text.split('.');
  return new Decimal(BigInt(whole + fraction), fraction.length);
}

/** Rounds half away from zero, as Postgres does. */
function rescale({ unscaled, scale }: Decimal, wanted: number): Decimal {
  if (wanted >= scale) return new Decimal(unscaled * 10n ** BigInt(wanted - scale), wanted);
  const divisor = 10n ** BigInt(scale - wanted);
  return new Decimal((unscaled + (unscaled < 0n ? -divisor : divisor) / 2n) / divisor, wanted);
}

function plainText(decimal: Decimal): string {
  const { unscaled, scale } = decimal.scale < 0 ? rescale(decimal, 0) : decimal;
  const digits = (unscaled < 0n ? -unscaled : unscaled).toString().padStart(scale + 1, '0');
  const sign = unscaled < 0n ? '-' : '';
  return scale === 0 ? sign + digits : `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

const AS_STRING = 'Set decimal.handling.mode=string';

function isEqual(one: Decimal, other: Decimal): boolean {
  const scale = Math.max(one.scale, other.scale);
  return rescale(one, scale).unscaled === rescale(other, scale).unscaled;
}

function toScale(context: CodecContext, decimal: Decimal, scale: number, remedy?: string): Decimal {
  const scaled = rescale(decimal, scale);
  if (scale < decimal.scale && !isEqual(scaled, decimal)) {
    reportLoss(context, `more digits than a scale of ${scale} allows`, remedy);
  }
  return scaled;
}

/** NaN and the infinities have no form as a Decimal. Debezium sends null for them. */
function exactly(context: CodecContext, decode: (text: string) => Value): EmitValue {
  return fromText((text) => {
    if (!SPECIAL_NAMES.has(text)) return decode(text);
    const what = 'a number that is not finite, which a Decimal cannot be';
    if (!context.nullable || context.isKey) throw unrepresentable(context, what, AS_STRING);
    reportLoss(context, what, AS_STRING);
    return null;
  });
}

/** The number of digits after the point, or -1 for NaN and the infinities. */
function scaleOf(bytes: Buffer, start: number, end: number): number {
  if ((bytes[end - 1] as number) > ZERO + 9) return -1;
  for (let at = end - 1; at > start; at--) if (bytes[at] === POINT) return end - at - 1;
  return 0;
}

/** For finite text of at most `SAFE_LENGTH`. */
function readUnscaled(bytes: Buffer, start: number, end: number): number {
  const negative = bytes[start] === MINUS;
  let unscaled = 0;
  for (let at = negative ? start + 1 : start; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte !== POINT) unscaled = unscaled * 10 + (byte - ZERO);
  }
  return negative ? 0 - unscaled : unscaled;
}

function emitFixedScale(context: CodecContext, scale: number): EmitValue {
  const slowly = exactly(context, (text) => toScale(context, parseDecimal(text), scale));
  if (scale < 0) return slowly;
  return (bytes, start, end, sink) => {
    if (end - start > SAFE_LENGTH || scaleOf(bytes, start, end) !== scale) slowly(bytes, start, end, sink);
    else sink.unscaled(readUnscaled(bytes, start, end));
  };
}

/** Of all the numbers that round to a double, only its shortest form may be a key, so no two keys share a double. */
function isShortestForm(text: string, double: number): boolean {
  const [digits = '', exponent] = double.toExponential().split('e');
  const { unscaled, scale } = parseDecimal(digits);
  return isEqual(parseDecimal(text), new Decimal(unscaled, scale - Number(exponent)));
}

function toDouble(context: CodecContext, text: string): number {
  const double = Number(text);
  if (Number.isFinite(double) ? double === 0 && /[1-9]/.test(text) : !SPECIAL_NAMES.has(text)) {
    reportLoss(context, 'a number outside the range of a double', AS_STRING);
  } else if (context.isKey && Number.isFinite(double) && !isShortestForm(text, double)) {
    reportLoss(context, 'a key with more digits than a double has', AS_STRING);
  }
  return double;
}

function emitDouble(context: CodecContext): EmitValue {
  return (bytes, start, end, sink) => {
    const power = end - start > SAFE_LENGTH ? undefined : POWERS_OF_TEN[scaleOf(bytes, start, end)];
    // Both operands are exact, so the quotient is the nearest double.
    if (power) sink.value(readUnscaled(bytes, start, end) / power);
    else sink.value(toDouble(context, bytes.toString('latin1', start, end)));
  };
}

function emitPlainText(context: CodecContext, scale: number | null): EmitValue {
  const slowly = fromText(
    (text) => SPECIAL_NAMES.get(text) ?? plainText(toScale(context, parseDecimal(text), scale ?? 0)),
  );
  return (bytes, start, end, sink) => {
    const written = scaleOf(bytes, start, end);
    if (written >= 0 && written === (scale ?? written)) sink.utf8(bytes, start, end);
    else slowly(bytes, start, end, sink);
  };
}

function variableScaleCodec(context: CodecContext): PgCodec {
  const emit = exactly(context, (text) => {
    let end = text.length;
    if (text.includes('.')) while (text[end - 1] === '0') end--;
    const decimal = parseDecimal(text.slice(0, end));
    return new PlainStruct(VARIABLE_SCALE, [decimal.scale, decimal.toBytes()]);
  });
  return { schema: VARIABLE_SCALE, emit, zero: decodeText({ schema: VARIABLE_SCALE, emit }, '0') };
}

/** A default that would have to be rounded does not reach the schema. */
function literalsAtScale(scale: number | null): ReadLiteral {
  return (literal) => {
    if (!/^-?\d+(\.\d+)?$/.test(literal)) return null;
    const given = parseDecimal(literal);
    return scale === null || isEqual(rescale(given, scale), given) ? literal : null;
  };
}

/** A null scale takes each value as it is stored. */
function decimalCodec(context: CodecContext, scale: number | null, parameters?: ReadonlyMap<string, string>): PgCodec {
  const read = literalsAtScale(scale);
  switch (context.settings['decimal.handling.mode']) {
    case 'double':
      return codecWithZero(schemas.primitive('float64'), emitDouble(context), read, '0');
    case 'string': {
      const codec = codecWithZero(schemas.primitive('string'), emitPlainText(context, scale), read, '0');
      return { ...codec, defaults: { read, standIn: '0.0' }, unavailable: placeholderOf(context).toString() };
    }
    case 'precise':
      if (scale === null) return variableScaleCodec(context);
      return codecWithZero(schemas.decimal(scale, { parameters }), emitFixedScale(context, scale), read, '0');
  }
}

/** After a bias of 4: the precision in the high half, and the scale as 11 signed bits. */
export function numericModifier(modifier: number): [precision: number, scale: number] {
  return [(modifier - 4) >> 16, ((modifier - 4) << 21) >> 21];
}

export function numericCodec(context: CodecContext, modifier: number): PgCodec {
  if (modifier < 0) return decimalCodec(context, null);
  const [precision, scale] = numericModifier(modifier);
  return decimalCodec(context, scale, new Map([['connect.decimal.precision', String(precision)]]));
}

export function moneyCodec(context: CodecContext, serverScale: number): PgCodec {
  const scale = context.settings['money.fraction.digits'] ?? Math.max(2, serverScale);
  const isPrecise = context.settings['decimal.handling.mode'] === 'precise';
  const fixed = decimalCodec(context, scale);
  const decimal = isPrecise ? fixed : decimalCodec(context, null);
  const remedy = `Set money.fraction.digits=${serverScale}`;
  // Symbols and separators depend on the server's locale; the digits and the marks of a debit do not.
  const emit = fromText((text) => {
    const digits = BigInt(text.replace(/\D/g, ''));
    const amount = new Decimal(/[-(]/.test(text) ? -digits : digits, serverScale);
    return isPrecise ? toScale(context, amount, scale, remedy) : decodeText(decimal, plainText(amount));
  });
  return { schema: decimal.schema, emit, zero: fixed.zero };
}
