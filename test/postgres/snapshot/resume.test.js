import assert from 'node:assert/strict';
import { test } from 'node:test';
import pg from 'pg';
import { uniqueName } from '../../support/servers.js';
import { createSource, setUp } from '../support.js';
import {
  assertReplays,
  catchUp,
  essence,
  ids,
  interrupt,
  ORDER,
  reads,
  replay,
  runUntil,
  snapshot,
  tableReport,
} from './support.js';

/** Each row is wide enough that a batch holds a few dozen. */
const table = (name = 't', identity = 'FULL') => `
  CREATE TABLE ${name} (id int PRIMARY KEY, at int, pad text);
  INSERT INTO ${name} SELECT g, 1000 - g, repeat('x', 1900) FROM generate_series(1, 300) g;
  ALTER TABLE ${name} REPLICA IDENTITY ${identity};`;

/** Moves rows across the cursor both ways, and deletes, inserts and rekeys on both sides of it. */
const stir = (name = 't') => `
  UPDATE ${name} SET at = 5000 WHERE id = 299; UPDATE ${name} SET at = 0 WHERE id = 2;
  UPDATE ${name} SET at = 1 WHERE id = 3; UPDATE ${name} SET at = 997 WHERE id = 3;
  DELETE FROM ${name} WHERE id IN (4, 298); INSERT INTO ${name} (id, at, pad) VALUES (401, 2, 'new'), (402, 4000, 'new'), (4, 7, 'again');
  UPDATE ${name} SET id = 500 WHERE id = 5; UPDATE ${name} SET id = 5 WHERE id = 297;`;

/** A connector that is never interrupted, and whose snapshot sees what `source`'s first attempt will. */
async function witnessOf(t, db, { config, contextExtras }) {
  const { name: _, 'slot.name': __, ...shared } = config;
  const witness = createSource(t, db, shared);
  witness.contextExtras = contextExtras;
  return snapshot(witness);
}

async function assertSameAs(witness, db, source) {
  await catchUp(db, source);
  await catchUp(db, witness);
  assert.deepEqual(essence(source.records), essence(witness.records));
}

/** Roles belong to the server, so this one is dropped after the database that grants it something. */
async function createRole(t, db) {
  const role = uniqueName('reader');
  await db.query(`CREATE ROLE ${role} LOGIN REPLICATION PASSWORD '${role}'`);
  t.after(async () => {
    const admin = new pg.Client({ ...db.connection, database: 'postgres' });
    await admin.connect();
    await admin.query(`DROP ROLE ${role}`).finally(() => admin.end());
  });
  return role;
}

function assertResumed(source, how, reason, name = 'public.t') {
  const { resumed, notExactBecause = '' } = tableReport(source, name);
  assert.equal(resumed, how, notExactBecause);
  assert.match(notExactBecause, reason);
}

test('with FULL identity, the topic is as if nothing had happened', async (t) => {
  const { db, source } = await setUp(t, table('a') + table('b') + table('c'), { [ORDER]: 'at' });
  const witness = await witnessOf(t, db, source);
  await interrupt(source, 400);
  await db.query(`SET synchronous_commit = off; ${stir('a') + stir('b') + stir('c')}`);
  await interrupt(source, 500);
  await db.query('UPDATE b SET at = -at; DELETE FROM c WHERE id > 150');
  await source.start();
  await assertSameAs(witness, db, source);
  assertResumed(source, 'skipped', /^$/, 'public.a');
  assertResumed(source, 'exact', /^$/, 'public.b');
  assertResumed(source, 'exact', /^$/, 'public.c');
  assert.equal(new Set(reads(source).map(({ value }) => `${value.source.lsn} ${value.source.txId}`)).size, 1);
});

test('a slot that is older than the snapshot does not rewind it too far', async (t) => {
  const { db, source } = await setUp(t, `${table()} CREATE PUBLICATION dbz_publication FOR ALL TABLES`, {
    [ORDER]: 'at',
  });
  await db.query(`SELECT pg_create_logical_replication_slot($1, 'pgoutput')`, [source.config['slot.name']]);
  await db.query("UPDATE t SET pad = 'earlier' WHERE id < 10");
  const witness = await witnessOf(t, db, source);
  await interrupt(source, 100);
  await db.query(stir());
  await source.start();
  await assertSameAs(witness, db, source);
});

