import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { MODES } from '#scripts/faults/cluster.js';
import { startServers } from '#scripts/faults/servers.js';
import { Trial } from '#scripts/faults/trial.js';
import { tempDirectory } from '#scripts/stack/index.js';

let servers;
before(async () => {
  servers = await startServers();
});
after(() => servers?.stop());

function run(t, kinds, more) {
  const logFolder = tempDirectory('faults').path;
  t.after(() => {
    if (t.passed !== false) return;
    for (const name of readdirSync(logFolder)) t.diagnostic(readFileSync(join(logFolder, name), 'utf8').slice(-4000));
  });
  const options = { seed: 'short', faults: kinds.length, kinds, modes: MODES, sessionTimeoutMs: 6000 };
  return new Trial(servers, { ...options, ...more, logFolder, onProgress: (line) => t.diagnostic(line) }).run();
}

test('a short run loses nothing, and repeats nothing under exactly-once', async (t) => {
  const kinds = ['failpoint-kill', 'zombie', 'leader-move', 'drop-replies', 'cut-links', 'postgres-crash'];
  const { passed, violations } = await run(t, kinds, { broken: false });
  assert.deepEqual(violations, []);
  assert.equal(passed.length, kinds.length);
});

test('a broken build is caught', async (t) => {
  const found = (await run(t, ['kill-unsent'], { broken: true, patienceMs: 5000 })).violations.join('\n');
  assert.match(found, /at_least_once_\d: \d+ rows were lost/);
  assert.match(found, /exactly_once_\d: \d+ rows were repeated/);
});
