import { type FloatDigits, jdkDigits } from './float-digits.js';

/** From here up to 2^53, the JDK's digits for a double are the shortest, which JavaScript prints too. */
const SHORTEST_FROM = 2 ** -7;
/** Below this, the JDK's arithmetic for a float can overflow. */
const EXACT_FLOATS_FROM = 2 ** -3;
const SCIENTIFIC_FROM = 1e7;

/** `Double.toString` of JDK 17. */
export function formatJavaDouble(value: number): string {
  const size = Math.abs(value);
  if (size >= SHORTEST_FROM && size < SCIENTIFIC_FROM) return Number.isInteger(value) ? `${value}.0` : String(value);
  if (size === 0 || !Number.isFinite(size)) return formatSpecial(value);
  return (value < 0 ? '-' : '') + layOut(shortestIfSame(size) ?? jdkDigits(size, 64));
}

/** `Float.toString` of JDK 17, for the float nearest to the value. */
export function formatJavaFloat(value: number): string {
  const float = Math.fround(value);
  const size = Math.abs(float);
  if (size === 0 || !Number.isFinite(size)) return formatSpecial(float);
  const isEveryday = size >= EXACT_FLOATS_FROM && size < SCIENTIFIC_FROM;
  return (float < 0 ? '-' : '') + (isEveryday ? formatEverydayFloat(size) : layOut(jdkDigits(size, 32)));
}

function formatSpecial(value: number): string {
  if (value !== 0) return String(value);
  return Object.is(value, -0) ? '-0.0' : '0.0';
}

function shortestIfSame(size: number): FloatDigits | null {
  if (size >= 2 ** 53 || size < 1e-20) return null;
  const text = size.toExponential();
  const mark = text.indexOf('e');
  const digits = text.charAt(0) + text.slice(2, Math.max(mark, 2));
  return size >= SHORTEST_FROM || digits.length <= 15 ? { digits, exponent: Number(text.slice(mark + 1)) } : null;
}

/** Adds decimals until the text is within half the float's spacing. A double holds every step exactly. */
function formatEverydayFloat(size: number): string {
  const whole = Math.floor(size);
  if (whole === size) return `${whole}.0`;
  let rest = size - whole;
  let margin = (1 << (31 - Math.clz32(size * 8))) / 2 ** 27;
  let decimals = 0;
  for (let places = 1; ; places++) {
    const digit = Math.floor(rest * 10);
    decimals = decimals * 10 + digit;
    rest = rest * 10 - digit;
    margin *= 10;
    if (rest < margin || rest + margin > 1) {
      if (rest > 0.5 || (rest === 0.5 && digit % 2 === 1)) decimals++;
      return `${whole}.${String(decimals).padStart(places, '0')}`;
    }
  }
}

function layOut({ digits, exponent }: FloatDigits): string {
  if (exponent < -3 || exponent >= 7) return `${digits.charAt(0)}.${digits.slice(1) || '0'}E${exponent}`;
  if (exponent < 0) return `0.${'0'.repeat(-exponent - 1)}${digits}`;
  return `${digits.slice(0, exponent + 1).padEnd(exponent + 1, '0')}.${digits.slice(exponent + 1) || '0'}`;
}
