import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../../support/servers.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { openSession, setUp, slotOf, versionOf } from '../support.js';
import { brief, copyIds, drain, drainBriefly, ownServer, streaming, TABLE } from './helpers.js';

const server = ownServer({
  hba: 'host all alice 127.0.0.1/32 scram-sha-256',
  settings: { password_encryption: 'scram-sha-256' },
});
const prepare = (t, sql, config) => setUp(t, sql, config, { url: server.url });
const start = (t, config) =>
  streaming(t, TABLE, { 'retriable.restart.connector.wait.ms': '100', ...config }, { url: server.url });

/** Validation gives this one problem, a start fails with it, and no slot is left behind. */
async function assertRefused(db, source, key, pattern) {
  const problems = await source.validate();
  assert.deepEqual(
    problems.map((problem) => problem.key),
    [key],
  );
  assert.match(problems[0].message, pattern);
  await assert.rejects(source.start(), pattern);
  assert.equal(await slotOf(db, source), undefined);
  return problems[0].message;
}

const BACKLOG = `INSERT INTO t SELECT g, repeat('x', 1000) FROM generate_series(1, 20000) g`;

const senderIsBlocked = (db) =>
  eventually(async () => {
    const { rows } = await db.query(`SELECT FROM pg_stat_activity WHERE wait_event ILIKE 'WalSenderWriteData'`);
    assert.equal(rows.length, 1);
  });

test('each missing thing gives one message, and its remedy leads to the next, until the connector runs', async (t) => {
  const { db, source } = await prepare(
    t,
    `${TABLE} INSERT INTO t VALUES (1); CREATE ROLE alice LOGIN PASSWORD 'sésame'`,
    {
      'database.user': 'alice',
    },
  );
  await assertRefused(db, source, 'database.password', /asks for a password\. Set database\.password/);
  source.config['database.password'] = 'hunter2';
  const message = await assertRefused(db, source, 'database.password', /authentication failed.*Check database\.user/);
  assert.doesNotMatch(message + source.log.messages(), /hunter2/);
  source.config['database.password'] = 'sésame';

  const remedies = [];
  for (let problems = await source.validate(); problems.length > 0; problems = await source.validate()) {
    const [, remedy] = /run: (.*;)$/i.exec(problems[0].message);
    await assert.rejects(source.start(), /run: /i);
    assert.equal(await slotOf(db, source), undefined);
    assert.ok(!remedies.includes(remedy), `${remedy} helped`);
    remedies.push(remedy);
    await db.query(remedy);
  }
  assert.deepEqual(remedies.map((sql) => /^\w+ \w+/.exec(sql)[0]).sort(), [
    'ALTER ROLE',
    'CREATE PUBLICATION',
    'GRANT USAGE',
  ]);
  await source.start();
  await db.query('INSERT INTO t VALUES (2)');
  assert.equal(await drainBriefly(db, source), 'r1 c2');
});

test('an unknown database or role is named', async (t) => {
  const { db, source } = await prepare(t, TABLE, { 'database.dbname': 'nowhere' });
  await assertRefused(db, source, 'database.dbname', /"nowhere" does not exist/);
  Object.assign(source.config, { 'database.dbname': db.name, 'database.user': 'nobody' });
  await assertRefused(db, source, 'database.user', /"nobody" does not exist/);
});

test('a cut link is retried from the stored offset, up to errors.max.retries in a row', async (t) => {
  const proxy = await startProxy(t, server.port);
  const { db, source } = await start(t, { 'database.port': `${proxy.port}`, 'errors.max.retries': '2' });
  source.onBatch = ({ records }) => records.length > 0 && source.retried.length === 0 && proxy.cut();
  await db.query(copyIds(1, 5000));
  const ids = (await drain(db, source)).map(({ key }) => key.id);
  assert.deepEqual(
    ids,
    Array.from({ length: 5000 }, (_, index) => index + 1),
  );
  await source.until(() => source.retried.length > 0);

  proxy.refuse();
  proxy.cut();
  assert.match((await source.failure()).message, /Cannot reach Postgres.*errors\.max\.retries/);
  assert.equal((await source.validate())[0].key, 'database.hostname');
});

