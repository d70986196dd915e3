// Groups more entries than memory holds, by hashing their keys into temporary files. There are two entries or more for
// each row of a table, so they stay bytes throughout.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ScratchFile } from './scratch-file.js';

const BUCKETS = 64;
/** A bucket's buffer starts small, since a source may have thousands of small tables. */
const [FIRST_BUFFER_BYTES, MAX_BUFFER_BYTES] = [512, 64 * 1024];
/** A larger bucket is split again, unless it has only one key. */
const LOAD_LIMIT_BYTES = 16 * 1024 * 1024;
/** A worker ends a thread that does not answer, so reading pauses this often. */
const ENTRIES_PER_TURN = 8192;

// An entry is four int32s, its numbers as float64s, its key, its text, and padding up to a multiple of eight bytes.
const [HASH, NUMBER_COUNT, KEY_BYTES, TEXT_BYTES] = [0, 1, 2, 3];
const HEADER_BYTES = 16;

const sizeOf = (numberCount: number, keyBytes: number, textBytes: number): number =>
  (HEADER_BYTES + 8 * numberCount + keyBytes + textBytes + 7) & ~7;

/** The bytes that entries are grouped by. One key is filled again for each entry. */
export class SpillKey {
  bytes = Buffer.allocUnsafeSlow(64);
  length = 0;
  private readonly prefixLength: number;

  /** The prefix stays when the key is cleared, and is no part of its text. */
  constructor(prefix = '') {
    this.prefixLength = this.addText(prefix).length;
  }

  clear(): this {
    this.length = this.prefixLength;
    return this;
  }

  addBytes(source: Uint8Array, start = 0, end = source.length): this {
    const bytes = this.reserve(end - start);
    let { length } = this;
    for (let at = start; at < end; at++) bytes[length++] = source[at] as number;
    this.length = length;
    return this;
  }

  addText(text: string): this {
    this.length += this.reserve(3 * text.length).write(text, this.length);
    return this;
  }

  toString(): string {
    return this.bytes.toString('utf8', this.prefixLength, this.length);
  }

  private reserve(count: number): Buffer {
    if (this.length + count > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * (this.length + count));
    return this.bytes;
  }
}

/** Each depth has a hash of its own, so that splitting a bucket parts its keys. */
function hashOf(bytes: Uint8Array, start: number, end: number, depth: number): number {
  let hash = Math.imul(depth + 1, 0x9e3779b9);
  for (let at = start; at < end; at++) {
    hash = Math.imul(hash ^ (bytes[at] as number), 0x85ebca6b);
    hash ^= hash >>> 15;
  }
  return hash;
}

/** Entries one after another, and a cursor on one of them. */
class Entries {
  readonly ints: Int32Array;
  readonly floats: Float64Array;
  /** Where the present entry begins. */
  start = 0;

  /** `bytes` must have memory of its own. */
  constructor(readonly bytes: Buffer) {
    this.ints = new Int32Array(bytes.buffer, 0, bytes.length >> 2);
    this.floats = new Float64Array(bytes.buffer, 0, bytes.length >> 3);
  }

  get numberCount(): number {
    return this.field(NUMBER_COUNT);
  }

  get keyStart(): number {
    return this.start + HEADER_BYTES + 8 * this.numberCount;
  }

  get keyEnd(): number {
    return this.keyStart + this.field(KEY_BYTES);
  }

  get end(): number {
    return this.start + sizeOf(this.numberCount, this.field(KEY_BYTES), this.field(TEXT_BYTES));
  }

  field(index: number): number {
    return this.ints[(this.start >> 2) + index] as number;
  }

  number(index: number): number {
    return this.floats[((this.start + HEADER_BYTES) >> 3) + index] as number;
  }

  key(): string {
    return this.bytes.toString('utf8', this.keyStart, this.keyEnd);
  }

  text(): string {
    const length = this.field(TEXT_BYTES);
    return length === 0 ? '' : this.bytes.toString('utf8', this.keyEnd, this.keyEnd + length);
  }

