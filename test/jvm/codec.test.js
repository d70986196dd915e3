import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { Decimal, Float, PlainStruct, Struct, schemas } from 'penstock/api';
import { compilePlugins } from '#scripts/stack/index.js';
import { readOutcome, StepFailure } from '#src/jvm/plugins/chain.js';
import { SERIALIZED } from '#src/jvm/wire/format.js';
import { writeRecord } from '#src/jvm/wire/records.js';
import { catalog } from '#src/worker/catalog.js';
import { anySchema, schemalessValue, signed, structSchema, text, withValue } from '../converters/arbitraries.js';
import { rebuild, WireStruct } from '../converters/wire-struct.js';
import { startHosts } from './hosts.js';

const SEED = { seed: Number(process.env.PENSTOCK_TEST_SEED ?? 20), numRuns: 150 };
const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';
const BLANK = { topic: 't', partition: null, timestamp: null, keySchema: null, key: null, headers: [] };

let java;
before(async () => {
  java = await startHosts();
});
after(() => java.hosts.stop());

async function chainOf(steps) {
  const session = await java.open();
  await session.call('chain.create', (out) => out.bool(false).plain(steps));
  return async (records) => {
    const reply = await session.call('chain.apply', (out) => {
      out.int32(0).int32(steps.length);
      for (const record of records) writeRecord(out, record);
    });
    return records.map(() => readOutcome(reply));
  };
}

async function examplePlugin(name) {
  const folder = await compilePlugins(fileURLToPath(new URL('crossing', import.meta.url)));
  return { location: join(folder, 'crossing.jar'), className: `example.${name}`, config: {} };
}

/** What must be the same on both sides of a crossing. It keeps the order of maps, and the sign of a zero. */
function canonical(value) {
  if (value instanceof Struct) return { struct: value.schema.fields.map((_, index) => canonical(value.at(index))) };
  if (value instanceof Uint8Array) return { bytes: Buffer.from(value).toString('hex') };
  if (value instanceof Map) return { map: [...value].map(canonical) };
  if (value instanceof Float && value.bits === 64 && !Number.isInteger(value.value)) return value.value;
  if (Array.isArray(value)) return value.map(canonical);
  if (value === null || typeof value !== 'object' || value instanceof Decimal || value instanceof Float) return value;
  const members = Object.entries(value).filter(([key, member]) => key !== 'parameters' || member.size > 0);
  return Object.fromEntries(members.map(([key, member]) => [key, canonical(member)]));
}

/** With no schema, a whole number is an integer, which has no negative zero and may come back as a bigint. */
const hasNoWholeNumber = (value) =>
  typeof value === 'number'
    ? !Number.isInteger(value)
    : !(Array.isArray(value) || value instanceof Map) || [...value].every(hasNoWholeNumber);

const schemaless = schemalessValue(2).filter(hasNoWholeNumber);
const part = fc.oneof(
  { weight: 4, arbitrary: withValue(anySchema(3)) },
  schemaless.map((value) => ({ schema: null, value })),
);
const anyRecord = fc
  .tuple(
    fc.constantFrom('a', 'b', 'é'),
    fc.option(fc.nat()),
    fc.option(signed(53).map((millis) => Math.abs(Number(millis)))),
    part,
    part,
    fc.array(fc.tuple(text, part), { maxLength: 2 }),
  )
  .map(([topic, partition, timestamp, key, value, headers]) => ({
    topic,
    partition,
    timestamp,
    keySchema: key.schema,
    key: key.value,
    valueSchema: value.schema,
    value: value.value,
    headers: headers.map(([name, header]) => ({ key: name, ...header })),
  }));

test('batches of records come back from Java as they went, and again when sent as they came', async () => {
  const cross = await chainOf([]);
  const property = fc.asyncProperty(fc.array(anyRecord, { maxLength: 4 }), async (records) => {
    const once = await cross(records);
    assert.deepEqual(canonical(await cross(once)), canonical(records));
    assert.deepEqual(canonical(once), canonical(records));
  });
  await fc.assert(property, SEED);
});

test("Kafka's JsonConverter finds in a crossed value what the built-in one finds before and after", async () => {
  const config = { 'replace.null.with.default': 'false' };
  const plugin = { location: '', className: JSON_CONVERTER, config };
  const [serialize, cross] = [await chainOf([{ action: 'serialize', role: 'value', plugin }]), await chainOf([])];
  const builtIn = (await catalog.require('converter', JSON_CONVERTER).load()).create(config, 'value');
  const encode = (schema, value) => Buffer.from(builtIn.encoder('t', schema)(value)).toString();
  // Java versions differ in the digits that they print for a float.
  const parsed = (json) =>
    JSON.parse(json, (_, value) =>
      /^-?\d+\.|e/.test(value) && typeof value === 'number' ? Math.fround(value) : value,
    );
  const property = fc.asyncProperty(withValue(anySchema(3)), async ({ schema, value }) => {
    const record = { ...BLANK, valueSchema: schema, value };
    const [[serialized], [crossed]] = [await serialize([record]), await cross([record])];
    assert.equal(serialized.valueSchema, SERIALIZED);
    assert.deepEqual(parsed(serialized.value.toString()), parsed(encode(schema, value)));
    assert.equal(encode(crossed.valueSchema, crossed.value), encode(schema, value));
  });
  await fc.assert(property, SEED);
});

