import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { startPenstock } from '#scripts/stack/index.js';
import { awaitRecords } from '../support/topics.js';
import { fileSource, newCluster, runPenstock, scratchFiles } from '../support/workers.js';

const SHOUT = `
import { Settings } from 'penstock/api';
const shout = { settings: new Settings({}), create: () => (record) => ({ ...record, value: record.value.toUpperCase() }) };
export const plugins = [{ kind: 'transformation', className: 'example.Shout', version: '1', load: async () => shout }];
`;

function shouting(t) {
  const write = scratchFiles(t);
  write('other.jar', '');
  const config = fileSource(write('lines', 'hello\n'), { transforms: 'a', 'transforms.a.type': 'example.Shout' });
  return { write, config, folder: dirname(write('shout.penstock.mjs', SHOUT)) };
}

test("a worker's tasks use the plugins on plugin.path, and jars that it cannot run get a warning", async (t) => {
  const { config, folder } = shouting(t);
  const worker = await newCluster(t).startWorker({ 'plugin.path': folder }, (properties) =>
    startPenstock(properties, { env: { KAFKA_HOME: '' } }),
  );
  await worker.create('loud', config);
  assert.equal((await awaitRecords(config.topic, 1))[0].value, 'HELLO');
  assert.match(worker.output(), /The Java plugins in plugin\.path cannot run\..*KAFKA_HOME is not set/);
});

test('check knows the plugins of --plugin-path, and that the JVM cannot load them', async (t) => {
  const { write, config, folder } = shouting(t);
  const args = ['check', '--hand-back', '--plugin-path', folder, write('loud.json', JSON.stringify(config))];
  const { code, stdout } = await runPenstock(t, args).ended;
  assert.match(stdout, /^would change .*risk: example\.Shout is a JavaScript plugin/s);
  assert.equal(code, 1);
});
