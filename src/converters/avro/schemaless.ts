import { Float, type Value } from '../../api/index.js';
import { converterError } from '../common/error-codes.js';
import { describeValue } from '../common/failures.js';
import type { Output } from '../common/output.js';
import * as binary from './binary.js';
import { readBlocks, readBytes, readInt, readLong, readString, type Tap } from './input.js';
import { NAMESPACE } from './names.js';

const FIELDS = ['boolean', 'bytes', 'double', 'float', 'int', 'long', 'string', 'array', 'map'] as const;
type AnythingField = (typeof FIELDS)[number];

const MAX_DEPTH = 500;
const ENTRY = {
  type: 'record',
  name: 'MapEntry',
  fields: ['key', 'value'].map((name) => ({ name, type: 'Anything' })),
};

function typeOf(field: AnythingField): unknown {
  return field === 'array' || field === 'map' ? { type: 'array', items: field === 'map' ? ENTRY : 'Anything' } : field;
}

/** The record that holds a value with no schema, in the one field for its type. */
export const ANYTHING = JSON.stringify({
  type: 'record',
  name: 'Anything',
  namespace: NAMESPACE,
  fields: FIELDS.map((name) => ({ name, type: ['null', typeOf(name)], default: null })),
});

function fieldFor(value: Value): AnythingField | null {
  if (value === null) return null;
  if (typeof value === 'boolean') return 'boolean';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'bigint') return 'long';
  if (typeof value === 'number') return Number.isSafeInteger(value) ? 'long' : 'double';
  if (value instanceof Float) return value.bits === 32 ? 'float' : 'double';
  if (value instanceof Uint8Array) return 'bytes';
  if (value instanceof Map) return 'map';
  if (Array.isArray(value)) return 'array';
  throw converterError.WRONG_CONVERTER_TYPE(`Avro cannot hold ${describeValue(value)} that has no schema`);
}

function writeField(out: Output, field: AnythingField, value: Value): void {
  if (typeof value === 'boolean') out.byte(value ? 1 : 0);
  else if (typeof value === 'string') binary.writeString(out, value);
  else if (field === 'long') binary.writeLong(out, BigInt(value as number | bigint));
  else if (typeof value === 'number') binary.writeFloat(out, value, 64);
  else if (value instanceof Float) binary.writeFloat(out, value.value, value.bits);
  else if (value instanceof Uint8Array) binary.writeBytes(out, value);
  else {
    const groups: Value[][] = value instanceof Map ? [...value] : (value as Value[]).map((item) => [item]);
    if (groups.length > 0) binary.writeInteger(out, groups.length);
    for (const group of groups) for (const item of group) writeAnything(out, item);
    out.byte(0);
  }
}

export function writeAnything(out: Output, value: Value): void {
  const own = fieldFor(value);
  for (const field of FIELDS) {
    out.byte(field === own ? 2 : 0);
    if (field === own) writeField(out, field, value);
  }
}

const READERS: Record<AnythingField, (tap: Tap, depth: number) => Value> = {
  boolean: (tap) => tap.readBoolean(),
  bytes: readBytes,
  double: (tap) => new Float(tap.readDouble(), 64),
  float: (tap) => new Float(tap.readFloat(), 32),
  int: (tap) => readInt(tap),
  long: readLong,
  string: readString,
  array: (tap, depth) => readBlocks(tap, () => readAnything(tap, depth)),
  map: (tap, depth) => new Map(readBlocks(tap, () => [readAnything(tap, depth), readAnything(tap, depth)] as const)),
};

export function readAnything(tap: Tap, depth = 0): Value {
  if (depth > MAX_DEPTH) throw converterError.UNREADABLE_MESSAGE(`it is nested more than ${MAX_DEPTH} deep`);
  let value: Value = null;
  for (const field of FIELDS) if (readInt(tap, 0, 1) === 1) value = READERS[field](tap, depth + 1);
  return value;
}
