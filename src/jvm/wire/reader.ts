import {
  Decimal,
  Float,
  type Header,
  LazyStruct,
  type Schema,
  type StructSchema,
  type Value,
  type ValueSink,
} from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { SAME_HEADERS, SchemaId, SERIALIZED, Tag, TWO_TO_32 } from './format.js';

/** The high half of an int64 that is a safe integer is smaller than this. */
const MAX_SAFE_HIGH = 2 ** 21 - 1;
const MAX_SAFE_BYTES = 6;

/** Reads the body of one frame. The structs and bytes that it gives are views of that body. */
export class WireReader {
  position = 0;
  readonly view: DataView;
  private lastTopic = '';
  private lastHeaders: readonly Header[] = [];

  constructor(
    readonly body: Buffer,
    private readonly schemas: readonly Schema[],
  ) {
    this.view = new DataView(body.buffer, body.byteOffset, body.length);
  }

  get hasMore(): boolean {
    return this.position < this.body.length;
  }

  int8(): number {
    return this.view.getInt8(this.position++);
  }

  bool(): boolean {
    return this.int8() !== 0;
  }

  int32(): number {
    return this.view.getInt32(this.advance(4));
  }

  int64(): bigint {
    return this.view.getBigInt64(this.advance(8));
  }

  /** An int64 as the nearest number. */
  safeInteger(): number {
    return this.int32() * TWO_TO_32 + (this.int32() >>> 0);
  }

  bytes(): Buffer | null {
    const length = this.int32();
    return length < 0 ? null : this.body.subarray(this.advance(length), this.position);
  }

  optionalString(): string | null {
    const length = this.int32();
    return length < 0 ? null : this.body.toString('utf8', this.advance(length), this.position);
  }

  /** Java's null reads as empty. */
  string(): string {
    return this.optionalString() ?? '';
  }

  /** What Java's `out.plain()` wrote: a Map is an object, a List an array, a Long a bigint, and a Double a number. */
  plain<T>(): T {
    return toPlain(this.value(null)) as T;
  }

  schema(): Schema | null {
    return this.schemaOf(this.int32(), null);
  }

  value(schema: Schema | null): Value {
    const tag = this.int8();
    switch (tag) {
      case Tag.NULL:
        return null;
      case Tag.FALSE:
      case Tag.TRUE:
        return tag === Tag.TRUE;
      case Tag.INT8:
      case Tag.INT16:
      case Tag.INT32:
        return this.int32();
      case Tag.INT64:
        return this.int64();
      case Tag.FLOAT32: {
        const value = this.view.getFloat32(this.advance(4));
        return schema ? value : new Float(value, 32);
      }
      case Tag.FLOAT64: {
        const value = this.view.getFloat64(this.advance(8));
        return schema || !Number.isInteger(value) ? value : new Float(value, 64);
      }
      case Tag.STRING:
        return this.string();
      case Tag.BYTES:
        return this.bytes();
      case Tag.DECIMAL:
        return this.decimal();
      case Tag.ARRAY:
        return this.array(schema);
      case Tag.MAP:
        return this.map(schema);
      case Tag.STRUCT:
        return this.struct(schema);
      default:
        throw commonError.INTERNAL_ERROR(`The Java host sent the unknown tag ${tag}.`);
    }
  }

  /** Reads a value out of turn. */
  valueAt(position: number, schema: Schema): Value {
    const resumeAt = this.position;
    this.position = position;
    const value = this.value(schema);
    this.position = resumeAt;
    return value;
  }

  topic(): string {
    if (!this.bool()) this.lastTopic = this.string();
    return this.lastTopic;
  }

  /** Records in a row with equal headers get one array, which is then encoded once. */
  headers(): readonly Header[] {
    const length = this.int32();
    if (length === SAME_HEADERS) return this.lastHeaders;
    const headers: Header[] = [];
    for (const end = this.position + length; this.position < end; ) {
      const key = this.string();
      const schema = this.schema();
      headers.push({ key, schema, value: this.value(schema) });
    }
    this.lastHeaders = headers;
    return headers;
  }

  /** Reads a length, and gives the position at which that many bytes end. */
  endOfLength(): number {
    return this.int32() + this.position;
  }

  private advance(bytes: number): number {
    this.position += bytes;
    return this.position - bytes;
  }