test('a reader that is held up takes only a little of a large transaction, and outlasts wal_sender_timeout', async (t) => {
  const proxy = await startProxy(t, server.port);
  const { db, source } = await start(t, {
    'database.port': `${proxy.port}`,
    'database.initial.statements': `SET wal_sender_timeout = '2s'`,
  });
  source.pause();
  await db.query(BACKLOG);
  await senderIsBlocked(db);
  const { rows } = await db.query('SELECT now()::text');
  await eventually(async () => {
    const later = `SELECT FROM pg_stat_replication WHERE reply_time > $1::timestamptz + '2.2s'`;
    assert.equal((await db.query(later, [rows[0].now])).rowCount, 1);
  });
  assert.ok(proxy.received.replies < 15_000_000, `${proxy.received.replies} bytes of 20 MB left the server`);
  source.resume();
  assert.equal((await drain(db, source)).length, 20000);
  assert.deepEqual(source.retried, []);
});

test('the catalog is not read before a streamed commit is visible', async (t) => {
  const { db, source } = await start(t, { 'publication.autocreate.mode': 'all_tables' });
  if ((await versionOf(db)) < 140_000) return t.skip("Postgres 13 itself waits for the lock on the key's index");
  const setStandby = async (name) => {
    await db.query(`ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
    await db.query('SELECT pg_reload_conf()');
    await eventually(async () =>
      assert.equal((await db.query('SHOW synchronous_standby_names')).rows[0].synchronous_standby_names, name),
    );
  };
  const writer = await openSession(t, db);
  await setStandby('absent');
  await db.query('CHECKPOINT');
  const committed = writer.query('CREATE TABLE n (a int, b int, PRIMARY KEY (b, a)); INSERT INTO n VALUES (1, 2)');
  try {
    await eventually(() => assert.match(source.retried.join(), /still not visible to queries/));
  } finally {
    await setStandby('');
    await committed;
  }
  assert.equal((await source.take(1))[0].keyText, '{"b":2,"a":1}');
});

const SHUTDOWNS = {
  'whose offsets are stored only on request': async (db, source) => {
    source.autoStore = false;
    await db.query('INSERT INTO t VALUES (1)');
    return 1;
  },
  'that is paused': async (db, source) => {
    source.pause();
    await db.query('INSERT INTO t VALUES (1)');
    await db.query('INSERT INTO t VALUES (2)');
    return 2;
  },
  'that is held up with a backlog': async (db, source) => {
    source.pause();
    await db.query(BACKLOG);
    await senderIsBlocked(db);
    return 20000;
  },
};

for (const [state, bringAbout] of Object.entries(SHUTDOWNS)) {
  test(`Postgres can shut down under a task ${state}, and each row comes once`, async (t) => {
    const { db, source } = await start(t);
    const count = await bringAbout(db, source);
    const logged = server.output().length;
    await server.shutDown();
    const log = server.output().slice(logged);
    await server.start();
    assert.match(log, /database system is shut down/);
    assert.doesNotMatch(log, /immediate shutdown|replication timeout/);

    source.resume();
    const records = await drain(await openSession(t, db), source);
    assert.deepEqual(
      records.map(brief),
      Array.from({ length: count }, (_, index) => `c${index + 1}`),
    );
  });
}

test('a crash of Postgres, which forgets confirmations, repeats nothing', async (t) => {
  const { db, source } = await start(t);
  await db.query('INSERT INTO t VALUES (1)');
  await drain(db, source);
  await server.crash();
  await server.start();
  const session = await openSession(t, db);
  await session.query('INSERT INTO t VALUES (2)');
  assert.equal(await drainBriefly(session, source), 'c2');
});

test('an invalidated slot fails the task at once, and when_needed recovers', async (t) => {
  const { db, source } = await start(t);
  await source.stop();
  await db.query(`ALTER SYSTEM SET max_slot_wal_keep_size = '1MB'`);
  await db.query('SELECT pg_reload_conf()');
  await db.query('INSERT INTO t VALUES (1)');
  await eventually(async () => {
    await db.query(`UPDATE t SET v = 'x'; SELECT pg_switch_wal()`);
    await db.query('CHECKPOINT');
    assert.equal((await slotOf(db, source)).wal_status, 'lost');
  });
  await assert.rejects(source.start(), new RegExp(`slot ${source.config['slot.name']} has been invalidated`));
  assert.equal(await drainBriefly(db, await source.start({ 'snapshot.mode': 'when_needed' })), 't r1');
});

test('wal_level other than logical is refused with the remedy', async (t) => {
  const admin = await prepare(t);
  await admin.db.query('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots');
  await server.restart({ wal_level: 'replica' });
  const { db, source } = await prepare(t, TABLE);
  await assertRefused(db, source, 'database.hostname', /wal_level=replica.*ALTER SYSTEM SET wal_level = logical/);
});