  hasKeyOf(other: number): boolean {
    const { ints, bytes, keyStart, keyEnd } = this;
    const header = other >> 2;
    if (ints[header + HASH] !== this.field(HASH) || ints[header + KEY_BYTES] !== keyEnd - keyStart) return false;
    const distance = other + HEADER_BYTES + 8 * (ints[header + NUMBER_COUNT] as number) - keyStart;
    for (let at = keyStart; at < keyEnd; at++) if (bytes[at] !== bytes[at + distance]) return false;
    return true;
  }
}

/** Valid only during the call that it is given to. */
export type SpillEntry = Pick<Entries, 'numberCount' | 'number' | 'key' | 'text'>;

export interface GroupReader {
  /** Gets the entries of one key in the order in which they were added. */
  take(entry: SpillEntry): void;
  /** Follows a key's last entry, and gets that again. */
  finish(entry: SpillEntry): void;
  /** Awaited every few thousand entries, and at the end. */
  pause?(): Promise<void> | void;
}

const NO_ENTRIES = new Entries(Buffer.allocUnsafeSlow(0));

class Bucket {
  readonly file = new ScratchFile();
  buffer = NO_ENTRIES;
  count = 0;
  private used = 0;

  get size(): number {
    return this.file.size + this.used;
  }

  /** Puts the buffer's cursor on room for an entry. */
  reserve(size: number): Entries {
    if (this.used + size > this.buffer.bytes.length) this.makeRoom(size);
    this.buffer.start = this.used;
    this.used += size;
    this.count++;
    return this.buffer;
  }

  readAll(target: Buffer): void {
    this.file.readAll(target);
    this.buffer.bytes.copy(target, this.file.size, 0, this.used);
  }

  *blocks(): Generator<Entries> {
    for (const block of this.file.blocks()) yield new Entries(block);
    if (this.used > 0) yield new Entries(this.buffer.bytes.subarray(0, this.used));
  }

  private makeRoom(size: number): void {
    const { bytes } = this.buffer;
    if (this.used > 0 && this.used + size > MAX_BUFFER_BYTES) {
      this.file.append(bytes.subarray(0, this.used));
      this.used = 0;
    }
    const usual = Math.min(Math.max(FIRST_BUFFER_BYTES, 2 * bytes.length), MAX_BUFFER_BYTES);
    const capacity = Math.max(usual, this.used + size);
    if (capacity === bytes.length) return;
    this.buffer = new Entries(Buffer.allocUnsafeSlow(capacity));
    bytes.copy(this.buffer.bytes, 0, 0, this.used);
  }
}

/** The entries of one bucket in memory, each linked to the next with its key. */
class LinkedEntries {
  /** Where each entry begins, in the order of adding. */
  readonly starts: Int32Array;
  /** The index of the next entry with the same key, or 0. */
  readonly next: Int32Array;
  /** The index of each key's first entry. */
  readonly firsts: number[] = [];

  constructor(entries: Entries, count: number) {
    const [starts, next] = [new Int32Array(count), new Int32Array(count)];
    // An open-addressed table, at most half full, of one more than the index of each key's last entry so far.
    const lasts = new Int32Array(4 << (31 - Math.clz32(count)));
    const mask = lasts.length - 1;
    entries.start = 0;
    for (let index = 0; index < count; index++, entries.start = entries.end) {
      starts[index] = entries.start;
      let slot = ((entries.field(HASH) >>> 0) / BUCKETS) & mask;
      let last = (lasts[slot] as number) - 1;
      while (last >= 0 && !entries.hasKeyOf(starts[last] as number)) {
        slot = (slot + 1) & mask;
        last = (lasts[slot] as number) - 1;
      }
      if (last < 0) this.firsts.push(index);
      else next[last] = index;
      lasts[slot] = index + 1;
    }
    [this.starts, this.next] = [starts, next];
  }
}

export class Spill {
  private readonly buckets = Array.from({ length: BUCKETS }, () => new Bucket());

  constructor(
    private readonly limitBytes = LOAD_LIMIT_BYTES,
    private readonly depth = 0,
  ) {}

