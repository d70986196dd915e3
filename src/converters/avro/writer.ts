import { Decimal, Struct, type Value, type ValueSink } from '../../api/index.js';
import { parseFloat32 } from '../../api/values.js';
import { mismatchError } from '../common/error-codes.js';
import { inField, mismatch, outOfRange } from '../common/failures.js';
import { Output } from '../common/output.js';
import * as binary from './binary.js';
import { type AvroFieldStep, type AvroShape, type AvroStructPlan, NO_TAG } from './shapes.js';

/** Writes Avro binary. As a `ValueSink`, it receives the current struct field without that being decoded first. */
export class AvroWriter implements ValueSink {
  readonly out = new Output();
  private field!: AvroShape;

  value(value: Value): void {
    this.write(this.field, value);
  }

  integer(value: number): void {
    this.tag(this.field);
    this.writeInteger(this.field, value);
  }

  integerText(bytes: Buffer, start: number, end: number): void {
    // Only a Time has a narrower range than its type.
    if (this.field.min === 0) this.integer(Number(bytes.toString('latin1', start, end)));
    else binary.writeIntegerText(this.tag(this.field), bytes, start, end);
  }

  floatText(bytes: Buffer, start: number, end: number): void {
    const text = bytes.toString('latin1', start, end);
    if (this.field.kind === 'float32') binary.writeFloat(this.tag(this.field), parseFloat32(text), 32);
    else binary.writeFloat(this.tag(this.field), Number(text), 64);
  }

  utf8(bytes: Buffer, start: number, end: number): void {
    if (this.field.kind === 'string') binary.writeBytes(this.tag(this.field), bytes, start, end);
    else this.value(bytes.toString('utf8', start, end));
  }

  unscaled(value: number): void {
    if (this.field.size === null) binary.writeUnscaled(this.tag(this.field), value);
    else this.value(new Decimal(BigInt(value), this.field.scale));
  }

  write(shape: AvroShape, given: Value): void {
    const value = given ?? shape.insteadOfNull;
    if (value === null) {
      this.writeNull(shape);
      return;
    }
    const out = this.tag(shape);
    const { kind } = shape;
    if (kind === 'struct' && value instanceof Struct) this.writeStruct(shape, value);
    else if (kind === 'string' && typeof value === 'string') binary.writeString(out, value);
    else if (kind === 'integer' && typeof value === 'number') this.writeInteger(shape, value);
    else if (kind === 'integer' && typeof value === 'bigint') this.writeLong(shape, value);
    else if (kind === 'boolean' && typeof value === 'boolean') out.byte(value ? 1 : 0);
    else this.writeLessCommon(shape, value);
  }

  private writeLessCommon(shape: AvroShape, value: Value): void {
    const { kind } = shape;
    if (kind === 'float64' && typeof value === 'number') binary.writeFloat(this.out, value, 64);
    else if (kind === 'float32' && typeof value === 'number') binary.writeFloat(this.out, value, 32);
    else if (kind === 'decimal' && value instanceof Decimal) this.writeBytes(shape, shape.decimalBytes(value));
    else if (kind === 'bytes' && value instanceof Uint8Array) this.writeBytes(shape, value);
    else if (kind === 'array' && Array.isArray(value)) this.writeArray(shape, value);
    else if (kind === 'map' && value instanceof Map) this.writeMap(shape, value);
    else if (kind === 'enum' && typeof value === 'string') this.writeSymbol(shape, value);
    else if (kind === 'union' && value instanceof Struct) this.writeUnion(shape, value);
    else throw mismatch(shape.schema, value);
  }

  private tag({ valueTag }: AvroShape): Output {
    if (valueTag !== NO_TAG) this.out.byte(valueTag);
    return this.out;
  }

  private writeNull({ nullTag }: AvroShape): void {
    if (nullTag === NO_TAG) throw mismatchError('Found null value for non-optional schema');
    this.out.byte(nullTag);
  }

