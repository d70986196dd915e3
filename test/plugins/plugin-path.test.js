import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { blockWith } from '../docs/pages.js';
import { uniqueName } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { newCluster, STRING_CONVERTER, scratchFiles } from '../support/workers.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const GUIDE = readFileSync(join(ROOT, 'docs/plugins.md'), 'utf8');
const blockOf = (language) => GUIDE.match(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's'))[1];

const SHOUT = `
  import { Settings } from 'penstock/api';
  const shout = { settings: new Settings({}), create: () => (record) => ({ ...record, value: record.value.toUpperCase() }) };
  export const plugins = [{ kind: 'transformation', className: 'example.Shout', version: '2', load: async () => shout }];`;

test("the guide's connector compiles, passes its checks, and runs beside broken plugins", async (t) => {
  const path = scratchFiles(t);
  const put = (name, text) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text);
  };
  assert.ok(blockOf('ts').split('\n').length < 60);
  put('project/folder.penstock.mts', blockOf('ts'));
  put('project/folder.test.mjs', blockOf('js'));
  for (const name of ['lines.penstock.mts', 'lines.test.mjs'])
    put(`project/${name}`, blockWith('docs/plugins.md', `// ${name}`));
  mkdirSync(path('project/node_modules'));
  symlinkSync(ROOT, path('project/node_modules/penstock'));
  symlinkSync(join(ROOT, 'node_modules/@types'), path('project/node_modules/@types'));
  const run = (program, args) =>
    promisify(execFile)(program, args, {
      cwd: path('project'),
      env: { PATH: process.env.PATH, TMPDIR: path('project') },
    });
  await run(join(ROOT, 'node_modules/.bin/tsc'), [
    ...GUIDE.match(/`tsc (.*?)`/s)[1].split(/\s+/),
    'lines.penstock.mts',
  ]);
  assert.match((await run(process.execPath, ['--test', 'lines.test.mjs'])).stdout, /pass 9/);
  assert.match((await run(process.execPath, ['--test', 'folder.test.mjs'])).stdout, /pass 3/);

  put('plugins/node_modules/@example/shout/package.json', '{ "type": "module", "penstock": "./main.js" }');
  put('plugins/node_modules/@example/shout/main.js', SHOUT);
  put('plugins/unrelated/index.js', 'throw new Error("this is no plugin");');
  put('plugins/throws.penstock.mjs', 'throw new Error("out of order");');
  put('plugins/exits.penstock.mjs', 'process.exit(3);');
  put('plugins/empty.penstock.mjs', 'export const plugins = [{}];');
  put('plugins/twin.penstock.mjs', SHOUT);
  copyFileSync(path('project/folder.penstock.mjs'), path('plugins/folder.penstock.mjs'));
  const worker = await newCluster(t, { 'plugin.path': `${path('plugins')}, ${path('missing')}` }).startWorker();

  for (const name of ['b', 'a']) put(`inbox/${name}`, '');
  const { name, config } = JSON.parse(blockOf('json'));
  const topic = uniqueName('arrivals');
  const shouting = {
    transforms: 'shout',
    'transforms.shout.type': 'example.Shout',
    'value.converter': STRING_CONVERTER,
  };
  await worker.create(name, { ...config, folder: path('inbox'), topic, ...shouting });
  assert.deepEqual(
    (await awaitRecords(topic, 2)).map(({ value }) => value),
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
