/** Builds the body of a request. Record batches are spliced in, not copied. */
export class WireWriter {
  private readonly parts: Uint8Array[] = [];
  private scratch = Buffer.allocUnsafe(256);
  private start = 0;
  private end = 0;

  int8(value: number): this {
    this.end = this.reserve(1).writeInt8(value, this.end);
    return this;
  }

  int16(value: number): this {
    this.end = this.reserve(2).writeInt16BE(value, this.end);
    return this;
  }

  int32(value: number): this {
    this.end = this.reserve(4).writeInt32BE(value, this.end);
    return this;
  }

  int64(value: bigint): this {
    this.end = this.reserve(8).writeBigInt64BE(value, this.end);
    return this;
  }

  string(text: string | null): this {
    const length = text === null ? -1 : Buffer.byteLength(text);
    this.int16(length);
    if (text) this.end = this.reserve(length).write(text, this.end) + this.end;
    return this;
  }

  /** Writes an array of names, each followed by an array of its items, as with topics and their partitions. */
  groups<Item>(byName: ReadonlyMap<string, readonly Item[]>, writeItem: (item: Item) => void): this {
    this.int32(byName.size);
    for (const [name, items] of byName) {
      this.string(name).int32(items.length);
      for (const item of items) writeItem(item);
    }
    return this;
  }

  bytes(parts: readonly Uint8Array[]): this {
    this.int32(parts.reduce((size, part) => size + part.length, 0));
    this.finish().push(...parts);
    return this;
  }

  finish(): Uint8Array[] {
    if (this.end > this.start) this.parts.push(this.scratch.subarray(this.start, this.end));
    this.start = this.end;
    return this.parts;
  }

  private reserve(size: number): Buffer {
    if (this.end + size > this.scratch.length) {
      this.finish();
      this.scratch = Buffer.allocUnsafe(Math.max(size, 1024));
      this.start = this.end = 0;
    }
    return this.scratch;
  }
}

/** Reads the protocol's primitives in turn. Reading past the end throws a `RangeError`. */
export class WireReader {
  constructor(
    private readonly buffer: Buffer,
    public position = 0,
  ) {}

  int16(): number {
    return this.buffer.readInt16BE(this.skip(2));
  }

  int32(): number {
    return this.buffer.readInt32BE(this.skip(4));
  }

  int64(): bigint {
    return this.buffer.readBigInt64BE(this.skip(8));
  }

  /** Reads a zigzag varint, which is exact up to 2^52. */
  varint(): number {
    let unsigned = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.buffer.readUInt8(this.position++);
      unsigned += (byte & 0x7f) * weight;
      if (byte < 0x80) return unsigned % 2 === 0 ? unsigned / 2 : -(unsigned + 1) / 2;
    }
  }

  string(): string {
    return this.slice(this.int16())?.toString() ?? '';
  }

  /** Returns a view of the next bytes, not a copy. A negative length gives null. */
  slice(length: number): Buffer | null {
    return length < 0 ? null : this.buffer.subarray(this.skip(length), this.position);
  }

  array<T>(readItem: () => T): T[] {
    const items: T[] = [];
    for (let left = this.int32(); left > 0; left--) items.push(readItem());
    return items;
  }

  /** Reads what `WireWriter.groups` writes, into one list. */
  groups<T>(readItem: (name: string) => T): T[] {
    return this.array(() => {
      const name = this.string();
      return this.array(() => readItem(name));
    }).flat();
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    if (this.position + length > this.buffer.length) throw new RangeError('The data ends too early');
    this.position += length;
    return this.position - length;
  }
}
