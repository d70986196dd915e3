import { Decimal, Float, type Schema, Struct, type Value } from 'penstock/api';
import { formatJavaFloat } from '#src/java/index.js';
import { VARIABLE_SCALE_DECIMAL } from './types.js';

const NEEDS_ESCAPE = /["\\]/;

export const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** As an element of a Postgres array or hstore. */
export function quoted(text: string | null): string {
  if (text === null) return 'NULL';
  return NEEDS_ESCAPE.test(text) ? `"${text.replace(/["\\]/g, '\\$&')}"` : `"${text}"`;
}

export const arrayLiteral = (elements: readonly (string | null)[]): string => `{${elements.map(quoted).join(',')}}`;

/** With no exponent, which an integer column would refuse. */
export function decimalText({ unscaled, scale }: Decimal): string {
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

export const numberText = (value: number): string => (Object.is(value, -0) ? '-0' : String(value));

/** The text of a number of any kind, or null for another value. */
export function numericText(schema: Schema | null, value: Value): string | null {
  if (typeof value === 'number') return schema?.type === 'float32' ? formatJavaFloat(value) : numberText(value);
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Decimal) return decimalText(value);
  if (value instanceof Float) return value.bits === 32 ? formatJavaFloat(value.value) : numberText(value.value);
  if (!(value instanceof Struct) || value.schema.name !== VARIABLE_SCALE_DECIMAL) return null;
  return decimalText(Decimal.fromBytes(value.get('value') as Uint8Array, value.get('scale') as number));
}

/** Numbers keep every digit, and bytes are in Base64. */
export function jsonText(schema: Schema | null, value: Value): string {
  const number = numericText(schema, value);
  if (number !== null) return /\d$/.test(number) ? number : `"${number}"`;
  if (value instanceof Uint8Array) return `"${bufferOf(value).toString('base64')}"`;
  if (Array.isArray(value)) {
    return `[${value.map((item) => jsonText(schema?.type === 'array' ? schema.items : null, item)).join(',')}]`;
  }
  if (value instanceof Struct) {
    return jsonObject(value.schema.fields.map((field, index) => [field.name, jsonText(field.schema, value.at(index))]));
  }
  if (!(value instanceof Map)) return JSON.stringify(value);
  const values = schema?.type === 'map' ? schema.values : null;
  return jsonObject(
    [...value].map(([key, member]) => [typeof key === 'string' ? key : jsonText(null, key), jsonText(values, member)]),
  );
}

function jsonObject(members: readonly (readonly [name: string, json: string])[]): string {
  return `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Postgres's text for a point, a line, a circle or a PostGIS value. */
export function geometryText(shape: Struct, type: string): string {
  const numbers = (...names: string[]): string => names.map((name) => numberText(shape.get(name) as number)).join(',');
  if (type.startsWith('point')) return `(${numbers('x', 'y')})`;
  if (type.startsWith('line')) return `{${numbers('a', 'b', 'c')}}`;
  if (type.startsWith('circle'))
    return `<${geometryText(shape.get('center') as Struct, 'point')},${numbers('radius')}>`;
  const [srid, wkb] = [shape.get('srid'), shape.get('wkb')];
  return (srid === null ? '' : `SRID=${srid};`) + (wkb instanceof Uint8Array ? bufferOf(wkb).toString('hex') : '');
}
