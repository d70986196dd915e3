import { isUtf8 } from 'node:buffer';
import { ConnectError } from './errors.js';

const MARKS: Readonly<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** The text of a config: UTF-8, or UTF-16 after a byte order mark. Only some formats may be Latin-1. */
export function decodeConfig(bytes: Uint8Array, { orLatin1 = false } = {}): string {
  const encoding = MARKS[Buffer.from(bytes.subarray(0, 2)).toString('hex')];
  const isUnicode = encoding !== undefined || isUtf8(bytes);
  const text = isUnicode
    ? new TextDecoder(encoding).decode(bytes)
    : Buffer.from(bytes).toString('latin1').replace(/^ï»¿/, '');
  if (text.includes('\0')) {
    throw new ConnectError('The text has zero bytes, as UTF-16 without a byte order mark does. Save it as UTF-8.');
  }
  if (!isUnicode && !orLatin1) throw new ConnectError('The text is not valid UTF-8. Save it as UTF-8.');
  return text;
}
