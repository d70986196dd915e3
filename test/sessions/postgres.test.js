import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import pg from 'pg';
import { serverCode } from '#connectors/jdbc/db/session.js';
import { startPgBouncer, startPostgres } from '#scripts/stack/index.js';
import { makeCertificates } from '../jdbc/support/certificates.js';
import { Poller } from '../jdbc/support/poller.js';
import { CONFLUENT, connectorOf, DEBEZIUM, startSink } from '../jdbc-sink/support/sink.js';
import { setUp } from '../postgres/support.js';
import { createDatabase, eventually, silentLog, uniqueName } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { loginOutcome, openJdbc, startScriptedServer } from './support.js';

const PASSWORD = 'open sesame';
const certificates = makeCertificates();
let server;
let pooler;

before(async () => {
  server = await startPostgres({
    settings: { ssl: 'on' },
    files: { 'server.key': certificates.read('server.key'), 'server.crt': certificates.read('server.crt') },
    hba: ['host all clear 127.0.0.1/32 password', 'host all app 127.0.0.1/32 scram-sha-256'],
  });
  await asAdmin(
    `CREATE ROLE app SUPERUSER LOGIN PASSWORD '${PASSWORD}'; CREATE ROLE clear LOGIN PASSWORD '${PASSWORD}'`,
  );
  const settings = { default_pool_size: 2, ignore_startup_parameters: 'options,replication' };
  pooler = await startPgBouncer({ server, users: { app: PASSWORD }, settings });
});
after(() => Promise.all([pooler?.stop(), server?.stop()]));

async function ask(connection, sql) {
  const client = new pg.Client(connection);
  await client.connect();
  return [await client.query({ text: sql, rowMode: 'array' }).finally(() => client.end())].flat().at(-1).rows;
}
const asAdmin = (sql) => ask({ host: server.host, port: server.port, user: 'postgres' }, sql);

const LOGIN = { 'connection.user': 'app', 'connection.password': PASSWORD };
const urlOf = ({ port }, database, query = '') => `jdbc:postgresql://127.0.0.1:${port}/${database}?${query}`;
const sourceLogin = ({ port }) => ({
  'database.port': `${port}`,
  'database.user': 'app',
  'database.password': PASSWORD,
});
const problemsOf = async (source, config) =>
  (await source.validate(config)).map(({ key, message }) => `${key}: ${message}`).join('\n');

const ODD_DEFAULTS = {
  synchronous_commit: 'off',
  default_transaction_isolation: 'serializable',
  default_transaction_read_only: 'on',
  DateStyle: 'SQL, DMY',
  TimeZone: 'Iran',
  IntervalStyle: 'sql_standard',
  extra_float_digits: '0',
  bytea_output: 'escape',
  standard_conforming_strings: 'off',
  array_nulls: 'off',
  xmloption: 'document',
  quote_all_identifiers: 'on',
};

async function giveOddDefaults(db) {
  for (const [name, value] of Object.entries(ODD_DEFAULTS)) {
    await db.query(`ALTER ROLE app IN DATABASE ${db.name} SET ${name} = '${value}'`);
  }
}

/** Every parameter of both of the pool's server processes, as the next program finds them. */
async function pooledParameters(db) {
  const clients = [0, 1].map(
    () => new pg.Client({ ...db.connection, port: pooler.port, user: 'app', password: PASSWORD }),
  );
  const found = [];
  for (const client of clients) {
    await client.connect();
    await client.query('BEGIN');
    const sql = "SELECT name, setting FROM pg_settings WHERE name NOT IN ('application_name', 'max_stack_depth')";
    found.push((await client.query(sql)).rows);
  }
  for (const client of clients) await client.query('COMMIT').then(() => client.end());
  return found;
}

const replaceServerProcesses = async (db) => {
  const others = `FROM pg_stat_activity WHERE datname = '${db.name}' AND usename = 'app'`;
  const pids = (await db.query(`SELECT pid, pg_terminate_backend(pid) ${others}`)).rows.map(({ pid }) => pid);
  await eventually(async () =>
    assert.equal((await db.query(`SELECT ${others} AND pid = ANY ($1)`, [pids])).rowCount, 0),
  );
};

