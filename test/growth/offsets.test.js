import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { OffsetCommitter } from '#src/runtime/source/at-least-once.js';
import { silentLog } from '../support/servers.js';

test('large offsets hold a task back while the broker stalls, and it goes on afterwards', async () => {
  const batches = 1000;
  const tables = 'x'.repeat(200_000);
  let acknowledge;
  const acknowledged = new Promise((resolve) => {
    acknowledge = resolve;
  });
  const stored = [];
  const committer = new OffsetCommitter({
    acknowledged: () => acknowledged,
    store: async ({ offsets }) => void stored.push(offsets[0].offset.batch),
    stored() {},
    onFailure: assert.fail,
    log: silentLog,
  });
  const { signal } = new AbortController();
  let batch = 0;
  const polling = (async () => {
    while (batch < batches) {
      await committer.track({ offsets: [{ partition: {}, offset: { batch: ++batch, tables } }] }, signal);
    }
  })();
  await nextTurn();
  assert.ok(batch * tables.length < 10e6, `${batch} offsets are waiting`);

  acknowledge();
  await polling;
  await committer.allAcknowledged(signal);
  await committer.commit();
  assert.deepEqual(stored, [batches]);
});
