import { createHash } from 'node:crypto';
import { schemas, type Value } from 'penstock/api';
import {
  type CodecContext,
  decodeText,
  fromText,
  type PgCodec,
  placeholderNumbers,
  placeholderOf,
  reportLoss,
  unreadable,
  unrepresentable,
} from './codec.js';

type Elements = (string | null)[];

/** Reads the text in double quotes that opens at `start`, as arrays and hstore write it. Null if there is none. */
export function readQuoted(text: string, start: number): { value: string; end: number } | null {
  if (text[start] !== '"') return null;
  let value = '';
  let from = start + 1;
  for (let at = from; at < text.length; at++) {
    const character = text[at];
    if (character === '"') return { value: value + text.slice(from, at), end: at + 1 };
    if (character !== '\\') continue;
    value += text.slice(from, at);
    from = ++at;
  }
  return null;
}

function readBare(text: string, start: number, delimiter: string): { value: string | null; end: number } | null {
  const next = text.indexOf(delimiter, start);
  const end = next < 0 ? text.length - 1 : next;
  const value = text.slice(start, end);
  if (value === '' || /["\\{}]/.test(value)) return null;
  return { value: value === 'NULL' ? null : value, end };
}

/** The elements of an array as Postgres writes it, or null for any other text. */
export function parseArray(text: string, delimiter = ','): Elements | 'nested' | null {
  const opening = /^(?:(?:\[-?\d+:-?\d+\])+=)?\{/.exec(text)?.[0];
  if (!opening || !text.endsWith('}')) return null;
  if (text[opening.length] === '{') return 'nested';
  const elements: Elements = [];
  const last = text.length - 1;
  if (opening.length === last) return elements;
  for (let at = opening.length; ; at++) {
    const element = readQuoted(text, at) ?? readBare(text, at, delimiter);
    if (!element) return null;
    elements.push(element.value);
    at = element.end;
    if (at === last) return elements;
    if (text[at] !== delimiter) return null;
  }
}

/** The version 3 UUID of a name, with no namespace. */
function nameUuid(name: Buffer): string {
  const hash = createHash('md5').update(name).digest();
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x30, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

function unavailableArray(context: CodecContext, element: PgCodec): Value[] | undefined {
  const placeholder = placeholderOf(context);
  const { type, name } = element.schema;
  if (name === 'io.debezium.data.Uuid') return [nameUuid(placeholder)];
  if (element.unavailable !== undefined) return [element.unavailable];
  if (type === 'string') return [placeholder.toString()];
  if (type === 'int64') return placeholderNumbers(context).map(BigInt);
  return /^(int|float)/.test(type) ? placeholderNumbers(context) : undefined;
}

export function arrayCodec(
  context: CodecContext,
  element: PgCodec,
  delimiter: string,
  elements: 'optional' | 'required',
): PgCodec {
  const optional = elements === 'optional' || element.schema.optional;
  const decode = (text: string | null): Value => {
    if (text !== null) return decodeText(element, text);
    if (optional) return null;
    throw unrepresentable(
      context,
      'an array with a NULL in it, which its schema allows only while include.unknown.datatypes is unset',
    );
  };
  return {
    schema: schemas.array({ ...element.schema, optional }),
    emit: fromText((text) => {
      const parsed = parseArray(text, delimiter) ?? unreadable(context, 'an array');
      if (parsed === 'nested') throw unrepresentable(context, 'an array of more than one dimension');
      if (text[0] === '[') reportLoss(context, 'an array whose first index is not 1');
      return parsed.map(decode);
    }),
    zero: [],
    unavailable: unavailableArray(context, element),
  };
}

/** For int2vector and oidvector, whose elements are written with spaces between. */
export function spacedArrayCodec(element: PgCodec): PgCodec {
  const emit = fromText((text) => (text.match(/\S+/g) ?? []).map((each) => decodeText(element, each)));
  return { schema: schemas.array(element.schema), emit, zero: [] };
}
