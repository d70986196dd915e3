import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, uniqueName } from '../support/servers.js';
import { awaitRecords, writeTopic } from '../support/topics.js';
import { fileSource, newCluster, STRING_CONVERTER, scratchFiles } from '../support/workers.js';

const PLUGINS = `
import { appendFileSync } from 'node:fs';
import { RetriableError, Settings, schemas, sleep } from 'penstock/api';
const common = { settings: new Settings({}), taskConfigs: async (config) => [config] };
const note = ({ notes }, text) => appendFileSync(notes, text + '\\n');
const unkeyed = { partition: null, timestamp: null, keySchema: null, key: null, headers: [] };

const source = {
  ...common,
  async holdings({ vice }) {
    if (vice === 'holdings') process.exit(3);
    return [];
  },
  async startTask(config, { signal }) {
    const { vice } = config;
    note(config, 'start');
    signal.addEventListener('abort', () => note(config, 'abort'));
    if (vice === 'start') throw new Error('cannot start');
    let polls = 0;
    return {
      async poll() {
        if (vice === 'retry' && polls++ === 0) throw new RetriableError('again', { retryAfterMs: 100 });
        // The broker refuses this record while the next poll is pending.
        if (vice === 'refused' && polls++ === 0) {
          return { records: [{ ...unkeyed, topic: 'no topic', valueSchema: schemas.primitive('string'), value: '' }], offsets: [] };
        }
        for (;;) {
          await sleep(20, vice === 'deaf' ? new AbortController().signal : signal);
          if (vice === 'deaf') note(config, 'tick');
        }
      },
      stop: async () => note(config, 'stop ' + signal.aborted),
    };
  },
};
const sink = {
  ...common,
  async startTask(config, { signal }) {
    signal.addEventListener('abort', () => note(config, 'abort'));
    return { put: async () => Promise.reject(new Error('cannot write')), async stop() {} };
  },
};
let outages = 0;
const flaky = {
  settings: new Settings({}),
  create: () => (record) => {
    if (outages++ % 2 === 0) throw new RetriableError('the lookup is down', { retryAfterMs: 10 });
    return record;
  },
};
export const plugins = [
  { kind: 'source', className: 'example.Vice', version: '1', load: async () => source },
  { kind: 'sink', className: 'example.Refuser', version: '1', load: async () => sink },
  { kind: 'transformation', className: 'example.Flaky', version: '1', load: async () => flaky },
];`;

test("a task that ends is gone, and its code harms no other connector's task", async (t) => {
  const file = scratchFiles(t);
  const worker = await newCluster(t, {
    'plugin.path': file('vices.penstock.mjs', PLUGINS),
    'penstock.task.threads': 1,
    'penstock.restart.enable': false,
    'task.shutdown.graceful.timeout.ms': 1000,
  }).startWorker();
  const innocent = fileSource(file('lines', 'a\n'));
  await worker.create('innocent', innocent);
  await awaitRecords(innocent.topic, 1);
  const create = async (vice, more) => {
    const notes = file(vice, '');
    await worker.create(vice, { 'connector.class': 'Vice', vice, notes, ...more });
    return () => readFileSync(notes, 'utf8').trim().split('\n');
  };

  await t.test('the signal aborts after a failed start, a failed task and a retry', async () => {
    const expected = {
      start: ['start', 'abort'],
      refused: ['start', 'stop false', 'abort'],
      retry: ['start', 'stop false', 'abort', 'start'],
    };
    for (const [vice, steps] of Object.entries(expected)) {
      const notes = await create(vice);
      await eventually(() => assert.deepEqual(notes().slice(0, steps.length), steps));
      await worker.expect(204, 'DELETE', `/connectors/${vice}`);
    }
    const notes = await create('sink', {
      'connector.class': 'Refuser',
      topics: innocent.topic,
      'value.converter': STRING_CONVERTER,
    });
    const { tasks } = await worker.awaitStates('sink', 'RUNNING', 'FAILED');
    assert.match(tasks[0].trace, /cannot write/);
    assert.deepEqual(notes(), ['abort']);
  });

  await t.test("a transform's outage skips no record", async () => {
    const tolerant = { 'errors.tolerance': 'all', transforms: 'flaky', 'transforms.flaky.type': 'Flaky' };
    const source = fileSource(file('one', 'kept\n'), tolerant);
    await worker.create('flaky-source', source);
    await awaitRecords(source.topic, 1);
    const [topics, out] = [uniqueName('flaky'), file('out', '')];
    await writeTopic(topics, [[null, 'kept']]);
    const sink = { 'connector.class': 'FileStreamSink', topics, file: out, 'value.converter': STRING_CONVERTER };
    await worker.create('flaky-sink', { ...sink, ...tolerant });
    await eventually(() => assert.equal(readFileSync(out, 'utf8'), 'kept\n'));
  });

  await t.test('a scrape runs no plugin on the thread of a task', async () => {
    await create('holdings');
    await worker.awaitStates('holdings', 'RUNNING', 'RUNNING');
    await worker.expect(200, 'GET', '/metrics');
    await worker.expect(500, 'GET', '/penstock/connectors/holdings/holdings');
    assert.doesNotMatch(worker.output(), /goes on in a thread of its own/);
  });

  await t.test('a poll that ignores its signal ends with its thread, which the other tasks leave cleanly', async () => {
    const notes = await create('deaf');
    await eventually(() => assert.match(notes().at(-1), /tick/));
    await worker.expect(204, 'DELETE', '/connectors/deaf');
    await eventually(() => assert.match(worker.output(), /so its thread is ended/));
    file('lines', 'a\nb\n');
    await eventually(async () => {
      const { length } = notes();
      await sleep(300);
      assert.equal(notes().length, length);
    });
    await worker.awaitStates('innocent', 'RUNNING', 'RUNNING');
    assert.deepEqual(
      (await awaitRecords(innocent.topic, 2)).map(({ value }) => value),
      ['a', 'b'],
    );
  });
});
