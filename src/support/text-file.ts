import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { commonError } from './error-codes.js';

/**
 * Reads UTF-8, or UTF-16 after a byte order mark, and refuses anything else. Lines that match `comment` may be in any
 * encoding, since nothing reads them.
 */
export function decodeText(bytes: Uint8Array, comment?: RegExp): string {
  const text = legacyHookDecode(bytes, 'utf-8');
  if (text.includes('\0')) {
    throw commonError.UNREADABLE_FILE(
      'The text has zero bytes, as UTF-16 without a byte order mark does. Save it as UTF-8.',
    );
  }
  const garbled = text.split(/\r\n?|\n/).findIndex((line) => line.includes('\ufffd') && !comment?.test(line));
  if (garbled >= 0) throw commonError.UNREADABLE_FILE(`Line ${garbled + 1} is not valid UTF-8. Save it as UTF-8.`);
  return text;
}
