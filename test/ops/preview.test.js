import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { connectorPath } from '#src/support/connector-path.js';
import { indentJson } from '#src/support/indent-json.js';
import { createDatabase } from '../support/servers.js';
import { awaitRecords, describeTopic, readTopic } from '../support/topics.js';
import { fileSource, newCluster, postgresSource, scratchFiles } from '../support/workers.js';

test("a file source's preview has the records that it then sends, and leaves nothing behind", async (t) => {
  const cluster = newCluster(t, { 'offset.flush.interval.ms': 50 });
  const worker = await cluster.startWorker();
  const config = fileSource(scratchFiles(t)('lines', 'one\nzwölf\nthree\n'), {
    name: 'lines',
    transforms: 'h',
    'transforms.h.type': 'InsertHeader',
    'transforms.h.header': 'from',
    'transforms.h.value.literal': 'file',
  });
  const { records } = await worker.expect(200, 'POST', '/penstock/preview?limit=2', config);
  assert.equal((await describeTopic(config.topic)).partitions, null);
  assert.deepEqual(await readTopic(`${cluster.group}-offsets`), []);
  assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), []);

  await worker.create('lines', config);
  assert.deepEqual(
    records.map(({ value, headers }) => [value.content, headers.map((header) => [header.key, header.value.content])]),
    (await awaitRecords(config.topic, 3)).slice(0, 2).map(({ value, headers }) => [value, headers]),
  );
});

test('what the console needs of a worker', async (t) => {
  const [worker, db] = await Promise.all([newCluster(t).startWorker(), createDatabase(t)]);

  await t.test("a Postgres source's tables are listed with what each needs, and an entry that chooses it", async () => {
    await db.query('CREATE TABLE "a, (b)" (id int PRIMARY KEY); CREATE UNLOGGED TABLE scratch (id int)');
    const list = async (more) =>
      (await worker.expect(200, 'POST', '/penstock/tables', postgresSource(db, more))).tables;
    const [odd, scratch] = await list();
    assert.deepEqual([odd.name, odd.columns, odd.needs], ['public.a, (b)', [{ name: 'id', type: 'int4' }], []]);
    assert.match(scratch.needs.join(), /SET LOGGED/);
    const chosen = await list({ 'table.include.list': odd.entry });
    assert.deepEqual(
      chosen.map(({ isRead }) => isRead),
      [true, false],
    );
  });

  await t.test('a connector named .. can be addressed', async () => {
    await worker.create('..', fileSource(scratchFiles(t)('lines', '')), { initial_state: 'STOPPED' });
    assert.equal((await worker.expect(200, 'GET', connectorPath('..'))).name, '..');
  });
});

test('the console indents JSON without changing it', () => {
  const isLaidOut = (value) => assert.equal(indentJson(JSON.stringify(value)), JSON.stringify(value, null, 2));
  fc.assert(fc.property(fc.jsonValue(), isLaidOut), { seed: 1 });
  assert.equal(indentJson('[9007199254740993,1.0]'), '[\n  9007199254740993,\n  1.0\n]');
  assert.equal(indentJson('{not, json'), '{not, json');
});
