const MAX_STRING_BYTES = 32_767;
const UUID_BYTES = 16;
const NO_UUID = Buffer.alloc(UUID_BYTES);

/**
 * Builds the body of a request. Record batches are spliced in, not copied. In a flexible version, lengths are varints
 * and each struct ends in tagged fields.
 */
export class WireWriter {
  private readonly parts: Uint8Array[] = [];
  private scratch = Buffer.allocUnsafe(256);
  private start = 0;
  private end = 0;

  constructor(private readonly isFlexible = false) {}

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
    if (length > MAX_STRING_BYTES) throw new RangeError(`a name takes ${length} bytes`);
    if (this.isFlexible) this.length(length);
    else this.int16(length);
    if (text) this.end = this.reserve(length).write(text, this.end) + this.end;
    return this;
  }

  /** Takes the id as Kafka's tools print it. */
  uuid(id: string | undefined): this {
    this.reserve(UUID_BYTES).fill(
      id === undefined ? NO_UUID : Buffer.from(id, 'base64url'),
      this.end,
      this.end + UUID_BYTES,
    );
    this.end += UUID_BYTES;
    return this;
  }

  /** The length of an array. Null is -1. */
  length(count: number): this {
    if (!this.isFlexible) return this.int32(count);
    let rest = count + 1;
    for (; rest >= 0x80; rest >>>= 7) this.int8((rest & 0x7f) - 0x80);
    return this.int8(rest);
  }

  /** Ends a struct, or the request's header, with no tagged fields. */
  tags(): this {
    return this.isFlexible ? this.int8(0) : this;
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
    private readonly isFlexible = false,
  ) {}

  int8(): number {
    return this.buffer.readInt8(this.skip(1));
  }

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
    const unsigned = this.unsignedVarint();
    return unsigned % 2 === 0 ? unsigned / 2 : -(unsigned + 1) / 2;
  }

  string(): string {
    return this.slice(this.isFlexible ? this.length() : this.int16())?.toString() ?? '';
  }

  /** Undefined for the id of all zeros, which stands for none. */
  uuid(): string | undefined {
    const bytes = this.buffer.subarray(this.skip(UUID_BYTES), this.position);
    return bytes.equals(NO_UUID) ? undefined : bytes.toString('base64url');
  }

  /** The length of an array or of some bytes. Null is -1. */
  length(): number {
    return this.isFlexible ? this.unsignedVarint() - 1 : this.int32();
  }

  /** Skips the tagged fields that end a struct, or the reply's header. */
  tags(): this {
    for (let left = this.isFlexible ? this.unsignedVarint() : 0; left > 0; left--) {
      this.unsignedVarint();
      this.skip(this.unsignedVarint());
    }
    return this;
  }

  /** Returns a view of the next bytes, not a copy. A negative length gives null. */
  slice(length: number): Buffer | null {
    return length < 0 ? null : this.buffer.subarray(this.skip(length), this.position);
  }

  array<T>(readItem: () => T): T[] {
    const items: T[] = [];
    for (let left = this.length(); left > 0; left--) items.push(readItem());
    return items;
  }

  structs<T>(readStruct: () => T): T[] {
    return this.array(() => {
      const struct = readStruct();
      this.tags();
      return struct;
    });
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

  unsignedVarint(): number {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.buffer.readUInt8(this.position++);
      value += (byte & 0x7f) * weight;
      if (byte < 0x80) return value;
    }
  }
}
