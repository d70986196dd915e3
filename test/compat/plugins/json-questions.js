import fc from 'fast-check';
import * as any from '../../converters/arbitraries.js';
import { bytesOf, json, textOf } from '../../converters/plugin.js';
import { flag, KAFKA, oneOf } from './asking.js';

const plugin = `${KAFKA}.json.JsonConverter`;

/** Java reads these as 0. */
const NON_FINITE = /"(NaN|-?Infinity)"|-0\.0\b/;

const isComparable = ({ bytes }) => !NON_FINITE.test(bytes) && !bytes?.includes('"keys":{"type":"struct"');

function hasOnlyStringKeys(schema) {
  if (schema.type === 'map' && schema.keys.type !== 'string') return false;
  return [schema.items, schema.values, ...(schema.fields ?? []).map((field) => field.schema)]
    .filter(Boolean)
    .every(hasOnlyStringKeys);
}

function written(datum, settings) {
  return fc.tuple(datum, fc.record(settings)).map(([{ schema, value }, config]) => {
    const bytes = bytesOf(json, { ...config, 'replace.null.with.default': 'false' }, schema, value);
    return { ask: 'read', plugin, config, bytes: bytes?.toString('latin1') ?? null };
  });
}

// The order of other keys follows hashes that Penstock does not compute.
const datum = any.withValue(any.anySchema(2).filter(hasOnlyStringKeys));
const settings = { 'decimal.format': oneOf('BASE64 NUMERIC'), 'replace.null.with.default': flag };

export const subjects = {
  'reading JSON with schemas': written(datum, settings).filter(isComparable),
  'reading JSON by schema.content': datum
    .map(({ schema, value }) => {
      const bytes = bytesOf(json, { 'schemas.enable': 'false' }, schema, value).toString('latin1');
      const envelope = textOf(json, {}, schema, value);
      const content = envelope.slice('{"schema":'.length, -`,"payload":${Buffer.from(bytes, 'latin1')}}`.length);
      return { ask: 'read', plugin, config: { 'schema.content': content }, bytes };
    })
    .filter((question) => isComparable(question) && !NON_FINITE.test(question.config['schema.content'])),
  'reading JSON without schemas': fc.record({
    ask: fc.constant('read'),
    plugin: fc.constant(plugin),
    config: fc.record({ 'schemas.enable': fc.constant('false') }),
    bytes: fc
      .json({ maxDepth: 3, stringUnit: 'grapheme' })
      // Penstock keeps an integer above 2^63, and digits that a float64 lacks.
      .filter((text) => !/\d{19}/.test(text))
      .map((text) => Buffer.from(text).toString('latin1')),
  }),
};
