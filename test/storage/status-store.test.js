import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MemoryLog } from '#src/storage/record-log.js';
import { StatusStore } from '#src/storage/status-store.js';
import { silentLog } from '../support/servers.js';

const TASK = { connector: 'a-b', task: 0 };
const status = (state, workerId, generation) => ({ state, workerId, generation, trace: null, version: null });
const record = (state, worker, generation) => ({
  key: 'status-task-a-b-0',
  value: JSON.stringify({ state, trace: null, worker_id: worker, generation }),
});

async function storeWith(records) {
  const log = new MemoryLog();
  const store = new StatusStore(log, silentLog);
  await store.start();
  await log.write(records);
  return store;
}

test("a former owner's late word does not hide the new owner's", async () => {
  const store = await storeWith([record('RUNNING', 'new:1', 5), record('UNASSIGNED', 'old:1', 4)]);
  store.put(TASK, status('FAILED', 'old:1', 4));
  await store.refresh(new AbortController().signal);
  assert.deepEqual(store.get(TASK), status('RUNNING', 'new:1', 5));
});

test("an owner's own UNASSIGNED counts", async () => {
  const store = await storeWith([record('RUNNING', 'w:1', 5), record('UNASSIGNED', 'w:1', 5)]);
  assert.equal(store.get(TASK).state, 'UNASSIGNED');
});

test("a connector's tombstone clears its tasks, and a record with no generation is dropped", async () => {
  const store = await storeWith([
    record('RUNNING', 'w:1', 5),
    { key: 'status-connector-a-b', value: null },
    record('RUNNING', 'w:1'),
  ]);
  assert.equal(store.get(TASK), undefined);
});

test('a topic key splits at its first colon', async () => {
  const store = await storeWith([{ key: 'status-topic-t:connector-a:connector-b', value: '{"topic":{}}' }]);
  assert.deepEqual(store.topics('a:connector-b'), ['t']);
});

test('a failure is reported over a status that an expired group left, whatever its generation', async () => {
  const log = new MemoryLog();
  const store = new StatusStore(log, silentLog);
  log.readToEnd = () => log.write([record('RUNNING', 'old:1', 500)]);
  await store.start();
  store.put(TASK, status('FAILED', 'new:1', 1));
  await store.flush(new AbortController().signal);
  assert.deepEqual(store.get(TASK), status('FAILED', 'new:1', 1));
});

test("the owner says its status again when a former owner's lands over it", async () => {
  const log = new MemoryLog();
  const store = new StatusStore(log, silentLog);
  const settle = () => store.refresh(new AbortController().signal);
  await store.start();
  store.put(TASK, status('PAUSED', 'new:1', 5));
  await settle();
  await log.write([record('RUNNING', 'old:1', 4), record('UNASSIGNED', 'old:1', 4)]);
  await settle();
  assert.deepEqual(store.get(TASK), status('PAUSED', 'new:1', 5));

  await log.write([record('RUNNING', 'newer:1', 6)]);
  await settle();
  assert.deepEqual(store.get(TASK), status('RUNNING', 'newer:1', 6));
});

test('a status that cannot be written holds up no other, and only its latest value follows', async () => {
  const written = [];
  let heal;
  const healed = new Promise((resolve) => {
    heal = resolve;
  });
  const write = async ([{ key, value }]) => {
    if (key.includes('sick')) await healed;
    written.push([key, JSON.parse(value).state]);
  };
  const store = new StatusStore({ write }, silentLog);
  const put = (connector, state) => store.put({ connector, task: 0 }, { state, workerId: 'w', generation: 1 });
  for (const state of ['RUNNING', 'PAUSED', 'FAILED']) put('sick', state);
  put('well', 'RUNNING');
  assert.deepEqual(written, [['status-task-well-0', 'RUNNING']]);
  heal();
  await store.flush(AbortSignal.timeout(60_000));
  assert.deepEqual(
    written.slice(1).map(([, state]) => state),
    ['RUNNING', 'FAILED'],
  );
});
