/** A positive number as `d.ddd` × 10^`exponent`. */
export interface FloatDigits {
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
export function jdkDigits(value: number, bits: 32 | 64): FloatDigits {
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
