import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sleep } from 'penstock/api';
import { connectorSettings } from '#src/config/settings/connector-settings.js';
import { withTimeout } from '#src/support/waiting.js';

test('many waits may share one time limit without a warning of a leak', async (t) => {
  const warnings = t.mock.method(process, 'emitWarning');
  const fanOut = (signal) => Promise.all(Array.from({ length: 50 }, () => sleep(1, signal)));
  await withTimeout(60_000, () => new Error('too slow'), fanOut);
  assert.equal(warnings.mock.callCount(), 0);
});

test('a name that the group protocol could not carry is refused', () => {
  const problemsOf = (name) => connectorSettings.check({ name, 'connector.class': 'Any' });
  assert.deepEqual(problemsOf('é'.repeat(16_000)), []);
  assert.match(problemsOf('é'.repeat(16_001))[0].message, /at most 32000 bytes/);
});
