import assert from 'node:assert/strict';
import { test } from 'node:test';
import { versionOf } from '../support.js';
import { assertWarned, brief, drain, drainBriefly, streaming, TABLE } from './helpers.js';

const PLACEHOLDER = '__debezium_unavailable_value';
const WITH_SCHEMAS = { converter: {} };
const images = (records) => records.map(({ value }) => value && [value.before, value.after]);

test('a change has the envelope, source block, key and headers of Debezium', async (t) => {
  const { db, source } = await streaming(t, TABLE, {}, WITH_SCHEMAS);
  const [, inserted] = await db.query(`BEGIN; INSERT INTO t VALUES (1, 'a') RETURNING xmin::text; COMMIT`);
  await db.query(`UPDATE t SET v = 'b'`);
  const [insert, update] = await source.take(2);

  assert.equal(insert.topic, 'test.public.t');
  assert.equal(
    insert.keyText,
    '{"schema":{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"}],"optional":false,' +
      '"name":"test.public.t.Key"},"payload":{"id":1}}',
  );
  const { schema, payload } = insert.value;
  assert.deepEqual([schema.name, schema.version], ['test.public.t.Envelope', 2]);
  assert.equal(Object.keys(payload).join(), 'before,after,source,transaction,op,ts_ms,ts_us,ts_ns');
  const { lsn, ts_us } = payload.source;
  assert.deepEqual(Object.entries(payload.source), [
    ['version', '3.7.1.Final'],
    ['connector', 'postgresql'],
    ['name', 'test'],
    ['ts_ms', Math.floor(ts_us / 1000)],
    ['snapshot', 'false'],
    ['db', db.name],
    ['sequence', `[null,"${lsn}"]`],
    ['ts_us', ts_us],
    ['ts_ns', BigInt(ts_us) * 1000n],
    ['schema', 'public'],
    ['table', 't'],
    ['txId', Number(inserted.rows[0].xmin)],
    ['lsn', lsn],
    ['xmin', null],
    ['origin', null],
    ['origin_lsn', null],
  ]);
  assert.ok(Math.abs(ts_us / 1000 - Date.now()) < 600_000);
  const [previousCommit, own] = JSON.parse(update.value.payload.source.sequence).map(Number);
  assert.ok(lsn < previousCommit && previousCommit <= own);
  assert.match(
    JSON.stringify(insert.headers).replaceAll('__debezium.context.', ''),
    /^{"connectorLogicalName":"test","taskId":"0","connectorName":"postgresql","runId":"[\da-f-]{36}"}$/,
  );
});

test('a delete has a tombstone, and a key change is a delete and a create that name each other', async (t) => {
  const { db, source } = await streaming(t, `${TABLE} INSERT INTO t VALUES (1, 'a'), (2, 'b')`);
  await db.query('DELETE FROM t WHERE id = 1; UPDATE t SET id = 3');
  const records = await drain(db, source);
  assert.deepEqual(records.map(brief), ['d1', '-1', 'd2', '-2', 'c3']);
  assert.deepEqual(
    records.slice(2).map(({ headers }) => Object.entries(headers)[0].join('=')),
    ['__debezium.newkey={"id":3}', '__debezium.newkey={"id":3}', '__debezium.oldkey={"id":2}'],
  );

  await source.restart({ 'tombstones.on.delete': 'false', 'extended.headers.enabled': 'false' });
  await db.query('DELETE FROM t');
  assert.deepEqual(
    (await drain(db, source)).map((record) => [brief(record), record.headers]),
    [['d3', {}]],
  );
});

test('before holds what the replica identity gives', async (t) => {
  const { db, source } = await streaming(
    t,
    `CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, v text); INSERT INTO t VALUES (1, 5, 'a'), (2, 6, 'a')`,
  );
  await db.query(`UPDATE t SET v = 'b' WHERE id = 1; DELETE FROM t WHERE id = 1;
    ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET v = 'c'; DELETE FROM t`);
  assert.deepEqual(images(await drain(db, source)), [
    [null, { id: 1, n: 5, v: 'b' }],
    [{ id: 1, n: 0, v: null }, null],
    null,
    [
      { id: 2, n: 6, v: 'a' },
      { id: 2, n: 6, v: 'c' },
    ],
    [{ id: 2, n: 6, v: 'c' }, null],
    null,
  ]);
});

test('a table is keyed by message.key.columns, else its primary key, else a unique index, else nothing', async (t) => {
  const { db, source } = await streaming(
    t,
    `CREATE TABLE picked (id int PRIMARY KEY, a int, b int); CREATE TABLE pair (a int, b int, PRIMARY KEY (b, a));
     CREATE TABLE uniq (a int NOT NULL UNIQUE, b int); CREATE TABLE bare (a int);
     ALTER TABLE picked REPLICA IDENTITY FULL`,
    { 'message.key.columns': 'public.pick.*:b,a' },
  );
  await db.query(`INSERT INTO picked VALUES (1, 2, 3); INSERT INTO pair VALUES (1, 2);
    INSERT INTO uniq VALUES (1, 2); INSERT INTO bare VALUES (1)`);
  const keys = (await drain(db, source)).map(({ keyText }) => keyText);
  assert.deepEqual(keys, ['{"b":3,"a":2}', '{"b":2,"a":1}', '{"a":1}', null]);
});

