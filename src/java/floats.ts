/** A positive number as `d.ddd` × 10^`exponent`. */
interface FloatDigits {
  readonly digits: string;
  readonly exponent: number;
}

/** A positive float as `significand` × 2^`unitExponent`. */
interface Binary {
  readonly significand: bigint;
  readonly unitExponent: number;
  /** The exponent of its highest set bit. */
  readonly topExponent: number;
}

const scratch = new DataView(new ArrayBuffer(8));
const bitLength = (value: bigint): number => value.toString(2).length;
const powerOfTwo = (exponent: number): bigint => 1n << BigInt(Math.max(exponent, 0));
const powerOfFive = (exponent: number): bigint => 5n ** BigInt(Math.max(exponent, 0));

function decompose(value: number, bits: 32 | 64): Binary {
  const [fractionBits, bias] = bits === 64 ? [52, 1023] : [23, 127];
  if (bits === 64) scratch.setFloat64(0, value);
  else scratch.setFloat32(4, value);
  const raw = BigInt.asUintN(bits, scratch.getBigUint64(0));
  const biased = Number(raw >> BigInt(fractionBits));
  const significand = BigInt.asUintN(fractionBits, raw) + (biased > 0 ? powerOfTwo(fractionBits) : 0n);
  const unitExponent = Math.max(biased, 1) - bias - fractionBits;
  return { significand, unitExponent, topExponent: unitExponent + bitLength(significand) - 1 };
}

/** The digits that JDK 17 prints for a positive, finite float. They always read back, but may be more than needed. */
function jdkDigits(value: number, bits: 32 | 64): FloatDigits {
  const binary = decompose(value, bits);
  return Number.isInteger(value) && value < 2 ** 63 ? wholeDigits(value, binary) : generatedDigits(binary);
}

/** A whole number that fits a long is printed in full, but for the places below a quarter of the float's spacing. */
function wholeDigits(value: number, { unitExponent }: Binary): FloatDigits {
  const dropped = String(powerOfTwo(unitExponent - 2)).length - 1;
  const step = 10n ** BigInt(dropped);
  const digits = String((BigInt(value) + step / 2n) / step);
  return { digits: digits.replace(/0+$/, ''), exponent: digits.length - 1 + dropped };
}

/** The JDK takes log10 from the tangent at 1.5, which is at times one too high. */
function estimateExponent({ significand, topExponent }: Binary): number {
  const mantissa = Number(significand) / 2 ** (bitLength(significand) - 1);
  return Math.floor((mantissa - 1.5) * 0.289529654 + 0.176091259 + topExponent * 0.301029995663981);
}

/** The float over 10^`exponent` as `rest / unit`, and as `margin / unit` how far off its text may be. */
function asFraction(
  { significand, unitExponent }: Binary,
  exponent: number,
): [rest: bigint, unit: bigint, margin: bigint] {
  // Below a power of two the spacing is half as wide, and the JDK uses that margin on both sides.
  const marginShift = (significand & (significand - 1n)) === 0n ? 2 : 1;
  const twos = unitExponent - marginShift - exponent;
  const margin = powerOfFive(-exponent) * powerOfTwo(twos);
  return [(significand << BigInt(marginShift)) * margin, powerOfFive(exponent) * powerOfTwo(-twos), margin];
}

/** The JDK works in an int or a long where the fraction seems to fit, and lets the margin overflow there. */
function wordSize(exponent: number, rest: bigint, tenUnits: bigint): 32 | 64 | null {
  const fives = powerOfFive(-exponent);
  const restBits = bitLength(rest / fives) + (fives > 1n ? bitLength(fives) : 0);
  const needed = Math.max(restBits, bitLength(tenUnits));
  if (needed < 32) return 32;
  return needed < 64 ? 64 : null;
}

/** Steele and White's free-format method: one digit at a time, until the text is within the margin. */
function generatedDigits(binary: Binary): FloatDigits {
  const estimate = estimateExponent(binary);
  let [rest, unit, margin] = asFraction(binary, estimate);
  const tenUnits = unit * 10n;
  const word = wordSize(estimate, rest, tenUnits);
  const wrap = (value: bigint): bigint => (word ? BigInt.asIntN(word, value) : value);
  let kept = 0n;
  for (let places = 0; ; places++) {
    kept = kept * 10n + rest / unit;
    rest = (rest % unit) * 10n;
    margin = wrap(margin * 10n);
    const downFits = margin <= 0n || rest < margin;
    const upFits = margin <= 0n || (word ? wrap(rest + margin) > tenUnits : rest + margin >= tenUnits);
    const needsSecondDigit = places === 0 && (estimate < -3 || estimate >= 8);
    if (needsSecondDigit || !(downFits || upFits)) continue;
    const excess = rest * 2n - tenUnits;
    const upIsNearer = excess > 0n || (excess === 0n && kept % 2n === 1n);
    const digits = String(upFits && (!downFits || upIsNearer) ? kept + 1n : kept);
    return { digits: digits.replace(/0+$/, ''), exponent: estimate - places + digits.length - 1 };
  }
}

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
  return (value < 0 ? '-' : '') + formatDigits(shortestIfSame(size) ?? jdkDigits(size, 64));
}

/** `Float.toString` of JDK 17, for the float nearest to the value. */
export function formatJavaFloat(value: number): string {
  const float = Math.fround(value);
  const size = Math.abs(float);
  if (size === 0 || !Number.isFinite(size)) return formatSpecial(float);
  const isPlain = size >= EXACT_FLOATS_FROM && size < SCIENTIFIC_FROM;
  return (float < 0 ? '-' : '') + (isPlain ? formatPlainFloat(size) : formatDigits(jdkDigits(size, 32)));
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
function formatPlainFloat(size: number): string {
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

function formatDigits({ digits, exponent }: FloatDigits): string {
  if (exponent < -3 || exponent >= 7) return `${digits.charAt(0)}.${digits.slice(1) || '0'}E${exponent}`;
  if (exponent < 0) return `0.${'0'.repeat(-exponent - 1)}${digits}`;
  return `${digits.slice(0, exponent + 1).padEnd(exponent + 1, '0')}.${digits.slice(exponent + 1) || '0'}`;
}
