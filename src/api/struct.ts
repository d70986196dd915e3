import { withCode } from './error-codes.js';
import { DataError } from './errors.js';
import { decimalScale, fieldIndex, type Schema, type StructSchema } from './schema.js';
import { Decimal, parseFloat32, type Value } from './values.js';

/**
 * Receives one field's value, in whichever form costs its struct the least. Every form means the same as `value`
 * with the decoded value. Bytes are only borrowed for the call.
 */
export interface ValueSink {
  value(value: Value): void;
  /** A safe integer, for a field of any integer type. */
  integer(value: number): void;
  /** An integer in ASCII, with no plus sign or leading zero, for a field of any integer type. */
  integerText(bytes: Buffer, start: number, end: number): void;
  /** The shortest decimal text that reads back as the float, or `NaN`, `Infinity` or `-Infinity`. */
  floatText(bytes: Buffer, start: number, end: number): void;
  /** Valid UTF-8, for a string field. */
  utf8(bytes: Buffer, start: number, end: number): void;
  /** A safe integer, for a Decimal field: its unscaled value at the schema's scale. */
  unscaled(value: number): void;
}

/** What a null under this schema is read as. A required field cannot be null, so it always takes its default. */
export function valueForNull(schema: Schema, replaceNullWithDefault: boolean): Value {
  return replaceNullWithDefault || !schema.optional ? (schema.defaultValue ?? null) : null;
}

/** An immutable row. A null field is returned as null: applying the schema's default is up to the reader. */
export abstract class Struct {
  abstract readonly schema: StructSchema;

  /**
   * Positions of fields that an encoder may encode once. All structs that share this very set have the same schema
   * and the same values there. Each new set costs an encoder a compilation, so share one among many rows.
   */
  abstract readonly constantFields: ReadonlySet<number> | null;

  abstract at(index: number): Value;

  /** Calls exactly one method of the sink, once. */
  emit(index: number, sink: ValueSink): void {
    sink.value(this.at(index));
  }

  get(name: string): Value {
    const index = fieldIndex(this.schema, name);
    if (index < 0) throw new DataError(`${name} is not a valid field name`, withCode('NO_SUCH_FIELD'));
    return this.at(index);
  }
}

/** A struct over decoded values, in the order of the schema's fields. */
export class PlainStruct extends Struct {
  constructor(
    readonly schema: StructSchema,
    private readonly values: readonly Value[],
    readonly constantFields: ReadonlySet<number> | null = null,
  ) {
    super();
  }

  at(index: number): Value {
    return this.values[index] ?? null;
  }
}

/** A lazy view, as of wire bytes. A subclass only emits; a field is decoded if and when someone reads it. */
export abstract class LazyStruct extends Struct {
  abstract override emit(index: number, sink: ValueSink): void;

  at(index: number): Value {
    const field = this.schema.fields[index];
    if (!field) return null;
    const sink = new DecodingSink(field.schema);
    this.emit(index, sink);
    return sink.decoded;
  }
}

/** Turns any form of a value into the ordinary one. */
export class DecodingSink implements ValueSink {
  decoded: Value = null;

  constructor(private readonly schema: Schema) {}

  value(value: Value): void {
    this.decoded = value;
  }

  integer(value: number): void {
    this.decoded = this.schema.type === 'int64' ? BigInt(value) : value;
  }

  integerText(bytes: Buffer, start: number, end: number): void {
    const text = bytes.toString('latin1', start, end);
    this.decoded = this.schema.type === 'int64' ? BigInt(text) : Number(text);
  }

  floatText(bytes: Buffer, start: number, end: number): void {
    const text = bytes.toString('latin1', start, end);
    this.decoded = this.schema.type === 'float32' ? parseFloat32(text) : Number(text);
  }

  utf8(bytes: Buffer, start: number, end: number): void {
    this.decoded = bytes.toString('utf8', start, end);
  }

  unscaled(value: number): void {
    this.decoded = new Decimal(BigInt(value), decimalScale(this.schema));
  }
}
