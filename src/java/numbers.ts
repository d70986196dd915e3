import type { Schema } from '../api/schema.js';
import { Decimal, Float } from '../api/values.js';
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
