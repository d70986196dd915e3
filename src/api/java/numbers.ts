import type { Schema } from '../schema.js';
import { Decimal, Float } from '../values.js';
import { formatJavaDecimal } from './decimal.js';
import { formatJavaDouble, formatJavaFloat } from './floats.js';

export type Numeric = number | bigint | Float | Decimal;

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof Float || value instanceof Decimal;
}

/** `toString` of the Java number that stands for the value under this schema. */
export function formatJavaNumber(value: Numeric, schema: Schema | null): string {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Decimal) return formatJavaDecimal(value.unscaled, value.scale);
  if (value instanceof Float) return value.bits === 32 ? formatJavaFloat(value.value) : formatJavaDouble(value.value);
  if (schema?.type === 'float32') return formatJavaFloat(value);
  if (schema?.type === 'float64' || !Number.isInteger(value) || Math.abs(value) >= 2 ** 63)
    return formatJavaDouble(value);
  return String(Number.isSafeInteger(value) ? value : BigInt(value));
}

/** The float32 nearest to a decimal text. Going through a double rounds twice, and so misses `7.038531e-26`. */
export function parseFloat32(text: string): number {
  const double = Number(text);
  const inner = Math.fround(double * (1 - Number.EPSILON));
  const outer = Math.fround(double * (1 + Number.EPSILON));
  const parts = Object.is(inner, outer) ? null : /(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i.exec(text);
  if (!parts) return Math.fround(double);
  const [, whole = '', fraction = '', power = '0'] = parts;
  const exponent = BigInt(power) - BigInt(fraction.length);
  // Every point halfway between two floats is a multiple of 2^-150.
  const halfway = BigInt((Math.abs(inner) + Math.min(Math.abs(outer), 2 ** 128)) * 2 ** 149);
  const digits = BigInt(whole + fraction) << 150n;
  const excess = exponent < 0n ? digits - halfway * 10n ** -exponent : digits * 10n ** exponent - halfway;
  if (excess === 0n) return Math.fround(double);
  return excess > 0n ? outer : inner;
}