for (const way of ['directly', 'through a transaction pooler']) {
  const through = () => (way === 'directly' ? server : pooler);

  test(`${way}, a JDBC session's statements depend on no default, and leave nothing behind`, async (t) => {
    const db = await createDatabase(t, server);
    await db.query(
      'CREATE SCHEMA "Copy"; CREATE TABLE "Copy".t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED); CREATE TABLE t (id int)',
    );
    await giveOddDefaults(db);
    const untouched = await pooledParameters(db);
    const url = urlOf(through(), db.name, 'currentSchema="Copy",PUBLIC&options=-c%20work_mem=7MB');
    const session = await openJdbc(t, url, LOGIN);
    await session.query("SET lock_timeout = '3s'; SET SESSION application_name TO 'a;b'");
    if (through() === pooler) await replaceServerProcesses(db);
    const expected = {
      "current_setting('synchronous_commit')": 'local',
      "current_setting('transaction_isolation')": 'read committed',
      "current_setting('work_mem') || current_setting('lock_timeout')": '7MB3s',
      'current_schemas(false)::text': '{Copy,public}',
      "timestamptz '2020-01-02 03:04:05Z'": '2020-01-02 03:04:05+00',
      "interval '-1 day 2 hours'": '-1 days +02:00:00',
      '0.1::float8 + 0.2::float8': '0.30000000000000004',
      "'hi'::bytea": '\\x6869',
      "'a\\' || ('{NULL}'::text[])[1] IS NULL": 't',
      "'x<b/>'::xml::text || quote_ident('a')": 'x<b/>a',
    };
    const check = async () =>
      assert.deepEqual(await session.first(`SELECT ${Object.keys(expected)} -- the end`), Object.values(expected));

    await check();
    await session.query('INSERT INTO t VALUES (1)');
    for (const begin of ['BEGIN', 'start transaction; INSERT INTO t VALUES (2)']) {
      await session.query(begin);
      await check();
      await session.query('INSERT INTO t VALUES (1)');
      await assert.rejects(session.query('COMMIT'), (error) => serverCode(error).sqlState === '23505');
      await check();
    }
    await assert.rejects(session.query('SELECT 1 / 0'), (error) => serverCode(error).sqlState === '22012');
    await session.query('BEGIN; INSERT INTO t VALUES (3); COMMIT');
    await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
    assert.deepEqual(await session.first('SHOW transaction_isolation'), ['repeatable read']);
    await session.query('ROLLBACK');
    await check();

    assert.deepEqual((await db.query('SELECT id FROM "Copy".t ORDER BY 1')).rows, [{ id: 1 }, { id: 3 }]);
    assert.deepEqual(await pooledParameters(db), untouched);
  });

  test(`${way}, a snapshot depends on no default, and leaves nothing behind`, async (t) => {
    const sql = `CREATE TABLE t (id int PRIMARY KEY, f float8, b bytea, at timestamptz, own text);
      INSERT INTO t VALUES (1, 0.1::float8 + 0.2::float8, 'hello', '2020-01-02 03:04:05Z', 'x');
      CREATE VIEW own AS SELECT current_setting('my.own')`;
    const config = {
      ...sourceLogin(through()),
      'snapshot.mode': way === 'directly' ? 'initial' : 'initial_only',
      'database.initial.statements': "SET my.own = 'set'",
      'snapshot.select.statement.overrides': 'public.t',
      'snapshot.select.statement.overrides.public.t': 'SELECT id, f, b, at, (TABLE own) AS own FROM t',
    };
    const { db, source } = await setUp(t, sql, config, server);
    await giveOddDefaults(db);
    const untouched = await pooledParameters(db);
    assert.equal(await problemsOf(source), '');
    const [{ value }] = await (await source.start()).take(1);
    const row = { id: 1, f: 0.30000000000000004, b: btoa('hello'), at: '2020-01-02T03:04:05.000000Z', own: 'set' };
    assert.deepEqual(value.after, row);
    await source.stop();
    assert.deepEqual(await pooledParameters(db), untouched);
  });
}

test('through a pooler that keeps changing its connections, polling and the sink copy a table exactly', async (t) => {
  const db = await createDatabase(t, server);
  await db.query(`CREATE SCHEMA copy; CREATE TABLE copy.t (id int PRIMARY KEY, f float8, b bytea, s text);
    CREATE TABLE t (LIKE copy.t INCLUDING ALL)`);
  await giveOddDefaults(db);
  const untouched = await pooledParameters(db);
  const destination = { url: () => urlOf(pooler, db.name, 'currentSchema=copy'), user: 'app', password: PASSWORD };
  const sink = await startSink(t, destination, CONFLUENT, { 'table.name.format': 't' });
  const polling = {
    mode: 'incrementing',
    'incrementing.column.name': 'id',
    'table.whitelist': 'public.t',
    'poll.interval.ms': '10',
  };
  const config = { 'connection.url': urlOf(pooler, db.name), ...LOGIN, ...polling };
  const poller = await Poller.start(t, config);
  for (const id of [1, 2]) {
    await db.query("INSERT INTO t VALUES ($1, 0.1::float8 + 0.2::float8, 'hello', 'a\\''b')", [id]);
    await poller.until(() => assert.equal(poller.records.length, id));
    const value = new Map(Object.entries(poller.records.at(-1).value));
    await eventually(() => sink.put({ topic: 't', key: null, keySchema: null, value, valueSchema: null, headers: [] }));
    await replaceServerProcesses(db);
  }
  await poller.stop();
  assert.deepEqual((await db.query('TABLE copy.t ORDER BY id')).rows, (await db.query('TABLE t ORDER BY id')).rows);
  assert.deepEqual(await pooledParameters(db), untouched);
});

