import { ConnectError } from '../api/index.js';

export type Charset = (text: string) => Uint8Array;

const LONE_SURROGATES = /\p{Surrogate}/gu;

/** Java writes a question mark for what a byte charset cannot hold. */
export const utf8: Charset = (text) => Buffer.from(text.replace(LONE_SURROGATES, '?'));
const latin1: Charset = (text) => Buffer.from(text.replace(/[\u{100}-\u{10ffff}]/gu, '?'), 'latin1');
const ascii: Charset = (text) => Buffer.from(text.replace(/\P{ASCII}/gu, '?'), 'latin1');
const utf16le = (text: string): Buffer => Buffer.from(text.replace(LONE_SURROGATES, '\ufffd'), 'utf16le');
const utf16be: Charset = (text) => utf16le(text).swap16();
const utf16: Charset = (text) => utf16be(text === '' ? '' : `\ufeff${text}`);

/** The six that every JVM has, by their names and common aliases without punctuation. */
const CHARSETS = new Map<string, Charset>([
  ['utf8', utf8],
  ['iso88591', latin1],
  ['latin1', latin1],
  ['usascii', ascii],
  ['ascii', ascii],
  ['utf16', utf16],
  ['utf16be', utf16be],
  ['utf16le', utf16le],
]);

export function charsetNamed(name: string): Charset {
  const charset = CHARSETS.get(name.toLowerCase().replace(/[-_]/g, ''));
  if (charset) return charset;
  throw new ConnectError('Penstock writes only UTF-8, ISO-8859-1, US-ASCII, UTF-16, UTF-16BE and UTF-16LE');
}
