import assert from 'node:assert/strict';
import { appendFile, readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { Decimal, Float, schemas, toPlainJson } from 'penstock/api';
import { changeEvent, sinkChecks, sourceChecks, transformChecks } from 'penstock/testing';
import { fileSink } from '#connectors/file/sink.js';
import { fileSource } from '#connectors/file/source.js';
import { postgresConnector } from '#connectors/postgres/connector.js';
import { jsonConverter } from '#src/converters/json/converter.js';
import { DETACHED_TASK_CONTEXT } from '#src/runtime/source/poll-loop.js';
import { plugins as transforms } from '#src/transforms/manifest.js';
import { createDatabase, silentLog, uniqueName } from '../support/servers.js';
import { postgresSource, scratchFiles } from '../support/workers.js';

const TEXT = schemas.primitive('string');

async function fileSourceFixture(t) {
  const file = scratchFiles(t)('lines', '');
  return {
    config: { file, topic: 'lines' },
    write: (numbers) => appendFile(file, `${numbers.join('\n')}\n`),
    numberOf: ({ value }) => Number(value),
  };
}

async function fileSinkFixture(t) {
  const file = scratchFiles(t)(uniqueName('lines'), '');
  const unkeyed = { topic: 'lines', partition: 0, timestamp: null, keySchema: null, key: null, headers: [] };
  return {
    config: { file },
    recordOf: (number) => ({ ...unkeyed, valueSchema: TEXT, value: String(number) }),
    read: async () => (await readFile(file, 'utf8')).split('\n').filter(Boolean).map(Number),
  };
}

async function postgresFixture(t) {
  const database = await createDatabase(t);
  await database.query('CREATE TABLE items (id int PRIMARY KEY)');
  return {
    config: postgresSource(database),
    write: (numbers) => database.query('INSERT INTO items SELECT unnest($1::int[])', [numbers]),
    numberOf: ({ key }) => key.get('id'),
  };
}

for (const [title, checksOf, connector, fixture] of [
  ['the file source', sourceChecks, fileSource, fileSourceFixture],
  ['the file sink', sinkChecks, fileSink, fileSinkFixture],
  ['the Postgres source', sourceChecks, postgresConnector, postgresFixture],
]) {
  test(title, async (t) => {
    for (const { name, run } of checksOf(connector, () => fixture(t))) await t.test(name, run);
  });
}

const outcomes = async (checks) =>
  (await Promise.allSettled(checks.map(({ run }) => run()))).map(({ status }) => status);

test('the checks catch a source that forgets its offset', async (t) => {
  const startTask = (config, context) => fileSource.startTask(config, { ...context, storedOffset: async () => null });
  const checks = sourceChecks({ ...fileSource, startTask }, () => fileSourceFixture(t));
  assert.deepEqual(await outcomes(checks), ['rejected', 'fulfilled', 'fulfilled']);
});

test('the checks catch a sink that drops a record', async (t) => {
  const startTask = async (config, context) => {
    const task = await fileSink.startTask(config, context);
    return { ...task, put: (records) => task.put(records.slice(1)) };
  };
  const checks = sinkChecks({ ...fileSink, startTask }, () => fileSinkFixture(t));
  assert.deepEqual(await outcomes(checks), ['rejected', 'rejected', 'rejected', 'fulfilled', 'fulfilled']);
});

/** A sink that keeps the JSON that `toJson` makes of each value. */
function jsonSinkChecks(toJson, fixture) {
  const texts = new Map();
  const connector = {
    ...fileSink,
    startTask: async ({ id }) => ({
      put: async (records) => void texts.get(id).push(...records.map(({ value }) => JSON.stringify(toJson(value)))),
      stop: async () => {},
    }),
  };
  return sinkChecks(connector, async () => {
    const id = uniqueName('sink');
    texts.set(id, []);
    const read = async () =>
      texts
        .get(id)
        .map(JSON.parse)
        .map((json) => (typeof json === 'string' ? Number(json) : json?.after?.id));
    return { config: { id }, read, ...fixture };
  });
}

test('a sink that stringifies values as they are fails on change events, whatever records its fixture has', async () => {
  const recordOf = (number) => ({ ...changeEvent('insert', 1), valueSchema: TEXT, value: String(number) });
  const own = await outcomes(jsonSinkChecks((value) => value, { recordOf }));
  assert.deepEqual(own.slice(0, 4), ['fulfilled', 'fulfilled', 'fulfilled', 'rejected']);
  // Without schemas it throws nothing, and writes {}.
  assert.deepEqual(await outcomes(jsonSinkChecks((value) => value)), Array(5).fill('rejected'));
  for (const { run } of jsonSinkChecks(toPlainJson)) await run();
});

test('the checks of transforms pass built-in ones, and each catches its fault', async () => {
  for (const [name, config] of [
    ['ExtractNewRecordState', {}],
    ['InsertField$Value', { 'topic.field': 'topic' }],
    ['ReplaceField$Value', { exclude: 'source' }],
    ['RegexRouter', { regex: '.*', replacement: 'all' }],
  ]) {
    const plugin = await transforms.find(({ className }) => className.endsWith(`.${name}`)).load();
    for (const { run } of transformChecks(plugin, async () => ({ config }))) await run();
  }
  const failures = async (transform) => {
    const checks = transformChecks({ settings: fileSink.settings, create: () => transform }, async () => ({
      config: {},
    }));
    return (await outcomes(checks)).flatMap((outcome, index) => (outcome === 'rejected' ? index : []));
  };
  assert.deepEqual(await failures((record) => record), []);
  assert.deepEqual(await failures((record) => (record.value.get('op') === 'd' ? null : record)), [0, 1, 2, 3]);
  assert.deepEqual(await failures((record) => ({ ...record, keySchema: TEXT })), [1]);
  assert.deepEqual(await failures((record) => Object.assign(record, { topic: `${record.topic}_` })), [2]);
  assert.deepEqual(await failures((record) => ({ ...record, keySchema: schemas.primitive('string'), key: '' })), [3]);
});

test("the checks' change events are those that the Postgres source sends", async (t) => {
  const database = await createDatabase(t);
  await database.query(`CREATE TABLE items (id bigint PRIMARY KEY, name text NOT NULL, note text, price numeric(10,2),
    weight numeric, rating real, in_stock boolean, tags text[], details jsonb, picture bytea, released date,
    updated_at timestamptz, views bigint)`);
  const insert = (id) => `INSERT INTO items VALUES (${id}, 'item ${id}', NULL, 17.13, 0.125, 4.1, true, '{new,größe}',
    '{"a": 1}', '\\x00ff', '2024-02-29', '2024-02-29 12:00:00.123456Z', 9007199254740993)`;
  await database.query(insert(1));
  const stopped = new AbortController();
  const task = await postgresConnector.startTask(postgresSource(database, { 'topic.prefix': 'shop' }), {
    ...DETACHED_TASK_CONTEXT,
    connectorName: 'shop',
    log: silentLog,
    signal: stopped.signal,
    topicConfig: async () => ({}),
  });
  const real = [];
  const readUntil = async (count) => {
    while (real.length < count) {
      const { records, offsets } = await task.poll();
      real.push(...records);
      await task.committed(offsets);
    }
  };
  try {
    await readUntil(1);
    await database.query(
      `${insert(2)}; UPDATE items SET note = 'changed' WHERE id = 2; DELETE FROM items WHERE id = 2; TRUNCATE items`,
    );
    await readUntil(6);
  } finally {
    stopped.abort();
    await task.stop();
  }
  const converter = jsonConverter.create({}, 'value');
  const withoutPlace = (name, value) => (/^(ts_.s|lsn|txId|sequence|db|snapshot)$/.test(name) ? typeof value : value);
  const wire = (schema, value) =>
    value && JSON.parse(Buffer.from(converter.encoder('', schema)(value)).toString(), withoutPlace);
  const view = (record) => [record.topic, wire(record.keySchema, record.key), wire(record.valueSchema, record.value)];
  const kinds = ['snapshot', 'insert', 'update', 'delete', 'tombstone', 'truncate'];
  assert.deepEqual(
    kinds.map((kind, index) => view(changeEvent(kind, index === 0 ? 1 : 2))),
    real.map(view),
  );
  for (const { value } of [real[1], changeEvent('insert', 2)]) {
    assert.deepEqual(toPlainJson(value).after, {
      id: 2,
      name: 'item 2',
      note: null,
      price: '17.13',
      weight: '0.125',
      rating: 4.1,
      in_stock: true,
      tags: ['new', 'größe'],
      details: '{"a": 1}',
      picture: 'AP8=',
      released: 19782,
      updated_at: '2024-02-29T12:00:00.123456Z',
      views: '9007199254740993',
    });
  }
});

test('plain JSON keeps every digit, and every key of a map', () => {
  for (const [value, json] of [
    [new Decimal(-5n, 3), '"-0.005"'],
    [new Decimal(12n, -2), '"1200"'],
    [new Decimal(1n, 2 ** 31 - 1), '"1e-2147483647"'],
    [-(2n ** 63n), '"-9223372036854775808"'],
    [[Number.NaN, new Float(Math.fround(0.1), 32), Number.NEGATIVE_INFINITY], '["NaN",0.1,"-Infinity"]'],
    [new Map([['__proto__', 1n]]), '{"__proto__":1}'],
    [
      new Map([
        [1n, 'number'],
        ['1', 'text'],
      ]),
      '[[1,"number"],["1","text"]]',
    ],
    [Buffer.from('abcd').subarray(1, 3), '"YmM="'],
  ]) {
    assert.equal(JSON.stringify(toPlainJson(value)), json);
  }
});
