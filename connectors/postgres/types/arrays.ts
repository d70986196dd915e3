import { createHash } from 'node:crypto';
import { schemas, type Value } from 'penstock/api';
import { type Codec, decodeText, fromText, type Site, unrepresentable } from './codec.js';

/** The elements of an array as Postgres writes it, or null if it has more than one dimension. */
export function parseArray(text: string): (string | null)[] | null {
  const elements: (string | null)[] = [];
  // Bounds such as [2:3]= may come first.
  let at = text.indexOf('{') + 1;
  if (text[at] === '{') return null;
  while (at < text.length - 1) {
    if (text[at] === '"') {
      const start = ++at;
      while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
      elements.push(text.slice(start, at).replace(/\\(.)/gs, '$1'));
      at += 2;
    } else {
      const comma = text.indexOf(',', at);
      const element = text.slice(at, comma < 0 ? -1 : comma);
      elements.push(element === 'NULL' ? null : element);
      at += element.length + 1;
    }
  }
  return elements;
}

/** The version 3 UUID of a name, with no namespace. */
function nameUuid(name: Buffer): string {
  const hash = createHash('md5').update(name).digest();
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x30, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

function unavailableArray(site: Site, element: Codec): Value[] | undefined {
  const placeholder = site.settings['unavailable.value.placeholder'];
  const { type, name } = element.schema;
  if (name === 'io.debezium.data.Uuid') return [nameUuid(placeholder)];
  if (element.unavailable !== undefined) return [element.unavailable];
  if (type === 'string') return [placeholder.toString()];
  if (type === 'int64') return [...placeholder].map(BigInt);
  return /^(int|float)/.test(type) ? [...placeholder] : undefined;
}

export function arrayCodec(site: Site, element: Codec, elements: 'optional' | 'required'): Codec {
  const optional = elements === 'optional';
  const decode = (text: string | null): Value => {
    if (text !== null) return decodeText(element, text);
    if (optional) return null;
    throw unrepresentable(site, 'an array with a NULL in it, which its schema does not allow');
  };
  return {
    schema: schemas.array({ ...element.schema, optional }),
    emit: fromText((text) => {
      const parsed = parseArray(text);
      if (!parsed) throw unrepresentable(site, 'an array of more than one dimension');
      return parsed.map(decode);
    }),
    zero: [],
    unavailable: unavailableArray(site, element),
  };
}
