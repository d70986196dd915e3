import { Decimal, type Schema, Struct, schemas, type Value, type ValueSink } from '../../api/index.js';
import { formatJavaDecimal } from '../../java/index.js';
import { mismatchError } from '../common/error-codes.js';
import { inField, mismatch, outOfRange, wrongScale } from '../common/failures.js';
import { JsonLiteral, Output } from '../common/output.js';
import { partsOf, SchemaShape, type ValueKind, valueKindOf } from '../common/schema-layout.js';
import { writeBase64, writeIntegerBase64 } from './base64.js';
import { writeList, writeObject, writePairs } from './collections.js';
import { writeFloat, writeFloatText, writeInt64, writeSafeInteger } from './numbers.js';
import { writeString, writeUtf8 } from './strings.js';

/** One field that differs from row to row, and all the text between it and the one before. */
interface JsonFieldStep {
  readonly before: JsonLiteral;
  readonly index: number;
  readonly shape: JsonShape;
}

/** How to write the structs that share a set of constant fields. */
interface JsonStructPlan {
  readonly steps: readonly JsonFieldStep[];
  readonly closing: JsonLiteral;
}

/** What the writer needs of a schema. One class serves every type, so that the code that reads it is monomorphic. */
class JsonShape extends SchemaShape {
  readonly kind: ValueKind;
  /** The items of an array, the keys and values of a map, or the fields of a struct. */
  readonly parts: readonly JsonShape[];
  readonly optional: boolean;

  /** The plan for structs with no constant fields, and those for each set of them. */
  generalPlan: JsonStructPlan | null = null;
  plans: WeakMap<ReadonlySet<number>, JsonStructPlan> | null = null;
  lastConstants: ReadonlySet<number> | null = null;
  lastPlan: JsonStructPlan | null = null;

  constructor(schema: Schema, useDefaults: boolean, shapeOf: (schema: Schema) => JsonShape) {
    super(schema, useDefaults);
    this.kind = valueKindOf(schema);
    this.parts = partsOf(schema).map(shapeOf);
    this.optional = schema.optional;
  }
}

interface JsonWriterOptions {
  readonly numericDecimals: boolean;
  readonly replaceNullWithDefault: boolean;
}

const NULL = new JsonLiteral(Buffer.from('null'));
const TRUE = new JsonLiteral(Buffer.from('true'));
const FALSE = new JsonLiteral(Buffer.from('false'));

/** Writes values under their schemas. As a `ValueSink`, it receives the current struct field. */
export class JsonWriter implements ValueSink {
  readonly out = new Output();
  private readonly shapes = new WeakMap<Schema, JsonShape>();
  private field: JsonShape;

  constructor(private readonly options: JsonWriterOptions) {
    this.field = this.shapeOf(schemas.primitive('string'));
  }

  shapeOf(schema: Schema): JsonShape {
    let shape = this.shapes.get(schema);
    if (!shape) {
      shape = new JsonShape(schema, this.options.replaceNullWithDefault, (part) => this.shapeOf(part));
      this.shapes.set(schema, shape);
    }
    return shape;
  }

  value(value: Value): void {
    this.write(this.field, value);
  }

  integer(value: number): void {
    this.writeInteger(this.field, value);
  }

  integerText(bytes: Buffer, start: number, end: number): void {
    // Only a Time has a narrower range than its type.
    if (this.field.min === 0) this.integer(Number(bytes.toString('latin1', start, end)));
    else this.out.copy(bytes, start, end);
  }

  floatText(bytes: Buffer, start: number, end: number): void {
    writeFloatText(this.out, bytes, start, end, this.field.kind === 'float32' ? 32 : 64);
  }

  utf8(bytes: Buffer, start: number, end: number): void {
    writeUtf8(this.out, bytes, start, end);
  }

  unscaled(value: number): void {
    if (this.options.numericDecimals) this.out.ascii(formatJavaDecimal(value, this.field.scale));
    else writeIntegerBase64(this.out, value);
  }

  write(shape: JsonShape, value: Value): void {
    const { out } = this;
    const { kind } = shape;
    if (value === null) this.writeNull(shape);
    else if (kind === 'struct' && value instanceof Struct) this.writeStruct(shape, value);
    else if (kind === 'string' && typeof value === 'string') writeString(out, value);
    else if (kind === 'integer' && typeof value === 'number') this.writeInteger(shape, value);
    else if (kind === 'integer' && typeof value === 'bigint') this.writeLong(shape, value);
    else if (kind === 'boolean' && typeof value === 'boolean') out.literal(value ? TRUE : FALSE);
    else this.writeLessCommon(shape, value);
  }

