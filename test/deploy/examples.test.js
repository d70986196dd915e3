import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { freePort, request } from '#scripts/stack/index.js';
import { eventually, kafkaBootstrap, uniqueName } from '../support/servers.js';
import { runPenstock, scratchFiles } from '../support/workers.js';

const example = (name) => readFileSync(new URL(`../../deploy/${name}`, import.meta.url), 'utf8');

const hasSystemd = !spawnSync('systemd-analyze', ['--version']).error;

test('systemd accepts the unit', { skip: !hasSystemd && 'systemd-analyze is not installed' }, (t) => {
  // It wants the command to exist.
  const bin = fileURLToPath(new URL('../../bin/penstock.js', import.meta.url));
  const unit = example('penstock.service').replace('ExecStart=penstock ', `ExecStart="${bin}" `);
  const path = scratchFiles(t)('penstock.service', unit);
  const { status, stderr } = spawnSync('systemd-analyze', ['verify', path], { encoding: 'utf8' });
  const complaints = stderr.split('\n').filter((line) => line.includes('penstock'));
  assert.deepEqual({ status, complaints }, { status: 0, complaints: [] });
});

test("a worker starts from the Kubernetes example's variables, and answers its probes", async (t) => {
  const [deployment, service] = parseAllDocuments(example('kubernetes.yml')).map((document) => document.toJS());
  const { metadata, spec } = deployment.spec.template;
  const [container] = spec.containers;
  const [{ name: portName }] = container.ports;
  assert.deepEqual(service.spec.selector, metadata.labels);
  assert.equal(service.spec.ports[0].targetPort, portName);

  const group = uniqueName('pod');
  const url = `http://127.0.0.1:${await freePort()}`;
  const variables = container.env.map(({ name, value = '127.0.0.1' }) => [name, value.replace(/^penstock/, group)]);
  const worker = runPenstock(t, ['worker'], {
    ...Object.fromEntries(variables),
    CONNECT_BOOTSTRAP_SERVERS: kafkaBootstrap(),
    CONNECT_LISTENERS: url,
    CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: '1',
    CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: '1',
    CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: '1',
  });
  const answers = async (path) => assert.equal((await request(url, 'GET', path)).status, 200, path);
  await eventually(() => answers(container.startupProbe.httpGet.path));
  for (const { httpGet } of [container.startupProbe, container.readinessProbe, container.livenessProbe]) {
    assert.equal(httpGet.port, portName);
    await answers(httpGet.path);
  }
  await answers(metadata.annotations['prometheus.io/path']);
  worker.signal('SIGTERM');
  assert.equal((await worker.ended).code, 0);
});
