import assert from 'node:assert/strict';
import { test } from 'node:test';
import { run } from './support.js';

test('a short run loses nothing, and repeats nothing under exactly-once', async (t) => {
  const kinds = ['failpoint-kill', 'zombie', 'leader-move', 'drop-replies', 'cut-links', 'postgres-crash'];
  const { passed, violations } = await run(t, kinds, { broken: false });
  assert.deepEqual(violations, []);
  assert.equal(passed.length, kinds.length);
});
