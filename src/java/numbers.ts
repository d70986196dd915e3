import type { Schema } from '../api/schema.js';
import { Decimal, Float } from '../api/values.js';
import { formatJavaDouble, formatJavaFloat } from './floats.js';

/** Beyond this scale, a few characters of exponent would stand for a number that fills memory. */
const MAX_SCALE = 200_000;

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

/** As `new BigDecimal(text)`, which keeps the scale as written. Null if the text is no number. */
export function parseJavaDecimal(text: string): Decimal | null {
  const [, sign, whole, fraction = '', power = '0'] = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/.exec(text) ?? [];
  const scale = fraction.length - Number(power);
  if (!(whole || fraction) || Math.abs(scale) > MAX_SCALE) return null;
  return new Decimal(BigInt(`${sign}${whole}${fraction}`), scale);
}

/** The same number at another scale, or null if that would drop digits. */
export function atScale(decimal: Decimal, scale: number): Decimal | null {
  if (decimal.scale === scale) return decimal;
  const factor = 10n ** BigInt(Math.abs(scale - decimal.scale));
  if (scale > decimal.scale) return new Decimal(decimal.unscaled * factor, scale);
  return decimal.unscaled % factor === 0n ? new Decimal(decimal.unscaled / factor, scale) : null;
}

/** `BigDecimal.toString` of `unscaled` × 10^-`scale`: it keeps trailing zeros, as in `1.50`, `1E+3` and `0E-10`. */
export function formatJavaDecimal(unscaled: bigint | number, scale: number): string {
  const sign = unscaled < 0 ? '-' : '';
  const digits = String(unscaled).slice(sign.length);
  if (scale === 0) return sign + digits;
  const exponent = digits.length - 1 - scale;
  if (scale > 0 && exponent >= -6) {
    const padded = digits.padStart(scale + 1, '0');
    return `${sign}${padded.slice(0, -scale)}.${padded.slice(-scale)}`;
  }
  const fraction = digits.length > 1 ? `.${digits.slice(1)}` : '';
  return `${sign}${digits.charAt(0)}${fraction}E${exponent > 0 ? '+' : ''}${exponent}`;
}
