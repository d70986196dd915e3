import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { run } from '../../exact/support.js';

describe('with a real worker', { concurrency: true }, () => {
  test('a connector that skips updates is caught, and its log is kept', async (t) => {
    const settings = { 'skipped.operations': 'u' };
    const [{ failure, folder }] = await run(t, { seeds: [1], choice: { only: [] }, settings, patienceMs: 8000 });
    assert.equal(failure?.kind, 'silent difference', failure?.message);
    assert.doesNotMatch(failure.message, /public\.fence/);
    assert.match(readFileSync(join(folder, 'worker.log'), 'utf8'), /INFO/i);
    rmSync(dirname(folder), { recursive: true });
  });

  test('the remedies of a refused config and of a failed task are applied', async (t) => {
    // Each error quotes the value, which thereby becomes its remedy.
    const settings = {
      'snapshot.mode': 'Set snapshot.mode=initial .',
      // Only the broker checks this one, once the task runs.
      'topic.creation.default.segment.ms': 'Set topic.creation.default.segment.ms=600000 .',
    };
    const [{ failure, refusals }] = await run(t, { seeds: [2], choice: { only: [] }, settings });
    assert.equal(failure?.message, undefined);
    assert.deepEqual(refusals, ['Set snapshot.mode=initial', 'Set topic.creation.default.segment.ms=600000']);
  });
});
