import { DataError, Decimal, Float, type Schema, Struct, type Value } from '../api/index.js';

/** Names what a value is without showing it, since it may be private. */
export function describeValue(value: Value): string {
  if (value instanceof Uint8Array) return 'bytes';
  if (value instanceof Decimal) return 'a Decimal';
  if (value instanceof Float) return 'a float';
  if (value instanceof Struct) return 'a struct';
  if (value instanceof Map) return 'a map';
  if (Array.isArray(value)) return 'an array';
  return value === null ? 'null' : `a value of type ${typeof value}`;
}

export function describeSchema({ type, name }: Schema): string {
  return name === undefined ? type : `${name} (${type})`;
}

export function mismatch(schema: Schema, value: Value): DataError {
  return new DataError(`The schema says ${describeSchema(schema)}, but the record holds ${describeValue(value)}`);
}