test('a lazy struct crosses as its decoded values do', async () => {
  const cross = await chainOf([]);
  const rows = withValue(structSchema(anySchema(1)).map((schema) => ({ ...schema, optional: false })));
  const property = fc.asyncProperty(rows, async ({ schema, value }) => {
    const [crossed] = await cross([{ ...BLANK, valueSchema: schema, value: rebuild(WireStruct, value, null) }]);
    assert.deepEqual(canonical(crossed.value), canonical(value));
  });
  await fc.assert(property, SEED);
});

test('equal schemas come back as one object, and endless new ones are forgotten without a mix-up', async () => {
  const cross = await chainOf([]);
  const recordWith = (doc) => {
    const valueSchema = schemas.struct([{ name: 'n', schema: schemas.primitive('int32') }], { doc });
    return { ...BLANK, valueSchema, value: new PlainStruct(valueSchema, [1]) };
  };
  const [first, second] = await cross([recordWith('same'), recordWith('same')]);
  assert.equal(first.valueSchema, second.valueSchema);
  for (let round = 0; round < 12; round++) {
    const records = [recordWith('same'), recordWith(String(round).repeat(1 << 20))];
    assert.deepEqual(canonical(await cross(records)), canonical(records));
  }
  assert.notEqual((await cross([recordWith('same')]))[0].valueSchema, first.valueSchema);
  assert.equal(first.value.get('n'), 1);
});

test('equal headers come back as one array, also past a record that fails', async () => {
  const valueSchema = schemas.struct([{ name: 'n', schema: schemas.primitive('int32') }]);
  const [one, other] = ['one', 'other'].map((value) => [{ key: 'h', schema: null, value }]);
  const record = (headers, n) => ({ ...BLANK, headers, valueSchema, value: new PlainStruct(valueSchema, [n]) });
  const outcomes = await (await chainOf([]))([
    record(one, 1),
    record(other, 'bad'),
    record(other, 3),
    record([...other], 4),
    record([], 5),
  ]);
  assert.deepEqual(
    outcomes.map(({ headers }) => headers),
    [one, undefined, other, other, []],
  );
  assert.equal(outcomes[2].headers, outcomes[3].headers);
});

test('a record that does not fit its schema fails alone', async () => {
  const valueSchema = schemas.struct([{ name: 'n', schema: schemas.primitive('int32') }]);
  const records = [1, 'one', 2 ** 40, 4].map((n) => ({
    ...BLANK,
    valueSchema,
    value: new PlainStruct(valueSchema, [n]),
  }));
  const outcomes = await (await chainOf([]))(records);
  assert.deepEqual(
    outcomes.map((outcome) => (outcome instanceof StepFailure ? outcome.error.name : outcome.value.get('n'))),
    [1, 'org.apache.kafka.connect.errors.DataException', 'org.apache.kafka.connect.errors.DataException', 4],
  );
});

test('a number that is too large for its int8 or int16 field fails, and does not wrap round', async () => {
  const cross = await chainOf([]);
  for (const [type, max] of Object.entries({ int8: 127, int16: 32_767 })) {
    const valueSchema = schemas.struct([{ name: 'n', schema: schemas.primitive(type) }]);
    const outcomes = await cross(
      [max, max + 1, -max - 1, -max - 2].map((n) => ({
        ...BLANK,
        valueSchema,
        value: new PlainStruct(valueSchema, [n]),
      })),
    );
    assert.deepEqual(
      outcomes.map((outcome) => (outcome instanceof StepFailure ? 'failed' : outcome.value.get('n'))),
      [max, 'failed', -max - 1, 'failed'],
    );
  }
});

test("Kafka's timestamp -1 comes from Java as no timestamp", async () => {
  const records = [-1, 0, -2].map((timestamp) => ({ ...BLANK, timestamp, valueSchema: null, value: null }));
  assert.deepEqual(
    (await (await chainOf([]))(records)).map(({ timestamp }) => timestamp),
    [null, 0, -2],
  );
});

test('a schema with a default that Java refuses fails only its own records', async () => {
  const time = schemas.primitive('int32', { name: 'org.apache.kafka.connect.data.Time', defaultValue: -1 });
  const row = schemas.struct([{ name: 'time', schema: time }]);
  const cross = await chainOf([]);
  const [alone, nested, other] = await cross([
    { ...BLANK, valueSchema: time, value: 1 },
    { ...BLANK, valueSchema: row, value: new PlainStruct(row, [1]) },
    { ...BLANK, valueSchema: schemas.primitive('string'), value: 'fine' },
  ]);
  for (const { error } of [alone, nested]) assert.match(error.message, /Time values must/);
  assert.deepEqual([other.valueSchema.type, other.value], ['string', 'fine']);
});

test('a field that is added to a SchemaBuilder after it has crossed is not lost', async () => {
  const widen = await chainOf([{ action: 'transform', plugin: await examplePlugin('Widen') }]);
  const outcomes = await widen(['a', 'b'].map((value) => ({ ...BLANK, valueSchema: null, value })));
  const rows = [{ struct: ['set'] }, { struct: [null, 'set'] }];
  assert.deepEqual(
    outcomes.map(({ key, value }) => canonical([key, value.get('row')])),
    rows.map((row) => [row, row]),
  );
});

test('the headers that a converter changes as it reads a record stay changed', async () => {
  const read = await chainOf([{ action: 'deserialize', role: 'value', plugin: await examplePlugin('Unwrapping') }]);
  const headers = ['wrapped', 'other'].map((key) => ({ key, schema: SERIALIZED, value: Buffer.from(key) }));
  const [record] = await read([{ ...BLANK, headers, valueSchema: SERIALIZED, value: null }]);
  assert.deepEqual(
    record.headers.map(({ key, value }) => `${key}=${value}`),
    ['other=other', 'unwrapped=wrapped'],
  );
});
