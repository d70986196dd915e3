import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { createConnection } from 'mysql2/promise';
import { serverCode } from '#connectors/jdbc/db/session.js';
import { startMysql } from '#scripts/stack/index.js';
import { makeCertificates } from '../jdbc/support/certificates.js';
import { eventually } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { loginOutcome, openJdbc, startScriptedServer } from './support.js';

const PASSWORD = 'open sesame';
const LOGIN = { 'connection.user': 'app', 'connection.password': PASSWORD };
const certificates = makeCertificates();

const ODD_SESSION = `SET NAMES latin1, autocommit = 0, completion_type = CHAIN, sql_select_limit = 1, sql_safe_updates = 1,
  max_join_size = 1, time_zone = '+03:30', default_storage_engine = MyISAM, sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,ANSI_QUOTES';
  SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED, READ ONLY; START TRANSACTION WITH CONSISTENT SNAPSHOT`;

for (const flavor of ['mysql', 'mariadb']) {
  describe(flavor, { concurrency: true }, () => {
    let server;
    let admin;
    const urlOf = ({ port }, query = '') => `jdbc:mysql://127.0.0.1:${port}/shop?${query}`;

    before(async () => {
      const { path } = certificates;
      const settings = { 'ssl-cert': path('server.crt'), 'ssl-key': path('server.key'), 'init-connect': ODD_SESSION };
      server = await startMysql({ flavor, settings });
      admin = await createConnection({ host: server.host, port: server.port, user: 'root', multipleStatements: true });
      await admin.query(`SET NAMES utf8mb4; CREATE DATABASE shop; USE shop;
        CREATE USER app@'127.0.0.1' IDENTIFIED BY '${PASSWORD}', fresh@'127.0.0.1' IDENTIFIED BY '${PASSWORD}';
        GRANT ALL ON shop.* TO app@'127.0.0.1', fresh@'127.0.0.1';
        CREATE TABLE cities (name char(9), paid bool); INSERT INTO cities VALUES ('Москва', 1), ('Bern', 1);
        CREATE VIEW v AS SELECT name, IF(paid, 'paid', 'open') AS state FROM cities`);
    });
    after(() => {
      admin?.destroy();
      return server?.stop();
    });

    test('statements depend on no default, and on nothing that init_connect sets', async (t) => {
      const session = await openJdbc(t, urlOf(server), LOGIN);
      const other = await openJdbc(t, urlOf(server), LOGIN);
      const cities = `SELECT "name" FROM v WHERE state = 'paid' AND name IN ('Москва', 'Bern') ORDER BY 1`;
      assert.deepEqual(await session.query(cities), [['Bern'], ['Москва']]);
      assert.deepEqual(await session.first('SELECT FROM_UNIXTIME(0)'), ['1970-01-01 00:00:00']);

      const count = async () => (await other.first('SELECT COUNT(*) FROM t'))[0];
      for (const sql of ['CREATE TABLE t (id int)', 'START TRANSACTION', 'INSERT INTO t VALUES (1), (2)']) {
        await session.query(sql);
      }
      assert.equal(await count(), '0');
      await session.query('COMMIT');
      assert.equal(await count(), '2');
      await session.query('DELETE FROM t');
      assert.equal(await count(), '0');
      const code = await session.query('SELECT * FROM absent').catch(serverCode);
      assert.deepEqual(code, { sqlState: '42S02', errno: 1146 });
    });

    test('TLS and logins follow Connector/J', async (t) => {
      const outcome = (query, config) => loginOutcome(t, urlOf(server, query), { ...LOGIN, ...config });
      const session = await openJdbc(t, urlOf(server, 'tlsVersions=TLSv1.2&connectionCollation=utf8mb4_bin'), LOGIN);
      assert.deepEqual(await session.first("SHOW STATUS LIKE 'Ssl_version'"), ['Ssl_version', 'TLSv1.2']);
      assert.deepEqual(await session.first("SELECT 'a' = 'A'"), ['0']);
      assert.match(await outcome('sslMode=VERIFY_CA'), /^ConfigError: .*certificate/);
      assert.match(await outcome('requireSSL=ture'), /^ConfigError: .*requireSSL/);
      assert.match(await outcome('sessionVariables=absent=1'), /^ConfigError: .*sessionVariables/);
      if (flavor === 'mariadb') return;
      const fresh = { 'connection.user': 'fresh' };
      assert.match(await outcome('sslMode=DISABLED', fresh), /^ConfigError: .*allowPublicKeyRetrieval=true/);
      assert.equal(await outcome('sslMode=DISABLED&allowPublicKeyRetrieval=true', fresh), 'ok');
    });

    const behindProxy = async (t) => {
      const proxy = await startProxy(t, server.port);
      return { proxy, session: await eventually(() => openJdbc(t, urlOf(proxy, 'connectTimeout=700'), LOGIN)) };
    };

    test('a silent server is waited for while it works on the statement', async (t) => {
      const { proxy, session } = await behindProxy(t);
      await admin.query("SELECT GET_LOCK('long', 0)");
      const { connections } = proxy;
      const waiting = session.first("SELECT GET_LOCK('long', 600)");
      await Promise.race([waiting, eventually(() => assert.ok(proxy.connections >= connections + 3))]);
      await admin.query("SELECT RELEASE_LOCK('long')");
      assert.deepEqual(await waiting, ['1']);
    });

    test('a server that stops answering is given up', async (t) => {
      const { proxy, session } = await behindProxy(t);
      proxy.stall();
      await assert.rejects(session.query('SELECT 1'), {
        code: 'JDBC_DATABASE_UNAVAILABLE',
        message: /has not answered/,
      });
    });

    test('so is a connection that has lost its answer', async (t) => {
      const { proxy, session } = await behindProxy(t);
      const { replies } = proxy.received;
      proxy.dropReplies();
      const lost = assert.rejects(session.query('SELECT 1'), { code: 'JDBC_DATABASE_UNAVAILABLE' });
      await eventually(() => assert.ok(proxy.received.replies > replies), { intervalMs: 5 });
      proxy.heal();
      await lost;
    });
  });
}

test('a server with no TLS that asks for the password in clear does not get it', async (t) => {
  const packet = (sequence, text) =>
    Buffer.from(`${String.fromCharCode(text.length, 0, 0, sequence)}${text}`, 'latin1');
  const capabilities = '\x00\x82\x2d\x02\x00\x08\x00\x15';
  const greeting = packet(
    0,
    `\x0a8.0.0\0\x01\0\0\0saltsalt\0${capabilities}${'\0'.repeat(10)}saltsaltsalt\0mysql_native_password\0`,
  );
  const scripted = await startScriptedServer(
    t,
    (_, count) => count === 0 && packet(2, '\xfemysql_clear_password\0'),
    greeting,
  );
  assert.match(await loginOutcome(t, `jdbc:mysql://127.0.0.1:${scripted.port}/db`, LOGIN), /^ConfigError: .*needs TLS/);
  assert.ok(!scripted.text().includes(PASSWORD));
});