  private writeInteger(shape: AvroShape, value: number): void {
    if (value < shape.min || value > shape.max || !Number.isInteger(value)) throw outOfRange(shape.schema);
    binary.writeInteger(this.out, value);
  }

  private writeLong(shape: AvroShape, value: bigint): void {
    if (shape.max < Number.MAX_SAFE_INTEGER) this.writeInteger(shape, Number(value));
    else binary.writeLong(this.out, value);
  }

  private writeBytes({ size }: AvroShape, bytes: Uint8Array): void {
    if (size === null) binary.writeBytes(this.out, bytes);
    else if (size === bytes.length) binary.writeRaw(this.out, bytes);
    else throw mismatchError(`The value has ${bytes.length} bytes, but its schema has the fixed size ${size}`);
  }

  private writeSymbol({ symbols }: AvroShape, symbol: string): void {
    const index = symbols.indexOf(symbol);
    if (index < 0) throw mismatchError(`The value is none of the enum's symbols: ${symbols.join(', ')}`);
    binary.writeInteger(this.out, index);
  }

  private writeArray({ parts }: AvroShape, items: readonly Value[]): void {
    if (items.length > 0) binary.writeInteger(this.out, items.length);
    for (const item of items) this.write(parts[0] as AvroShape, item);
    this.out.byte(0);
  }

  /** A map and an array of entries have the same bytes. */
  private writeMap({ parts }: AvroShape, map: ReadonlyMap<Value, Value>): void {
    if (map.size > 0) binary.writeInteger(this.out, map.size);
    for (const [key, value] of map) {
      this.write(parts[0] as AvroShape, key);
      this.write(parts[1] as AvroShape, value);
    }
    this.out.byte(0);
  }

  private writeUnion(shape: AvroShape, struct: Struct): void {
    if (struct.schema !== shape.schema && struct.schema !== shape.lastEquivalent) shape.checkLayout(struct.schema);
    const index = shape.parts.findIndex((_, at) => struct.at(at) !== null);
    if (index < 0) this.writeNull(shape);
    else {
      binary.writeInteger(this.out, shape.schema.optional ? index + 1 : index);
      this.write(shape.parts[index] as AvroShape, struct.at(index));
    }
  }

  private writeStruct(shape: AvroShape, struct: Struct): void {
    if (struct.schema !== shape.schema && struct.schema !== shape.lastEquivalent) shape.checkLayout(struct.schema);
    const constants = struct.constantFields;
    const { steps, closing } =
      constants === null ? shape.generalPlan : (shape.plans.get(constants) ?? this.compile(shape, struct, constants));
    for (let position = 0; position < steps.length; position++) {
      const step = steps[position] as AvroFieldStep;
      if (step.before !== null) binary.writeRaw(this.out, step.before);
      this.writeField(struct, step);
    }
    if (closing !== null) binary.writeRaw(this.out, closing);
  }

  private writeField(struct: Struct, { shape, index }: AvroFieldStep): void {
    this.field = shape;
    try {
      struct.emit(index, this);
    } catch (error) {
      throw inField(error, struct.schema, index);
    }
  }

  /** Writes this struct's constant fields, and cuts them out of the output again. */
  private compile(shape: AvroShape, struct: Struct, constants: ReadonlySet<number>): AvroStructPlan {
    const start = this.out.position;
    const steps: AvroFieldStep[] = [];
    for (const step of shape.generalPlan.steps) {
      if (constants.has(step.index)) this.writeField(struct, step);
      else steps.push({ before: this.cut(start), index: step.index, shape: step.shape });
    }
    const plan = { steps, closing: this.cut(start) };
    shape.plans.set(constants, plan);
    return plan;
  }

  private cut(start: number): Uint8Array | null {
    const { out } = this;
    const bytes = out.position === start ? null : new Uint8Array(out.bytes.subarray(start, out.position));
    out.position = start;
    return bytes;
  }
}
