import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { awaitLines, fileSinks, linesOf, write } from '../sinks/support.js';
import { awaitRecords } from '../support/topics.js';
import { newCluster, scratchFiles } from '../support/workers.js';

const PLUGINS = `
import { appendFileSync, existsSync } from 'node:fs';
import { DataError, RetriableError, Settings } from 'penstock/api';

const settings = new Settings({});
const entry = (kind, name, plugin) =>
  ({ kind, className: 'example.' + name, version: '1', load: async () => ({ settings, ...plugin }) });

const reversed = { decode: (_topic, bytes) => ({ schema: null, value: [...bytes.toString()].reverse().join('') }) };
const picky = (record) => {
  if (record.value === 'untransformed') throw new DataError('not this one');
  return record;
};
const startTask = async ({ file, gate, label }, context) => ({
  async put(records) {
    if (!existsSync(gate)) throw new RetriableError('The gate is shut.', { retryAfterMs: 20 });
    for (const record of records) {
      if (record.value === 'unwritten') await context.reject(record, new DataError('nor this one'));
      else if (record.value === 'unawaited') void context.reject(record, new DataError('nor that one'));
      else appendFileSync(file, label + ' ' + record.value + '\\n');
    }
  },
  async stop() {},
});

export const plugins = [
  entry('converter', 'Reversed', { create: () => reversed }),
  entry('transformation', 'Picky', { create: () => picky }),
  entry('config_provider', 'Joined', { create: () => async (path, key) => path + '+' + key }),
  entry('sink', 'GatedSink', { taskConfigs: async (config) => [config], startTask }),
];
`;

test("a plugin's sink, converter, transform and config provider get the runtime's retries and dead letters", async (t) => {
  const path = scratchFiles(t);
  const worker = await newCluster(t, {
    'plugin.path': dirname(path('kinds.penstock.mjs', PLUGINS)),
    'config.providers': 'joined',
    'config.providers.joined.class': 'example.Joined',
    'offset.flush.interval.ms': 50,
  }).startWorker();
  await t.test('a sink with all of them', async (inner) => {
    const { name, file, config, awaitOffset, awaitReport } = await fileSinks(t, worker)(inner, (topic) => ({
      'connector.class': 'example.GatedSink',
      gate: path('gate'),
      label: '${joined:a:b}',
      'value.converter': 'example.Reversed',
      transforms: 'picky',
      'transforms.picky.type': 'example.Picky',
      'errors.tolerance': 'all',
      'errors.log.enable': 'true',
      'errors.deadletterqueue.topic.name': `${topic}_letters`,
      'errors.deadletterqueue.topic.replication.factor': '1',
      'errors.deadletterqueue.context.headers.enable': 'true',
    }));
    const values = ['first', 'untransformed', 'unwritten', 'last'].map((text) => [...text].reverse().join(''));
    await write(name, values);
    await worker.create(name, config);
    await awaitReport(({ activity, lag }) => {
      assert.deepEqual([activity.state, lag.records], ['stalled', 4]);
      assert.match(activity.waitingFor, /The gate is shut/);
    });
    await worker.awaitStates(name, 'RUNNING', 'RUNNING');
    await awaitOffset(0);
    assert.deepEqual(linesOf(file), []);

    path('gate', '');
    await awaitOffset(4);
    await awaitLines(file, ['a+b first', 'a+b last']);
    const letters = await awaitRecords(`${name}_letters`, 2);
    assert.deepEqual(
      letters.map(({ value, headers }) => [value, new Map(headers).get('__connect.errors.stage')]),
      [
        [values[1], 'TRANSFORMATION'],
        [values[2], 'TASK_PUT'],
      ],
    );
    assert.match(worker.output(), /offset 2 of \S+ failed in TASK_PUT: nor this one/);
    assert.doesNotMatch(worker.output(), new RegExp(values[2]));
  });
  await t.test(
    'a rejection that the sink does not wait for still fails it, before any offset passes',
    async (inner) => {
      const settings = { 'connector.class': 'example.GatedSink', gate: path('open', ''), label: 'x' };
      const { name, config, offsets, at } = await fileSinks(t, worker)(inner, settings);
      await write(name, ['unawaited', 'last']);
      await worker.create(name, config);
      await worker.awaitStates(name, 'RUNNING', 'FAILED');
      assert.deepEqual(await offsets(), at(0));
    },
  );
});
