import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { compilePlugins } from '#scripts/stack/index.js';
import { append, hostsOf, startJavaWorker, stepPlugins, transforms } from '../../jvm/workers.js';
import { awaitRecords } from '../../support/topics.js';
import { fileSource, scratchFiles } from '../../support/workers.js';

const compiled = (name) => compilePlugins(fileURLToPath(new URL(name, import.meta.url)));

test('two versions of a class run side by side, though one jar ends the JVM and another is damaged', async (t) => {
  const damaged = dirname(scratchFiles(t)('damaged.jar', 'not a jar'));
  const paths = [await compiled('exiting'), damaged, await compiled('older'), await stepPlugins()];
  const worker = await startJavaWorker({ 'plugin.path': paths.join() });
  t.after(() => worker.kill());
  assert.match(worker.output(), /Skipping \S+exiting\.jar: The Java host ended because it exited with code 3/);
  assert.match(worker.output(), /Skipping \S+damaged\.jar/);
  assert.deepEqual(hostsOf(worker), [], 'No JVM runs until a plugin is used');

  const config = fileSource(
    scratchFiles(t)('lines', 'a\n'),
    transforms(append('!'), append('', { 'plugin.version': '0.9' })),
  );
  await worker.create('both', config);
  assert.equal((await awaitRecords(config.topic, 1))[0].value, 'a! older, alone');
  const [host] = hostsOf(worker);
  assert.deepEqual(await worker.stop(), { code: 0, signal: null });
  assert.throws(() => process.kill(host, 0), { code: 'ESRCH' });
});

test('with plugin.discovery=service_load only the plugins with a manifest are found', async (t) => {
  const worker = await startJavaWorker({
    'plugin.discovery': 'service_load',
    'config.providers': 'vault',
    'config.providers.vault.class': 'example.Issuer',
    'config.providers.vault.param.prefix': 'id-',
    'client.id': '${vault:client}',
  });
  t.after(() => worker.kill());
  const listed = await worker.expect(200, 'GET', '/connector-plugins?connectorsOnly=false');
  assert.deepEqual(
    listed.filter((plugin) => plugin.class.startsWith('example.')),
    [],
  );
});
