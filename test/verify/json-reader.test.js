// Reading JSON through templates must give what decoding it gives, for records and for a table's rows.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Decimal, LogicalName, PlainStruct, schemas } from 'penstock/api';
import { workerSettings } from '#src/config/settings/worker-settings.js';
import { ChangeReader } from '#src/tools/verify/change-reader.js';
import { ComparedTopic } from '#src/tools/verify/compared-topic.js';
import { RoundTrip } from '#src/tools/verify/round-trip.js';
import { installPlugins } from '#src/worker/catalog.js';
import { silentLog } from '../support/servers.js';

const SEEDED = { seed: 7, numRuns: 100 };
const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';
const WORKER = {
  'bootstrap.servers': '127.0.0.1:9092',
  'key.converter': JSON_CONVERTER,
  'value.converter': JSON_CONVERTER,
};
const environment = { ...(await installPlugins(WORKER)), config: WORKER, settings: workerSettings.read(WORKER) };

const optional = (type, traits) => schemas.primitive(type, { optional: true, ...traits });
const structOf = (fields, traits) =>
  schemas.struct(
    Object.entries(fields).map(([name, schema]) => ({ name, schema })),
    traits,
  );

const text = fc.oneof(
  fc.string({ unit: fc.constantFrom(...'ab"\\/,:{}[]\n\u0001\u007fé語🙂\ufffd', '\ud800') }),
  fc.constantFrom('true', 'r', 'null', 'incremental'),
);
const int32 = fc.oneof(fc.integer({ min: -20, max: 20 }), fc.integer());
const INNER = structOf({ x: optional('int32', { defaultValue: 4 }) }, { optional: true });
const TYPES = [
  [optional('string'), text],
  [optional('string', { defaultValue: 'new' }), text],
  [schemas.primitive('int32', { defaultValue: 0 }), int32],
  [optional('int8'), fc.integer({ min: -128, max: 127 })],
  [optional('int64'), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)],
  [optional('boolean'), fc.boolean()],
  [optional('float32'), fc.float()],
  [optional('float64'), fc.oneof(fc.double(), int32)],
  [optional('bytes'), fc.uint8Array()],
  [
    optional('bytes', { name: LogicalName.decimal, parameters: new Map([['scale', '2']]) }),
    fc.oneof(int32.map(BigInt), fc.bigInt()).map((unscaled) => new Decimal(unscaled, 2)),
  ],
  [{ ...optional('array'), items: optional('string') }, fc.array(fc.option(text), { maxLength: 2 })],
  [INNER, fc.option(int32).map((x) => new PlainStruct(INNER, [x]))],
];
const NAMES = ['a', 'a b', 'é"', 'b', 'op', 'after', 'source', '__deleted', '__op', '__source_snapshot'];
const SOURCE = structOf({
  snapshot: optional('string'),
  schema: optional('string'),
  table: optional('string'),
  lsn: optional('int32'),
});

/** The records of one table, in envelopes or flat, with its first two columns as their key. */
const tables = fc
  .record({
    columns: fc.uniqueArray(fc.tuple(fc.constantFrom(...NAMES), fc.constantFrom(...TYPES)), {
      selector: ([name]) => name,
      minLength: 1,
      maxLength: 6,
    }),
    isEnveloped: fc.boolean(),
    keyForm: fc.constantFrom('struct', 'struct', 'bare', 'none'),
  })
  .chain(({ columns, isEnveloped, keyForm }) => {
    const schemaOf = (some, traits) =>
      structOf(Object.fromEntries(some.map(([name, [schema]]) => [name, schema])), traits);
    const [rowSchema, keySchema] = [schemaOf(columns, { optional: true }), schemaOf(columns.slice(0, 2))];
    const envelope = structOf({ before: rowSchema, after: rowSchema, source: SOURCE, op: optional('string') });
    const event = fc.record({
      values: fc.tuple(...columns.map(([, [, value]]) => fc.option(value))),
      op: fc.constantFrom('r', 'r', 'r', 'c', 'u', 'd', 't', 'tombstone'),
      source: fc.tuple(
        fc.constantFrom('true', 'true', 'incremental'),
        fc.constant('public'),
        fc.constantFrom('t', 't', 'u'),
        fc.nat(1),
      ),
    });
    const recordOf = ({ values, op, source }) => {
      const row = new PlainStruct(rowSchema, values);
      const [before, after] = ['ud'.includes(op) ? row : null, 'rcu'.includes(op) ? row : null];
      const value = isEnveloped ? new PlainStruct(envelope, [before, after, new PlainStruct(SOURCE, source), op]) : row;
      const keys = {
        struct: { keySchema, key: new PlainStruct(keySchema, values.slice(0, 2)) },
        bare: { keySchema: keySchema.fields[0].schema, key: values[0] },
        none: { keySchema: null, key: null },
      };
      const content = op === 'tombstone' ? { valueSchema: null, value: null } : { valueSchema: value.schema, value };
      return { topic: 't', ...keys[keyForm], ...content, headers: [] };
    };
    return fc.record({
      keyFields: fc.constant(keySchema.fields.map(({ name }) => name)),
      records: fc.array(event.map(recordOf), { minLength: 10, maxLength: 20 }),
    });
  });

