import { schemas, type Value } from 'penstock/api';
import { javaHashMapOrder } from '#src/java/index.js';
import { readQuoted } from './arrays.js';
import { type CodecContext, fromText, type PgCodec, placeholderOf, semantic, unreadable } from './codec.js';

type Pairs = Map<string, string | null>;

const MAP = schemas.map(schemas.primitive('string'), schemas.primitive('string', { optional: true }));

/** Reads `"key"=>"value", "key"=>NULL`. Null for any other text. */
export function parseHstore(text: string): Pairs | null {
  const pairs: Pairs = new Map();
  if (text === '') return pairs;
  for (let at = 0; ; at += 2) {
    const key = readQuoted(text, at);
    if (!key || !text.startsWith('=>', key.end)) return null;
    at = key.end + 2;
    const value = text.startsWith('NULL', at) ? { value: null, end: at + 4 } : readQuoted(text, at);
    if (!value) return null;
    pairs.set(key.value, value.value);
    at = value.end;
    if (at === text.length) return pairs;
    if (!text.startsWith(', ', at)) return null;
  }
}

function inJavaOrder(pairs: Pairs): Pairs {
  return new Map(javaHashMapOrder([...pairs.keys()]).map((key) => [key, pairs.get(key) ?? null]));
}

/** As Jackson writes to a string, which differs from JavaScript in the case of hex digits. */
function quote(text: string | null): string {
  return JSON.stringify(text).replace(/\\(?:u(.{4})|.)/g, (all, hex?: string) =>
    hex ? `\\u${hex.toUpperCase()}` : all,
  );
}

function asJson(pairs: Pairs): string {
  return `{${Array.from(pairs, ([key, value]) => `${quote(key)}:${quote(value)}`).join(',')}}`;
}

export function hstoreCodec(context: CodecContext): PgCodec {
  const isJson = context.settings['hstore.handling.mode'] === 'json';
  const present = (pairs: Pairs): Value => (isJson ? asJson(pairs) : pairs);
  const placeholder = placeholderOf(context).toString();
  return {
    schema: isJson ? semantic('string', 'data.Json') : MAP,
    emit: fromText((text) => present(inJavaOrder(parseHstore(text) ?? unreadable(context, 'an hstore')))),
    zero: present(new Map()),
    unavailable: present(new Map([[placeholder, placeholder]])),
  };
}
