import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ROUTES } from '#src/rest/server/app.js';
import { awaitEnd, replay, startSource, verify } from '../repair/support.js';
import { eventually } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { fileSource, newCluster, scratchFiles } from '../support/workers.js';
import { describedWorker } from './described-worker.js';

test('every route is described, and real replies fit the description', async (t) => {
  // Without sessions the internal routes need no signature.
  const started = await newCluster(t, { 'connect.protocol': 'compatible' }).startWorker();
  const worker = await describedWorker(started);
  const { expect, awaitStates, operations, unseen } = worker;
  const served = ROUTES.map(({ method, path }) => `${method} ${path.replace(/:(\w+)/g, '{$1}')}`);
  assert.deepEqual(operations.map(({ line }) => line).sort(), served.sort());

  for (const path of [
    '/',
    '/health',
    '/penstock/workers',
    '/penstock/openapi.json',
    '/admin/loggers',
    '/admin/loggers/root',
  ]) {
    await expect(200, 'GET', path);
  }
  await expect(200, 'PUT', '/admin/loggers/some.name', { level: 'warn' });
  await expect(204, 'PUT', '/admin/loggers/some.name?scope=cluster', { level: 'DEBUG' });
  for (const plugin of await expect(200, 'GET', '/connector-plugins?connectorsOnly=false')) {
    const path = `/connector-plugins/${plugin.class}/config`;
    await expect(200, 'GET', `${path}?version=${plugin.version}`);
    if (plugin.type !== 'source' && plugin.type !== 'sink') continue;
    const form = await expect(200, 'PUT', `${path}/validate`, { 'connector.class': plugin.class, unset: null });
    assert.ok(form.error_count > 0);
  }

  const file = scratchFiles(t)('lines.txt', 'one\n');
  const config = fileSource(file, { 'tasks.max': 1 });
  await expect(201, 'POST', '/connectors', { name: 'lines', config, initial_state: 'running' });
  await expect(409, 'POST', '/connectors', { name: 'lines', config });
  const failing = { transforms: 't', 'transforms.t.type': 'ExtractField$Value', 'transforms.t.field': 'none' };
  await expect(201, 'PUT', '/connectors/broken/config', fileSource(file, failing));
  await awaitStates('lines', 'RUNNING', 'RUNNING');
  await awaitStates('broken', 'RUNNING', 'FAILED');
  await awaitRecords(config.topic, 1);
  for (const name of ['lines', 'broken']) {
    for (const path of ['', '/config', '/status', '/tasks', '/tasks-config', '/tasks/0/status', '/topics']) {
      await expect(200, 'GET', `/connectors/${name}${path}`);
    }
    await expect(200, 'GET', `/penstock/connectors/${name}`);
  }
  await expect(200, 'GET', '/penstock/connectors/lines/tasks/0');
  await expect(404, 'GET', '/penstock/connectors/broken/tasks/0');
  for (const path of ['/metrics', '/console', '/console/main.js', '/console/style.css']) await expect(200, 'GET', path);
  await expect(404, 'GET', '/console/..%2Fpage.js');
  await expect(200, 'GET', '/penstock/connectors/lines/holdings');
  await expect(200, 'POST', '/penstock/preview?limit=1', config);
  await expect(200, 'POST', '/penstock/connectors/lines/tail?limit=1', {});
  await expect(200, 'GET', '/penstock/health?thorough=true');
  await expect(200, 'GET', '/penstock/worker/health');
  await expect(200, 'GET', '/penstock/connectors/lines/config');
  await expect(200, 'GET', '/penstock/connectors/lines/secrets');
  await expect(200, 'POST', '/penstock/connectors/lines/diff', { ...config, 'batch.size': 5 });
  await expect(200, 'POST', '/penstock/validate', config);
  assert.equal(await expect(200, 'POST', '/penstock/tables', config), null);
  assert.deepEqual(await expect(200, 'GET', '/penstock/session'), { name: null, role: 'admin' });
  const sink = { 'connector.class': 'FileStreamSink', topics: config.topic, file: `${file}.copy` };
  await expect(201, 'PUT', '/penstock/connectors/copy/config?create=true', sink);
  await expect(200, 'PUT', '/penstock/connectors/copy/config', sink);
  await expect(200, 'POST', '/penstock/connectors/copy/rewind', { to: '1h ago' });

  const { name } = await startSource(t, worker, 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
  const own = `/penstock/connectors/${name}`;
  const { id } = await expect(202, 'POST', `${own}/snapshots`, { tables: ['t'] });
  await awaitEnd(worker, `${own}/snapshots/${id}`);
  await expect(200, 'GET', `${own}/snapshots`);
  await expect(204, 'DELETE', `${own}/snapshots/${id}`);
  await expect(200, 'POST', `${own}/tasks/0/requests`, { kind: 'flush' });
  await verify(worker, name);
  await expect(204, 'DELETE', `${own}/verification`);
  await expect(201, 'PUT', '/connectors/letters/config', {
    ...sink,
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': `${name}-dead`,
    'errors.deadletterqueue.topic.replication.factor': '1',
  });
  await eventually(async () => {
    assert.equal((await expect(200, 'GET', '/penstock/connectors/letters/dead-letters')).count, 1);
  });
  await replay(worker, 'letters');
  await expect(204, 'DELETE', '/penstock/connectors/letters/dead-letters/replay');

  await expect(200, 'GET', '/connectors');
  await expect(200, 'GET', '/connectors?expand=info&expand=status');

  await expect(204, 'POST', '/connectors/broken/restart');
  await expect(204, 'POST', '/connectors/broken/tasks/0/restart');
  await expect(202, 'POST', '/connectors/broken/restart?includeTasks=true&onlyFailed=true');
  await expect(204, 'POST', '/connectors/broken/tasks', []);
  await expect(204, 'DELETE', '/connectors/broken');
  await expect(204, 'PUT', '/connectors/lines/fence');
  await expect(202, 'PUT', '/connectors/lines/pause');
  await expect(202, 'PUT', '/connectors/lines/resume');
  await expect(204, 'PUT', '/connectors/lines/stop');
  await awaitStates('lines', 'STOPPED');
  await expect(200, 'GET', '/connectors/lines/status');
  await expect(200, 'PUT', '/connectors/lines/config', config);
  await expect(200, 'PATCH', '/connectors/lines/config', { 'tasks.max': null });
  await expect(202, 'PUT', '/connectors/lines/topics/reset');
  const offsets = { offsets: [{ partition: { filename: file }, offset: { position: 4 } }] };
  await eventually(async () => assert.deepEqual(await expect(200, 'GET', '/connectors/lines/offsets'), offsets));
  await expect(200, 'PATCH', '/connectors/lines/offsets', offsets);
  await expect(200, 'DELETE', '/connectors/lines/offsets');
  await expect(200, 'DELETE', '/penstock/connectors/lines');
  assert.deepEqual(unseen(), []);
});
