import { randomInt } from 'node:crypto';

/** Each run has seeds of its own, so that two values which collide once do not collide again. */
const [LOW_SEED, HIGH_SEED] = [randomInt(2 ** 31) | 0, randomInt(2 ** 31) | 0];
const SHORT_TEXT = 1024;
const MAX_BYTES_PER_CHARACTER = 3;

const shortText = Buffer.allocUnsafeSlow(SHORT_TEXT * MAX_BYTES_PER_CHARACTER);

export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

const shortTextView = viewOf(shortText);

/** Hashes a list of values to 52 bits. A text counts as its UTF-8. */
export class Digest {
  private low = LOW_SEED;
  private high = HIGH_SEED;

  /**
   * Takes in the length, which keeps a value from running into the next, and then four bytes at a time. Each word goes
   * into one half of the state and from there into the other, so the next word cannot undo a difference in it.
   */
  addBytes(view: DataView, start: number, end: number): this {
    let { low, high } = this;
    let word = end - start;
    for (let at = start; ; at += 4) {
      low = Math.imul(low ^ word, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high ^ low, 0x85ebca6b);
      high ^= high >>> 13;
      low = (low + high) | 0;
      if (at + 4 <= end) word = view.getInt32(at, true);
      else if (at >= end) break;
      else word = view.getUint8(at) | (view.getUint8((at + end) >>> 1) << 8) | (view.getUint8(end - 1) << 16);
    }
    this.low = low;
    this.high = high;
    return this;
  }

  addText(text: string): this {
    if (text.length <= SHORT_TEXT) return this.addBytes(shortTextView, 0, shortText.write(text));
    const bytes = Buffer.from(text);
    return this.addBytes(viewOf(bytes), 0, bytes.length);
  }

  /** As a value of length -1. */
  addNull(): void {
    this.addBytes(shortTextView, 1, 0);
  }

  /** Gives the digest, which is 1 or more, and begins the next. */
  finish(): number {
    const value = (this.high >>> 12) * 2 ** 32 + (this.low >>> 0) + 1;
    this.low = LOW_SEED;
    this.high = HIGH_SEED;
    return value;
  }
}