test('a key that deletes would lack is refused, and a delete that lacks it is never sent', async (t) => {
  const { db, source } = await streaming(t, `${TABLE} INSERT INTO t VALUES (1, 'a')`);
  await source.stop();
  await db.query('DELETE FROM t');
  await assert.rejects(
    source.start({ 'message.key.columns': 'public.t:v' }),
    /column v of public\.t .* outside the replica identity\. Run: ALTER TABLE "public"\."t" REPLICA IDENTITY FULL/,
  );
  await db.query('ALTER TABLE t REPLICA IDENTITY FULL');
  await source.start();
  assert.match((await source.failure()).message, /delete from public\.t came without the key column v/);
  assert.deepEqual(source.records, []);

  await source.start({ 'message.key.columns': '' });
  assert.equal(await drainBriefly(db, source), 'd1 -1');
});

test('an untouched large value is a placeholder, or itself under FULL', async (t) => {
  const { db, source } = await streaming(
    t,
    `${TABLE} ALTER TABLE t ADD n int, ALTER v SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, repeat('x', 9000), 0)`,
  );
  await db.query('UPDATE t SET n = 1; ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET n = 2; UPDATE t SET id = 2');
  const values = (await drain(db, source)).flatMap(({ value }) => value?.after?.v ?? []);
  assert.deepEqual(values, [PLACEHOLDER, 'x'.repeat(9000), 'x'.repeat(9000)]);
});

test('an untouched large key is still the key', async (t) => {
  const { db, source } = await streaming(
    t,
    `CREATE TABLE k (id text PRIMARY KEY, n int); ALTER TABLE k ALTER id SET STORAGE EXTERNAL;
     INSERT INTO k VALUES (repeat('k', 2500), 0)`,
  );
  await db.query('UPDATE k SET n = 1');
  assert.equal(await drainBriefly(db, source), `u${'k'.repeat(2500)}`);
});

test('truncates are skipped by default, and other operations on request', async (t) => {
  const { db, source } = await streaming(t, `${TABLE} CREATE TABLE u (id int PRIMARY KEY)`);
  const work = `INSERT INTO t VALUES (1); UPDATE t SET v = 'x'; UPDATE t SET id = 2; DELETE FROM t; TRUNCATE t, u`;
  for (const [skipped, expected] of [
    ['t', 'c1 u1 d1 -1 c2 d2 -2'],
    ['none', 'c1 u1 d1 -1 c2 d2 -2 t t'],
    ['u,t', 'c1 d1 -1 c2 d2 -2'],
    ['d,t', 'c1 u1 c2'],
    ['c,t', 'u1 d1 -1 d2 -2'],
  ]) {
    await source.restart({ 'skipped.operations': skipped });
    await db.query(work);
    assert.equal(await drainBriefly(db, source), expected, skipped);
  }
});

test('filters match whole names in any case', async (t) => {
  const { db, source } = await streaming(
    t,
    `${TABLE} CREATE TABLE t2 (id int PRIMARY KEY); CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY)`,
    { 'publication.autocreate.mode': 'all_tables' },
  );
  let id = 0;
  for (const [key, value, expected] of [
    ['table.include.list', 'PUBLIC.T', ['public.t:id,v']],
    ['table.exclude.list', '.*\\.t', ['public.t2:id']],
    ['schema.include.list', 's', ['s.t:id']],
    ['schema.exclude.list', 's', ['public.t:id,v', 'public.t2:id']],
    ['column.include.list', 'public.t.id,.*t2.id,s.*', ['public.t:id', 'public.t2:id', 's.t:id']],
    ['column.exclude.list', 'public.t.V', ['public.t:id', 'public.t2:id', 's.t:id']],
  ]) {
    await source.restart({ [key]: value });
    await db.query(['t', 't2', 's.t'].map((table) => `INSERT INTO ${table} VALUES (${id + 1})`).join(';'));
    id++;
    const records = await drain(db, source);
    assert.deepEqual(
      records.map(({ topic, value }) => `${topic.slice(5)}:${Object.keys(value.after)}`),
      expected,
      key,
    );
    assert.deepEqual(records[0].key, { id });
    delete source.config[key];
  }
});

test('skip.messages.without.change drops updates of uncaptured columns only', async (t) => {
  const { db, source } = await streaming(
    t,
    `${TABLE} ALTER TABLE t ADD n int, REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'a', 0)`,
    { 'skip.messages.without.change': 'true', 'column.exclude.list': 'public.t.n' },
  );
  await db.query(`UPDATE t SET n = 1; UPDATE t SET v = 'a'; UPDATE t SET v = NULL`);
  assert.deepEqual(images(await drain(db, source)), [
    [
      { id: 1, v: 'a' },
      { id: 1, v: null },
    ],
  ]);
});

