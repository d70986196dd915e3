import assert from 'node:assert/strict';
import { appendFileSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { freePort } from '#scripts/stack/index.js';
import { eventually, kafkaBootstrap } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import {
  fileSource,
  propertiesText,
  restClient,
  runPenstock,
  SCHEMALESS_JSON,
  scratchFiles,
} from '../support/workers.js';

async function standalone(t, overrides = {}) {
  const write = scratchFiles(t);
  const properties = {
    'bootstrap.servers': kafkaBootstrap(),
    listeners: `http://127.0.0.1:${await freePort()}`,
    'offset.storage.file.filename': write('offsets'),
    'offset.flush.interval.ms': 50,
    ...SCHEMALESS_JSON,
    ...overrides,
  };
  const file = write('worker.properties', propertiesText(properties));
  return {
    write,
    ...restClient(properties.listeners),
    run: (...paths) => runPenstock(t, ['standalone', file, ...paths]),
  };
}

const valuesOf = async ({ topic }, count) => (await awaitRecords(topic, count)).map(({ value }) => value);

test('it runs connectors from files, serves REST, and resumes from its offsets file after a kill', async (t) => {
  const { write, run, expect, awaitStates } = await standalone(t);
  const [a, b] = [fileSource(write('a.txt', 'a1\n')), fileSource(write('b.txt', 'b1\n'))];
  const files = [
    write('a.properties', propertiesText({ name: 'a', ...a })),
    write('b.json', JSON.stringify({ name: 'b', config: b, initial_state: 'PAUSED' })),
  ];

  const first = run(...files);
  await awaitStates('b', 'PAUSED');
  await expect(202, 'PUT', '/connectors/b/resume');
  await eventually(() => assert.equal(readFileSync(write('offsets'), 'latin1').match(/{"position":3}/g)?.length, 2));
  first.signal('SIGKILL');
  await first.ended;

  appendFileSync(a.file, 'a2\n');
  const second = run(...files);
  assert.deepEqual(await valuesOf(a, 2), ['a1', 'a2']);
  assert.deepEqual(await valuesOf(b, 1), ['b1']);

  await expect(204, 'PUT', '/connectors/a/stop');
  await awaitStates('a', 'STOPPED');
  await expect(200, 'DELETE', '/connectors/a/offsets');
  await expect(202, 'PUT', '/connectors/a/resume');
  assert.deepEqual(await valuesOf(a, 4), ['a1', 'a2', 'a1', 'a2']);
  second.signal('SIGTERM');
  assert.equal((await second.ended).code, 0);
});

test('a connector that is refused stops the worker, with its name and the cause', async (t) => {
  const { write, run } = await standalone(t);
  const { code, stderr } = await run(write('bad.json', JSON.stringify(fileSource('a.txt', { topic: '' })))).ended;
  assert.match(stderr, /Cannot create the connector bad\..*configuration topic/s);
  assert.equal(code, 1);
});

test('an offsets file that cannot be written stops the start', async (t) => {
  const { run } = await standalone(t, { 'offset.storage.file.filename': scratchFiles(t)('no/such/folder') });
  const { code, stderr } = await run().ended;
  assert.match(stderr, /Cannot store offsets in .*Point offset\.storage\.file\.filename/);
  assert.equal(code, 1);
});