test('what a pooler cannot do is refused before anything changes', async (t) => {
  const { db, source } = await setUp(t, 'CREATE TABLE t (id int PRIMARY KEY)', sourceLogin(pooler), server);
  const untouched = await pooledParameters(db);
  assert.match(await problemsOf(source), /^database\.hostname: .*does not pass replication on.*the server itself/);
  await assert.rejects(source.start(), /does not pass replication on/);
  assert.equal((await db.query('TABLE pg_publication')).rowCount, 0);
  const initial = {
    'snapshot.mode': 'initial_only',
    'database.initial.statements': "SELECT set_config('jit', 'off', false)",
  };
  assert.match(await problemsOf(source, initial), /can only be SET statements/);
  assert.match(await problemsOf(source, { 'database.password': 'wrong' }), /^database\.password: /);
  assert.deepEqual(await pooledParameters(db), untouched);

  const strict = await startPgBouncer({ server, users: { app: PASSWORD }, settings: { pool_mode: 'statement' } });
  t.after(strict.stop);
  const refused = (query, config) => loginOutcome(t, urlOf(strict, db.name, query), { ...LOGIN, ...config });
  assert.match(await refused('', { 'connection.password': 'wrong' }), /^ConfigError: .*connection\.password/);
  assert.match(await refused('', { 'connection.user': 'nobody' }), /^ConfigError: .*connection\.user/);
  assert.match(await refused('options=-c%20jit=off'), /^ConfigError: .*unsupported startup parameter/);
  assert.match(await refused(''), /^ConfigError: .*statement pooling/);
  assert.match(await loginOutcome(t, urlOf(pooler, 'absent'), LOGIN), /^ConfigError: .*does not exist/);
});

test("a refused login names the sink class's own key", async () => {
  const config = {
    'connection.url': urlOf(server, 'postgres'),
    'connection.username': 'app',
    'connection.password': 'x',
  };
  const context = { log: silentLog, signal: new AbortController().signal };
  const [problem] = await (await connectorOf(DEBEZIUM)).validate(config, context);
  assert.match(problem.message, /Check connection\.username, /);
});

test('TLS, channel binding and requireAuth follow libpq', async (t) => {
  const [authority, stranger] = ['authority.crt', 'stranger.crt'].map(certificates.path);
  const cases = [
    ['app', { channelBinding: 'require' }, /^ok/],
    ['app', { channelBinding: 'require', sslmode: 'disable' }, /without channel binding/],
    ['clear', { channelBinding: 'require' }, /"password" without channel binding/],
    ['postgres', { channelBinding: 'require' }, /no password without channel binding/],
    ['app', { channelBinding: 'disable', requireAuth: 'md5,scram-sha-256' }, /^ok/],
    ['clear', { requireAuth: '!password,!md5' }, /requireAuth does not allow/],
    ['postgres', { requireAuth: 'scram-sha-256' }, /requireAuth does not allow/],
    ['app', { requireAuth: 'md5,!password' }, /List methods among/],
    ['app', { gssEncMode: 'require' }, /gssEncMode/],
    ['app', { sslNegotiation: 'direct', sslmode: 'disable' }, /needs an sslmode/],
    ['app', { sslmode: 'verify-ca' }, /sslrootcert .*is not set/],
    ['app', { sslmode: 'require', sslrootcert: authority }, /^ok/],
    ['app', { sslmode: 'require', sslrootcert: stranger }, /certificate/],
    ['app', { sslrootcert: 'system' }, /certificate/],
    ['app', { sslmode: 'verify-ca', sslrootcert: authority, sslcrl: authority }, /sslcrl .*cannot be used/],
  ];
  const { db, source } = await setUp(t, '', { ...sourceLogin(server), 'snapshot.mode': 'initial_only' }, server);
  for (const [user, properties, expected] of cases) {
    const url = urlOf(server, db.name, new URLSearchParams(properties));
    const outcome = await loginOutcome(t, url, { ...LOGIN, 'connection.user': user });
    assert.match(outcome, expected, url);
    assert.match(outcome, /^(ok|ConfigError)/, url);
    const keys = Object.entries({ user, ...properties }).map(([key, value]) => [`database.${key}`, value]);
    assert.match((await problemsOf(source, Object.fromEntries(keys))) || 'ok', expected, url);
  }
  assert.match(await problemsOf(source, { 'driver.channelBinding': 'require' }), /will not ignore it/);
});

