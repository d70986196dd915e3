import { type ConverterPlugin, type DataError, Float, type PrimitiveType, schemas, type Value } from '../api/index.js';
import { asBuffer } from '../support/bytes.js';
import { converterError } from './common/error-codes.js';
import { describeSchema, describeValue, diagnose, unreadable } from './common/failures.js';
import { converterSettings } from './common/settings.js';

interface FixedWidthType<T extends Value> {
  readonly type: PrimitiveType;
  readonly size: number;
  /** The value as this type, or undefined if it is of another. */
  accept(value: Value, hasSchema: boolean): T | undefined;
  write(bytes: Buffer, value: T): void;
  read(bytes: Buffer): T | undefined;
}

const settings = converterSettings({});
const LOGICAL = /^org\.apache\.kafka\.connect\.data\./;

function fixedWidth<T extends Value>(
  name: string,
  { type, size, accept, write, read }: FixedWidthType<T>,
): ConverterPlugin {
  const readSchema = schemas.primitive(type, { optional: true });
  const wrongType = (found: string): DataError =>
    converterError.WRONG_CONVERTER_TYPE(
      `${name} writes only ${type}, but was given ${found}. Use another converter, or Cast the value.`,
    );
  return {
    settings,
    create(_config, role) {
      const output = Buffer.alloc(size);
      return {
        encoder(_topic, schema) {
          const wrongSchema = schema && (schema.type !== type || LOGICAL.test(schema.name ?? '')) ? schema : null;
          return (value) => {
            if (value === null) return null;
            if (wrongSchema) throw wrongType(`a schema of ${describeSchema(wrongSchema)}`);
            const accepted = accept(value, schema !== null);
            if (accepted === undefined) throw wrongType(`${describeValue(value)} that is not one`);
            write(output, accepted);
            return output;
          };
        },
        decode(topic, bytes) {
          if (bytes === null) return { schema: readSchema, value: null };
          const value = bytes.length === size ? read(asBuffer(bytes)) : undefined;
          if (value !== undefined) return { schema: readSchema, value };
          const fault = bytes.length === size ? `it is no ${type}` : `its length is ${bytes.length}, not ${size}`;
          throw unreadable(name, role, topic, `${fault}. ${diagnose(asBuffer(bytes), role)}`);
        },
      };
    },
  };
}

function wholeNumber(value: Value, bits: number): bigint | undefined {
  const whole = typeof value === 'number' && Number.isInteger(value) ? BigInt(value) : value;
  return typeof whole === 'bigint' && BigInt.asIntN(bits, whole) === whole ? whole : undefined;
}

function smallInteger(type: PrimitiveType, size: number): FixedWidthType<number> {
  return {
    type,
    size,
    accept: (value) => (wholeNumber(value, size * 8) === undefined ? undefined : Number(value)),
    write: (bytes, value) => bytes.writeIntBE(value, 0, size),
    read: (bytes) => bytes.readIntBE(0, size),
  };
}

export const booleanConverter = fixedWidth<boolean>('BooleanConverter', {
  type: 'boolean',
  size: 1,
  accept: (value) => (typeof value === 'boolean' ? value : undefined),
  write: (bytes, value) => bytes.writeUInt8(Number(value)),
  read: (bytes) => [false, true][bytes.readUInt8()],
});

export const shortConverter = fixedWidth('ShortConverter', smallInteger('int16', 2));
export const integerConverter = fixedWidth('IntegerConverter', smallInteger('int32', 4));

export const longConverter = fixedWidth<bigint>('LongConverter', {
  type: 'int64',
  size: 8,
  accept: (value) => wholeNumber(value, 64),
  write: (bytes, value) => bytes.writeBigInt64BE(value),
  read: (bytes) => bytes.readBigInt64BE(),
});

export const floatConverter = fixedWidth<number>('FloatConverter', {
  type: 'float32',
  size: 4,
  accept(value, hasSchema) {
    if (value instanceof Float) return value.bits === 32 ? value.value : undefined;
    return hasSchema && typeof value === 'number' ? value : undefined;
  },
  // Of the many NaNs, Java writes one.
  write: (bytes, value) => (Number.isNaN(value) ? bytes.writeUInt32BE(0x7fc00000) : bytes.writeFloatBE(value)),
  read: (bytes) => bytes.readFloatBE(),
});

export const doubleConverter = fixedWidth<number>('DoubleConverter', {
  type: 'float64',
  size: 8,
  accept(value, hasSchema) {
    if (value instanceof Float) return value.bits === 64 ? value.value : undefined;
    return typeof value === 'number' && (hasSchema || wholeNumber(value, 64) === undefined) ? value : undefined;
  },
  write: (bytes, value) => (Number.isNaN(value) ? bytes.writeBigUInt64BE(0x7ff8n << 48n) : bytes.writeDoubleBE(value)),
  read: (bytes) => bytes.readDoubleBE(),
});

const OPTIONAL_BYTES = schemas.primitive('bytes', { optional: true });

function notBytes(found: string): DataError {
  return converterError.WRONG_CONVERTER_TYPE(
    `ByteArrayConverter writes only bytes, but was given ${found}. Use another converter.`,
  );
}

export const byteArrayConverter: ConverterPlugin = {
  settings,
  create: () => ({
    encoder: (_topic, schema) => (value) => {
      if (schema && schema.type !== 'bytes') throw notBytes(`a schema of ${describeSchema(schema)}`);
      if (value === null || value instanceof Uint8Array) return value;
      throw notBytes(describeValue(value));
    },
    decode: (_topic, bytes) => ({ schema: OPTIONAL_BYTES, value: bytes && Buffer.from(bytes) }),
  }),
};