  private schemaOf(id: number, declared: Schema | null): Schema | null {
    if (id >= 0) return this.schemas[id] as Schema;
    if (id === SchemaId.AS_DECLARED) return declared;
    return id === SchemaId.SERIALIZED ? SERIALIZED : null;
  }

  private decimal(): Decimal {
    const scale = this.int32();
    return Decimal.fromBytes(this.bytes() as Buffer, scale);
  }

  private array(schema: Schema | null): Value[] {
    const items: Value[] = [];
    for (const end = this.endOfLength(); this.position < end; )
      items.push(this.value(schema?.type === 'array' ? schema.items : null));
    return items;
  }

  private map(schema: Schema | null): Map<Value, Value> {
    const typed = schema?.type === 'map' ? schema : null;
    const map = new Map<Value, Value>();
    for (const end = this.endOfLength(); this.position < end; )
      map.set(this.value(typed?.keys ?? null), this.value(typed?.values ?? null));
    return map;
  }

  private struct(declared: Schema | null): WireStruct {
    const end = this.endOfLength();
    const schema = this.schemaOf(this.int32(), declared) as StructSchema;
    const struct = new WireStruct(schema, this, this.position);
    this.position = end;
    return struct;
  }
}

function endOfValue(view: DataView, at: number): number {
  const tag = view.getInt8(at);
  if (tag <= Tag.TRUE) return at + 1;
  if (tag === Tag.INT64 || tag === Tag.FLOAT64) return at + 9;
  if (tag < Tag.STRING) return at + 5;
  return tag === Tag.DECIMAL ? at + 9 + view.getInt32(at + 5) : at + 5 + view.getInt32(at + 1);
}

/** A struct that stays in its frame, so that a converter copies its text without decoding it. */
class WireStruct extends LazyStruct {
  readonly constantFields = null;
  /** Fields are mostly read in order, so the last one's place is all that is kept. */
  private lastIndex = 0;
  private lastPosition: number;
  /** Every field's place, once one has been read out of order. */
  private positions: number[] | null = null;

  constructor(
    readonly schema: StructSchema,
    private readonly reader: WireReader,
    private readonly start: number,
  ) {
    super();
    this.lastPosition = start;
  }

  override at(index: number): Value {
    const field = this.schema.fields[index];
    return field ? this.reader.valueAt(this.positionOf(index), field.schema) : null;
  }

  emit(index: number, sink: ValueSink): void {
    const { view, body } = this.reader;
    const at = this.positionOf(index);
    const tag = body[at] as number;
    if (tag === Tag.STRING) sink.utf8(body, at + 5, at + 5 + view.getInt32(at + 1));
    else if (tag === Tag.NULL) sink.value(null);
    else if (tag >= Tag.INT8 && tag <= Tag.INT32) sink.integer(view.getInt32(at + 1));
    else if (tag === Tag.INT64 && Math.abs(view.getInt32(at + 1)) < MAX_SAFE_HIGH)
      sink.integer(view.getInt32(at + 1) * TWO_TO_32 + view.getUint32(at + 5));
    else if (tag === Tag.DECIMAL && this.isSmallDecimal(index, at))
      sink.unscaled(body.readIntBE(at + 9, view.getInt32(at + 5)));
    else sink.value(this.at(index));
  }

  private isSmallDecimal(index: number, at: number): boolean {
    const { view } = this.reader;
    const scale = this.schema.fields[index]?.schema.parameters?.get('scale');
    return view.getInt32(at + 5) <= MAX_SAFE_BYTES && Number(scale) === view.getInt32(at + 1);
  }

  private positionOf(index: number): number {
    const { view } = this.reader;
    if (index < this.lastIndex) {
      this.positions ??= this.allPositions();
      return this.positions[index] as number;
    }
    for (; this.lastIndex < index; this.lastIndex++) this.lastPosition = endOfValue(view, this.lastPosition);
    return this.lastPosition;
  }

  private allPositions(): number[] {
    const positions = [this.start];
    for (let index = 1; index < this.schema.fields.length; index++)
      positions.push(endOfValue(this.reader.view, positions[index - 1] as number));
    return positions;
  }
}

function toPlain(value: Value): unknown {
  if (Array.isArray(value)) return value.map(toPlain);
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, member]) => [key, toPlain(member)]));
  return value instanceof Float ? value.value : value;
}
