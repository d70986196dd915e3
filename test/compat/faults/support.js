// Importing this starts the harness's servers for the file's tests.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before } from 'node:test';
import { MODES } from '#scripts/faults/cluster.js';
import { startServers } from '#scripts/faults/servers.js';
import { Trial } from '#scripts/faults/trial.js';
import { tempDirectory } from '#scripts/stack/index.js';

let servers;
before(async () => {
  servers = await startServers();
});
after(() => servers?.stop());

export function run(t, kinds, more) {
  const logFolder = tempDirectory('faults').path;
  t.after(() => {
    if (t.passed !== false) return;
    for (const name of readdirSync(logFolder)) t.diagnostic(readFileSync(join(logFolder, name), 'utf8').slice(-4000));
  });
  const options = { seed: 'short', faults: kinds.length, kinds, modes: MODES, sessionTimeoutMs: 6000 };
  return new Trial(servers, { ...options, ...more, logFolder, onProgress: (line) => t.diagnostic(line) }).run();
}