test('a server that breaks the rules of a login gets no password, and is not trusted', async (t) => {
  const message = (type, ...parts) => {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.concat([Buffer.from([type.charCodeAt(0), 0, 0, 0, body.length + 4]), body]);
  };
  const asks = (code, text = '') => message('R', [0, 0, 0, code], text);
  const welcome = Buffer.concat([asks(0), message('Z', 'I')]);
  const cases = [
    ['channel_binding=require', [asks(3)], /without channel binding/],
    ['', [asks(10, 'SCRAM-SHA-256\0\0'), welcome], /did not prove/],
    ['', [asks(10, 'SCRAM-SHA-256\0\0'), asks(3)], /password twice/],
    ['', [asks(7)], /such as GSSAPI/],
  ];
  for (const [query, replies, expected] of cases) {
    const scripted = await startScriptedServer(t, (_, count) => replies[count]);
    const outcome = await loginOutcome(t, urlOf(scripted, 'db', `sslmode=disable&${query}`), LOGIN);
    assert.match(outcome, /^ConfigError/);
    assert.match(outcome, expected);
    assert.ok(!scripted.text().includes(PASSWORD));
  }
});

test('a statement is cancelled over TLS', async (t) => {
  const db = await createDatabase(t, server);
  const proxy = await startProxy(t, server.port);
  const session = await openJdbc(t, urlOf(proxy, db.name, 'sslmode=require'), LOGIN);
  const sleeping = () =>
    db.query(`SELECT FROM pg_stat_activity WHERE datname = '${db.name}' AND wait_event = 'PgSleep'`);
  const statement = session.query('SELECT pg_sleep(600)').catch(() => {});
  await eventually(async () => assert.equal((await sleeping()).rowCount, 1));
  const before = proxy.received.requests;
  await session.close();
  await statement;
  await eventually(async () => assert.equal((await sleeping()).rowCount, 0));
  assert.ok(proxy.received.requests - before > 200, 'a plain request has 16 bytes');
});

describe('a silent server', { concurrency: true }, () => {
  for (const way of ['directly', 'through a pooler']) {
    const open = async (t) => {
      const db = await createDatabase(t, server);
      const proxy = await startProxy(t, (way === 'directly' ? server : pooler).port);
      const session = await eventually(() => openJdbc(t, urlOf(proxy, db.name, 'connectTimeout=1'), LOGIN));
      return { db, proxy, session };
    };

    test(`${way}, is waited for while it works on the statement`, async (t) => {
      const { db, proxy, session } = await open(t);
      await db.query('SELECT pg_advisory_lock(1)');
      const { connections } = proxy;
      const waiting = session.first('SELECT 7 FROM pg_advisory_xact_lock(1)');
      await Promise.race([waiting, eventually(() => assert.ok(proxy.connections >= connections + 3))]);
      await db.query('SELECT pg_advisory_unlock(1)');
      assert.deepEqual(await waiting, ['7']);
    });

    test(`${way}, is given up if only this connection is dead, and its locks are freed`, async (t) => {
      const { db, proxy, session } = await open(t);
      await session.query('BEGIN; SELECT pg_advisory_xact_lock(1)');
      const { replies } = proxy.received;
      proxy.dropReplies();
      const lost = assert.rejects(session.query('SELECT 1'), { code: 'JDBC_DATABASE_UNAVAILABLE' });
      await eventually(() => assert.ok(proxy.received.replies > replies), { intervalMs: 5 });
      proxy.heal();
      await lost;
      await db.query('SELECT pg_advisory_lock(1)');
    });
  }

  test('ends a stream whose replies are lost, also with no wal_sender_timeout', async (t) => {
    const proxy = await startProxy(t, server.port);
    const config = {
      ...sourceLogin(proxy),
      'database.connectTimeout': '1',
      'database.initial.statements': 'SET wal_sender_timeout = 0',
      'snapshot.mode': 'no_data',
    };
    const { db, source } = await setUp(t, 'CREATE TABLE t (id int PRIMARY KEY)', config, server);
    await eventually(() => source.start());
    await source.until(() => source.offset);
    proxy.dropReplies();
    const sender = 'SELECT active_pid FROM pg_replication_slots WHERE database = current_database()';
    const { rows: before } = await db.query(sender);
    const { replies } = proxy.received;
    await db.query("INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'bulk', repeat('x', 100000))");
    await eventually(() => assert.ok(proxy.received.replies > replies + 100_000), { intervalMs: 5 });
    proxy.heal();
    await source.takeThrough(({ value }) => value?.after?.id === 1);
    assert.notDeepEqual((await db.query(sender)).rows, before);
  });

  test('ends a snapshot, which then goes on', async (t) => {
    const proxy = await startProxy(t, server.port);
    const sql = `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); SELECT pg_advisory_lock(1)`;
    const { db, source } = await setUp(
      t,
      sql,
      {
        ...sourceLogin(proxy),
        'database.connectTimeout': '2',
        'snapshot.mode': 'initial_only',
        'snapshot.select.statement.overrides': 'public.t',
        'snapshot.select.statement.overrides.public.t': 'SELECT id FROM t, pg_advisory_xact_lock_shared(1)',
      },
      server,
    );
    await eventually(() => source.start());
    const waiting = `SELECT FROM pg_stat_activity WHERE datname = '${db.name}' AND wait_event = 'advisory'`;
    await eventually(async () => assert.equal((await db.query(waiting)).rowCount, 1));
    proxy.stall();
    await source.until(() => source.retried.length > 0);
    assert.match(source.retried[0].message, /has not answered/);
    proxy.heal();
    await db.query('SELECT pg_advisory_unlock(1)');
    await source.takeThrough(({ value }) => value?.after?.id === 1);
  });
});

