import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { commonError } from '#src/support/error-codes.js';

/** The longest byte order mark. */
export const HEAD_BYTES = 3;

/** For `Setting.map`. Gives the Encoding Standard's name, or `utf-16` where the file's mark tells the byte order. */
export function charsetName(label: string): string {
  if (/^utf-?16$/i.test(label)) return 'utf-16';
  // The standard reads ASCII as windows-1252, in which no byte is ever wrong.
  if (/ascii$/i.test(label)) throw commonError.INVALID_SETTING('Use UTF-8, which ASCII is a part of');
  const name = normalizeEncoding(label);
  if (name !== null && name !== 'replacement' && name !== 'x-user-defined') return name;
  throw commonError.INVALID_SETTING('Name a charset such as UTF-8, UTF-16, windows-1252, ISO-8859-2 or Shift_JIS');
}

/** How a file's bytes are read as text. */
export interface Charset {
  /** The bytes of a code unit. Line ends are looked for only at its multiples. */
  readonly unitBytes: 1 | 2;
  /** The length of the file's byte order mark. */
  readonly markBytes: number;
  /** What the file's first bytes say against the charset, if anything. */
  readonly mismatch: string | null;
  unitAt(bytes: Buffer, at: number): number | undefined;
  /** Throws if the bytes do not fit. */
  decode(bytes: Buffer): string;
}

function mismatchOf(name: string, mark: string | null, head: Buffer): string | null {
  if (mark !== null)
    return mark.startsWith(name) ? null : `it begins with the byte order mark of ${mark.toUpperCase()}`;
  if (head.length < 2) return null;
  if (name === 'utf-16') return 'it has no byte order mark to choose between UTF-16LE and UTF-16BE';
  const hasOneZero = (head[0] === 0) !== (head[1] === 0);
  return hasOneZero && !name.startsWith('utf-16') ? 'it begins with a zero byte in a character, as UTF-16 does' : null;
}

/** `head` is the start of the file, as far as it has been written. */
export function charsetOf(name: string, head: Buffer): Charset {
  const mark = getBOMEncoding(head);
  const encoding = name === 'utf-16' && mark === 'utf-16be' ? mark : name;
  const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
  const isWide = encoding.startsWith('utf-16');
  const wideUnitAt = (bytes: Buffer, at: number): number | undefined => {
    if (at + 2 > bytes.length) return undefined;
    return encoding === 'utf-16be' ? bytes.readUInt16BE(at) : bytes.readUInt16LE(at);
  };
  return {
    unitBytes: isWide ? 2 : 1,
    markBytes: mark === null ? 0 : mark === 'utf-8' ? 3 : 2,
    mismatch: mismatchOf(name, mark, head),
    unitAt: isWide ? wideUnitAt : (bytes, at) => bytes[at],
    decode: (bytes) => decoder.decode(bytes),
  };
}
