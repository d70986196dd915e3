import { Decimal, Float, type Schema, type Value } from '../../api/index.js';
import { parseFloat32 } from '../../api/values.js';
import { formatConnectDate, formatJavaNumber, isNumeric, javaDateMillis, type Numeric } from '../../java/index.js';
import { asBuffer } from '../../support/bytes.js';
import { cannotConvert } from '../shared/error-codes.js';

export const CAST_TYPES = ['int8', 'int16', 'int32', 'int64', 'float32', 'float64', 'boolean', 'string'] as const;
export type CastType = (typeof CAST_TYPES)[number];

type Scalar = Numeric | boolean | string;
type Plain = Exclude<Scalar, Float>;

const INTEGER_BITS = { int8: 8, int16: 16, int32: 32, int64: 64 } as const;
const FLOAT_TEXT = /^[\0- ]*(?:([+-]?(?:NaN|Infinity))|([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)[fFdD]?)[\0- ]*$/;

/** Converts as Java's casts and parsers do. `schema` is that of the value as it is. */
export function castValue(schema: Schema | null, value: Value, type: CastType): Value {
  if (value === null) return null;
  if (value instanceof Uint8Array) {
    if (type === 'string') return asBuffer(value).toString('base64');
    throw cannotConvert('bytes can only be cast to string');
  }
  if (typeof value === 'object' && !(value instanceof Float) && !(value instanceof Decimal)) {
    throw cannotConvert('only numbers, booleans, strings and bytes can be cast');
  }
  if (type === 'string') return toText(schema, value);
  const scalar = typeof value === 'number' && isFloat(schema, value) ? new Float(value, 64) : value;
  if (type === 'boolean')
    return typeof scalar === 'string' ? scalar.toLowerCase() === 'true' : toInteger(scalar, 64) !== 0n;
  if (type === 'float32' || type === 'float64') {
    const bits = type === 'float32' ? 32 : 64;
    return schema ? toFloat(scalar, bits) : new Float(toFloat(scalar, bits), bits);
  }
  const integer = toInteger(scalar, INTEGER_BITS[type]);
  return type === 'int64' ? integer : Number(integer);
}

/** Like `castValue`, but refuses a value that Java would wrap, clamp, or turn into zero, false or infinity. */
export function castChecked(schema: Schema | null, value: Value, type: CastType): Value {
  const result = castValue(schema, value, type);
  if (value === null || type === 'string') return result;
  const scalar = (value instanceof Float ? value.value : value) as Plain;
  if (type === 'boolean') {
    if (result === false && !isFalse(scalar)) throw cannotConvert('the value is neither true nor false');
  } else if (type === 'float32' || type === 'float64') {
    if (!keepsMagnitude(scalar, result instanceof Float ? result.value : (result as number))) throw outOfRange();
  } else if (!keepsWholePart(scalar, result as number | bigint)) throw outOfRange();
  return result;
}

const outOfRange = (): Error => cannotConvert('the number is outside the range of that type');

function isZero(value: Plain): boolean {
  if (typeof value === 'string') return !/^[^eE]*[1-9]/.test(value);
  return value instanceof Decimal ? value.unscaled === 0n : Number(value) === 0;
}

function isFalse(value: Plain): boolean {
  return typeof value === 'string' ? value.toLowerCase() === 'false' : isZero(value);
}

function keepsMagnitude(value: Plain, result: number): boolean {
  if (result === 0) return isZero(value);
  if (Number.isFinite(result)) return true;
  return typeof value === 'string' ? !/\d/.test(value) : typeof value === 'number' && !Number.isFinite(value);
}

function keepsWholePart(value: Plain, result: number | bigint): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && BigInt(Math.trunc(value)) === BigInt(result);
  if (value instanceof Decimal) return wholePart(value) === BigInt(result);
  return typeof value !== 'bigint' || value === BigInt(result);
}

function wholePart({ unscaled, scale }: Decimal): bigint {
  const power = 10n ** BigInt(Math.abs(scale));
  return scale < 0 ? unscaled * power : unscaled / power;
}

export function isFloat(schema: Schema | null, value: number): boolean {
  if (schema?.type === 'float32' || schema?.type === 'float64') return true;
  return !Number.isInteger(value) || Math.abs(value) >= 2 ** 63;
}

function toText(schema: Schema | null, value: Scalar): string {
  if (!isNumeric(value)) return String(value);
  const millis = typeof value === 'object' ? null : javaDateMillis(schema, value);
  return millis === null ? formatJavaNumber(value, schema) : formatConnectDate(millis);
}

function toInteger(value: Scalar, bits: number): bigint {
  if (typeof value === 'string') {
    const parsed = /^[+-]?\d+$/.test(value) ? BigInt(value) : null;
    if (parsed !== null && BigInt.asIntN(bits, parsed) === parsed) return parsed;
    throw cannotConvert('the text is not a whole number in the range of that type');
  }
  // Java clamps a float to an int or a long, and only then wraps it into a smaller type.
  if (value instanceof Float) return BigInt.asIntN(bits, clamp(value.value, Math.max(bits, 32)));
  return BigInt.asIntN(bits, value instanceof Decimal ? wholePart(value) : BigInt(value));
}

function clamp(value: number, bits: number): bigint {
  if (Number.isNaN(value)) return 0n;
  const limit = 2 ** (bits - 1);
  return value >= limit ? BigInt(limit) - 1n : BigInt(Math.trunc(Math.max(value, -limit)));
}

function toFloat(value: Scalar, bits: 32 | 64): number {
  const parse = bits === 32 ? parseFloat32 : Number;
  if (typeof value === 'bigint') return parse(String(value));
  if (value instanceof Decimal) return parse(`${value.unscaled}e${-value.scale}`);
  if (typeof value === 'string') {
    const [, special, finite = special] = FLOAT_TEXT.exec(value) ?? [];
    if (finite === undefined) throw cannotConvert('the text is not a decimal number');
    return parse(finite);
  }
  // An integer has no negative zero.
  const number = value instanceof Float ? value.value : Number(value) || 0;
  return bits === 32 ? Math.fround(number) : number;
}
