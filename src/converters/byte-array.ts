import { type ConverterPlugin, type DataError, schemas } from '../api/index.js';
import { converterError } from './common/error-codes.js';
import { describeSchema, describeValue } from './common/failures.js';
import { ConverterSettings } from './common/settings.js';

const OPTIONAL_BYTES = schemas.primitive('bytes', { optional: true });

function notBytes(found: string): DataError {
  return converterError(
    'WRONG_CONVERTER_TYPE',
    `ByteArrayConverter writes only bytes, but was given ${found}. Use another converter.`,
  );
}

export const byteArrayConverter: ConverterPlugin = {
  settings: new ConverterSettings({}),
  create: () => ({
    encoder: (_topic, schema) => (value) => {
      if (schema && schema.type !== 'bytes') throw notBytes(`a schema of ${describeSchema(schema)}`);
      if (value === null || value instanceof Uint8Array) return value;
      throw notBytes(describeValue(value));
    },
    decode: (_topic, bytes) => ({ schema: OPTIONAL_BYTES, value: bytes && Buffer.from(bytes) }),
  }),
};
