import assert from 'node:assert/strict';
import { test } from 'node:test';
import { run } from './support.js';

test('a broken build is caught', async (t) => {
  const found = (await run(t, ['kill-unsent'], { broken: true, patienceMs: 5000 })).violations.join('\n');
  assert.match(found, /at_least_once_\d: \d+ rows were lost/);
  assert.match(found, /exactly_once_\d: \d+ rows were repeated/);
});