  add(key: SpillKey, numbers: Float64Array, text = ''): void {
    const { bytes: keyBytes, length } = key;
    const hash = hashOf(keyBytes, 0, length, this.depth);
    const textBytes = text === '' ? 0 : Buffer.byteLength(text);
    const { bytes, ints, floats, start } = this.bucketOf(hash).reserve(sizeOf(numbers.length, length, textBytes));
    const header = start >> 2;
    ints[header + HASH] = hash;
    ints[header + NUMBER_COUNT] = numbers.length;
    ints[header + KEY_BYTES] = length;
    ints[header + TEXT_BYTES] = textBytes;
    const first = (start + HEADER_BYTES) >> 3;
    for (let at = 0; at < numbers.length; at++) floats[first + at] = numbers[at] as number;
    const keyStart = 8 * (first + numbers.length);
    for (let at = 0; at < length; at++) bytes[keyStart + at] = keyBytes[at] as number;
    if (textBytes > 0) bytes.write(text, keyStart + length);
  }

  /** Takes the keys in no particular order. More entries may be added afterwards, and all read again. */
  async read(reader: GroupReader): Promise<void> {
    const fitting = this.buckets.map(({ size }) => (size > this.limitBytes ? 0 : size));
    const memory = new Entries(Buffer.allocUnsafeSlow(Math.max(...fitting)));
    for (const bucket of this.buckets) {
      if (bucket.count === 0) continue;
      if (bucket.size <= this.limitBytes) await readInMemory(bucket, memory, reader);
      else if (await hasOneKey(bucket, reader)) await readOneKey(bucket, reader);
      else await this.readSplit(bucket, reader);
    }
    await reader.pause?.();
  }

  close(): void {
    for (const bucket of this.buckets) {
      bucket.file.close();
      bucket.buffer = NO_ENTRIES;
    }
  }

  private bucketOf(hash: number): Bucket {
    return this.buckets[hash & (BUCKETS - 1)] as Bucket;
  }

  private async readSplit(bucket: Bucket, reader: GroupReader): Promise<void> {
    const finer = new Spill(this.limitBytes, this.depth + 1);
    try {
      for (const block of bucket.blocks()) {
        for (block.start = 0; block.start < block.bytes.length; block.start = block.end) finer.addCopyOf(block);
        await pause(reader);
      }
      await finer.read(reader);
    } finally {
      finer.close();
    }
  }

  private addCopyOf(entry: Entries): void {
    const hash = hashOf(entry.bytes, entry.keyStart, entry.keyEnd, this.depth);
    const size = entry.end - entry.start;
    const { ints, start } = this.bucketOf(hash).reserve(size);
    for (let at = 0; at < size >> 2; at++) ints[(start >> 2) + at] = entry.field(at);
    ints[(start >> 2) + HASH] = hash;
  }
}

async function pause(reader: GroupReader): Promise<void> {
  await reader.pause?.();
  await nextTurn();
}

async function readInMemory(bucket: Bucket, memory: Entries, reader: GroupReader): Promise<void> {
  bucket.readAll(memory.bytes);
  const { starts, next, firsts } = new LinkedEntries(memory, bucket.count);
  /** Gives the first key that is left for the next turn. */
  const readFrom = (firstKey: number): number => {
    let key = firstKey;
    for (let taken = 0; key < firsts.length && taken < ENTRIES_PER_TURN; key++) {
      let index = firsts[key] as number;
      do {
        memory.start = starts[index] as number;
        reader.take(memory);
        index = next[index] as number;
        taken++;
      } while (index > 0);
      reader.finish(memory);
    }
    return key;
  };
  for (let key = 0; key < firsts.length; await pause(reader)) key = readFrom(key);
}

async function hasOneKey(bucket: Bucket, reader: GroupReader): Promise<boolean> {
  let first: Buffer | undefined;
  for (const block of bucket.blocks()) {
    for (; block.start < block.bytes.length; block.start = block.end) {
      first ??= block.bytes.subarray(block.keyStart, block.keyEnd);
      if (first.compare(block.bytes, block.keyStart, block.keyEnd) !== 0) return false;
    }
    await pause(reader);
  }
  return true;
}

/** A row that has been written millions of times has more entries than memory holds. */
async function readOneKey(bucket: Bucket, reader: GroupReader): Promise<void> {
  let left = bucket.count;
  for (const block of bucket.blocks()) {
    for (; block.start < block.bytes.length; block.start = block.end) {
      reader.take(block);
      if (--left === 0) reader.finish(block);
    }
    await pause(reader);
  }
}
