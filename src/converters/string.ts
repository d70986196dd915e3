import { isAscii, isUtf8 } from 'node:buffer';
import { type ConverterPlugin, schemas, setting } from '../api/index.js';
import { javaToString } from '../java/index.js';
import { asBuffer } from '../support/bytes.js';
import { commonError } from '../support/error-codes.js';
import { diagnose, unreadable } from './common/failures.js';
import { converterSettings } from './common/settings.js';

interface Charset {
  encode(text: string): Uint8Array;
  /** Null if the bytes are not valid, where Java would put U+FFFD in their place. */
  decode(bytes: Buffer): string | null;
}

const LONE_SURROGATES = /\p{Surrogate}/gu;

/** Java writes a question mark for what a byte charset cannot hold. */
export const utf8: Charset = {
  encode: (text) => Buffer.from(text.replace(LONE_SURROGATES, '?')),
  decode: (bytes) => (isUtf8(bytes) ? bytes.toString() : null),
};

const latin1: Charset = {
  encode: (text) => Buffer.from(text.replace(/[\u{100}-\u{10ffff}]/gu, '?'), 'latin1'),
  decode: (bytes) => bytes.toString('latin1'),
};

const ascii: Charset = {
  encode: (text) => Buffer.from(text.replace(/\P{ASCII}/gu, '?'), 'latin1'),
  decode: (bytes) => (isAscii(bytes) ? bytes.toString('latin1') : null),
};

const littleEndian = (text: string): Buffer => Buffer.from(text.replace(LONE_SURROGATES, '\ufffd'), 'utf16le');

const utf16le: Charset = {
  encode: littleEndian,
  decode(bytes) {
    const text = bytes.toString('utf16le');
    return bytes.length % 2 === 0 && text.search(LONE_SURROGATES) < 0 ? text : null;
  },
};

const utf16be: Charset = {
  encode: (text) => littleEndian(text).swap16(),
  decode: (bytes) => (bytes.length % 2 === 0 ? utf16le.decode(Buffer.from(bytes).swap16()) : null),
};

const utf16: Charset = {
  encode: (text) => utf16be.encode(text === '' ? '' : `\ufeff${text}`),
  decode: (bytes) =>
    (bytes[0] === 0xff && bytes[1] === 0xfe ? utf16le : utf16be).decode(bytes)?.replace(/^\ufeff/, '') ?? null,
};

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

function charsetNamed(name: string): Charset {
  const charset = CHARSETS.get(name.toLowerCase().replace(/[-_]/g, ''));
  if (charset) return charset;
  throw commonError.INVALID_SETTING('Penstock knows only UTF-8, ISO-8859-1, US-ASCII, UTF-16, UTF-16BE and UTF-16LE');
}

const OPTIONAL_STRING = schemas.primitive('string', { optional: true });

const settings = converterSettings({
  'converter.encoding': setting
    .string({
      default: 'UTF-8',
      importance: 'HIGH',
      displayName: 'Encoding',
      doc: 'The character set to write and read: UTF-8, ISO-8859-1, US-ASCII, UTF-16, UTF-16BE or UTF-16LE.',
    })
    .map(charsetNamed),
});

export const stringConverter: ConverterPlugin = {
  settings,
  create(config, role) {
    const { encode, decode } = settings.read(config)['converter.encoding'];
    return {
      encoder: (_topic, schema) => (value) => (value === null ? null : encode(javaToString(schema, value))),
      decode(topic, bytes) {
        const value = bytes && decode(asBuffer(bytes));
        if (bytes === null || value !== null) return { schema: OPTIONAL_STRING, value };
        const advice = `${diagnose(asBuffer(bytes), role)}, or change ${role}.converter.converter.encoding`;
        throw unreadable('StringConverter', role, topic, `it is not text in that character set. ${advice}`);
      },
    };
  },
};
