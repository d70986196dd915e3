import {
  type ConverterPlugin,
  embeddedTextOf,
  formatConnectDate,
  guessValue,
  Settings,
  schemas,
  type TextForm,
  textOf,
} from '../api/index.js';
import { utf8 } from './charsets.js';
import { asBuffer } from './unreadable.js';

const BYTES = schemas.primitive('bytes');

/** Like JSON, but only quotes and backslashes are escaped, dates are bare, and any value can be a key. */
const HEADER_TEXT: TextForm = {
  date: formatConnectDate,
  embedded: (text) => `"${text.replace(/["\\]/g, '\\$&')}"`,
  separator: ',',
  assignment: ':',
  struct(struct) {
    const members = struct.schema.fields.map(({ name, schema }, index) => {
      const value = struct.at(index) ?? schema.defaultValue ?? null;
      return `${HEADER_TEXT.embedded(name)}:${embeddedTextOf(HEADER_TEXT, schema, value)}`;
    });
    return `{${members.join(',')}}`;
  },
};

export const simpleHeaderConverter: ConverterPlugin = {
  settings: new Settings({}),
  create: () => ({
    encoder: (_topic, schema) => (value) => (value === null ? null : utf8.encode(textOf(HEADER_TEXT, schema, value))),
    decode(_topic, bytes) {
      if (bytes === null) return { schema: null, value: null };
      // Producers often send binary headers, which must neither stop a sink nor be damaged.
      const text = utf8.decode(asBuffer(bytes));
      return text === null ? { schema: BYTES, value: Buffer.from(bytes) } : guessValue(text);
    },
  }),
};
