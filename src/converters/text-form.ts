import { formatJavaNumber, isNumeric, javaDateMillis, type Schema, Struct, type Value } from '../api/index.js';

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
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64');
  if (value === null || typeof value === 'boolean') return String(value);
  if (isNumeric(value)) {
    const millis = typeof value === 'object' ? null : javaDateMillis(schema, value);
    return millis === null ? formatJavaNumber(value, schema) : form.date(millis);
  }
  if (value instanceof Struct) return form.struct(value);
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
