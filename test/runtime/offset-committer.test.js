import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { OffsetCommitter } from '#src/runtime/source/at-least-once.js';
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
