// Holds the JSON message that is being compared, and scans it in place. The buffer is fixed and ends in zeros, so the
// scans need no bounds checks. A value is canonical if its bytes are those that `textOf` would give.
import { isUtf8 } from 'node:buffer';
import { bytesBeforeMark, escapeMarks, TOP_BITS } from '../../converters/json/words.js';

const [QUOTE, BACKSLASH, COMMA, MINUS, ZERO, CLOSE_BRACE] = [0x22, 0x5c, 0x2c, 0x2d, 0x30, 0x7d];
const PADDING_BYTES = 8;
const MAX_BYTES_PER_CHARACTER = 3;
/** The escapes that `textOf` writes too. */
const IS_KEPT_ESCAPE = Uint8Array.from({ length: 256 }, (_, code) =>
  Number('"\\bfnrt'.includes(String.fromCharCode(code))),
);
/** From this length on, a native comparison is quicker than a loop. */
const LONG_LITERAL = 256;
/** Up to this length, a loop is quicker than a native copy. */
const SHORT_MESSAGE = 32;
/** A longer suffix is not kept. An envelope's `source` has a few hundred bytes. */
export const MAX_SUFFIX_BYTES = 4096;
/** A larger message is left to the converter, since its time goes into its long values either way. */
export const MAX_MESSAGE_BYTES = 256 * 1024;

/**
 * The message that was loaded last, then zeros that end every scan, then the canonical texts of its other values. All
 * templates of a thread share it, so a position in it is valid only until the next `load`.
 */
export const loaded = Buffer.allocUnsafeSlow(4 * MAX_MESSAGE_BYTES);
export const loadedView = new DataView(loaded.buffer);
export let messageEnd = 0;
export let textsEnd = 0;

export function load(message: Uint8Array): void {
  messageEnd = message.length;
  if (message.length > SHORT_MESSAGE) loaded.set(message);
  else for (let at = 0; at < message.length; at++) loaded[at] = message[at] as number;
  loadedView.setFloat64(messageEnd, 0);
}

export function clearTexts(): void {
  textsEnd = messageEnd + PADDING_BYTES;
}

/** Gives the position of the text, which ends at `textsEnd`, or -1 if there is no room for it. */
export function appendText(text: string): number {
  const start = textsEnd;
  if (start + MAX_BYTES_PER_CHARACTER * text.length > loaded.length) return -1;
  textsEnd += loaded.write(text, start);
  return start;
}

/** Text that every message of a template has. */
export class Literal {
  readonly length: number;
  private readonly bytes: Buffer;
  /**
   * Eight bytes each, of which the last may overlap the one before. Doubles compare exactly here, since valid JSON has
   * the bytes of neither a NaN nor a zero.
   */
  private readonly words: number[] = [];

  constructor(bytes: Uint8Array) {
    const { length } = bytes;
    this.length = length;
    this.bytes = Buffer.from(bytes);
    if (length < 8 || length >= LONG_LITERAL) return;
    for (let at = 0; at < length; at += 8) this.words.push(this.bytes.readDoubleLE(Math.min(at, length - 8)));
  }

  isAt(start: number): boolean {
    const { words, length } = this;
    const last = words.length - 1;
    if (last < 0) return this.hasBytesAt(start);
    for (let at = 0; at < last; at++) if (loadedView.getFloat64(start + 8 * at, true) !== words[at]) return false;
    return loadedView.getFloat64(start + length - 8, true) === words[last];
  }

  private hasBytesAt(start: number): boolean {
    const { bytes, length } = this;
    if (length >= LONG_LITERAL) return bytes.compare(loaded, start, start + length) === 0;
    for (let at = 0; at < length; at++) if (loaded[start + at] !== bytes[at]) return false;
    return true;
  }
}

/** A copy of the end of a valid message, so that the same bytes need not be checked again. */
export class CachedSuffix {
  private length = -1;
  private words = new Float64Array(0);

  isAt(start: number): boolean {
    const { words, length } = this;
    if (start + length !== messageEnd) return false;
    for (let at = 0; 8 * at < length; at++) if (loadedView.getFloat64(start + 8 * at, true) !== words[at]) return false;
    return true;
  }

  keepFrom(start: number): void {
    this.length = messageEnd - start > MAX_SUFFIX_BYTES ? -1 : messageEnd - start;
    if (8 * this.words.length < this.length) this.words = new Float64Array((this.length + 7) >> 3);
    const { words, length } = this;
    for (let at = 0; 8 * at < length; at++) words[at] = loadedView.getFloat64(start + 8 * at, true);
  }
}

export const isUtf8Between = (start: number, end: number): boolean => isUtf8(loaded.subarray(start, end));

/** The position after a canonical string, or -1. */
export function endOfCanonicalString(start: number): number {
  let allBits = 0;
  for (let at = start + 1; ; ) {
    const word = loadedView.getInt32(at, true);
    const marks = escapeMarks(word);
    allBits |= word;
    if (marks === 0) {
      at += 4;
      continue;
    }
    at += bytesBeforeMark(marks);
    const byte = loaded[at];
    if (byte === QUOTE) return (allBits & TOP_BITS) === 0 || isUtf8Between(start, at) ? at + 1 : -1;
    if (byte !== BACKSLASH || IS_KEPT_ESCAPE[loaded[at + 1] as number] === 0) return -1;
    at += 2;
  }
}

/** The position after a canonical integer in this range, or -1. */
export function endOfCanonicalInteger(start: number, min: number, max: number): number {
  const first = loaded[start] === MINUS ? start + 1 : start;
  let at = first;
  let size = 0;
  for (let digit = (loaded[at] as number) - ZERO; digit >= 0 && digit <= 9; digit = (loaded[++at] as number) - ZERO) {
    size = 10 * size + digit;
  }
  const next = loaded[at];
  if (at === first || (next !== COMMA && next !== CLOSE_BRACE && at !== messageEnd)) return -1;
  if (loaded[first] === ZERO && at > start + 1) return -1;
  const value = first === start ? size : -size;
  return value >= min && value <= max ? at : -1;
}