test('a scan resumes exactly, for every kind of order column', async (t) => {
  const { db } = await setUp(
    t,
    `CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside;
     CREATE TYPE mood AS ENUM ('low', 'high', 'calm'); CREATE DOMAIN feeling AS mood;
     DO $$ BEGIN CREATE COLLATION linguistic FROM "und-x-icu";
       EXCEPTION WHEN undefined_object THEN CREATE COLLATION linguistic FROM "C"; END $$;
     CREATE TABLE t (id int, part aside.citext, word text COLLATE linguistic, folded aside.citext, padded char(3),
       felt feeling, ratio float8, amount numeric, at timestamptz, list int[], bytes bytea, pad text, PRIMARY KEY (part, id));
     ALTER TABLE t REPLICA IDENTITY FULL;
     CREATE FUNCTION pick(g int, VARIADIC choices text[]) RETURNS text LANGUAGE sql AS
       'SELECT choices[1 + g % (cardinality(choices) + 1)]'`,
  );
  const fill = `TRUNCATE t; INSERT INTO t SELECT g / 2, (ARRAY['a', 'B'])[1 + g % 2], pick(g, 'a', 'B', 'é', '"'',\\', ''),
    pick(g, 'a', 'B', 'A', 'b'), pick(g, 'a', 'a b'), pick(g, 'calm', 'high', 'low')::mood,
    pick(g, 'NaN', '0.1', '-Infinity', '0.30000000000000004')::float8, pick(g, '1.0', '1.00', '-2')::numeric,
    pick(g, 'infinity', '2020-01-01 00:00:00.000001Z', '0044-03-15 BC')::timestamptz, pick(g, '{1,NULL}', '{}')::int[],
    pick(g, '\\x00', '\\xff5c')::bytea, repeat('x', 70000) FROM generate_series(1, 30) g`;
  const cases = [
    ['word,felt', 'last'],
    ['folded,ratio', 'first'],
    ['amount,padded,at', 'last'],
    ['list,bytes,at', 'first'],
  ];
  for (const [columns, nulls] of cases) {
    await db.query(fill);
    const source = createSource(t, db, {
      [ORDER]: columns,
      'snapshot.scan.order.nulls': nulls,
      'column.truncate.to.1.chars': 'public.t.pad',
    });
    const witness = await witnessOf(t, db, source);
    for (let round = 0; round < 4; round++) {
      await interrupt(source, Math.max(source.records.length + 1, 1 + 7 * round));
      await db.query(`UPDATE t SET word = 'z', folded = 'z', amount = -9, list = '{0}', part = upper(part::text)
        WHERE id % 5 = ${round}`);
    }
    await source.start({ 'slot.drop.on.stop': 'true' });
    await assertSameAs(witness, db, source);
    await Promise.all([source.stop(), witness.stop()]);
  }
});

test('a partitioned table resumes exactly, also when rows change partition', async (t) => {
  const { db, source } = await setUp(
    t,
    `CREATE TABLE t (id int PRIMARY KEY, at int, pad text) PARTITION BY RANGE (id);
     CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (150); CREATE TABLE high PARTITION OF t DEFAULT;
     INSERT INTO t SELECT g, 1000 - g, repeat('x', 1900) FROM generate_series(1, 300) g;
     ${['t', 'low', 'high'].map((name) => `ALTER TABLE ${name} REPLICA IDENTITY FULL;`).join('')}`,
    { [ORDER]: 'at', 'table.include.list': 'public.t', 'publish.via.partition.root': 'true' },
  );
  const witness = await witnessOf(t, db, source);
  await interrupt(source, 100);
  await db.query(stir());
  await source.start();
  await assertSameAs(witness, db, source);
  assert.deepEqual([...new Set(reads(source).map(({ topic }) => topic))], ['test.public.t']);
});

