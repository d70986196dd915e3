// Values in forms that are only good for comparing them.
import { hash } from 'node:crypto';
import { Decimal, Float, Struct, type Value } from '../api/index.js';

/** A longer value is compared by its digest. */
const MAX_FINGERPRINT_LENGTH = 28;

export type RowFields = ReadonlyMap<Value, Value>;

export function fieldsOf(value: Value): RowFields | null {
  if (value instanceof Struct) return new Map(value.schema.fields.map(({ name }, index) => [name, value.at(index)]));
  return value instanceof Map ? value : null;
}

/** Like JSON, and the same for equal values whatever their schemas and the order of their fields. */
export function textOf(value: Value): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (value === null || typeof value !== 'object') return String(value);
  if (value instanceof Float) return String(value.value);
  if (value instanceof Decimal) return value.scale === 0 ? `${value.unscaled}` : `${value.unscaled}e${-value.scale}`;
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString('base64')}"`;
  const fields = fieldsOf(value);
  if (!fields) return `[${(value as readonly Value[]).map(textOf)}]`;
  return `{${[...fields].map(([name, field]) => `${textOf(name)}:${textOf(field)}`).sort()}}`;
}

/** A short text that differs between values that do. */
export function fingerprint(value: Value): string {
  const text = textOf(value);
  return text.length > MAX_FINGERPRINT_LENGTH ? `#${hash('sha1', text, 'base64url')}` : text;
}
