import type { Struct } from './struct.js';

/**
 * What a record can hold.
 *
 * Under a schema: int8 to int32 and both floats are `number`, int64 is `bigint`, and a Decimal is `Decimal`. Every
 * other logical type has the value of its base type, so a time never passes through `Date`.
 *
 * With no schema, a `bigint` or a whole `number` is an integer, and any other `number` is a float64. `Float` marks
 * the floats that this would misread.
 */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | Decimal
  | Float
  | Struct
  | readonly Value[]
  | ReadonlyMap<Value, Value>;

/** The exact number `unscaled` × 10^-`scale`. */
export class Decimal {
  constructor(
    readonly unscaled: bigint,
    readonly scale: number,
  ) {}

  /** The unscaled value as minimal big-endian two's complement. */
  toBytes(): Uint8Array {
    const magnitude = this.unscaled < 0n ? -this.unscaled - 1n : this.unscaled;
    const length = (magnitude.toString(2).length >> 3) + 1;
    const hex = BigInt.asUintN(length * 8, this.unscaled).toString(16);
    return Buffer.from(hex.padStart(length * 2, '0'), 'hex');
  }

  static fromBytes(bytes: Uint8Array, scale: number): Decimal {
    const unsigned = BigInt(`0x0${Buffer.from(bytes).toString('hex')}`);
    return new Decimal(BigInt.asIntN(bytes.length * 8, unsigned), scale);
  }
}

/** A float with no schema that a bare `number` cannot stand for: a whole one (`1.0`), or a float32. */
export class Float {
  constructor(
    readonly value: number,
    readonly bits: 32 | 64,
  ) {}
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
