import { type ConverterPlugin, DataError, Settings } from '../api/index.js';
import { describeSchema, describeValue } from './mismatch.js';

function notBytes(found: string): DataError {
  return new DataError(`ByteArrayConverter writes only bytes, but was given ${found}. Use another converter.`);
}

export const byteArrayConverter: ConverterPlugin = {
  settings: new Settings({}),
  create: () => ({
    encoder: (_topic, schema) => (value) => {
      if (schema && schema.type !== 'bytes') throw notBytes(`a schema of ${describeSchema(schema)}`);
      if (value === null || value instanceof Uint8Array) return value;
      throw notBytes(describeValue(value));
    },
  }),
};
