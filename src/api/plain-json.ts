import type { Schema } from './schema.js';
import { Struct } from './struct.js';
import { Decimal, Float, type Value } from './values.js';

export type PlainJson = null | boolean | number | string | PlainJson[] | { [name: string]: PlainJson };

const VARIABLE_DECIMAL = 'io.debezium.data.VariableScaleDecimal';
const MAX_FLOAT32_DIGITS = 9;
/** Postgres's numeric has at most 131,072 digits. Beyond that an exponent keeps the text short. */
const MAX_PLAIN_SCALE = 131_072;

function decimalText({ unscaled, scale }: Decimal): string {
  if (Math.abs(scale) > MAX_PLAIN_SCALE) return `${unscaled}e${-scale}`;
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const sign = unscaled < 0n ? '-' : '';
  const digits = String(unscaled)
    .slice(sign.length)
    .padStart(scale + 1, '0');
  return `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** A float32 is given with the digits that it was written with, such as 4.1 for 4.099999904632568. */
function plainFloat(value: number, isFloat32: boolean): number | string {
  if (!Number.isFinite(value)) return String(value);
  for (let digits = 1; isFloat32 && digits <= MAX_FLOAT32_DIGITS; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === Math.fround(value)) return short;
  }
  return value;
}

function plainStruct(struct: Struct): PlainJson {
  const { name, fields } = struct.schema;
  const [scale, bytes] = name === VARIABLE_DECIMAL ? [struct.at(0), struct.at(1)] : [];
  if (bytes instanceof Uint8Array && typeof scale === 'number') return decimalText(Decimal.fromBytes(bytes, scale));
  return Object.fromEntries(fields.map((field, index) => [field.name, toPlainJson(struct.at(index), field.schema)]));
}

function plainMap(map: ReadonlyMap<Value, Value>, schema: Schema | null): PlainJson {
  const { keys = null, values = null } = schema?.type === 'map' ? schema : {};
  const entries = [...map].map(([key, value]) => [toPlainJson(key, keys), toPlainJson(value, values)]);
  const hasTextKeys = (keys?.type ?? 'string') === 'string' && [...map.keys()].every((key) => typeof key === 'string');
  return hasTextKeys ? Object.fromEntries(entries) : entries;
}

/**
 * Turns any key, value or header into what `JSON.stringify` takes, and loses no digit.
 *
 * A struct, and a map whose keys are text, become objects. Any other map becomes a list of pairs. An int64 is a number
 * where that is exact, and otherwise text. A decimal is always text, such as `"17.13"`, and so are NaN and the
 * infinities. Bytes become base64. Dates and times keep the number or text that their schema gives them.
 */
export function toPlainJson(value: Value, schema: Schema | null = null): PlainJson {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === 'number') return plainFloat(value, schema?.type === 'float32');
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Struct) return plainStruct(value);
  if (value instanceof Decimal) return decimalText(value);
  if (value instanceof Float) return plainFloat(value.value, value.bits === 32);
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (Array.isArray(value))
    return value.map((item) => toPlainJson(item, schema?.type === 'array' ? schema.items : null));
  return plainMap(value as ReadonlyMap<Value, Value>, schema);
}
