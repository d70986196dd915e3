import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { formatConfigRecord, parseConfigRecord } from '#src/storage/config-records.js';
import { ConfigStore } from '#src/storage/config-store.js';
import { MemoryLog } from '#src/storage/record-log.js';
import { silentLog } from '../support/servers.js';

async function replay(pairs) {
  const log = new MemoryLog();
  const store = new ConfigStore(log, silentLog);
  await store.start();
  await log.write(pairs.map(([key, value]) => ({ key, value })));
  return store;
}

const connector = (name, config = { a: '1' }) => [`connector-${name}`, JSON.stringify({ properties: config })];
const task = (id, config = { id }) => [`task-${id}`, JSON.stringify({ properties: config })];
const commit = (name, tasks) => [`commit-${name}`, JSON.stringify({ tasks })];
const tasksOf = (store, name) => store.connectors.get(name).tasks?.configs ?? null;

test('task configs count only once they are committed', async () => {
  const before = [connector('my-db-1'), task('my-db-1-0'), task('my-db-1-1')];
  assert.equal(tasksOf(await replay(before), 'my-db-1'), null);
  const store = await replay([...before, commit('my-db-1', 2), task('my-db-1-0', { later: 'x' })]);
  assert.deepEqual(tasksOf(store, 'my-db-1'), [{ id: 'my-db-1-0' }, { id: 'my-db-1-1' }]);
});

test('a commit whose task records were compacted away leaves no tasks', async () => {
  const store = await replay([connector('a'), task('a-1'), commit('a', 2)]);
  assert.equal(tasksOf(store, 'a'), null);
});

test('a commit with no connector before it is dropped, with its task records', async () => {
  const store = await replay([task('a-0'), commit('a', 1), connector('a'), commit('a', 1)]);
  assert.equal(tasksOf(store, 'a'), null);
});

test('a connector made again under an old name has none of the old tasks or state', async () => {
  const first = [connector('a'), task('a-0'), commit('a', 1), ['target-state-a', '{"state":"PAUSED"}']];
  const store = await replay([...first, ['connector-a', null], ['target-state-a', null], connector('a')]);
  assert.deepEqual(store.connectors.get('a'), { name: 'a', config: { a: '1' }, target: 'STARTED', tasks: null });
});

test('target states are read in old and new forms, also ahead of their connector', async () => {
  const store = await replay([
    ['target-state-a', '{"state":"PAUSED","state.v2":"STOPPED"}'],
    ...['a', 'b', 'c'].map((name) => connector(name)),
    ['target-state-b', '{"state":"PAUSED"}'],
    ['target-state-c', '{"state":"PAUSED","state.v2":"FROM_THE_FUTURE"}'],
  ]);
  assert.deepEqual(
    [...store.connectors.values()].map(({ target }) => target),
    ['STOPPED', 'PAUSED', 'PAUSED'],
  );
});

test('unknown keys and ill-shaped values advance the config offset, and unparsable JSON does not', async () => {
  assert.equal((await replay([])).offset, -1n);
  const store = await replay([
    connector('a'),
    ['tasks-fencing-a', '{"task-count":1}'],
    ['connector-a', '{"x":1}'],
    ['connector-a', '{'],
  ]);
  assert.equal(store.offset, 3n);
  assert.deepEqual(store.connectors.get('a').config, { a: '1' });
});

test('restart and logger requests found at start-up are not acted on', async () => {
  const requests = [
    { key: 'restart-connector-a', value: '{"include-tasks":true,"only-failed":false}' },
    { key: 'logger-cluster-io.debezium', value: '{"level":"DEBUG"}' },
  ];
  const log = new MemoryLog();
  const preloaded = { start: (listener) => log.start(listener), readToEnd: () => log.write(requests) };
  const store = new ConfigStore(preloaded, silentLog);
  const seen = [];
  store.on('restart', ({ connector: name, includeTasks }) => seen.push([name, includeTasks]));
  store.on('logger', (...request) => seen.push(request));
  await store.start();
  assert.deepEqual(seen, []);
  await log.write(requests);
  assert.deepEqual(seen, [
    ['a', true],
    ['io.debezium', 'DEBUG'],
  ]);
});

test('a stopped connector is written so that older workers take it for paused', () => {
  assert.deepEqual(formatConfigRecord({ kind: 'target-state', connector: 'a', state: 'STOPPED' }), {
    key: 'target-state-a',
    value: '{"state":"PAUSED","state.v2":"STOPPED"}',
  });
});

test('records read back as written, whatever the connector is called', () => {
  const name = fc.oneof(fc.string({ unit: 'grapheme' }), fc.constantFrom('a-1', '-', 'task-a-0', 'connector-a'));
  const config = fc.dictionary(fc.string(), fc.string({ unit: 'grapheme' }), { noNullPrototype: true });
  const shape = (kind, members) => fc.record({ kind: fc.constant(kind), ...members }, { noNullPrototype: true });
  const record = fc.oneof(
    shape('connector', { connector: name, config: fc.option(config) }),
    shape('task', { id: fc.record({ connector: name, task: fc.nat(9999) }, { noNullPrototype: true }), config }),
    shape('commit', { connector: name, tasks: fc.nat() }),
    shape('target-state', { connector: name, state: fc.constantFrom('STARTED', 'PAUSED', 'STOPPED', null) }),
    shape('restart', { connector: name, includeTasks: fc.boolean(), onlyFailed: fc.boolean() }),
  );
  const roundTrips = (value) => assert.deepEqual(parseConfigRecord(formatConfigRecord(value)), value);
  fc.assert(fc.property(record, roundTrips), { seed: 1, numRuns: 500 });
});
