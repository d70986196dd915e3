import { Decimal } from '../api/values.js';

/** Beyond this, a few characters of exponent would stand for a number that fills memory. */
const LARGEST_SCALE = 200_000;

/** As `new BigDecimal(text)`, which keeps the scale as written. Null if the text is no number. */
export function parseJavaDecimal(text: string): Decimal | null {
  const [, sign, whole, fraction = '', power = '0'] = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/.exec(text) ?? [];
  const scale = fraction.length - Number(power);
  if (!(whole || fraction) || Math.abs(scale) > LARGEST_SCALE) return null;
  return new Decimal(BigInt(`${sign}${whole}${fraction}`), scale);
}

/** The same number at another scale, or null if that would drop digits. */
export function atScale(decimal: Decimal, scale: number): Decimal | null {
  if (decimal.scale === scale) return decimal;
  const factor = 10n ** BigInt(Math.abs(scale - decimal.scale));
  if (scale > decimal.scale) return new Decimal(decimal.unscaled * factor, scale);
  return decimal.unscaled % factor === 0n ? new Decimal(decimal.unscaled / factor, scale) : null;
}
