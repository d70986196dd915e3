import { quoteJson } from '../../java/index.js';
import { type Output, wordsOf } from '../common/output.js';
import { bytesBeforeMark, escapeMarks, TOP_BITS } from './words.js';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const FIRST_OF_FOUR_BYTES = 0xf0;
const MAX_ESCAPE_BYTES = 12;
const HEX = '0123456789ABCDEF';
/** From this length on, a native search and a native copy are quicker than a loop. */
const LONG_TEXT = 96;
const NEEDS_ESCAPE = /[^ !#-[\]-\ud7ff\ue000-\uffff]/;

/** For each ASCII character, the letter that follows the backslash in its escape, or 0. Also marks four-byte leads. */
const ESCAPE_LETTERS = Uint8Array.from({ length: 256 }, (_, code) => {
  if (code >= 0x80) return code >= FIRST_OF_FOUR_BYTES ? 0x75 : 0;
  const quoted = quoteJson(String.fromCharCode(code));
  return quoted.length > 3 ? quoted.charCodeAt(2) : 0;
});

/** Writes the escape of one UTF-16 unit, and returns the position after it. */
function escapeUnit(bytes: Buffer, at: number, unit: number): number {
  const letter = unit < 0x80 ? (ESCAPE_LETTERS[unit] as number) : 0x75;
  bytes[at] = BACKSLASH;
  bytes[at + 1] = letter;
  if (letter !== 0x75) return at + 2;
  for (let place = 0; place < 4; place++) bytes[at + 5 - place] = HEX.charCodeAt((unit >> (place * 4)) & 15);
  return at + 6;
}

function escapeFourBytes(bytes: Buffer, at: number, sequence: number): number {
  const code =
    ((sequence >> 6) & 0x1c0000) | ((sequence >> 4) & 0x3f000) | ((sequence >> 2) & 0xfc0) | (sequence & 0x3f);
  const beyond = code - 0x10000;
  return escapeUnit(bytes, escapeUnit(bytes, at, 0xd800 | (beyond >> 10)), 0xdc00 | (beyond & 0x3ff));
}

/** Sets the top bit of each byte of a word that begins a four-byte character, which is escaped too. */
const fourByteMarks = (word: number): number => word & (word << 1) & (word << 2) & (word << 3) & TOP_BITS;

/** Quotes valid UTF-8 without decoding it. It copies four bytes at a time where it can, even past the text's end. */
export function writeUtf8(out: Output, source: Buffer, start: number, end: number): void {
  const words = end + 3 <= source.length ? wordsOf(source) : null;
  let bytes = out.reserve(end - start + 5);
  let { view, position: at } = out;
  let index = start;
  bytes[at++] = QUOTE;
  while (index < end) {
    if (words !== null) {
      let marks = 0;
      for (; index < end; index += 4, at += 4) {
        const word = words.getInt32(index, true);
        view.setInt32(at, word, true);
        marks = escapeMarks(word) | fourByteMarks(word);
        if (marks !== 0) break;
      }
      if (marks === 0) break;
      const plainBytes = bytesBeforeMark(marks);
      index += plainBytes;
      at += plainBytes;
      if (index >= end) break;
    }
    const byte = source[index] as number;
    if (ESCAPE_LETTERS[byte] === 0) {
      bytes[at++] = byte;
      index++;
      continue;
    }
    out.position = at;
    bytes = out.reserve(MAX_ESCAPE_BYTES + end - index + 4);
    view = out.view;
    const isFourBytes = byte >= FIRST_OF_FOUR_BYTES;
    at = isFourBytes ? escapeFourBytes(bytes, at, source.readInt32BE(index)) : escapeUnit(bytes, at, byte);
    index += isFourBytes ? 4 : 1;
  }
  at -= index - end;
  bytes[at] = QUOTE;
  out.position = at + 1;
}

export function writeString(out: Output, text: string): void {
  const { length } = text;
  if (length >= LONG_TEXT && !NEEDS_ESCAPE.test(text)) {
    out.byte(QUOTE);
    out.text(text);
    out.byte(QUOTE);
    return;
  }
  let bytes = out.reserve(length + 2);
  let at = out.position;
  bytes[at++] = QUOTE;
  for (let index = 0; index < length; index++) {
    const unit = text.charCodeAt(index);
    if (unit < 0x80 && ESCAPE_LETTERS[unit] === 0) {
      bytes[at++] = unit;
      continue;
    }
    out.position = at;
    bytes = out.reserve(MAX_ESCAPE_BYTES + length - index);
    if (unit < 0x80 || (unit & 0xf800) === 0xd800) {
      at = escapeUnit(bytes, at, unit);
    } else if (unit < 0x800) {
      bytes[at++] = 0xc0 | (unit >> 6);
      bytes[at++] = 0x80 | (unit & 0x3f);
    } else {
      bytes[at++] = 0xe0 | (unit >> 12);
      bytes[at++] = 0x80 | ((unit >> 6) & 0x3f);
      bytes[at++] = 0x80 | (unit & 0x3f);
    }
  }
  bytes[at++] = QUOTE;
  out.position = at;
}
