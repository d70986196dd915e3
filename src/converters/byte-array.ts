import { type ConverterPlugin, DataError, schemas } from '../api/index.js';
import { describeSchema, describeValue } from './mismatch.js';
import { ConverterSettings } from './settings.js';

const OPTIONAL_BYTES = schemas.primitive('bytes', { optional: true });

function notBytes(found: string): DataError {
  return new DataError(`ByteArrayConverter writes only bytes, but was given ${found}. Use another converter.`);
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
