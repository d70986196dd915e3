import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createSource, setUp, slotOf } from '../support.js';
import { assertWarned, drainBriefly, streaming, TABLE } from './helpers.js';

const dropSlot = (db, { config }) => db.query('SELECT pg_drop_replication_slot($1)', [config['slot.name']]);
const makeSlot = (db, { config }, plugin = 'pgoutput') =>
  db.query('SELECT pg_create_logical_replication_slot($1, $2)', [config['slot.name'], plugin]);

for (const fate of ['dropped', 'recreated']) {
  for (const phase of ['the snapshot', 'a change']) {
    test(`a slot that was ${fate} after ${phase} fails the task, and when_needed recovers`, async (t) => {
      const { db, source } = await setUp(t, `${TABLE} INSERT INTO t VALUES (1)`);
      source.onBatch = ({ offset }) => phase === 'the snapshot' && offset?.snapshot_completed && source.pause();
      await (await source.start()).take(1);
      if (phase === 'a change') await db.query(`UPDATE t SET v = 'x'`).then(() => source.take(1));
      await source.stop();
      source.onBatch = () => {};
      source.resume();
      await dropSlot(db, source);
      await db.query(`INSERT INTO t VALUES (9, 'gap')`);
      if (fate === 'recreated') await makeSlot(db, source);

      await assert.rejects(source.start(), new RegExp(`slot ${source.config['slot.name']} .*when_needed`));
      await source.start({ 'snapshot.mode': 'when_needed' });
      assert.match(await drainBriefly(db, source), /^t (r1 r9|r9 r1)$/);
    });
  }
}

test('offset.mismatch.strategy=trust_slot goes on from a slot that is ahead', async (t) => {
  const { db, source } = await streaming(t, TABLE);
  await source.stop();
  await db.query('INSERT INTO t VALUES (1)');
  await db.query('SELECT pg_replication_slot_advance($1, pg_current_wal_lsn())', [source.config['slot.name']]);
  await db.query('INSERT INTO t VALUES (2)');
  await assert.rejects(source.start(), /trust_slot/);
  assert.equal(await drainBriefly(db, await source.start({ 'offset.mismatch.strategy': 'trust_slot' })), 'c2');
});

test('a busy slot fails the second connector after slot.max.retries, and is taken once it is free', async (t) => {
  const { db, source } = await streaming(t, TABLE);
  const name = source.config['slot.name'];
  const second = createSource(t, db, { 'slot.name': name, 'snapshot.mode': 'no_data', 'slot.max.retries': '2' });
  await assert.rejects(second.start({ 'slot.retry.delay.ms': '50' }), new RegExp(`slot ${name} is in use`));
  await db.query('INSERT INTO t VALUES (1)');
  assert.equal(await drainBriefly(db, source), 'c1');

  const started = second.start({ 'slot.retry.delay.ms': '600000' });
  await source.stop();
  await started;
  await db.query('INSERT INTO t VALUES (2)');
  assert.match(await drainBriefly(db, second), /c2$/);
});

test('a slot of another plugin or database is refused with the way out', async (t) => {
  const { db, source } = await setUp(t, TABLE);
  await makeSlot(db, source, 'test_decoding');
  await assert.rejects(source.start(), /uses the plugin test_decoding.*Choose another slot\.name/);
  const other = await setUp(t, TABLE, { 'slot.name': source.config['slot.name'] });
  assert.match((await other.source.validate())[0].message, new RegExp(`belongs to the database ${db.name}`));
});

test('slot.drop.on.stop drops the slot', async (t) => {
  const { db, source } = await streaming(t, TABLE, { 'slot.drop.on.stop': 'true' });
  assert.equal((await slotOf(db, source)).active, true);
  await source.stop();
  assert.equal(await slotOf(db, source), undefined);
});

test('slot.failover makes a failover slot where the server can, and warns where it cannot', async (t) => {
  const { db, source } = await streaming(t, TABLE, { 'slot.failover': 'true' });
  const { failover } = await slotOf(db, source);
  if (failover === undefined) assertWarned(source, /slot\.failover needs a primary of Postgres 17/);
  else assert.equal(failover, true);
});

const published = async (db) =>
  (await db.query('SELECT tablename FROM pg_publication_tables ORDER BY 1')).rows.map((row) => row.tablename).join();

test('a filtered publication follows the filters at each start, skipped operations or not', async (t) => {
  const { db, source } = await streaming(t, `${TABLE} CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE w (a int)`, {
    'publication.autocreate.mode': 'filtered',
    'publication.name': `"It's odd"`,
    'table.include.list': 'public.t',
    'skipped.operations': 'u',
  });
  assert.equal(await published(db), 't');
  await source.restart({ 'table.include.list': 'public.t,public.u' });
  assert.equal(await published(db), 't,u');
  await db.query('INSERT INTO u VALUES (1)');
  assert.equal(await drainBriefly(db, source), 'c1');

  await assert.rejects(source.restart({ 'skipped.operations': 'none' }), /does not publish update, .* Run: ALTER/);
});

test('the other publication modes: disabled needs one, and no_tables makes it empty', async (t) => {
  const { db, source } = await setUp(t, TABLE, { 'publication.autocreate.mode': 'disabled' });
  await assert.rejects(source.start(), /publication dbz_publication must exist/);
  assert.equal(await slotOf(db, source), undefined);
  await source.start({ 'publication.autocreate.mode': 'no_tables' });
  assert.equal(await published(db), '');
  assertWarned(source, /lacks these tables, so they are not captured: public\.t\./);
});

test('before it creates a publication for all tables, it names those whose updates that will block', async (t) => {
  const config = { 'table.include.list': 'public.t', 'publication.autocreate.mode': 'all_tables' };
  const { source } = await streaming(t, `${TABLE} CREATE TABLE nokey (a int)`, config);
  const messages = source.log.messages();
  const warning = messages.findIndex((text) => /refuse updates and deletes .*: public\.nokey\./.test(text));
  assert.ok(warning >= 0 && warning < messages.indexOf('Set up the publication dbz_publication'));
});

test('replica.identity.autoset.values alters the tables that it can', async (t) => {
  const { db, source } = await streaming(
    t,
    `${TABLE} CREATE TABLE u (a int NOT NULL); CREATE UNIQUE INDEX by_a ON u (a); CREATE TABLE w (id int PRIMARY KEY)`,
    { 'replica.identity.autoset.values': 'public.t:FULL, public.u:INDEX by_a, public.w:INDEX missing' },
  );
  const { rows } = await db.query(
    `SELECT relreplident FROM pg_class WHERE relname IN ('t', 'u', 'w') ORDER BY relname`,
  );
  assert.deepEqual(
    rows.map((row) => row.relreplident),
    ['f', 'i', 'd'],
  );
  assertWarned(source, /replica identity of public\.w: index "missing"/);
  await source.restart();
  assert.equal(source.log.messages().filter((text) => text.startsWith('Set the replica identity')).length, 2);
});
