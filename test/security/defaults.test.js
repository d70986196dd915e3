import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { listenersOf } from '#src/config/settings/listeners.js';
import { workerSettings } from '#src/config/settings/worker-settings.js';
import { fileSource, newCluster, propertiesText, runPenstock, scratchFiles } from '../support/workers.js';
import { call } from './workers.js';

const REQUIRED = {
  'bootstrap.servers': 'kafka.test:9092',
  'key.converter': 'JsonConverter',
  'value.converter': 'JsonConverter',
};

test('the default listener is on loopback, unless the config shows that the network must reach it', () => {
  const hostOf = (config) => listenersOf(workerSettings.read({ ...REQUIRED, ...config }))[0].host;
  assert.equal(hostOf({}), '127.0.0.1');
  const opening = [
    { listeners: 'http://:8083' },
    { 'rest.advertised.host.name': 'worker.test' },
    { 'penstock.rest.users.file': '/users' },
    { 'penstock.rest.tokens.file': '/tokens' },
  ];
  for (const config of opening) assert.equal(hostOf(config), '');
});

test('a worker with no login', async (t) => {
  const worker = await newCluster(t).startWorker({
    'penstock.file.allowed.paths': undefined,
    'access.control.allow.origin': 'https://ui.test',
    'penstock.rest.allowed.hosts': 'proxy.test',
  });
  const statusOf = async (method, path, headers) => (await call(worker.url, method, path, { headers })).status;
  const restart = (headers) => statusOf('POST', '/connectors/absent/restart', headers);

  await t.test("refuses other sites' pages, and serves its own, listed ones and other clients", async () => {
    const foreign = [
      { origin: 'https://other.test', 'sec-fetch-site': 'cross-site' },
      { origin: 'http://127.0.0.1:1', 'sec-fetch-site': 'same-site' },
      { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'script' },
      { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'iframe' },
      { origin: 'http://other.test' },
      { origin: 'http://127.0.0.1:1' },
      { origin: 'null' },
    ];
    for (const headers of foreign) {
      assert.deepEqual([await restart(headers), await statusOf('GET', '/connectors', headers)], [403, 403]);
    }
    const friendly = [
      {},
      { origin: worker.url },
      { origin: 'https://proxy.test', 'sec-fetch-site': 'same-origin' },
      { origin: 'http://proxy.test', 'x-forwarded-host': 'proxy.test' },
      { origin: 'https://ui.test', 'sec-fetch-site': 'cross-site' },
    ];
    for (const headers of friendly) assert.equal(await restart(headers), 404, JSON.stringify(headers));
    const navigation = { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' };
    assert.deepEqual([await statusOf('GET', '/console', navigation), await restart(navigation)], [200, 403]);
  });

  await t.test('refuses foreign Host headers', async () => {
    for (const host of ['other.test', 'other.test:8083', '127.0.0.1.other.test', 'localhost.other.test', '192.0.2.1']) {
      assert.equal(await statusOf('GET', '/connectors', { host }), 403, host);
    }
    for (const host of ['localhost:1', 'LOCALHOST.', '127.0.0.1', '[::1]:8083', 'proxy.test']) {
      assert.equal(await statusOf('GET', '/connectors', { host }), 200, host);
    }
  });

  await t.test('opens no file for a file connector or a preview', async () => {
    const file = scratchFiles(t);
    const source = fileSource(file('secret', 'not for connectors\n'));
    const sink = { 'connector.class': 'FileStreamSink', topics: 'any', file: file('new') };
    const replies = [
      await worker.call('PUT', '/connectors/source/config', source),
      await worker.call('PUT', '/connectors/sink/config', sink),
      await worker.call('POST', '/penstock/preview', { name: 'preview', ...source }),
    ];
    for (const { text } of replies) assert.match(text, /penstock\.file\.allowed\.paths, which is not set/);
    assert.equal(existsSync(file('new')), false);
  });

  await t.test('refuses a topic that Kafka would refuse', async () => {
    const { text } = await worker.call('PUT', '/connectors/source/config', fileSource('any', { topic: 'my lines' }));
    assert.match(text, /my lines.*A topic name has/);
  });
});

test('check lists each of these defaults', async (t) => {
  const file = scratchFiles(t);
  const topics = { 'config.storage.topic': 'c', 'offset.storage.topic': 'o', 'status.storage.topic': 's' };
  const worker = file('worker.properties', propertiesText({ ...REQUIRED, ...topics, 'group.id': 'g' }));
  const source = file('source.properties', propertiesText({ name: 'lines', ...fileSource('/data/lines') }));
  const { stdout, code } = await runPenstock(t, ['check', worker, source]).ended;
  const keys = [
    'listeners',
    'penstock.rest.allowed.hosts',
    'access.control.allow.origin',
    'penstock.file.allowed.paths',
  ];
  for (const key of [...keys, 'file.charset']) assert.ok(stdout.includes(`- default of ${key}:`), `${key}\n${stdout}`);
  assert.match(stdout, /listeners=http:\/\/:8083/);
  assert.match(stdout, /problem: file: \/data\/lines is outside/);
  assert.equal(code, 1);
});
