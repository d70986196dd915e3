import { type ConverterPlugin, type Encoder, type Schema, setting } from '../../api/index.js';
import { asBuffer } from '../../support/bytes.js';
import { parseExactJson } from '../../support/json.js';
import type { JsonLiteral } from '../common/output.js';
import { converterSettings } from '../common/settings.js';
import { writeSchemaless } from './collections.js';
import { JsonDecoder } from './decoder.js';
import { readSchema, writeSchema } from './schemas.js';
import { JsonWriter } from './writer.js';

const CLOSING_BRACE = 0x7d;
const SCHEMAS = { importance: 'HIGH', group: 'Schemas' } as const;
const SERIALIZATION = { importance: 'LOW', group: 'Serialization' } as const;

const settings = converterSettings({
  'schemas.enable': setting.boolean({
    default: true,
    ...SCHEMAS,
    displayName: 'Enable Schemas',
    doc: 'Wraps each message as `{"schema":…,"payload":…}`. When false, only the payload is written.',
  }),
  'schemas.cache.size': setting.int({
    default: 1000,
    ...SCHEMAS,
    displayName: 'Schema Cache Size',
    doc: 'How many schemas to remember when reading.',
  }),
  'schema.content': setting
    .string({
      default: null,
      ...SCHEMAS,
      displayName: 'Schema Content',
      doc: 'A schema for reading messages that carry none. It has no effect on what is written.',
    })
    .map((text) => (text === '' ? null : readSchema(parseExactJson(text)))),
  'decimal.format': setting.choice(['BASE64', 'NUMERIC'], {
    default: 'BASE64',
    ...SERIALIZATION,
    displayName: 'Decimal Format',
    doc: 'Writes a Decimal as the Base64 of its unscaled value, or as a JSON number that keeps its scale.',
  }),
  'replace.null.with.default': setting.boolean({
    default: false,
    ...SERIALIZATION,
    displayName: 'Replace null with default',
    doc: "Writes and reads an optional field's default in place of a null. The JVM's default is true.",
  }),
});

function envelopePrefix(writer: JsonWriter, schema: Schema | null): JsonLiteral {
  const { out } = writer;
  // The last value may still be in use, so this is written after it.
  const start = out.position;
  out.ascii('{"schema":');
  if (schema) writeSchema(writer, schema);
  else out.ascii('null');
  out.ascii(',"payload":');
  return out.cut(start);
}

function encoderOf(writer: JsonWriter, schema: Schema | null, withSchemas: boolean): Encoder {
  const { out } = writer;
  const shape = schema && writer.shapeOf(schema);
  const prefix = withSchemas ? envelopePrefix(writer, schema) : null;
  return (value) => {
    if (shape === null && value === null) return null;
    out.position = 0;
    if (prefix !== null) out.literal(prefix);
    if (shape === null) writeSchemaless(out, value);
    else writer.write(shape, value);
    if (prefix !== null) out.byte(CLOSING_BRACE);
    return out.finish();
  };
}

export const jsonConverter: ConverterPlugin = {
  settings,
  create(config, role) {
    const values = settings.read(config);
    const writer = new JsonWriter({
      numericDecimals: values['decimal.format'] === 'NUMERIC',
      replaceNullWithDefault: values['replace.null.with.default'],
    });
    const decoder = new JsonDecoder({
      role,
      withSchemas: values['schemas.enable'],
      fixedSchema: values['schema.content'],
      useDefaults: values['replace.null.with.default'],
      cacheSize: values['schemas.cache.size'],
    });
    return {
      encoder: (_topic, schema) => encoderOf(writer, schema, values['schemas.enable']),
      decode: (topic, bytes) => decoder.decode(topic, bytes && asBuffer(bytes)),
    };
  },
};
