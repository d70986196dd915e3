import { type ConverterPlugin, schemas, setting } from '../api/index.js';
import { javaToString } from '../java/index.js';
import { charsetNamed } from './charsets.js';
import { diagnose, unreadable } from './common/failures.js';
import { asBuffer } from './common/output.js';
import { ConverterSettings } from './common/settings.js';

const OPTIONAL_STRING = schemas.primitive('string', { optional: true });

const settings = new ConverterSettings({
  'converter.encoding': setting
    .string({
      default: 'UTF-8',
      importance: 'HIGH',
      displayName: 'Encoding',
      doc: 'The character set to write and read: UTF-8, ISO-8859-1, US-ASCII, UTF-16, UTF-16BE or UTF-16LE.',
    })
    .map(charsetNamed),
});

export const stringConverter: ConverterPlugin = {
  settings,
  create(config, role) {
    const { encode, decode } = settings.read(config)['converter.encoding'];
    return {
      encoder: (_topic, schema) => (value) => (value === null ? null : encode(javaToString(schema, value))),
      decode(topic, bytes) {
        const value = bytes && decode(asBuffer(bytes));
        if (bytes === null || value !== null) return { schema: OPTIONAL_STRING, value };
        const advice = `${diagnose(asBuffer(bytes), role)}, or change ${role}.converter.converter.encoding`;
        throw unreadable('StringConverter', role, topic, `it is not text in that character set. ${advice}`);
      },
    };
  },
};
