import { Decimal, type Schema, type Value } from '../../api/index.js';
import { javaDateMillis, javaStringHash } from '../../java/index.js';
import { cannotRoute } from '../shared/error-codes.js';

const scratch = new DataView(new ArrayBuffer(8));

const polynomial = (start: number, terms: readonly number[]): number =>
  terms.reduce((hash, term) => (Math.imul(hash, 31) + term) | 0, start);

const longHash = (value: bigint): number => Number(BigInt.asIntN(32, value ^ (value >> 32n)));

function floatHash(value: number, type: 'float32' | 'float64'): number {
  if (type === 'float32') {
    scratch.setFloat32(0, value);
    return Number.isNaN(value) ? 0x7fc00000 : scratch.getInt32(0);
  }
  scratch.setFloat64(0, value);
  return Number.isNaN(value) ? 0x7ff80000 : scratch.getInt32(0) ^ scratch.getInt32(4);
}

function decimalHash({ unscaled, scale }: Decimal): number {
  const words: number[] = [];
  for (let rest = unscaled < 0n ? -unscaled : unscaled; rest > 0n; rest >>= 32n) {
    words.unshift(Number(BigInt.asIntN(32, rest)));
  }
  return polynomial(polynomial(0, words) * (unscaled < 0n ? -1 : 1), [scale]);
}

/** `hashCode` of the Java object that Debezium holds for the value. Bytes are a `ByteBuffer` there. */
export function javaHash(schema: Schema, value: Value): number {
  if (value === null) return 0;
  if (typeof value === 'string') return javaStringHash(value);
  if (typeof value === 'boolean') return value ? 1231 : 1237;
  if (typeof value === 'bigint') return longHash(value);
  if (typeof value === 'number') {
    if (schema.type === 'float32' || schema.type === 'float64') return floatHash(value, schema.type);
    const millis = javaDateMillis(schema, value);
    return millis === null ? value : longHash(millis);
  }
  if (value instanceof Decimal) return decimalHash(value);
  if (value instanceof Uint8Array) return polynomial(1, [...new Int8Array(value)].reverse());
  if (schema.type === 'array' && Array.isArray(value)) {
    return polynomial(
      1,
      value.map((item) => javaHash(schema.items, item)),
    );
  }
  if (schema.type === 'map' && value instanceof Map) {
    const entries = [...value].map(([key, item]) => javaHash(schema.keys, key) ^ javaHash(schema.values, item));
    return entries.reduce((sum, hash) => (sum + hash) | 0, 0);
  }
  throw cannotRoute('A struct has no stable hash. Name its members in partition.payload.fields instead');
}

const SEED = 9001n;
const BLOCK_BYTES = 16;
const wrap = (value: bigint): bigint => BigInt.asUintN(64, value);
const rotate = (value: bigint, bits: bigint): bigint => wrap(value << bits) | (value >> (64n - bits));
const fold = (value: bigint): bigint => value ^ (value >> 33n);
const avalanche = (value: bigint): bigint =>
  fold(wrap(fold(wrap(fold(wrap(value)) * 0xff51afd7ed558ccdn)) * 0xc4ceb9fe1a85ec53n));

/** Reads up to eight bytes, little-endian. In a last, short block each byte is sign-extended. */
function lane(bytes: Buffer, start: number, isWholeBlock: boolean): bigint {
  if (isWholeBlock) return bytes.readBigUInt64LE(start);
  let value = 0n;
  for (let at = start; at < Math.min(start + 8, bytes.length); at++) {
    value ^= BigInt(bytes.readInt8(at)) << BigInt(8 * (at - start));
  }
  return value;
}

/** Debezium's `murmur` is an early draft of MurmurHash3 for x64, which no library has. */
export function murmurHash(schema: Schema, value: Value): number {
  const bytes = typeof value === 'string' ? Buffer.from(value) : Buffer.alloc(4);
  if (typeof value !== 'string') bytes.writeInt32LE(javaHash(schema, value));
  let [low, high] = [0x9368e53c2f6af274n ^ SEED, 0x586dcd208f7cd3fdn ^ SEED];
  let [first, second] = [0x87c37b91114253d5n, 0x4cf5ad432745937fn];
  for (let start = 0; start < bytes.length; start += BLOCK_BYTES) {
    const isWhole = start + BLOCK_BYTES <= bytes.length;
    low = wrap((low ^ (rotate(wrap(lane(bytes, start, isWhole) * first), 23n) * second)) + high);
    high = (rotate(high, 41n) ^ (rotate(wrap(lane(bytes, start + 8, isWhole) * second), 23n) * first)) + low;
    [low, high] = [wrap(low * 3n + 0x52dce729n), wrap(high * 3n + 0x38495ab5n)];
    [first, second] = [wrap(first * 5n + 0x7b7d159cn), wrap(second * 5n + 0x6bce6396n)];
  }
  high ^= BigInt(bytes.length);
  return Number(BigInt.asIntN(32, (avalanche(low + high) + avalanche(low + 2n * high)) >> 32n));
}
