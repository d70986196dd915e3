import { isUtf8 } from 'node:buffer';
import { DataError, Decimal, Float, type Schema, Struct, type StructSchema, type Value } from '../../api/index.js';
import { converterError, mismatchError } from './error-codes.js';

export type MessagePart = 'key' | 'value' | 'header';

const BY_LENGTH: Readonly<Record<number, string>> = {
  1: 'BooleanConverter',
  2: 'ShortConverter',
  4: 'IntegerConverter or FloatConverter',
  8: 'LongConverter or DoubleConverter',
};

/**
 * Says what the bytes look like, and which setting would read them. The bytes may be private, so they are never shown.
 */
export function diagnose(bytes: Buffer, role: MessagePart): string {
  const key = `${role}.converter`;
  if (bytes.length === 0) return `It is empty. To read it, set ${key} to StringConverter or ByteArrayConverter`;
  const schemaId = bytes.length >= 5 && bytes[0] === 0 ? bytes.readInt32BE(1) : 0;
  // A small long also begins with a zero byte.
  if (schemaId > 0) {
    const orLong = bytes.length === 8 ? ', or else like a number for LongConverter' : '';
    return (
      `It looks like Avro or another format of a schema registry (a zero byte, then the schema id ${schemaId})${orLong}. ` +
      `Set ${key} to the converter that wrote it, such as io.confluent.connect.avro.AvroConverter`
    );
  }
  const start = bytes.toString('latin1', 0, 64);
  if (!isUtf8(bytes) || /[^\t\n\r -\xff]/.test(start)) {
    return `It looks like binary data. Set ${key} to ${BY_LENGTH[bytes.length] ?? 'ByteArrayConverter'}`;
  }
  if (/^\s*\{\s*"schema"\s*:/.test(start)) return `It looks like JSON with a schema, which needs ${key} JsonConverter`;
  if (/^\s*[[{]/.test(start)) {
    return `It looks like JSON, which needs ${key} JsonConverter with ${key}.schemas.enable=false if it is valid, and else StringConverter`;
  }
  return `It looks like plain text. Set ${key} to StringConverter`;
}

export function unreadable(converter: string, role: MessagePart, topic: string, reason: string): DataError {
  return converterError.UNREADABLE_MESSAGE(`${converter} cannot read a ${role} from ${topic}: ${reason}.`);
}

/** Names what a value is without showing it, since it may be private. */
export function describeValue(value: Value): string {
  if (value instanceof Uint8Array) return 'bytes';
  if (value instanceof Decimal) return 'a Decimal';
  if (value instanceof Float) return 'a float';
  if (value instanceof Struct) return 'a struct';
  if (value instanceof Map) return 'a map';
  if (Array.isArray(value)) return 'an array';
  return value === null ? 'null' : `a value of type ${typeof value}`;
}

export function describeSchema({ type, name }: Schema): string {
  return name === undefined ? type : `${name} (${type})`;
}

export function mismatch(schema: Schema, value: Value): DataError {
  return mismatchError(`The schema says ${describeSchema(schema)}, but the record holds ${describeValue(value)}`);
}

export function outOfRange(schema: Schema): DataError {
  return mismatchError(`The number is not a whole one in the range of ${describeSchema(schema)}`);
}

export function wrongScale(value: Decimal, scale: number): DataError {
  return mismatchError(`The Decimal has scale ${value.scale}, but its schema has scale ${scale}`);
}

/** A value that cannot be converted, and the path of the field that holds it. */
class FieldError extends DataError {
  constructor(
    readonly path: string,
    readonly reason: string,
    { code, remedy }: DataError,
  ) {
    super(`Field ${path}: ${reason}`, { code, remedy });
    this.name = DataError.name;
  }
}

export function inField(error: unknown, schema: StructSchema, index: number): unknown {
  const name = schema.fields[index]?.name;
  if (!(error instanceof DataError) || name === undefined) return error;
  return error instanceof FieldError
    ? new FieldError(`${name}.${error.path}`, error.reason, error)
    : new FieldError(name, error.message, error);
}
