import { constants } from 'node:buffer';
import { converterError } from './error-codes.js';

const FIRST_CAPACITY = 8 * 1024;
/** A buffer that has grown past this size is not reused, so that one huge row does not hold memory for good. */
const KEPT_CAPACITY = 1024 * 1024;
const MAX_CAPACITY = Math.min(constants.MAX_LENGTH, 2 ** 31 - 1);
const WORD_BYTES = 8;
/** Up to this length, storing words is quicker than a call of `set`. */
const MAX_WORD_COPY_BYTES = 64;
const NO_BYTES = new Uint8Array(0);
/**
 * A buffer in this range of sizes is a read from a socket. Many values come from it, so a view of it is worth keeping.
 */
const [MIN_CHUNK_BYTES, MAX_CHUNK_BYTES] = [2 * 1024, 128 * 1024];
const KEPT_VALUE_VIEWS = 64;

let lastChunk: Uint8Array = NO_BYTES;
let lastChunkView: DataView | null = null;

/** A view through which to read several bytes at a time, if it is worth making. */
export function wordsOf(source: Uint8Array): DataView | null {
  if (source === lastChunk) return lastChunkView;
  if (source.length < MIN_CHUNK_BYTES || source.length > MAX_CHUNK_BYTES) return null;
  lastChunk = source;
  lastChunkView = new DataView(source.buffer, source.byteOffset, source.length);
  return lastChunkView;
}

/** A run of JSON text that is encoded once and written often. */
export class JsonLiteral {
  readonly length: number;
  /**
   * The text in words of eight bytes. A double keeps any UTF-8 unchanged, since the bytes of a NaN are never valid
   * UTF-8.
   */
  readonly words: number[] = [];
  readonly bytes: Uint8Array = NO_BYTES;

  constructor(text: Uint8Array) {
    this.length = text.length;
    if (text.length > MAX_WORD_COPY_BYTES) {
      this.bytes = new Uint8Array(text);
      return;
    }
    wordScratch.fill(0).set(text);
    for (let at = 0; at < text.length; at += WORD_BYTES) this.words.push(wordScratch.readDoubleLE(at));
  }
}

const wordScratch = Buffer.alloc(MAX_WORD_COPY_BYTES);

/** One growable buffer, reused for every value of a converter. */
export class Output {
  bytes: Buffer = Buffer.allocUnsafeSlow(FIRST_CAPACITY);
  position = 0;
  private memory = this.bytes.buffer;
  view = new DataView(this.memory);
  /** A table's values have few lengths, so the views of them are used again. */
  private readonly values = new Array<Uint8Array>(KEPT_VALUE_VIEWS).fill(NO_BYTES);
  private capacity = FIRST_CAPACITY;

  /** The value written since `position` was set to 0. */
  finish(): Uint8Array {
    const slot = this.position % KEPT_VALUE_VIEWS;
    let value = this.values[slot] as Uint8Array;
    if (value.length !== this.position) {
      value = new Uint8Array(this.memory, 0, this.position);
      this.values[slot] = value;
    }
    if (this.capacity > KEPT_CAPACITY) {
      this.position = 0;
      this.resize(FIRST_CAPACITY);
    }
    return value;
  }

  /** Makes room for `count` more bytes, and returns the buffer, which may be a new one. */
  reserve(count: number): Buffer {
    if (this.position + count > this.capacity) this.grow(this.position + count);
    return this.bytes;
  }

  byte(value: number): void {
    this.reserve(1)[this.position++] = value;
  }

  ascii(text: string): void {
    const bytes = this.reserve(text.length);
    let at = this.position;
    for (let index = 0; index < text.length; index++) bytes[at++] = text.charCodeAt(index);
    this.position = at;
  }

  /** The text as UTF-8. */
  text(text: string): void {
    const bytes = this.reserve(text.length * 3 > KEPT_CAPACITY ? Buffer.byteLength(text) : text.length * 3);
    this.position += bytes.write(text, this.position);
  }

  /** Copies a few bytes, for which a loop is quicker than a native call. */
  copy(source: Uint8Array, start: number, end: number): void {
    const bytes = this.reserve(end - start);
    let at = this.position;
    let index = start;
    const words = wordsOf(source);
    if (words !== null) {
      const { view } = this;
      for (; index + 4 <= end; index += 4, at += 4) view.setInt32(at, words.getInt32(index, true), true);
    }
    for (; index < end; index++) bytes[at++] = source[index] as number;
    this.position = at;
  }

  literal({ length, words, bytes }: JsonLiteral): void {
    const target = this.reserve(length + WORD_BYTES);
    const { position, view } = this;
    if (length > MAX_WORD_COPY_BYTES) target.set(bytes, position);
    for (let index = 0; index < words.length; index++) {
      view.setFloat64(position + index * WORD_BYTES, words[index] as number, true);
    }
    this.position = position + length;
  }

  /** Removes what was written from `start` on, and returns it. */
  cut(start: number): JsonLiteral {
    const literal = new JsonLiteral(this.bytes.subarray(start, this.position));
    this.position = start;
    return literal;
  }

  private grow(needed: number): void {
    if (needed > MAX_CAPACITY)
      throw converterError.CONVERTED_VALUE_TOO_LARGE('The converted value is over 2 GB, which Kafka cannot hold');
    this.resize(Math.min(Math.max(needed + FIRST_CAPACITY, Math.ceil(this.capacity * 1.5)), MAX_CAPACITY));
  }

  private resize(capacity: number): void {
    const bytes = Buffer.allocUnsafeSlow(capacity);
    this.bytes.copy(bytes, 0, 0, this.position);
    this.bytes = bytes;
    this.memory = bytes.buffer;
    this.view = new DataView(this.memory);
    this.values.fill(NO_BYTES);
    this.capacity = capacity;
  }
}
