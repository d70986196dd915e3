import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { AtLeastOnce, OffsetCommitter } from '#src/runtime/source/at-least-once.js';
import { TaskStorage } from '#src/runtime/source/task-storage.js';
import { silentLog } from '../support/servers.js';

const { signal } = new AbortController();
const at = (name, position) => ({ partition: { name }, offset: { position } });

function committerWith(overrides = {}) {
  const seen = { batches: [], stored: [], told: [], failures: [] };
  const committer = new OffsetCommitter({
    acknowledged: () => new Promise((resolve, reject) => seen.batches.push({ resolve, reject })),
    store: async ({ offsets }) => void seen.stored.push(offsets),
    stored: (offsets) => void seen.told.push(offsets),
    onFailure: (error) => seen.failures.push(error),
    log: silentLog,
    ...overrides,
  });
  return { committer, ...seen };
}

test('only acknowledged batches are stored, the latest offset of each partition', async () => {
  const { committer, batches, stored, told } = committerWith();
  for (const offset of [at('a', 1n), at('b', 1n), at('a', 2n), at('a', 3n)])
    await committer.track({ offsets: [offset] }, signal);
  await committer.commit();
  assert.deepEqual(stored, []);
  for (const batch of batches.slice(0, 3)) batch.resolve();
  await nextTurn();
  await committer.commit();
  assert.deepEqual(stored, [[at('a', 2n), at('b', 1n)]]);
  assert.deepEqual(told, stored);
});

test('a refused batch is reported, and its offset is never stored', async () => {
  const { committer, batches, stored, failures } = committerWith();
  await committer.track({ offsets: [at('a', 1n)] }, signal);
  batches[0].reject(new Error('refused'));
  await nextTurn();
  await committer.commit();
  assert.deepEqual([stored, failures.map(({ message }) => message)], [[], ['refused']]);
});

test('the source hears nothing of a failed write, which is tried again without undoing newer offsets', async () => {
  let failWrite;
  const writes = [
    new Promise((_resolve, reject) => {
      failWrite = reject;
    }),
  ];
  const { committer, batches, told } = committerWith({ store: () => writes.shift() });
  await committer.track({ offsets: [at('a', 1n), at('b', 1n)] }, signal);
  await committer.track({ offsets: [at('a', 2n)] }, signal);
  batches[0].resolve();
  await nextTurn();
  const first = committer.commit();
  await nextTurn();
  batches[1].resolve();
  await nextTurn();
  failWrite(new Error('timed out'));
  assert.equal(await first, false);
  assert.deepEqual(told, []);
  assert.equal(await committer.commit(), true);
  assert.deepEqual(told, [[at('a', 2n), at('b', 1n)]]);
});

test('state that takes longer than offset.flush.timeout.ms is written once, and then the offsets are', async (t) => {
  const settings = { 'offset.flush.interval.ms': 60_000, 'offset.flush.timeout.ms': 20 };
  const written = [];
  const producer = {
    append: () => written.push('state'),
    acknowledged: async () => {},
    flush: (signal) => sleep(100, undefined, { signal }),
  };
  const storage = new TaskStorage({
    environment: { settings, config: {} },
    connectorConfig: {},
    connectorName: 'slow',
    kafka: { ownOffsets: async () => null },
    workerOffsets: { store: async () => void written.push('offsets') },
  });
  storage.stateTopicExists = true;
  const writer = { write: async () => {} };
  const signal = AbortSignal.timeout(30_000);
  const delivery = new AtLeastOnce({ producer, storage, writer, settings, signal, log: console, onStored() {} });
  t.after(() => delivery.close());
  const [offsets, state] = [[{ partition: {}, offset: { n: 1n } }], [{ key: 'k', value: () => Buffer.of(1) }]];
  await delivery.deliver({ records: [], offsets, state, storeNow: true });
  assert.deepEqual(written, ['state', 'offsets']);
});
