import {
  Decimal,
  decimalScale,
  Float,
  LogicalName,
  type MapSchema,
  PlainStruct,
  type Schema,
  type StructSchema,
  type Value,
} from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { parseFloat32 } from '../../api/values.js';
import { atScale, inJavaHashMapOrder, parseJavaDecimal } from '../../java/index.js';
import { type Json, JsonNumber } from '../../support/json.js';
import { converterError, mismatchError } from '../common/error-codes.js';
import { describeSchema, inField } from '../common/failures.js';
import { rangeOf } from '../common/schema-layout.js';

export type ValueReader = (json: Json) => Value;

/** Gives undefined for JSON that is not of its type. */
type TypeReader = (json: Exclude<Json, null>) => Value | undefined;

/** A decimal text of up to 15 digits survives a double, and any integer that short is safe. */
const SURELY_EXACT_LENGTH = 15;
const SURELY_INT64_LENGTH = 18;
const NON_FINITE: readonly Json[] = ['NaN', 'Infinity', '-Infinity'];

function describeJson(json: Json): string {
  if (json instanceof JsonNumber) return 'a number';
  if (json instanceof Map) return 'an object';
  return Array.isArray(json) ? 'an array' : `a ${typeof json}`;
}

/** Compiles a reader that refuses a value of another type, where Java would read 0, false or null. */
export function valueReader(schema: Schema, useDefaults: boolean): ValueReader {
  const read = typeReader(schema, (part) => valueReader(part, useDefaults));
  const fallback = valueForNull(schema, useDefaults);
  return (json) => {
    if (json === null) {
      if (fallback !== null || schema.optional) return fallback;
      throw mismatchError(`the value is null or missing, but the schema requires ${describeSchema(schema)}`);
    }
    const value = read(json);
    if (value !== undefined) return value;
    throw mismatchError(
      `the schema says ${describeSchema(schema)}, but the payload holds ${describeJson(json)} that is not one`,
    );
  };
}

function typeReader(schema: Schema, partReader: (part: Schema) => ValueReader): TypeReader {
  switch (schema.type) {
    case 'boolean':
    case 'string': {
      const isText = schema.type === 'string';
      return (json) => ((isText ? typeof json === 'string' : typeof json === 'boolean') ? (json as Value) : undefined);
    }
    case 'float32':
      return (json) => readFloat(json, parseFloat32);
    case 'float64':
      return (json) => readFloat(json, Number);
    case 'int64':
      return readLong;
    case 'bytes':
      return schema.name === LogicalName.decimal ? decimalReader(decimalScale(schema)) : readBase64;
    case 'array': {
      const readItem = partReader(schema.items);
      return (json) => (Array.isArray(json) ? json.map(readItem) : undefined);
    }
    case 'map':
      return mapReader(schema, partReader(schema.keys), partReader(schema.values));
    case 'struct':
      return structReader(
        schema,
        schema.fields.map((field) => partReader(field.schema)),
      );
    default:
      return integerReader(...rangeOf(schema));
  }
}

function readFloat(json: Json, parse: (text: string) => number): number | undefined {
  if (json instanceof JsonNumber) return parse(json.text);
  return NON_FINITE.includes(json) ? Number(json) : undefined;
}

function readLong(json: Json): bigint | undefined {
  if (!(json instanceof JsonNumber)) return undefined;
  if (json.isInteger && json.text.length <= SURELY_INT64_LENGTH) return BigInt(json.text);
  const decimal = json.isInteger ? null : parseJavaDecimal(json.text);
  const whole = json.isInteger ? BigInt(json.text) : decimal ? atScale(decimal, 0)?.unscaled : undefined;
  return whole !== undefined && BigInt.asIntN(64, whole) === whole ? whole : undefined;
}

function integerReader(min: number, max: number): TypeReader {
  return (json) => {
    const value = Number(json instanceof JsonNumber && json.isInteger ? json.text : readLong(json));
    return value >= min && value <= max ? value | 0 : undefined;
  };
}

function readBase64(json: Json): Uint8Array | undefined {
  if (typeof json !== 'string') return undefined;
  const text = json.replace(/\s+/g, '');
  const bytes = Buffer.from(text, 'base64');
  // Node skips what is not Base64, which shows in the length.
  return text.length % 4 === 0 && bytes.length === Buffer.byteLength(text, 'base64') ? bytes : undefined;
}

function decimalReader(scale: number): TypeReader {
  return (json) => {
    if (json instanceof JsonNumber) {
      const decimal = parseJavaDecimal(json.text);
      return decimal ? (atScale(decimal, scale) ?? decimal) : undefined;
    }
    const bytes = readBase64(json);
    return bytes?.length ? Decimal.fromBytes(bytes, scale) : undefined;
  };
}

function mapReader(schema: MapSchema, readKey: ValueReader, readValue: ValueReader): TypeReader {
  return (json) => {
    const pairs = schema.keys.type === 'string' ? json instanceof Map && json : Array.isArray(json) && json;
    if (!pairs) return undefined;
    const map = new Map<Value, Value>();
    for (const pair of pairs) {
      if (!Array.isArray(pair) || pair.length !== 2) return undefined;
      map.set(readKey(pair[0] ?? null), readValue(pair[1] ?? null));
    }
    return inJavaHashMapOrder(map);
  };
}

function structReader(schema: StructSchema, readers: readonly ValueReader[]): TypeReader {
  const members = schema.fields.map(({ name }, index) => ({ name, read: readers[index] as ValueReader }));
  return (json) => {
    if (!(json instanceof Map)) return undefined;
    const values: Value[] = [];
    try {
      for (const { name, read } of members) values.push(read(json.get(name) ?? null));
    } catch (error) {
      throw inField(error, schema, values.length);
    }
    return new PlainStruct(schema, values);
  };
}

export function readSchemaless(json: Json): Value {
  if (json instanceof JsonNumber) return readNumber(json);
  if (Array.isArray(json)) return json.map(readSchemaless);
  if (!(json instanceof Map)) return json;
  const map = new Map<Value, Value>();
  for (const [name, member] of json) map.set(name, readSchemaless(member));
  return inJavaHashMapOrder(map);
}

/** An int64 or a float64 as in Java, but a Decimal where those would change the number. */
function readNumber(json: JsonNumber): Value {
  const { text, isInteger } = json;
  const isShort = text.length <= SURELY_EXACT_LENGTH;
  if (isInteger) return isShort ? Number(text) || 0 : (readLong(json) ?? new Decimal(BigInt(text), 0));
  const double = Number(text);
  if (!isShort || /e/i.test(text)) {
    const exact = parseJavaDecimal(text);
    if (!exact) throw converterError.UNREADABLE_MESSAGE('a number is too large or too small to hold');
    const rounded = parseJavaDecimal(String(double));
    if (!rounded || atScale(rounded, exact.scale)?.unscaled !== exact.unscaled) return exact;
  }
  return Number.isInteger(double) ? new Float(double, 64) : double;
}
