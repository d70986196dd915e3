import {
  Decimal,
  decimalScale,
  Float,
  type Header,
  type Schema,
  Struct,
  type Value,
  type ValueSink,
} from '../../api/index.js';
import { parseFloat32 } from '../../api/values.js';
import { jvmError } from '../error-codes.js';
import { SAME_HEADERS, SchemaId, SERIALIZED, Tag, TWO_TO_32 } from './format.js';

/** Up to this length a loop copies faster than a call into Node. */
const SHORT_COPY = 48;
const MINUS = 0x2d;
const ZERO = 0x30;

export interface SchemaIds {
  idOf(schema: Schema): number;
}

/** Builds the body of one frame. */
export class WireWriter {
  size = 0;
  private buffer: Buffer;
  private view: DataView;
  private lastTopic: string | null = null;
  private lastHeaders: readonly Header[] | null = null;
  private readonly fieldSink = new FieldSink(this);

  /** `inDefinition` is for a schema's default, whose structs cannot name a schema that has no id yet. */
  constructor(
    private readonly schemas: SchemaIds,
    capacity = 256,
    private readonly inDefinition = false,
  ) {
    this.buffer = Buffer.allocUnsafe(capacity);
    this.view = new DataView(this.buffer.buffer, this.buffer.byteOffset, capacity);
  }

  int8(value: number): this {
    const at = this.claim(1);
    this.buffer[at] = value;
    return this;
  }

  bool(value: boolean): this {
    return this.int8(value ? 1 : 0);
  }

  int32(value: number): this {
    const at = this.claim(4);
    this.view.setInt32(at, value);
    return this;
  }

  /** A `number` must be a safe integer. */
  int64(value: bigint | number): this {
    const at = this.claim(8);
    if (typeof value === 'bigint') this.view.setBigInt64(at, value);
    else {
      this.view.setInt32(at, Math.floor(value / TWO_TO_32));
      this.view.setInt32(at + 4, value | 0);
    }
    return this;
  }

  bytes(value: Uint8Array | null, start = 0, end = value?.length ?? 0): this {
    if (value === null) return this.int32(-1);
    let at = this.int32(end - start).claim(end - start);
    const { buffer } = this;
    if (end - start > SHORT_COPY) buffer.set(value.subarray(start, end), at);
    else for (let from = start; from < end; from++) buffer[at++] = value[from] as number;
    return this;
  }

  string(value: string | null): this {
    if (value === null) return this.int32(-1);
    const start = this.beginLength();
    this.claim(value.length > 1024 ? Buffer.byteLength(value) : 3 * value.length);
    const { buffer } = this;
    let ascii = 0;
    if (value.length <= SHORT_COPY)
      for (; ascii < value.length && value.charCodeAt(ascii) < 0x80; ascii++)
        buffer[start + ascii] = value.charCodeAt(ascii);
    this.size = start + (ascii === value.length ? ascii : buffer.write(value, start));
    return this.endLength(start);
  }

  /** For Java's `in.plain()`: an object becomes a Map, an array a List, a bigint a Long, and undefined null. */
  plain(value: unknown): this {
    return this.value(null, toValue(value));
  }

  schema(schema: Schema | null): this {
    if (schema === null) return this.int32(SchemaId.NONE);
    return this.int32(schema === SERIALIZED ? SchemaId.SERIALIZED : this.schemas.idOf(schema));
  }

  schemaAndValue(schema: Schema | null, value: Value): this {
    return this.schema(schema).value(schema, value);
  }

  value(schema: Schema | null, value: Value): this {
    if (value === null) return this.int8(Tag.NULL);
    if (typeof value === 'string') return this.int8(Tag.STRING).string(value);
    if (typeof value === 'number') return this.number(schema, value);
    if (typeof value === 'boolean') return this.int8(value ? Tag.TRUE : Tag.FALSE);
    if (typeof value === 'bigint') {
      if (BigInt.asIntN(64, value) === value) return this.int8(Tag.INT64).int64(value);
      return this.value(schema, new Decimal(value, 0));
    }
    if (value instanceof Struct) return this.struct(schema, value);
    if (value instanceof Uint8Array) return this.int8(Tag.BYTES).bytes(value);
    if (value instanceof Decimal) return this.int8(Tag.DECIMAL).int32(value.scale).bytes(value.toBytes());
    if (value instanceof Float) return this.float(value.value, value.bits);
    if (Array.isArray(value)) return this.array(schema, value);
    if (value instanceof Map) return this.map(schema, value);
    throw jvmError.JAVA_BAD_RECORD(`A value of type ${typeof value} is not one that a record can hold.`);
  }

  /** A number that its integer schema cannot hold crosses as a wider type, for Java to refuse. */
  number(schema: Schema | null, value: number): this {
    const type = schema?.type;
    if (type === 'float32') return this.float(value, 32);
    if (type === 'float64' || !Number.isSafeInteger(value)) return this.float(value, 64);
    if (type === 'int64' || (value | 0) !== value) return this.int8(Tag.INT64).int64(value);
    if (type === 'int8' && (value << 24) >> 24 === value) return this.int8(Tag.INT8).int32(value);
    if (type === 'int16' && (value << 16) >> 16 === value) return this.int8(Tag.INT16).int32(value);
    return this.int8(Tag.INT32).int32(value);
  }

