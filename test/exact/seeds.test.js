import assert from 'node:assert/strict';
import { test } from 'node:test';
import { details } from '#scripts/exact/summary.js';
import { run } from './support.js';

test('a few seeds find no difference', async (t) => {
  const outcomes = await run(t, { seeds: [1, 2, 3, 4] });
  const failures = outcomes.filter(({ failure }) => failure).map((outcome) => details(outcome, true));
  assert.ok(failures.length === 0, failures.join('\n\n'));
  assert.ok(outcomes.some(({ interruptions }) => interruptions.some(({ inSnapshot }) => inSnapshot)));
});