test('logical messages are sent by prefix, inside and outside transactions', async (t) => {
  const { db, source } = await streaming(t, TABLE, { 'message.prefix.exclude.list': 'no.*' });
  if ((await versionOf(db)) < 140_000) return t.skip('needs Postgres 14');
  await db.query(`SELECT pg_logical_emit_message(false, 'alone', 'hi'), pg_logical_emit_message(true, 'inside', 'hi'),
    pg_logical_emit_message(true, 'nope', 'hi')`);
  const [alone, inside, ...others] = await drain(db, source);
  assert.deepEqual(others, []);
  assert.deepEqual([alone.topic, alone.key, alone.headers], ['test.message', { prefix: 'alone' }, {}]);
  assert.deepEqual(inside.value.message, { prefix: 'inside', content: 'aGk=' });
  assert.deepEqual([alone.value.source.txId, typeof inside.value.source.txId], [null, 'number']);
});

test('transaction metadata brackets and numbers the events', async (t) => {
  const { db, source } = await streaming(t, `${TABLE} CREATE TABLE u (id int PRIMARY KEY)`, {
    'provide.transaction.metadata': 'true',
  });
  await db.query('INSERT INTO t VALUES (1); INSERT INTO u VALUES (2); DELETE FROM t');
  const records = await source.take(6);
  assert.deepEqual(records.map(brief), ['BEGIN', 'c1', 'c2', 'd1', '-1', 'END']);
  const [begin, , , , , end] = records;
  const events = records.slice(1, 4).map(({ value }) => value);
  const { txId, lsn, ts_ms } = events[0].source;
  const id = `${txId}:${lsn}`;
  assert.deepEqual([begin.topic, begin.key], ['test.transaction', { id }]);
  assert.deepEqual(begin.value, { status: 'BEGIN', id, event_count: null, data_collections: null, ts_ms });
  assert.deepEqual(
    events.map(({ transaction }) => Object.values(transaction)),
    [
      [id, 1, 1],
      [`${txId}:${events[1].source.lsn}`, 2, 1],
      [`${txId}:${events[2].source.lsn}`, 3, 2],
    ],
  );
  assert.equal(end.value.event_count, 3);
  assert.deepEqual(end.value.data_collections.map(Object.values).sort(), [
    ['public.t', 2],
    ['public.u', 1],
  ]);
});

test('heartbeats go to partition 0 of their topic, and run the action query', async (t) => {
  const { source } = await streaming(t, `${TABLE} CREATE SEQUENCE s`, {
    'heartbeat.interval.ms': '50',
    'heartbeat.action.query': `INSERT INTO t VALUES (nextval('s'))`,
  });
  const [beat] = await source.takeThrough((record) => brief(record) === 'c2');
  assert.deepEqual([beat.topic, beat.partition, beat.key], ['__debezium-heartbeat.test', 0, { serverName: 'test' }]);
  assert.deepEqual(Object.keys(beat.value), ['ts_ms']);

  await source.restart({ 'heartbeat.action.query': 'SELECT 1 / 0', 'topic.heartbeat.name': 'beats' });
  await source.takeThrough(({ topic }) => topic === 'beats');
  assertWarned(source, /heartbeat\.action\.query: division by zero/);

  await source.restart({ 'heartbeat.action.query': 'DELETE FROM missing' });
  assert.match((await source.failure()).message, /heartbeat\.action\.query: relation "missing" does not exist/);
});

test("the source block has a transaction's origin, and the slot's xmin on request", async (t) => {
  const { db, source } = await streaming(t, TABLE, { 'xmin.fetch.interval.ms': '1000' });
  await db.query(
    `SELECT pg_replication_origin_create('${db.name}'), pg_replication_origin_session_setup('${db.name}')`,
  );
  await db.query(`SELECT pg_replication_origin_xact_setup('0/10', now()); INSERT INTO t VALUES (1)`);
  await db.query(`SELECT pg_replication_origin_session_reset(), pg_replication_origin_drop('${db.name}')`);
  await db.query('INSERT INTO t VALUES (2)');
  const [replayed, local] = (await source.take(2)).map(({ value }) => value.source);
  assert.deepEqual([replayed.origin, replayed.origin_lsn, local.origin, local.origin_lsn], [db.name, 16, null, null]);
  assert.ok(local.xmin > 0 && local.xmin <= local.txId);
});

test('odd names are made fit for topics, and for Avro on request', async (t) => {
  const { db, source } = await streaming(
    t,
    'CREATE TABLE "Odd-täble" ("1 a" int PRIMARY KEY)',
    { 'schema.name.adjustment.mode': 'avro', 'field.name.adjustment.mode': 'avro' },
    WITH_SCHEMAS,
  );
  await db.query('INSERT INTO "Odd-täble" VALUES (1)');
  const [{ topic, key }] = await source.take(1);
  assert.deepEqual(
    [topic, key.schema.name, key.payload],
    ['test.public.Odd-t_ble', 'test.public.Odd_t_ble.Key', { _1_a: 1 }],
  );
});
