import { unquote } from '../../support/json.js';

const [QUOTE, BACKSLASH, SPACE, COMMA] = [0x22, 0x5c, 0x20, 0x2c];
const [MINUS, ZERO] = [0x2d, 0x30];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];
const REPLACEMENT_CHARACTER = '\ufffd';
const MAX_DEPTH = 64;

/**
 * A position in JSON that has no white space between its tokens. A method that meets anything else gives undefined, and
 * the position is then of no use. Reading past the end of the bytes gives undefined too.
 */
export class JsonCursor {
  position: number;
  /** One character for each byte from `start` on. Slicing it costs far less than a call to decode each string. */
  private readonly latin1: string;

  constructor(
    readonly bytes: Buffer,
    private readonly start: number,
  ) {
    this.position = start;
    this.latin1 = bytes.toString('latin1', start);
  }

  takeByte(byte: number): boolean {
    if (this.bytes[this.position] !== byte) return false;
    this.position++;
    return true;
  }

  take(expected: Uint8Array): boolean {
    const { bytes, position } = this;
    const { length } = expected;
    for (let index = 0; index < length; index++) if (bytes[position + index] !== expected[index]) return false;
    this.position += length;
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
    const { bytes, position: opening } = this;
    if (bytes[opening] !== QUOTE) return undefined;
    let end = opening + 1;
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
    const { bytes, position: from } = this;
    let end = from;
    for (let depth = 0, isQuoted = false; end < bytes.length; end++) {
      const byte = bytes[end];
      if (byte === QUOTE) isQuoted = !isQuoted;
      else if (isQuoted) end += byte === BACKSLASH ? 1 : 0;
      else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
      else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET ? depth-- === 0 : byte === COMMA && depth === 0) break;
      if (depth > MAX_DEPTH) return undefined;
    }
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