/** Other spellings of a message, and faults in it. Each replaces one of the matches. */
const EDITS = [
  [/:/g, ': '],
  [/,/g, ' ,'],
  [/(?<=:)-?\d+/g, '-0'],
  [/(?<=:)-?\d+/g, '007'],
  [/(?<=:)-?\d+/g, '1.50'],
  [/(?<=:)-?\d+/g, '1e2'],
  [/(?<=:)-?\d+/g, '3000000000'],
  [/(?<=:)-?\d+/g, '9223372036854775808'],
  ...['null', 'true', 'nul', '"x"', '5', '{"x":1}', '[1]', ''].map((other) => [
    /(?<=:)(null|true|false|"\w*"|\d+)/g,
    other,
  ]),
  [/(?<=:")/g, '\\u0061'],
  [/(?<=:")/g, '\\/'],
  [/(?<=:")/g, '\\x'],
  [/(?<=:")/g, '\xff'],
  [/(?<=:")/g, '\0'],
  [/"[ab]":/g, '"op":'],
  [/./gs, ''],
  [/$/g, '}'],
];
const edit = fc.option(fc.tuple(fc.constantFrom(...EDITS), fc.nat()), { freq: 2 });

function edited(bytes, change) {
  if (!bytes) return null;
  const message = Buffer.from(bytes).toString('latin1');
  const payload = Math.max(0, message.indexOf('"payload"'));
  const [[pattern, replacement] = [], choice] = change ?? [];
  const matches = change ? [...message.matchAll(pattern)].filter(({ index }) => index >= payload) : [];
  const match = matches[choice % matches.length];
  const result = match
    ? message.slice(0, match.index) + replacement + message.slice(match.index + match[0].length)
    : message;
  return Buffer.from(result, 'latin1');
}

function outcomeOf(reader, read) {
  try {
    const { kind, table } = read(reader) ?? {};
    return { kind, table, key: reader.key.toString(), cells: [...reader.cells], altered: [...reader.altered] };
  } catch (error) {
    if (/reads as a delete/.test(error.message)) return 'not comparable';
    if (error.policy !== 'bad-record') throw error;
    return 'refused';
  }
}

for (const settings of [
  { 'schemas.enable': 'false' },
  { 'schemas.enable': 'true' },
  { 'schemas.enable': 'false', 'decimal.format': 'NUMERIC', 'replace.null.with.default': 'true' },
  { 'schemas.enable': 'true', 'decimal.format': 'NUMERIC', 'replace.null.with.default': 'true' },
]) {
  test(`templates give what decoding gives, with ${JSON.stringify(settings)}`, async (t) => {
    const config = { name: 'test', 'connector.class': 'FileStreamSource' };
    for (const role of ['key', 'value']) {
      config[`${role}.converter`] = JSON_CONVERTER;
      for (const [key, value] of Object.entries(settings)) config[`${role}.converter.${key}`] = value;
    }
    const trip = await RoundTrip.create(environment, config, silentLog, t.signal);
    const plainTrip = Object.create(trip, { jsonFormats: { value: { key: null, value: null } } });
    const counts = { read: 0, decoded: 0 };
    const countingTrip = Object.create(trip);
    countingTrip.receive = (...args) => {
      counts.decoded++;
      return trip.receive(...args);
    };

    const holds = ({ keyFields, records }, edits, marksDeletes) => {
      const table = { caveats: [], layout: { key: keyFields.map((field) => ({ field })) } };
      const shape = { topic: 't', fields: NAMES, ignoredFields: [], placeholders: new Map(), marksDeletes };
      const compared = new ComparedTopic(0, 't', [[table, shape]], () => false);
      const readers = () => [countingTrip, plainTrip].map((each) => new ChangeReader(each, compared));
      const [ofRecords, ofRows] = [readers(), readers()];
      const assertAlike = ([fast, plain], read) => {
        counts.read++;
        assert.deepEqual(outcomeOf(fast, read), outcomeOf(plain, read));
      };
      const encoders = trip.pipeline.encoders('t');
      for (const [at, record] of records.entries()) {
        assertAlike(ofRows, (reader) => reader.readRow(record));
        const key = edited(encoders.key.encode(record.keySchema, record.key));
        const value = edited(encoders.value.encode(record.valueSchema, record.value));
        assertAlike(ofRecords, (reader) => reader.readRecord(key, value));
        assertAlike(ofRecords, (reader) => reader.readRecord(edited(key, edits[at]), value));
        assertAlike(ofRecords, (reader) => reader.readRecord(key, edited(value, edits[at])));
      }
    };
    fc.assert(fc.property(tables, fc.array(edit, { minLength: 20, maxLength: 20 }), fc.boolean(), holds), SEEDED);
    assert.ok(counts.decoded < counts.read / 2, `Too few messages fitted a template: ${JSON.stringify(counts)}`);
  });
}

test('a row that reads as a delete is refused, rather than reported as missing from its topic', async (t) => {
  const config = { name: 'test', 'connector.class': 'FileStreamSource' };
  const trip = await RoundTrip.create(environment, config, silentLog, t.signal);
  const table = { caveats: [], layout: { key: [{ field: 'id' }] } };
  const shape = {
    topic: 't',
    fields: ['__deleted', 'id'],
    ignoredFields: [],
    placeholders: new Map(),
    marksDeletes: true,
  };
  const reader = new ChangeReader(trip, new ComparedTopic(0, 't', [[table, shape]], () => false));
  const valueSchema = structOf({ id: optional('int32'), __deleted: optional('string') });
  const read = (deleted) => {
    const value = new PlainStruct(valueSchema, [1, deleted]);
    reader.readRow({ topic: 't', keySchema: optional('int32'), key: 1, valueSchema, value, headers: [] });
  };
  read('false');
  assert.throws(() => read('true'), /reads as a delete/);
});
