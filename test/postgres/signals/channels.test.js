import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { eventually, kafkaBootstrap, uniqueName } from '../../support/servers.js';
import { awaitRecords, writeTopic } from '../../support/topics.js';
import { newCluster, postgresSource, scratchFiles } from '../../support/workers.js';
import { assertWarned, drain, TABLE } from '../stream/helpers.js';
import { setUp } from '../support.js';
import { idsOf, isNote, NOTES, pauseAtRows, range, rowsOf, signalled } from './support.js';

const filled = (count) => `${TABLE} INSERT INTO t SELECT g, 'v' FROM generate_series(1, ${count}) g;`;
const executeSnapshot = (id, data) =>
  JSON.stringify({ id, type: 'execute-snapshot', data: { 'data-collections': ['public.t'], ...data } });

test('a signal that makes no sense gets a warning, and the stream goes on', async (t) => {
  const { db, source, signal } = await signalled(t, `${filled(1)} CREATE TABLE secret (id int)`, {
    'table.exclude.list': 'public.secret',
  });
  for (const [type, data, reason] of [
    ['dance', {}, /type "dance" is unknown/],
    ['execute-snapshot', '{', /data is not JSON/],
    ['execute-snapshot', { 'data-collections': 'public.t' }, /data-collections is not a list/],
    ['execute-snapshot', { 'data-collections': ['public.secret'] }, /match no captured table/],
    ['execute-snapshot', { 'data-collections': ['('] }, /"s5" is ignored/],
    ['execute-snapshot', { 'data-collections': ['public.t'], type: 'eager' }, /not incremental or blocking/],
    ['execute-snapshot', { 'data-collections': ['public.t'], 'additional-condition': 'id = 2' }, /old spelling/],
  ]) {
    await signal(type, data);
    assert.deepEqual(rowsOf(await drain(db, source)), []);
    assert.match(source.log.messages('warn').at(-1), reason);
  }
  await signal('log', { message: 'two\nlines' });
  await drain(db, source);
  assert.equal(source.log.messages('info').at(-1), 'Signal "s8": "two\\nlines"');
});

test('a blocking snapshot holds the stream back, and starts again after a crash', async (t) => {
  const { db, source, ask, snapshot, untilCompleted } = await signalled(t, filled(3000));
  const conditions = [{ 'data-collection': 'public.t', filter: 'SELECT * FROM t WHERE id < 4 ORDER BY id' }];
  const chosen = rowsOf(await snapshot('public.t', { type: 'BLOCKING', 'additional-conditions': conditions }));
  assert.deepEqual(
    chosen.map(({ value }) => value.source.snapshot),
    ['first', 'true', 'last'],
  );

  await Promise.all([pauseAtRows(source), ask('public.t', { type: 'blocking' })]);
  await db.query('INSERT INTO t VALUES (0)');
  source.resume();
  assert.deepEqual(idsOf(await untilCompleted()), range(1, 3000));
  assert.deepEqual(idsOf(await drain(db, source)), [0]);

  await Promise.all([pauseAtRows(source), ask('public.t', { type: 'blocking' })]);
  await source.crash();
  const sent = (await source.takeThrough((record) => record === source.records.at(-1))).length;
  source.resume();
  await source.start();
  assert.ok(sent < 3000);
  assert.equal(idsOf(await untilCompleted()).length, 3001);
});

test('the first snapshot is announced, and leaves the signal table out', async (t) => {
  const sql = `${filled(2)} CREATE TABLE signals (id text PRIMARY KEY, type text, data text); INSERT INTO signals VALUES ('old')`;
  const { source } = await setUp(t, sql, { ...NOTES, 'signal.data.collection': 'public.signals' });
  const records = await (await source.start()).takeThrough(isNote('COMPLETED'));
  assert.deepEqual(
    records.map(({ value }) => value.type ?? value.op).filter((type) => type !== 'r'),
    ['STARTED', 'DATA_COLLECTIONS_RESOLVED', 'IN_PROGRESS', 'TABLE_SCAN_COMPLETED', 'COMPLETED'],
  );
  assert.deepEqual([idsOf(records), idsOf(records, 'signals')], [[1, 2], []]);
  await source.restart();
  assert.equal((await source.take(1))[0].value.type, 'SKIPPED');
});

test('a signal file is emptied once read, unless it holds no signal', async (t) => {
  const file = scratchFiles(t);
  const path = file('signals', 'a secret\n');
  const { source, untilCompleted } = await signalled(t, filled(2), {
    'signal.enabled.channels': 'file',
    'signal.file': path,
    'signal.poll.interval.ms': '10',
  });
  await eventually(() => assertWarned(source, /Line 1 of .* is not a signal: it is not JSON\.$/m));
  assert.equal(readFileSync(path, 'utf8'), 'a secret\n');

  file('signals', `${executeSnapshot('f1')}\n`);
  assert.deepEqual(idsOf(await untilCompleted()), [1, 2]);
  assert.equal(readFileSync(path, 'utf8'), '');
  assert.ok(source.batches.find(({ records }) => records.some(isNote('STARTED'))).storeNow);
});

test("a worker carries out each of its connector's Kafka signals once, across a restart", async (t) => {
  const { db } = await setUp(t, filled(3));
  const topic = uniqueName('signals');
  const only = (id) =>
    executeSnapshot(`k${id}`, { 'additional-conditions': [{ 'data-collection': 'public.t', filter: `id = ${id}` }] });
  await writeTopic(topic, [
    ['another', only(3)],
    [db.name, 'nonsense'],
    [db.name, only(1)],
  ]);
  const worker = await newCluster(t).startWorker();
  const signals = {
    'signal.enabled.channels': 'kafka',
    'signal.kafka.topic': topic,
    'signal.kafka.bootstrap.servers': kafkaBootstrap(),
  };
  await worker.create('c', postgresSource(db, { 'snapshot.mode': 'no_data', ...signals }));
  await awaitRecords(`${db.name}.public.t`, 1);

  await worker.expect(204, 'POST', '/connectors/c/tasks/0/restart');
  await writeTopic(topic, [[db.name, only(2)]]);
  const records = await awaitRecords(`${db.name}.public.t`, 2);
  assert.deepEqual(
    records.map(({ key }) => key),
    ['{"id":1}', '{"id":2}'],
  );
});
