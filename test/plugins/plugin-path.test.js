import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { awaitRecords } from '../support/topics.js';
import { fileSource, newCluster, scratchFiles } from '../support/workers.js';

const SHOUT = `
  import { Settings } from 'penstock/api';
  const shout = { settings: new Settings({}), create: () => (record) => ({ ...record, value: record.value.toUpperCase() }) };
  export const plugins = [{ kind: 'transformation', className: 'example.Shout', version: '2', load: async () => shout }];`;

test('a plugin in a package runs beside broken plugins, which are skipped with a warning', async (t) => {
  const path = scratchFiles(t);
  const put = (name, text) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text);
  };
  put('plugins/node_modules/@example/shout/package.json', '{ "type": "module", "penstock": "./main.js" }');
  put('plugins/node_modules/@example/shout/main.js', SHOUT);
  put('plugins/unrelated/index.js', 'throw new Error("this is no plugin");');
  put('plugins/throws.penstock.mjs', 'throw new Error("out of order");');
  put('plugins/exits.penstock.mjs', 'process.exit(3);');
  put('plugins/empty.penstock.mjs', 'export const plugins = [{}];');
  put('plugins/twin.penstock.mjs', SHOUT);
  const worker = await newCluster(t, { 'plugin.path': `${path('plugins')}, ${path('missing')}` }).startWorker();

  const config = fileSource(path('lines', 'a\nb\n'), { transforms: 'shout', 'transforms.shout.type': 'example.Shout' });
  await worker.create('lines', config);
  assert.deepEqual(
    (await awaitRecords(config.topic, 2)).map(({ value }) => value),
    ['A', 'B'],
  );
  for (const warning of [
    /out of order/,
    /exited with code 3/,
    /must export `plugins`/,
    /already is a plugin example\.Shout/,
    /missing in plugin\.path/,
  ]) {
    assert.match(worker.output(), warning);
  }
  assert.doesNotMatch(worker.output(), /no plugin/);
});
