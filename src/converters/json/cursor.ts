import { unquote } from '../../support/json.js';
import { escapeMarks, TOP_BITS } from './words.js';

const [QUOTE, BACKSLASH, SPACE, COMMA, COLON] = [0x22, 0x5c, 0x20, 0x2c, 0x3a];
const [MINUS, ZERO] = [0x2d, 0x30];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];
const REPLACEMENT_CHARACTER = '\ufffd';
/** A value that is nested more deeply is left to the full parser, which reports its own limit. */
const MAX_DEPTH = 64;

/** Text of four bytes or more, ready to be compared four at a time. The last word may overlap the one before it. */
export class Token {
  readonly length: number;
  readonly words: number[] = [];
  readonly lastWord: number;

  constructor(text: string) {
    const bytes = Buffer.from(text);
    this.length = bytes.length;
    for (let at = 0; at + 4 < bytes.length; at += 4) this.words.push(bytes.readInt32LE(at));
    this.lastWord = bytes.readInt32LE(bytes.length - 4);
  }
}

/** The position of the comma, colon or bracket after a value, whether or not the value is valid. -1 if it is too deep. */
export function endOfValue(bytes: Uint8Array, start: number, limit: number): number {
  let at = start;
  for (let depth = 0, isQuoted = false; at < limit; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) isQuoted = !isQuoted;
    else if (isQuoted) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
      if (depth-- === 0) break;
    } else if (depth === 0 && (byte === COMMA || byte === COLON)) break;
    if (depth > MAX_DEPTH) return -1;
  }
  return Math.min(at, limit);
}

/** Whether four bytes are all ASCII that stands for itself. */
const isPlainAscii = (word: number): boolean => ((word & TOP_BITS) | escapeMarks(word)) === 0;

/**
 * A position in JSON that has no white space between its tokens. A method that meets anything else gives undefined, and
 * the position is then of no use. Reading past the end of the bytes gives undefined too.
 */
export class JsonCursor {
  position: number;
  /** One character for each byte from `start` on. Slicing it costs far less than a call to decode each string. */
  private readonly latin1: string;
  private readonly view: DataView;
  private readonly length: number;

  constructor(
    readonly bytes: Buffer,
    private readonly start: number,
  ) {
    this.position = start;
    this.latin1 = bytes.toString('latin1', start);
    this.length = bytes.length;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, this.length);
  }

  takeByte(byte: number): boolean {
    if (this.bytes[this.position] !== byte) return false;
    this.position++;
    return true;
  }

  take({ length, words, lastWord }: Token): boolean {
    const { view, position } = this;
    if (position + length > this.length || view.getInt32(position + length - 4, true) !== lastWord) return false;
    for (let index = 0; index < words.length; index++) {
      if (view.getInt32(position + 4 * index, true) !== words[index]) return false;
    }
    this.position += length;
    return true;
  }

  /** Takes text that `ascii` has given. */
  takeText(text: string): boolean {
    if (this.ascii(this.position, this.position + text.length) !== text) return false;
    this.position += text.length;
    return true;
  }

  /** An integer's digits and sign. Its value is exact only if it is a safe integer. */
  integer(): number | undefined {
    const { bytes } = this;
    const isNegative = this.takeByte(MINUS);
    let { position } = this;
    let value = 0;
    for (let digit = (bytes[position] as number) - ZERO; digit >= 0 && digit <= 9; ) {
      value = 10 * value + digit;
      digit = (bytes[++position] as number) - ZERO;
    }
    if (position === this.position) return undefined;
    this.position = position;
    return isNegative ? 0 - value : value;
  }

  string(): string | undefined {
    const { bytes, view, position: opening } = this;
    if (bytes[opening] !== QUOTE) return undefined;
    let end = opening + 1;
    while (end + 4 <= this.length && isPlainAscii(view.getInt32(end, true))) end += 4;
    let allBits = 0;
    let isEscaped = false;
    for (let byte = bytes[end] as number; byte !== QUOTE; byte = bytes[++end] as number) {
      if (!(byte >= SPACE)) return undefined;
      allBits |= byte;
      if (byte === BACKSLASH) {
        isEscaped = true;
        end++;
      }
    }
    this.position = end + 1;
    if (isEscaped) return unquote(allBits < 0x80 ? this.ascii(opening, end + 1) : this.utf8(opening, end + 1));
    return allBits < 0x80 ? this.ascii(opening + 1, end) : this.utf8(opening + 1, end);
  }

  /** The text up to the comma or bracket that ends a value. The caller must still parse it. */
  anyValue(): string | undefined {
    const from = this.position;
    const end = endOfValue(this.bytes, from, this.length);
    if (end < 0) return undefined;
    this.position = end;
    return this.utf8(from, end);
  }

  ascii(from: number, to: number): string {
    return this.latin1.slice(from - this.start, to - this.start);
  }

  private utf8(from: number, to: number): string | undefined {
    const text = this.bytes.toString('utf8', from, to);
    return text.includes(REPLACEMENT_CHARACTER) ? undefined : text;
  }
}
