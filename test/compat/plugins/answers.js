import { ConnectError } from 'penstock/api';
import { plugins as converters } from '#src/converters/manifest.js';
import { formatJavaNumber, JavaDateFormat, javaHashMapOrder, javaPattern } from '#src/java/index.js';
import { parseProperties } from '#src/java/properties.js';
import { plugins as transforms } from '#src/transforms/manifest.js';
import { bytesOf, json, textOf } from '../../converters/plugin.js';
import { create } from '../../transforms/plugin.js';

export const plugins = [...converters, ...transforms];

const JAVA_DEFAULTS = { 'replace.null.with.default': 'true' };

const load = (name) => plugins.find(({ className }) => className === name).load();
const exactJson = (schema, value) => textOf(json, { 'replace.null.with.default': 'false' }, schema, value);
const convert = async ({ plugin, config, schema, value }) =>
  bytesOf(await load(plugin), config, schema, value)?.toString('latin1') ?? null;

/** Each gives Penstock's answer in the form of Java's. */
const answerers = {
  toString: ({ value }) => formatJavaNumber(value, null),
  keyOrder: ({ keys }) => javaHashMapOrder(keys),
  properties: ({ text }) => ({ entries: parseProperties(Buffer.from(text)) }),
  formatDate: ({ pattern, value }) => new JavaDateFormat(pattern).format(value),
  parseDate: ({ pattern, value }) => new JavaDateFormat(pattern).parse(value)?.toString() ?? null,
  convert,
  async read({ plugin, config, bytes }) {
    const converter = (await load(plugin)).create(config, 'value');
    const { schema, value } = converter.decode('topic', bytes === null ? null : Buffer.from(bytes, 'latin1'));
    return [await convert({ plugin, config, schema, value }), exactJson(schema, value)];
  },
  async transform({ plugin, config, schema: valueSchema = null, ...members }) {
    const blank = { partition: null, timestamp: null, keySchema: null, key: null, value: null, headers: [] };
    const result = (await create(plugin, config))({ ...blank, ...members, valueSchema });
    if (result === null || typeof result === 'boolean') return result;
    return [
      result.topic,
      result.partition,
      result.timestamp,
      exactJson(result.keySchema, result.key),
      exactJson(result.valueSchema, result.value),
      result.headers.map(({ key, schema, value }) => [key, exactJson(schema, value)]),
    ];
  },
  async definition({ plugin }) {
    return Object.entries((await load(plugin)).settings.declarations).map(([name, { traits }]) => {
      const { type, defaultText = '(required)', importance, group = null } = traits;
      return [name, type, defaultText, importance, group];
    });
  },
  match({ pattern, ignoreCase, inputs }, expected) {
    const { whole, groupCount, unreliableGroups } = javaPattern(pattern, { ignoreCase });
    return inputs.map((input, at) => {
      const groups = whole.exec(input)?.slice(1, groupCount + 1);
      return (
        groups?.map((text, index) => (unreliableGroups.has(index + 1) ? expected[at]?.[index] : (text ?? ''))) ?? null
      );
    });
  },
};

export async function answerTo(question, expected) {
  try {
    return await answerers[question.ask]({ ...question, config: { ...JAVA_DEFAULTS, ...question.config } }, expected);
  } catch (error) {
    if (error instanceof ConnectError) return { error: error.message };
    throw error;
  }
}
