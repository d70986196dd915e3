// Needs Postgres 18, which the first run installs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startPostgres } from '#scripts/stack/index.js';
import { isNote, NOTES, rowsOf } from '../../postgres/signals/support.js';
import { drainBriefly, slotReaches, streaming, TABLE, walEnd } from '../../postgres/stream/helpers.js';
import { openSession, setUp, slotOf } from '../../postgres/support.js';
import { eventually } from '../../support/servers.js';

async function startPair(t) {
  const primary = await startPostgres({ version: 18 });
  t.after(() => primary.stop());
  const admin = await openSession(t, { connection: { connectionString: `${primary.url}/postgres` } });
  await admin.query(`SELECT pg_create_physical_replication_slot('standby', true)`);
  const settings = {
    primary_slot_name: 'standby',
    primary_conninfo: `${primary.url}/postgres`,
    hot_standby_feedback: 'on',
    wal_receiver_status_interval: 1,
  };
  const standby = await startPostgres({ replicaOf: primary, settings });
  t.after(() => standby.stop());
  const onStandby = (db) => eventually(() => openSession(t, { connection: { ...db.connection, port: standby.port } }));
  return { primary, standby, onStandby };
}

test('a failover slot goes on after a promotion, with no gap and no repeat', async (t) => {
  const { primary, standby, onStandby } = await startPair(t);
  const { db, source } = await streaming(t, TABLE, { 'slot.failover': 'true' }, { url: primary.url });
  const replica = await onStandby(db);
  await eventually(async () => {
    await db.query('SELECT pg_log_standby_snapshot()');
    await replica.query('SELECT pg_sync_replication_slots()');
    const { synced, temporary } = await slotOf(replica, source);
    assert.deepEqual([synced, temporary], [true, false]);
  });
  await db.query('INSERT INTO t VALUES (1)');
  assert.equal(await drainBriefly(db, source), 'c1');
  await slotReaches(db, source, await walEnd(db));
  await source.stop();
  await db.query('INSERT INTO t VALUES (2)');
  await primary.shutDown();

  await replica.query('SELECT pg_promote()');
  await replica.query('INSERT INTO t VALUES (3)');
  await source.start({ 'database.port': `${standby.port}` });
  assert.equal(await drainBriefly(replica, source), 'c2 c3');
});

test('on a standby, a chunk takes on a transaction that was running when it was read', async (t) => {
  const { primary, standby, onStandby } = await startPair(t);
  const { db, source } = await setUp(
    t,
    `${TABLE} INSERT INTO t VALUES (1, 'old'); CREATE TABLE signals (id text PRIMARY KEY, type text, data text);
     CREATE PUBLICATION dbz_publication FOR ALL TABLES;
     CREATE FUNCTION gate() RETURNS bool LANGUAGE sql SET lock_timeout = 0
       AS 'SELECT pg_advisory_xact_lock_shared(1) IS NOT NULL'`,
    { ...NOTES, 'signal.data.collection': 'public.signals', 'database.port': `${standby.port}` },
    { url: primary.url },
  );
  const replica = await onStandby(db);
  await eventually(() => replica.query('SELECT gate(), pg_advisory_lock(1)'));
  const started = source.start();
  // A new slot on a standby waits for the primary to list its running transactions.
  await eventually(async () => {
    await db.query('SELECT pg_log_standby_snapshot()');
    assert.ok(source.task);
  });
  await started;
  await source.takeThrough(isNote('COMPLETED'));
  await db.query(`UPDATE t SET v = 'described'`);

  const slow = await openSession(t, db);
  await slow.query(`BEGIN; UPDATE t SET v = 'new'`);
  const conditions = [{ 'data-collection': 'public.t', filter: 'gate()' }];
  const data = JSON.stringify({ 'data-collections': ['public.t'], 'additional-conditions': conditions });
  await db.query(`INSERT INTO signals VALUES ('s', 'execute-snapshot', $1)`, [data]);
  await eventually(async () =>
    assert.equal((await replica.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount, 1),
  );
  await slow.query('COMMIT');
  await eventually(async () => assert.equal((await replica.query('SELECT v FROM t')).rows[0].v, 'new'));
  await replica.query('SELECT pg_advisory_unlock(1)');

  const events = rowsOf(await source.takeThrough(isNote('COMPLETED'))).map(
    ({ value }) => `${value.op} ${value.after.v}`,
  );
  assert.deepEqual(events, ['u described', 'u new', 'r new']);
});
