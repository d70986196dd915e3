// recorded/ lists every name that a user's program, config or dashboard may depend on. Lines are added, never removed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../support/servers.js';
import { busyWorker } from './metrics.js';
import { assertKept, recorded } from './recorded.js';
import { commands, exported, plugins, routes, scripts, settings, variables } from './sources.js';

const LISTS = { routes, commands, scripts, plugins, settings, variables, exports: exported };

for (const [kind, list] of Object.entries(LISTS)) {
  test(`no recorded ${kind} are gone`, async (t) => assertKept(kind, await list(t)));
}

test('no recorded metrics or labels are gone', async (t) => {
  const scrape = await busyWorker(t);
  await eventually(async () => assertKept('metrics', await scrape()), { timeoutMs: 20_000, intervalMs: 300 });
});

test('a removal is caught', () => {
  assert.throws(
    () =>
      assertKept(
        'routes',
        recorded('routes').filter((route) => route !== 'GET /health'),
      ),
    /GET \/health/,
  );
});
