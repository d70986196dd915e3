import assert from 'node:assert/strict';
import { appendFile, readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { schemas } from 'penstock/api';
import { sinkChecks, sourceChecks } from 'penstock/testing';
import { fileSink } from '#connectors/file/sink.js';
import { fileSource } from '#connectors/file/source.js';
import { postgresConnector } from '#connectors/postgres/connector.js';
import { createDatabase, uniqueName } from '../support/servers.js';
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
  assert.deepEqual(await outcomes(checks), ['rejected', 'rejected', 'rejected']);
});
