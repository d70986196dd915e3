import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Backoff, backoffMs } from '#src/support/backoff.js';

test('delays double up to the maximum, less up to a fifth, and begin again after a reset', () => {
  const backoff = new Backoff(100, 500);
  for (let round = 0; round < 2; round++, backoff.reset()) {
    for (const full of [100, 200, 400, 500, 500]) {
      const delay = backoff.nextDelayMs();
      assert.ok(delay >= 0.8 * full && delay <= full, `${delay} is near ${full}`);
    }
  }
});

test('delays differ at the maximum too, and fit a timer after any number of failures', () => {
  const delays = Array.from({ length: 20 }, () => backoffMs(5000, 100, Number.MAX_SAFE_INTEGER));
  assert.ok(new Set(delays).size > 1);
  assert.ok(delays.every((delay) => delay > 0 && delay < 2 ** 31));
});