test('under exactly-once, an unsorted FULL table goes by key, and resumes exactly', async (t) => {
  const { db, source } = await setUp(t, `${table()} UPDATE t SET at = 0 WHERE id = 1`);
  source.contextExtras = { exactlyOnce: true };
  const witness = await witnessOf(t, db, source);
  await interrupt(source, 100);
  await db.query(stir());
  await source.start();
  await assertSameAs(witness, db, source);
  assert.equal(ids(reads(source))[0], 1);
});

const CONVERGENT = [
  ['the default identity', table('t', 'DEFAULT'), '', /replica identity is not FULL/],
  ['FULL set after the start', table('t', 'DEFAULT'), 'ALTER TABLE t REPLICA IDENTITY FULL', /earlier attempt/],
  [
    'FULL off for a while',
    table(),
    'ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET at = 3 WHERE id = 9; ALTER TABLE t REPLICA IDENTITY FULL',
    /lack the old row/,
  ],
  ['no order', table(), '', /order in which it is stored/, { [ORDER]: '' }],
];

for (const [what, setup, meanwhile, reason, config] of CONVERGENT) {
  test(`with ${what}, a resumed table converges, and says why it is not exact`, async (t) => {
    const { db, source } = await setUp(t, setup, { [ORDER]: 'at', ...config });
    await interrupt(source, 100);
    await db.query(meanwhile);
    await db.query(stir());
    await source.start();
    await catchUp(db, source);
    await assertReplays(db, source, 't');
    assertResumed(source, 'convergent', reason);
    assert.match(source.log.messages('warn').join('\n'), reason);
    assert.equal(ids(reads(source)).filter((id) => id >= 10 && id <= 290).length, 281);
  });
}

test('a generated column, or more changes than memory holds, gives the weaker promise', async (t) => {
  const { db, source } = await setUp(
    t,
    `${table('g')} ALTER TABLE g ADD twice int GENERATED ALWAYS AS (2 * at) STORED; ${table('small')}
     ${table('wide')} UPDATE wide SET pad = repeat('x', 1000000) WHERE id <= 35`,
    { [ORDER]: 'at' },
  );
  await interrupt(source, 100);
  await db.query(`DELETE FROM wide WHERE id <= 35; ${stir('small')}`);
  source.pause();
  await source.start();
  assertResumed(source, 'convergent', /generated column/, 'public.g');
  assertResumed(source, 'exact', /^$/, 'public.small');
  assertResumed(source, 'convergent', /too many of its rows/, 'public.wide');
});

test('a row that crossed the cursor gets its large value from the stream, even after more restarts', async (t) => {
  const { db, source } = await setUp(
    t,
    `${table('t', 'DEFAULT')} ALTER TABLE t ALTER pad SET STORAGE EXTERNAL; UPDATE t SET pad = repeat('y', 9000) WHERE id < 4`,
    { [ORDER]: 'at', 'unavailable.value.placeholder': '__debezium_unavailable_value' },
  );
  await interrupt(source, 100);
  await db.query('UPDATE t SET at = 0 WHERE id = 1; UPDATE t SET at = 0, id = 600 WHERE id = 2');
  await runUntil(source, ({ offset }) => offset.snapshot_completed);
  await source.start();
  await catchUp(db, source);
  await assertReplays(db, source, 't');
  assert.ok(!ids(reads(source)).includes(1));

  await db.query('UPDATE t SET at = 0 WHERE id = 3');
  await catchUp(db, source);
  assert.equal(source.records.findLast(({ value }) => value?.after).value.after.pad, '__debezium_unavailable_value');
});

const RESTARTED = [
  ['another order', '', { [ORDER]: 'id' }, /order or its captured columns/],
  ['another place for NULLs', '', { 'snapshot.scan.order.nulls': 'first' }, /order or its captured columns/],
  ['a rewrite', 'VACUUM FULL t', {}, /rewritten/],
  ['skipped updates', '', { 'skipped.operations': 'u' }, /skipped\.operations/],
  [
    'a select override',
    '',
    { 'snapshot.select.statement.overrides': 'public.t', 'snapshot.select.statement.overrides.public.t': 'TABLE t' },
    /SELECT of its own/,
  ],
];

