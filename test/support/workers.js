import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { request, startPenstock, workerProperties } from '#scripts/stack/index.js';
import { eventually, kafkaBootstrap, uniqueName } from './servers.js';

const BIN = fileURLToPath(new URL('../../bin/penstock.js', import.meta.url));

export const FILE_SOURCE = 'org.apache.kafka.connect.file.FileStreamSourceConnector';
export const POSTGRES_SOURCE = 'io.debezium.connector.postgresql.PostgresConnector';
export const STRING_CONVERTER = 'org.apache.kafka.connect.storage.StringConverter';
export const ANY_FILE = { 'penstock.file.allowed.paths': '/' };
export const SCHEMALESS_JSON = {
  'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'key.converter.schemas.enable': 'false',
  'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter.schemas.enable': 'false',
};

/** REST calls to a worker of either kind. */
export function restClient(url) {
  const call = (method, path, body) => request(url, method, path, body);
  const expect = async (status, method, path, body) => {
    const reply = await call(method, path, body);
    assert.equal(reply.status, status, `${method} ${path}: ${reply.text}`);
    return reply.body;
  };
  const status = (name) => expect(200, 'GET', `/connectors/${encodeURIComponent(name)}/status`);
  return {
    call,
    expect,
    status,
    create: (name, config, extra) => expect(201, 'POST', '/connectors', { name, config, ...extra }),
    /** Waits for the connector, and then each of its tasks, to be in these states. Returns the status. */
    awaitStates: (name, ...states) =>
      eventually(async () => {
        const reply = await status(name);
        const found = [reply.connector, ...reply.tasks].map(({ state }) => state);
        assert.deepEqual(found, states, JSON.stringify(reply));
        return reply;
      }),
  };
}

/** A new group on the shared broker. Its workers are killed after the test, which shows their output if it failed. */
export function newCluster(t, settings = {}) {
  const group = uniqueName('group');
  const properties = (overrides) =>
    workerProperties({ bootstrap: kafkaBootstrap(), group, 'heartbeat.interval.ms': 300, ...settings, ...overrides });
  return {
    group,
    properties,
    async startWorker(overrides = {}, start = startPenstock) {
      const worker = await start({ ...ANY_FILE, ...(await properties(overrides)) });
      t.after(async () => {
        await worker.kill();
        if (t.passed === false) t.diagnostic(worker.output().slice(-6000));
      });
      return { ...worker, ...restClient(worker.url), id: new URL(worker.url).host };
    },
  };
}

/** Returns a function that writes a file into a folder that is removed after the test, and gives its path. */
export function scratchFiles(t) {
  const folder = mkdtempSync(join(tmpdir(), 'penstock-test-'));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

export function propertiesText(properties) {
  return Object.entries(properties)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${value}\n`)
    .join('');
}

/** Runs the `penstock` command. `ended` gives its exit code and output. */
export function runPenstock(t, args, env = {}) {
  const child = spawn(process.execPath, [BIN, ...args], { env: { PATH: process.env.PATH, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  t.after(() => child.kill('SIGKILL'));
  return { ended, output, signal: (name) => child.kill(name) };
}

/** A file source on a topic of its own, which writes each line as it is. */
export function fileSource(file, overrides = {}) {
  return {
    'connector.class': FILE_SOURCE,
    file,
    topic: uniqueName('lines'),
    'value.converter': STRING_CONVERTER,
    ...overrides,
  };
}

/** A Postgres source on that database, with a slot and a topic prefix named after it. */
export function postgresSource(database, overrides = {}) {
  return {
    'connector.class': POSTGRES_SOURCE,
    ...database.config,
    'plugin.name': 'pgoutput',
    'topic.prefix': database.name,
    'slot.name': database.name,
    ...SCHEMALESS_JSON,
    ...overrides,
  };
}
