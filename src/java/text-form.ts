import type { Schema } from '../api/schema.js';
import type { Struct } from '../api/struct.js';
import type { Value } from '../api/values.js';
import { asBuffer } from '../support/bytes.js';
import { formatJavaDate, javaDateMillis } from './dates.js';
import { formatJavaNumber, isNumeric } from './numbers.js';

/** What sets one of Java's ways to print a value apart from another. */
export interface TextForm {
  date(millis: bigint): string;
  /** A string or Base64 inside a list, map or struct. */
  embedded(text: string): string;
  struct(struct: Struct): string;
  readonly separator: string;
  readonly assignment: string;
}

/** The text of a value that stands alone. */
export function textOf(form: TextForm, schema: Schema | null, value: Value): string {
  if (typeof value === 'string') return value;
  if (value instanceof Uint8Array) return asBuffer(value).toString('base64');
  if (value === null || typeof value === 'boolean') return String(value);
  if (isNumeric(value)) {
    const millis = typeof value === 'object' ? null : javaDateMillis(schema, value);
    return millis === null ? formatJavaNumber(value, schema) : form.date(millis);
  }
  if ('schema' in value) return form.struct(value);
  if ('length' in value) {
    const items = schema?.type === 'array' ? schema.items : null;
    return `[${value.map((item) => embeddedTextOf(form, items, item)).join(form.separator)}]`;
  }
  const { keys = null, values = null } = schema?.type === 'map' ? schema : {};
  const entries = [...value].map(
    ([key, item]) => embeddedTextOf(form, keys, key) + form.assignment + embeddedTextOf(form, values, item),
  );
  return `{${entries.join(form.separator)}}`;
}

export function embeddedTextOf(form: TextForm, schema: Schema | null, value: Value): string {
  const text = textOf(form, schema, value);
  return typeof value === 'string' || value instanceof Uint8Array ? form.embedded(text) : text;
}

const TO_STRING: TextForm = {
  date: formatJavaDate,
  embedded: (text) => text,
  separator: ', ',
  assignment: '=',
  struct(struct) {
    const members: string[] = [];
    for (const [index, { name, schema }] of struct.schema.fields.entries()) {
      const value = struct.at(index);
      if (value !== null) members.push(`${name}=${textOf(TO_STRING, schema, value)}`);
    }
    return `Struct{${members.join(',')}}`;
  },
};

/** Java's `String.valueOf`, except that bytes are Base64: Java prints the address of the array, which loses them. */
export function javaToString(schema: Schema | null, value: Value): string {
  return textOf(TO_STRING, schema, value);
}

/** Controls, the quote, the backslash and surrogates. */
const ESCAPED = /[^ !#-[\]-\ud7ff\ue000-\uffff]/g;

/** A JSON string as Jackson's UTF-8 writer spells it: upper-case hex, and a character above U+FFFF as two escapes. */
export function quoteJson(text: string): string {
  return `"${text.replace(ESCAPED, escapeUnit)}"`;
}

function escapeUnit(unit: string): string {
  const escaped = JSON.stringify(unit).slice(1, -1);
  return escaped.length === 2 ? escaped : `\\u${escaped.slice(2).toUpperCase()}`;
}