test('a table starts again if its position no longer means the same, and finished tables do not', async (t) => {
  const { db } = await setUp(t, table('a'));
  for (const [what, meanwhile, changes, reason] of RESTARTED) {
    await db.query(`DROP PUBLICATION IF EXISTS dbz_publication; DROP TABLE IF EXISTS t; ${table()}`);
    const source = createSource(t, db, { [ORDER]: 'at' });
    await interrupt(source, 400);
    const sent = reads(source, 't').length;
    await db.query(meanwhile);
    await snapshot(source, { ...changes, 'slot.drop.on.stop': 'true' });
    assert.deepEqual([reads(source, 'a').length, reads(source, 't').length], [300, sent + 300], what);
    assertResumed(source, 'restarted', reason);
    await assertReplays(db, source, 't');
    await source.stop();
  }
});

test('a table without a key sends each unchanged row once, ties and all', async (t) => {
  const keyless = `${table()} ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET at = id % 2`;
  const { db, source } = await setUp(t, keyless, { [ORDER]: 'at' });
  const witness = await witnessOf(t, db, source);
  await interrupt(source, 100);
  await source.start();
  await assertSameAs(witness, db, source);
  assertResumed(source, 'convergent', /no primary key/);
});

test('a table without a key is emptied and sent again after a crash, which may have left rows beyond the offset', async (t) => {
  const { db, source } = await setUp(t, `${table()} ALTER TABLE t DROP CONSTRAINT t_pkey`);
  await interrupt(source, 50);
  source.autoStore = false;
  source.onBatch = ({ end }) => end >= 150 && source.pause();
  await source.start();
  await source.until(() => source.records.length >= 150);
  await source.crash();
  Object.assign(source, { autoStore: true, onBatch() {} });
  source.resume();
  await source.start();
  const sinceTruncate = () => source.records.slice(source.records.findLastIndex(({ value }) => value?.op === 't') + 1);
  await source.until(() => sinceTruncate().length < source.records.length && sinceTruncate().length >= 300);
  await catchUp(db, source);
  assert.equal(reads({ records: sinceTruncate() }, 't').length, 300);
});

test('an update that sends no event cannot carry a row across the cursor', async (t) => {
  const { db, source } = await setUp(t, `${table()} DELETE FROM t WHERE id <= 20`, {
    'skip.messages.without.change': 'true',
  });
  await db.query('VACUUM t');
  await interrupt(source, 100);
  await db.query('UPDATE t SET at = at WHERE id > 280');
  await source.start();
  await catchUp(db, source);
  await assertReplays(db, source, 't');
});

test('a role that may read only some columns can resume', async (t) => {
  const { db, source } = await setUp(
    t,
    `${table()} ALTER TABLE t ADD secret text; CREATE PUBLICATION dbz_publication FOR ALL TABLES`,
  );
  const role = await createRole(t, db);
  await db.query(`GRANT SELECT (id, at, pad) ON t TO ${role}`);
  await interrupt(source, 100, {
    'database.user': role,
    'database.password': role,
    'column.exclude.list': 'public.t.secret',
  });
  await db.query(`${stir()} UPDATE t SET secret = 'hidden'`);
  await source.start();
  await catchUp(db, source);
  assertResumed(source, 'exact', /^$/);
  assert.deepEqual(
    replay(source.records, 't', { strict: true }),
    (await db.query('SELECT id, at, pad FROM t ORDER BY id')).rows,
  );
});

test('huge sort values stay out of the offset, and damaged progress starts the snapshot again', async (t) => {
  const { db, source } = await setUp(t, `${table()} UPDATE t SET pad = repeat('y', 5000) || id WHERE id > 100`, {
    [ORDER]: 'pad',
  });
  await interrupt(source, 200);
  assert.ok(source.offset.penstock.length < 2500);
  const interrupted = source.batches.at(-1);
  await snapshot(source);
  assertResumed(source, 'convergent', /earlier attempt/);
  assert.equal(replay(source.records, 't').length, 300);

  await source.crash();
  source.rewindTo(interrupted);
  source.offset = { ...source.offset, penstock: source.offset.penstock.slice(0, -9) };
  await snapshot(source);
  assert.equal(reads(source).length, interrupted.end + 300);
  await assertReplays(db, source, 't');
});