  /** Records in a row mostly share their topic, which is then written once. */
  topic(topic: string): this {
    const isRepeated = topic === this.lastTopic;
    this.lastTopic = topic;
    return isRepeated ? this.bool(true) : this.bool(false).string(topic);
  }

  /** A shared array is written once, unless a Java plugin could change one of its values in place. */
  headers(headers: readonly Header[]): this {
    if (headers === this.lastHeaders) return this.int32(SAME_HEADERS);
    const start = this.beginLength();
    for (const { key, schema, value } of headers) this.string(key).schemaAndValue(schema, value);
    const isImmutable = ({ schema, value }: Header): boolean => typeof value !== 'object' && !schema?.name;
    this.lastHeaders = headers.every(isImmutable) ? headers : null;
    return this.endLength(start);
  }

  /** Makes room at once for this many further bytes. */
  expect(bytes: number): void {
    this.size = this.claim(bytes);
  }

  /** Takes back what was written since the writer had this size. */
  truncate(size: number): void {
    this.size = size;
    this.lastTopic = null;
    this.lastHeaders = null;
  }

  /** Leaves room for the length of what follows, which `endLength` fills in. */
  beginLength(): number {
    return this.claim(4) + 4;
  }

  endLength(start: number): this {
    this.view.setInt32(start - 4, this.size - start);
    return this;
  }

  /** A view of what has been written. */
  written(): Buffer {
    return this.buffer.subarray(0, this.size);
  }

  private float(value: number, bits: 32 | 64): this {
    const at = this.int8(bits === 32 ? Tag.FLOAT32 : Tag.FLOAT64).claim(bits / 8);
    if (bits === 32) this.view.setFloat32(at, value);
    else this.view.setFloat64(at, value);
    return this;
  }

  private array(schema: Schema | null, items: readonly Value[]): this {
    const start = this.int8(Tag.ARRAY).beginLength();
    for (const item of items) this.value(schema?.type === 'array' ? schema.items : null, item);
    return this.endLength(start);
  }

  private map(schema: Schema | null, map: ReadonlyMap<Value, Value>): this {
    const typed = schema?.type === 'map' ? schema : null;
    const start = this.int8(Tag.MAP).beginLength();
    for (const [key, value] of map) this.value(typed?.keys ?? null, key).value(typed?.values ?? null, value);
    return this.endLength(start);
  }

  private struct(declared: Schema | null, struct: Struct): this {
    const { schema } = struct;
    const start = this.int8(Tag.STRUCT).beginLength();
    if (this.inDefinition || schema === declared) this.int32(SchemaId.AS_DECLARED);
    else this.schema(schema);
    let index = 0;
    for (const field of schema.fields) {
      this.fieldSink.schema = field.schema;
      struct.emit(index++, this.fieldSink);
    }
    return this.endLength(start);
  }

  /** Gives the position of this many further bytes. It may replace the buffer and the view. */
  private claim(bytes: number): number {
    const at = this.size;
    this.size += bytes;
    if (this.size > this.buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(2 * this.buffer.length, this.size));
      this.buffer.copy(larger, 0, 0, at);
      this.buffer = larger;
      this.view = new DataView(larger.buffer, larger.byteOffset, larger.length);
    }
    return at;
  }
}

/** Writes a lazy struct's field in the form that it has, so that column text is copied and never decoded. */
class FieldSink implements ValueSink {
  schema: Schema = SERIALIZED;

  constructor(private readonly out: WireWriter) {}

  value(value: Value): void {
    this.out.value(this.schema, value);
  }

  integer(value: number): void {
    this.out.number(this.schema, value);
  }

  integerText(bytes: Buffer, start: number, end: number): void {
    const isNegative = bytes[start] === MINUS;
    let magnitude = 0;
    for (let at = isNegative ? start + 1 : start; at < end; at++)
      magnitude = magnitude * 10 + ((bytes[at] as number) - ZERO);
    if (Number.isSafeInteger(magnitude)) this.integer(isNegative ? -magnitude : magnitude);
    else this.value(BigInt(bytes.toString('latin1', start, end)));
  }

  floatText(bytes: Buffer, start: number, end: number): void {
    const text = bytes.toString('latin1', start, end);
    this.out.number(this.schema, this.schema.type === 'float32' ? parseFloat32(text) : Number(text));
  }

  utf8(bytes: Buffer, start: number, end: number): void {
    this.out.int8(Tag.STRING).bytes(bytes, start, end);
  }

  /** Java reads two's complement of any length, so the shortest need not be found. */
  unscaled(value: number): void {
    this.out.int8(Tag.DECIMAL).int32(decimalScale(this.schema)).int32(8).int64(value);
  }
}

function toValue(plain: unknown): Value {
  if (Array.isArray(plain)) return plain.map(toValue);
  if (typeof plain !== 'object' || plain === null) return (plain ?? null) as Value;
  const prototype = Object.getPrototypeOf(plain);
  if (prototype !== Object.prototype && prototype !== null) return plain as Value;
  return new Map(Object.entries(plain).map(([key, member]) => [key, toValue(member)]));
}
