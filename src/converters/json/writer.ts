import { DataError, Decimal, type Schema, Struct, schemas, type Value, type ValueSink } from '../../api/index.js';
import { formatJavaDecimal } from '../../java/index.js';
import { describeSchema, mismatch } from '../mismatch.js';
import { Literal, Output } from '../output.js';
import { writeBase64, writeIntegerBase64 } from './base64.js';
import { writeList, writeObject, writePairs } from './collections.js';
import { inField } from './field-error.js';
import { writeFloat, writeFloatText, writeInt64, writeSafeInteger } from './numbers.js';
import { type Plan, Shape, type Step, sameLayout } from './shapes.js';
import { writeString, writeUtf8 } from './strings.js';

export interface JsonOptions {
  readonly numericDecimals: boolean;
  readonly replaceNullWithDefault: boolean;
}

const NULL = new Literal(Buffer.from('null'));
const TRUE = new Literal(Buffer.from('true'));
const FALSE = new Literal(Buffer.from('false'));

/** Writes values under their schemas. As a sink, it takes the field that its current struct was asked for. */
export class JsonWriter implements ValueSink {
  readonly out = new Output();
  private readonly shapes = new WeakMap<Schema, Shape>();
  private field = this.shapeOf(schemas.primitive('string'));

  constructor(private readonly options: JsonOptions) {}

  shapeOf(schema: Schema): Shape {
    let shape = this.shapes.get(schema);
    if (!shape) {
      shape = new Shape(schema, (part) => this.shapeOf(part));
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

  write(shape: Shape, value: Value): void {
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

  private writeLessCommon(shape: Shape, value: Value): void {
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

  private writeNull(shape: Shape): void {
    if (shape.defaultValue !== null && (this.options.replaceNullWithDefault || !shape.optional))
      this.write(shape, shape.defaultValue);
    else if (shape.optional) this.out.literal(NULL);
    else throw new DataError('Conversion error: null value for field that is required and has no default value');
  }

  private writeInteger(shape: Shape, value: number): void {
    if (value < shape.min || value > shape.max || !Number.isInteger(value)) throw outOfRange(shape);
    writeSafeInteger(this.out, value);
  }

  private writeLong(shape: Shape, value: bigint): void {
    if (shape.max < Number.MAX_SAFE_INTEGER) this.writeInteger(shape, Number(value));
    else if (BigInt.asIntN(64, value) === value) writeInt64(this.out, value);
    else throw outOfRange(shape);
  }

  private writeDecimal(shape: Shape, value: Decimal): void {
    if (this.options.numericDecimals) {
      this.out.ascii(formatJavaDecimal(value.unscaled, value.scale));
      return;
    }
    if (value.scale !== shape.scale) {
      throw new DataError(`The Decimal has scale ${value.scale}, but its schema has scale ${shape.scale}`);
    }
    const rounded = Number(value.unscaled);
    if (Number.isSafeInteger(rounded)) writeIntegerBase64(this.out, rounded);
    else writeBase64(this.out, value.toBytes());
  }

  private partWriter(shape: Shape, index: number): (value: Value) => void {
    const part = shape.parts[index] as Shape;
    return (value) => this.write(part, value);
  }

  private writeMap(shape: Shape, map: ReadonlyMap<Value, Value>): void {
    const keys = shape.parts[0] as Shape;
    if (keys.kind !== 'string') {
      writePairs(this.out, map, this.partWriter(shape, 0), this.partWriter(shape, 1));
      return;
    }
    // A member's name must be a string, so a null key is spelled out.
    const keepsNull = keys.optional && (keys.defaultValue === null || !this.options.replaceNullWithDefault);
    const writeKey = (key: Value): void => this.write(keys, key === null && keepsNull ? 'null' : key);
    writeObject(this.out, map, writeKey, this.partWriter(shape, 1));
  }

  private writeStruct(shape: Shape, struct: Struct): void {
    if (struct.schema !== shape.schema && struct.schema !== shape.lastTwin) checkTwin(shape, struct.schema);
    const { steps, closing } = this.planFor(shape, struct);
    const { out } = this;
    let position = 0;
    try {
      for (; position < steps.length; position++) {
        const step = steps[position] as Step;
        out.literal(step.before);
        this.field = step.shape;
        struct.emit(step.index, this);
      }
    } catch (error) {
      throw inField(error, struct.schema, (steps[position] as Step).index);
    }
    out.literal(closing);
  }

  private planFor(shape: Shape, struct: Struct): Plan {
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
  private compilePlan(shape: Shape, struct: Struct): Plan {
    const { out } = this;
    const start = out.position;
    const steps: Step[] = [];
    out.ascii('{');
    for (const [index, { name }] of struct.schema.fields.entries()) {
      if (index > 0) out.ascii(',');
      writeString(out, name);
      out.ascii(':');
      this.field = shape.parts[index] as Shape;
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

function outOfRange({ schema }: Shape): DataError {
  return new DataError(`The number is not a whole one in the range of ${describeSchema(schema)}`);
}

function checkTwin(shape: Shape, schema: Schema): void {
  if (!sameLayout(shape.schema, schema)) {
    throw new DataError(`Mismatching schema: the struct was not built on ${describeSchema(shape.schema)} as given`);
  }
  shape.lastTwin = schema;
}