  private writeLessCommon(shape: JsonShape, value: Value): void {
    const { out } = this;
    const { kind } = shape;
    if (kind === 'float64' && typeof value === 'number') writeFloat(out, value, 64);
    else if (kind === 'float32' && typeof value === 'number') writeFloat(out, value, 32);
    else if (kind === 'decimal' && value instanceof Decimal) this.writeDecimal(shape, value);
    else if (kind === 'bytes' && value instanceof Uint8Array) writeBase64(out, value);
    else if (kind === 'array' && Array.isArray(value)) writeList(out, value, this.partWriter(shape, 0));
    else if (kind === 'map' && value instanceof Map) this.writeMap(shape, value);
    else throw mismatch(shape.schema, value);
  }

  private writeNull(shape: JsonShape): void {
    if (shape.insteadOfNull !== null) this.write(shape, shape.insteadOfNull);
    else if (shape.optional) this.out.literal(NULL);
    else throw mismatchError('Conversion error: null value for field that is required and has no default value');
  }

  private writeInteger(shape: JsonShape, value: number): void {
    if (value < shape.min || value > shape.max || !Number.isInteger(value)) throw outOfRange(shape.schema);
    writeSafeInteger(this.out, value);
  }

  private writeLong(shape: JsonShape, value: bigint): void {
    if (shape.max < Number.MAX_SAFE_INTEGER) this.writeInteger(shape, Number(value));
    else if (BigInt.asIntN(64, value) === value) writeInt64(this.out, value);
    else throw outOfRange(shape.schema);
  }

  private writeDecimal(shape: JsonShape, value: Decimal): void {
    if (this.options.numericDecimals) {
      this.out.ascii(formatJavaDecimal(value.unscaled, value.scale));
      return;
    }
    if (value.scale !== shape.scale) throw wrongScale(value, shape.scale);
    const rounded = Number(value.unscaled);
    if (Number.isSafeInteger(rounded)) writeIntegerBase64(this.out, rounded);
    else writeBase64(this.out, value.toBytes());
  }

  private partWriter(shape: JsonShape, index: number): (value: Value) => void {
    const part = shape.parts[index] as JsonShape;
    return (value) => this.write(part, value);
  }

  private writeMap(shape: JsonShape, map: ReadonlyMap<Value, Value>): void {
    const keys = shape.parts[0] as JsonShape;
    if (keys.kind !== 'string') {
      writePairs(this.out, map, this.partWriter(shape, 0), this.partWriter(shape, 1));
      return;
    }
    // A member's name must be a string, so a null key is spelled out.
    const keepsNull = keys.optional && keys.insteadOfNull === null;
    const writeKey = (key: Value): void => this.write(keys, key === null && keepsNull ? 'null' : key);
    writeObject(this.out, map, writeKey, this.partWriter(shape, 1));
  }

  private writeStruct(shape: JsonShape, struct: Struct): void {
    if (struct.schema !== shape.schema && struct.schema !== shape.lastEquivalent) shape.checkLayout(struct.schema);
    const { steps, closing } = this.planFor(shape, struct);
    const { out } = this;
    let position = 0;
    try {
      for (; position < steps.length; position++) {
        const step = steps[position] as JsonFieldStep;
        out.literal(step.before);
        this.field = step.shape;
        struct.emit(step.index, this);
      }
    } catch (error) {
      throw inField(error, struct.schema, (steps[position] as JsonFieldStep).index);
    }
    out.literal(closing);
  }

  private planFor(shape: JsonShape, struct: Struct): JsonStructPlan {
    const constants = struct.constantFields;
    if (shape.lastPlan !== null && constants === shape.lastConstants) return shape.lastPlan;
    let plan = constants === null ? shape.generalPlan : shape.plans?.get(constants);
    if (!plan) {
      plan = this.compilePlan(shape, struct);
      if (constants === null) shape.generalPlan = plan;
      else shape.plans = (shape.plans ?? new WeakMap()).set(constants, plan);
    }
    shape.lastConstants = constants;
    shape.lastPlan = plan;
    return plan;
  }

  /** Writes the labels and this struct's constant fields, and cuts them out of the output again as literals. */
  private compilePlan(shape: JsonShape, struct: Struct): JsonStructPlan {
    const { out } = this;
    const start = out.position;
    const steps: JsonFieldStep[] = [];
    out.ascii('{');
    for (const [index, { name }] of struct.schema.fields.entries()) {
      if (index > 0) out.ascii(',');
      writeString(out, name);
      out.ascii(':');
      this.field = shape.parts[index] as JsonShape;
      if (!struct.constantFields?.has(index)) {
        steps.push({ before: out.cut(start), index, shape: this.field });
        continue;
      }
      try {
        struct.emit(index, this);
      } catch (error) {
        throw inField(error, struct.schema, index);
      }
    }
    out.ascii('}');
    return { steps, closing: out.cut(start) };
  }
}
