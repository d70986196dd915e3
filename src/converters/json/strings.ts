import { quoteJson } from '../../java/index.js';
import { type Output, wordsOf } from '../common/output.js';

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

/** Whether all four bytes are ASCII that needs no escape. Each subtraction sets the top bit of a byte that is smaller. */
function isPlainAscii(word: number): boolean {
  const controls = word - 0x20202020;
  const quotes = (word ^ 0x22222222) - 0x01010101;
  const backslashes = (word ^ 0x5c5c5c5c) - 0x01010101;
  return ((word | controls | quotes | backslashes) & 0x80808080) === 0;
}

/** Copies up to the first byte that needs an escape, and returns that byte's index. The caller reserves the room. */
function copyUnescaped(out: Output, source: Buffer, start: number, end: number): number {
  const { bytes, view } = out;
  const words = wordsOf(source);
  const letters = ESCAPE_LETTERS;
  let at = out.position;
  let index = start;
  if (words !== null) {
    for (; index + 4 <= end; index += 4, at += 4) {
      const word = words.getInt32(index, true);
      if (!isPlainAscii(word)) break;
      view.setInt32(at, word, true);
    }
  }
  for (; index < end; index++) {
    const byte = source[index] as number;
    if (letters[byte] !== 0) break;
    bytes[at++] = byte;
  }
  out.position = at;
  return index;
}

/** Quotes valid UTF-8 without decoding it. */
export function writeUtf8(out: Output, source: Buffer, start: number, end: number): void {
  out.reserve(end - start + 2)[out.position++] = QUOTE;
  let index = copyUnescaped(out, source, start, end);
  while (index < end) {
    const bytes = out.reserve(MAX_ESCAPE_BYTES + end - index);
    const byte = source[index] as number;
    if (byte < FIRST_OF_FOUR_BYTES) {
      out.position = escapeUnit(bytes, out.position, byte);
      index += 1;
    } else {
      out.position = escapeFourBytes(bytes, out.position, source.readInt32BE(index));
      index += 4;
    }
    index = copyUnescaped(out, source, index, end);
  }
  out.bytes[out.position++] = QUOTE;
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
