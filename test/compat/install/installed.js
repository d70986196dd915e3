import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { javaEnvironment, request } from '#scripts/stack/index.js';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { blockWith } from '../../docs/pages.js';
import { append, stepPlugins, transforms } from '../../jvm/workers.js';
import { createDatabase, eventually, uniqueName } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import {
  ANY_FILE,
  fileSource,
  newCluster,
  postgresSource,
  propertiesText,
  restClient,
  scratchFiles,
} from '../../support/workers.js';

const ROWS = 2000;
const ADD_ONS = ['@node-rs/crc32', '@toondepauw/node-zstd', 'lz4-napi', 'snappy'];

/** A user's shell has nothing from npm or the test runner, and here it has no C compiler that works. */
export const USER_ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_TEST|INIT_CWD)/.test(name))),
  CC: 'false',
  CXX: 'false',
};

export async function runIn(cwd, command, ...args) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env: USER_ENV }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

export const npmInstall = (cwd, ...args) =>
  runIn(cwd, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...args);

/** An empty npm project outside the checkout. */
export function newProject(t) {
  const file = scratchFiles(t);
  file('package.json', '{}');
  return file('');
}

async function startInstalled(t, project, settings, env = {}) {
  const properties = await newCluster(t, settings).properties(ANY_FILE);
  const path = scratchFiles(t)('worker.properties', propertiesText(properties));
  const child = spawn(join(project, 'node_modules/.bin/penstock'), ['worker', path], {
    cwd: project,
    env: { ...USER_ENV, ...env },
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const closed = once(child, 'close');
  t.after(() => {
    child.kill('SIGKILL');
    if (t.passed === false) t.diagnostic(output);
  });
  const rest = restClient(properties.listeners);
  await eventually(() => rest.expect(200, 'GET', '/health'));
  const stop = async () => {
    child.kill('SIGTERM');
    assert.deepEqual(await closed, [0, null]);
    return output;
  };
  return { ...rest, url: properties.listeners, stop };
}

/** A sorted snapshot and then a change, through each codec. This process reads them with the native add-ons. */
async function checkMainJob(t, worker, codecs) {
  const database = await createDatabase(t);
  await database.query(`
    CREATE TABLE orders (id int PRIMARY KEY, placed_at timestamp);
    INSERT INTO orders SELECT n, timestamp '2025-01-01' - n * interval '1 hour' FROM generate_series(1, ${ROWS}) n`);
  const names = codecs.map((codec) => `${database.name}_${codec}`);
  for (const [index, name] of names.entries()) {
    const own = { 'topic.prefix': name, 'slot.name': name, 'producer.override.compression.type': codecs[index] };
    await worker.create(name, postgresSource(database, { ...own, 'snapshot.scan.order.columns': 'placed_at' }));
    await awaitRecords(`${name}.public.orders`, ROWS);
  }
  await database.query('INSERT INTO orders VALUES (0, now())');
  const expected = Array.from({ length: ROWS + 1 }, (_, index) => ROWS - index);
  for (const name of names) {
    const records = await awaitRecords(`${name}.public.orders`, ROWS + 1);
    assert.deepEqual(
      records.map(({ value }) => JSON.parse(value).after.id),
      expected,
    );
  }
  return names.map((name) => `${name}.public.orders`);
}

async function checkConsole({ url }) {
  assert.match((await request(url, 'GET', '/console')).text, /<script[^>]+main\.js/);
  for (const file of ['main.js', 'style.css']) {
    assert.equal((await request(url, 'GET', `/console/${file}`)).status, 200, file);
  }
}

const PLUGIN_PAGE = 'docs/tasks/write-a-plugin.md';
const MODULES = ['folder.penstock.mts', 'lines.penstock.mts', 'lowercase.penstock.mts'];

/** Builds the manual's plugins, with the checkout's compiler but the installed package's types. */
async function buildPlugin(project) {
  const folder = join(project, 'plugin');
  mkdirSync(folder);
  for (const name of [...MODULES, 'plugins.test.mjs']) {
    writeFileSync(join(folder, name), blockWith(PLUGIN_PAGE, `// ${name}`));
  }
  writeFileSync(
    join(folder, 'typed.mts'),
    `import { setting } from 'penstock/api';
    import { sourceChecks } from 'penstock/testing';
    // @ts-expect-error
    setting.int({ doc: 'A number.', default: 'text' });
    // @ts-expect-error
    sourceChecks('not a connector');`,
  );
  const flags = ['--module', 'nodenext', '--target', 'es2023', '--types', 'node', '--strict'];
  const typeRoots = ['--typeRoots', join(PROJECT_ROOT, 'node_modules/@types')];
  const tsc = join(PROJECT_ROOT, 'node_modules/.bin/tsc');
  await runIn(folder, tsc, ...flags, ...typeRoots, ...MODULES, 'typed.mts');
  const results = await runIn(folder, process.execPath, '--test', '--test-reporter=tap', 'plugins.test.mjs');
  assert.match(results, /# pass [1-9]/);
  return folder;
}

/** All that a user may expect of `project`, which has Penstock installed. */
export async function checkInstalled(t, project) {
  const pluginPath = await buildPlugin(project);
  assert.match(readFileSync(join(project, 'node_modules/penstock/LICENSE'), 'utf8'), /Apache License/);
  const worker = await startInstalled(t, project, { 'plugin.path': pluginPath });
  await checkMainJob(t, worker, ['lz4']);
  await checkConsole(worker);

  const file = scratchFiles(t);
  file('first', '');
  const topic = uniqueName('arrivals');
  await worker.create('arrivals', { 'connector.class': 'FolderSource', folder: file(''), topic });
  assert.equal(JSON.parse((await awaitRecords(topic, 1))[0].value).payload, 'first');
  assert.doesNotMatch(await worker.stop(), /add-on/);
}

/** Removes the binaries, as on a platform that has none, and writes and reads every codec. */
export async function checkWithoutAddOns(t, project) {
  const modules = join(project, 'node_modules');
  for (const file of readdirSync(modules, { recursive: true })) if (file.endsWith('.node')) rmSync(join(modules, file));

  const worker = await startInstalled(t, project);
  const topics = await checkMainJob(t, worker, ['lz4', 'snappy', 'zstd']);
  const file = scratchFiles(t)('copy', '');
  await worker.create('copy', {
    'connector.class': 'FileStreamSink',
    file,
    topics: topics.join(),
    'consumer.override.group.id': uniqueName('copy'),
    'key.converter': 'StringConverter',
    'value.converter': 'StringConverter',
  });
  await eventually(() => assert.equal(readFileSync(file, 'utf8').split('\n').length - 1, topics.length * (ROWS + 1)));
  const warnings = [...(await worker.stop()).matchAll(/native add-on (\S+) cannot be loaded/g)];
  assert.deepEqual(warnings.map(([, name]) => name).sort(), ADD_ONS);
}

/** A PATH with Node and these programs, and nothing else. */
export function pathWith(t, programs = {}) {
  const file = scratchFiles(t);
  for (const [name, target] of Object.entries({ node: process.execPath, ...programs })) symlinkSync(target, file(name));
  return file('');
}

/** The installed host must run as it is: beside this `java` there is no compiler, as in a JRE. */
export async function checkJavaPlugins(t, project) {
  const { JAVA_HOME, KAFKA_HOME } = await javaEnvironment();
  const jre = scratchFiles(t)('java');
  writeFileSync(jre, `#!/bin/sh\nexec "${JAVA_HOME}/bin/java" "$@"\n`, { mode: 0o755 });
  const settings = { 'plugin.path': await stepPlugins() };
  const config = fileSource(scratchFiles(t)('lines', 'a\n'), transforms(append('!')));

  const worker = await startInstalled(t, project, settings, {
    PATH: pathWith(t, { java: jre }),
    JAVA_HOME: '',
    KAFKA_HOME,
  });
  await worker.create('java', config);
  assert.equal((await awaitRecords(config.topic, 1))[0].value, 'a!');
  await worker.stop();

  const plain = await startInstalled(t, project, settings, { PATH: pathWith(t), JAVA_HOME: '', KAFKA_HOME: '' });
  const { message } = await plain.expect(400, 'POST', '/connectors', { name: 'java', config });
  assert.match(message, /example\.Append could not be found.*Install a JRE.*set KAFKA_HOME/s);
  await plain.stop();
}