test('a connection limit that the task cannot work under is refused, with SQL that mends it', async (t) => {
  const role = uniqueName('few');
  const sql = `CREATE ROLE ${role} LOGIN REPLICATION CONNECTION LIMIT 1; CREATE TABLE t (id int PRIMARY KEY);
    INSERT INTO t VALUES (1); GRANT SELECT ON t TO ${role}; CREATE PUBLICATION dbz_publication FOR TABLE t`;
  const { db, source } = await setUp(t, sql, { 'database.user': role }, server);
  const [, remedy] = /^database\.user: .* needs 3 connections at once\. Run: (.*)$/.exec(await problemsOf(source));
  await db.query(remedy);
  await (await source.start()).take(1);
});

test("on a server that acts like Aurora, the remedies are Amazon's, and what needs no position works", async (t) => {
  const aurora = await startPostgres({ settings: { wal_level: 'replica' } });
  t.after(aurora.stop);
  const refusing = (name, type) => `CREATE OR REPLACE FUNCTION pg_catalog.${name}() RETURNS ${type} LANGUAGE plpgsql
    AS $$BEGIN RAISE feature_not_supported; END$$;`;
  const sql = `CREATE ROLE rds_replication; CREATE ROLE capture LOGIN; CREATE TABLE t (id int PRIMARY KEY);
    INSERT INTO t VALUES (1); GRANT SELECT ON t TO capture`;
  const { db, source } = await setUp(t, sql, { 'database.user': 'capture' }, aurora);
  // Postgres calls a built-in function by its OID, so the replacement must be a new one.
  const replace = (name, type) =>
    db.query(`ALTER FUNCTION pg_catalog.${name}() RENAME TO old_${name}; ${refusing(name, type)}`);
  await replace('pg_current_wal_lsn', 'pg_lsn');
  await replace('pg_last_xact_replay_timestamp', 'timestamptz');

  const problems = await problemsOf(source);
  assert.match(problems, /set rds\.logical_replication to 1/);
  assert.match(problems, /GRANT rds_replication TO "capture";/);
  await (await source.start({ 'snapshot.mode': 'initial_only' })).take(1);
  await source.stop();

  await db.query(`ALTER FUNCTION pg_catalog.pg_is_in_recovery() RENAME TO old_recovery;
    CREATE FUNCTION pg_catalog.pg_is_in_recovery() RETURNS bool LANGUAGE sql AS 'SELECT true'`);
  await db.query('ALTER TABLE t ADD at timestamp NOT NULL DEFAULT now()');
  const poller = await Poller.start(t, {
    'connection.url': urlOf(aurora, db.name),
    'connection.user': 'capture',
    mode: 'timestamp',
    'timestamp.column.name': 'at',
    'table.whitelist': 'public.t',
    'poll.interval.ms': '10',
  });
  await poller.exactly(1);
  await poller.stop();
});
