import { type ConverterPlugin, Settings, schemas, setting } from '../api/index.js';
import { valueForNull } from '../api/struct.js';
import { embeddedTextOf, formatConnectDate, inferValue, type TextForm, textOf } from '../java/index.js';
import { asBuffer } from '../support/bytes.js';
import { utf8 } from './string.js';

const BYTES = schemas.primitive('bytes');

const settings = new Settings({
  'replace.null.with.default': setting.boolean({
    default: false,
    importance: 'LOW',
    doc: "Writes an optional field's default in place of a null in a struct, as the JVM always does.",
  }),
});

/** Like JSON, but only quotes and backslashes are escaped, dates are bare, and any value can be a key. */
function headerText(useDefaults: boolean): TextForm {
  const form: TextForm = {
    date: formatConnectDate,
    embedded: (text) => `"${text.replace(/["\\]/g, '\\$&')}"`,
    separator: ',',
    assignment: ':',
    struct(struct) {
      const members = struct.schema.fields.map(({ name, schema }, index) => {
        const value = struct.at(index) ?? valueForNull(schema, useDefaults);
        return `${form.embedded(name)}:${embeddedTextOf(form, schema, value)}`;
      });
      return `{${members.join(',')}}`;
    },
  };
  return form;
}

export const simpleHeaderConverter: ConverterPlugin = {
  settings,
  create(config) {
    const form = headerText(settings.read(config)['replace.null.with.default']);
    return {
      encoder: (_topic, schema) => (value) => (value === null ? null : utf8.encode(textOf(form, schema, value))),
      decode(_topic, bytes) {
        if (bytes === null) return { schema: null, value: null };
        // Producers often send binary headers, which must neither stop a sink nor be damaged.
        const text = utf8.decode(asBuffer(bytes));
        return text === null ? { schema: BYTES, value: Buffer.from(bytes) } : inferValue(text);
      },
    };
  },
};
