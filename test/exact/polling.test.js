import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { pollingDetails, pollingHeadline, runPollingSeeds } from '#scripts/exact/polling/main.js';
import { kafkaBootstrap } from '../support/servers.js';

const run = (t, options) =>
  runPollingSeeds({ kafka: kafkaBootstrap(), concurrency: 3, patienceMs: 60_000, ...options }, (outcome) =>
    t.diagnostic(pollingHeadline(outcome)),
  );

test('a few seeds of polling find no difference', async (t) => {
  const outcomes = await run(t, { seeds: [1, 2, 7], engines: ['postgres', 'mariadb'] });
  const failures = outcomes.filter(({ failure }) => failure).map((outcome) => pollingDetails(outcome, true));
  assert.ok(failures.length === 0, failures.join('\n\n'));
});

test('the checker notices a poller that leaves rows out', async (t) => {
  const settings = { 'table.where': 'uid % 4 <> 0' };
  const [{ failure, folder }] = await run(t, { seeds: [3], engines: ['postgres'], settings, patienceMs: 8000 });
  assert.equal(/row (\d+) .* never arrived/.exec(failure.message)?.[1] % 4, 0, failure.message);
  rmSync(dirname(folder), { recursive: true });
});
