import { ConnectError } from '../api/errors.js';

const MARKS: Readonly<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be' };

function decode(bytes: Buffer, orLatin1: boolean): string {
  const marked = MARKS[bytes.toString('hex', 0, 2)];
  try {
    return new TextDecoder(marked, { fatal: true }).decode(bytes);
  } catch {
    if (orLatin1 && !marked) return bytes.toString('latin1').replace(/^ï»¿/, '');
    throw new ConnectError(`The text is not valid ${marked ? 'UTF-16' : 'UTF-8'}. Save it as UTF-8.`);
  }
}

/** The text of a config: UTF-8, or UTF-16 after a byte order mark. Only some formats may be Latin-1. */
export function decodeConfig(bytes: Uint8Array, { orLatin1 = false } = {}): string {
  const text = decode(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), orLatin1);
  if (!text.includes('\0')) return text;
  throw new ConnectError('The text has zero bytes, as UTF-16 without a byte order mark does. Save it as UTF-8.');
}
