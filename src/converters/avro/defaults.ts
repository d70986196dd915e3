import { Decimal, decimalScale, LogicalName, PlainStruct, type Schema, Struct, type Value } from '../../api/index.js';
import { formatJavaDouble, formatJavaFloat } from '../../java/index.js';
import { type Json, JsonNumber } from '../../support/json.js';
import { unsupportedSchema } from '../common/error-codes.js';
import { describeSchema } from '../common/failures.js';
import type { AvroShape } from './shapes.js';

/** The values within a container, each with its shape. */
function membersOf({ parts }: AvroShape, value: Value): [AvroShape, Value][] {
  const [first, second] = parts as [AvroShape, AvroShape];
  if (value instanceof Struct) return parts.map((part, index) => [part, value.at(index)]);
  if (Array.isArray(value)) return value.map((item) => [first, item]);
  if (!(value instanceof Map)) return [];
  return [...value].flatMap(([key, item]): [AvroShape, Value][] => [
    [first, key],
    [second, item],
  ]);
}

/** Avro takes a field's default only from the first branch of a union. */
export function isAvroDefault(shape: AvroShape, value: Value): boolean {
  if (value === null) return shape.nullTag === 0;
  if (shape.nullTag === 0 || shape.kind === 'union') return false;
  if (typeof value === 'number') return Number.isFinite(value);
  return membersOf(shape, value).every(([part, member]) => isAvroDefault(part, member));
}

function numberJson({ kind }: AvroShape, value: number | bigint): Json {
  if (kind === 'integer') return new JsonNumber(String(value), true);
  if (!Number.isFinite(value)) return String(value);
  return new JsonNumber(kind === 'float32' ? formatJavaFloat(Number(value)) : formatJavaDouble(Number(value)), false);
}

export function defaultJson(shape: AvroShape, value: Value): Json {
  const [first, second] = shape.parts as [AvroShape, AvroShape];
  if (typeof value === 'number' || typeof value === 'bigint') return numberJson(shape, value);
  if (value instanceof Decimal) return defaultJson(shape, shape.decimalBytes(value));
  if (value instanceof Uint8Array) return Buffer.from(value).toString('latin1');
  if (Array.isArray(value)) return value.map((item) => defaultJson(first, item));
  if (value instanceof Struct) {
    return new Map(
      value.schema.fields.map(({ name }, at) => [name, defaultJson(shape.parts[at] as AvroShape, value.at(at))]),
    );
  }
  if (!(value instanceof Map)) return value as Json;
  if (shape.hasStringKeys) return new Map([...value].map(([key, item]) => [key, defaultJson(second, item)]));
  return [...value].map(
    ([key, item]) => new Map(Object.entries({ key: defaultJson(first, key), value: defaultJson(second, item) })),
  );
}

function scalarDefault(schema: Schema, json: Json): Value | undefined {
  const { type } = schema;
  if (typeof json === 'boolean') return type === 'boolean' ? json : undefined;
  if (type === 'string') return typeof json === 'string' ? json : undefined;
  if (type === 'bytes' && typeof json === 'string') {
    const bytes = Buffer.from(json, 'latin1');
    return schema.name === LogicalName.decimal ? Decimal.fromBytes(bytes, decimalScale(schema)) : bytes;
  }
  const text = json instanceof JsonNumber ? json.text : json;
  if (typeof text !== 'string') return undefined;
  if (type === 'float32') return Math.fround(Number(text));
  if (type === 'float64') return Number(text);
  if (!type.startsWith('int') || !/^-?\d+$/.test(text)) return undefined;
  return type === 'int64' ? BigInt(text) : Number(text);
}

export function readDefault(schema: Schema, json: Json | undefined): Value {
  if (json === null || json === undefined) return null;
  if (schema.type === 'array' && Array.isArray(json)) return json.map((item) => readDefault(schema.items, item));
  if (schema.type === 'struct' && json instanceof Map) {
    return new PlainStruct(
      schema,
      schema.fields.map((field) => readDefault(field.schema, json.get(field.name))),
    );
  }
  if (schema.type === 'map' && (json instanceof Map || Array.isArray(json))) {
    const pairs =
      json instanceof Map
        ? [...json]
        : json.map((entry) => (entry instanceof Map ? [entry.get('key'), entry.get('value')] : []));
    return new Map(pairs.map(([key, item]) => [readDefault(schema.keys, key), readDefault(schema.values, item)]));
  }
  const value = scalarDefault(schema, json);
  if (value === undefined)
    throw unsupportedSchema(`A default in the Avro schema is not of type ${describeSchema(schema)}`);
  return value;
}
