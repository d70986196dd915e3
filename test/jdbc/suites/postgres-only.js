import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BY_TIME, BY_XMIN, ordersIn, Poller, sorted, upTo, validate } from '../support/poller.js';
import { checkRefusal, checkValues } from '../support/values.js';

export function postgresOnly(engine) {
  test("Postgres's types, with none left out", async (t) => {
    const db = await engine.database(t);
    await db.query(
      `ALTER DATABASE ${db.name} SET DateStyle = 'German'; ALTER DATABASE ${db.name} SET TimeZone = 'Asia/Tokyo'`,
    );
    await checkValues(t, db, [
      ['int2', '-32768', 'int16', '-32768'],
      ['int8', '9223372036854775807', 'int64', '9223372036854775807'],
      ['bool', 'false', 'boolean', 'false'],
      ['bit(1)', "'1'", 'boolean', 'true'],
      ['bit(3)', "'101'", 'int8', '5'],
      ['bit(9)', "'100000010'", 'bytes', '"AQI="'],
      ['real', '0.1', 'float32', '0.1'],
      ['float8', '1e300', 'float64', '1.0E300'],
      ['money', '-1234.50', 'float64', '-1234.5'],
      ['numeric', '1.5', 'Decimal', `1.5${'0'.repeat(126)}`],
      ['jsonb', `'{"a":1}'`, 'string', '"{\\"a\\": 1}"'],
      ['bytea', "'\\x00ff'", 'bytes', '"AP8="'],
      ['time', "'24:00:00'", 'MicroTime', '86400000000'],
      ['timetz', "'01:00:00.5+02:30'", 'MicroTime', '81000500000'],
      ['timestamptz', "'2020-01-01 03:00:00.5+03'", 'MicroTimestamp', '1577836800500000'],
      ['timestamp', "'10000-01-01'", 'MicroTimestamp', '253402300800000000'],
      ['timestamp', "'infinity'", 'MicroTimestamp', '9223372036825200000'],
      ['date', "'0001-12-31 BC'", 'Date', '-719163'],
      ['text[]', `'{a,"b c"}'`, 'string', '"{a,\\"b c\\"}"'],
      ['interval', "'1 day 2 hours'", 'string', '"1 day 02:00:00"'],
      ['inet', "'192.0.2.1'", 'string', '"192.0.2.1"'],
    ]);
    await checkRefusal(t, db, 'money', '92233720368547758.07', /more digits than a double has/);
    await checkRefusal(t, db, 'numeric(5,0)', "'NaN'", /c0 of typed holds NaN/);
    await db.query('ALTER TABLE typed ADD COLUMN doc json');
    const [problem] = await validate(db.config({ mode: 'bulk', 'snapshot.scan.order.columns': 'doc' }));
    assert.match(problem.message, /its type, json, cannot be sorted/);
  });

  test('xmin: a savepoint that commits long after, and updates that touch no stamp, arrive from a standby', async (t) => {
    const db = await ordersIn(engine, t, { rows: 30 });
    await engine.awaitReplay();
    const poller = await Poller.start(t, db.config({ ...BY_XMIN, 'overlap.max.rows': '8' }, engine.replica));
    await poller.exactly(30);
    const late = await db.connect();
    await late.query('BEGIN; SAVEPOINT inner_work; UPDATE orders SET amount = 0 WHERE id = 1; RELEASE inner_work');
    await db.query('UPDATE orders SET amount = 0 WHERE id > 1');
    await poller.exactly(38);
    assert.equal(poller.table().window.rememberedRows, 8);
    await late.query('COMMIT');
    await poller.exactly(60);
    assert.deepEqual(sorted(poller.column('id').slice(30)), upTo(30));
  });

  test('xmin: on another server the table is read again', async (t) => {
    const db = await ordersIn(engine, t, { rows: 3 });
    const poller = await Poller.start(t, db.config(BY_XMIN));
    await poller.exactly(3);
    await poller.stop();
    const { penstock } = poller.offset(db.partition);
    poller.storeOffset(db.partition, { penstock: penstock.replace(/"server":"(\d+)\/1"/, '"server":"$1/7"') });
    await poller.start();
    await poller.exactly(6);
    assert.match(poller.log.messages('warn').join(), /failed over.*read again in full/);
  });

  test('the URL picks among its servers', async (t) => {
    const db = await engine.database(t);
    const hosts = [engine.primary, engine.replica].map(({ host, port }) => `${host}:${port}`);
    const query = { mode: 'bulk', query: 'SELECT pg_is_in_recovery() AS standby', 'topic.prefix': 'q' };
    for (const [servers, type, standby] of [
      [hosts, 'secondary', true],
      [[hosts[0]], 'preferSecondary', false],
    ]) {
      const url = `jdbc:postgresql://${servers}/${db.name}?targetServerType=${type}`;
      const poller = await Poller.start(t, db.config({ ...query, 'connection.url': url }));
      await poller.until(() => assert.equal(poller.records[0].value.standby, standby));
    }
  });

  test('a key whose operators are off the search path loses no row between pages', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE EXTENSION citext; CREATE SCHEMA app;
      CREATE TABLE app.users (email citext PRIMARY KEY, n int, updated timestamp NOT NULL DEFAULT '2020-01-01');
      INSERT INTO app.users VALUES ('a', 1), ('B', 2), ('c', 3), ('D', 4)`);
    for (const mode of [BY_TIME, BY_XMIN]) {
      const config = db.config({ ...mode, 'page.size': '1', 'connection.url': `${db.url()}?currentSchema=app` });
      const poller = await Poller.start(t, config);
      await poller.exactly(4);
      assert.deepEqual(sorted(poller.column('n')), upTo(4));
    }
  });

  test('xmin: on a primary that has gone back to before the offset the table is read again', async (t) => {
    const db = await ordersIn(engine, t, { rows: 3 });
    const poller = await Poller.start(t, db.config(BY_XMIN));
    await poller.exactly(3);
    await poller.stop();
    const { penstock } = poller.offset(db.partition);
    poller.storeOffset(db.partition, { penstock: penstock.replace(/"floor":\d+/, '$&00') });
    await poller.start();
    await poller.exactly(6);
    assert.match(poller.log.messages('warn').join(), /gone back.*read again in full/);
  });

  test('a database that takes no connections for a while is waited for', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1 });
    const admin = await engine.database(t);
    await admin.query(`ALTER DATABASE ${db.name} ALLOW_CONNECTIONS false`);
    const poller = await Poller.start(t, db.config(BY_XMIN));
    await poller.until(() => assert.match(poller.log.messages('warn').join(), /not currently accepting/));
    await admin.query(`ALTER DATABASE ${db.name} ALLOW_CONNECTIONS true`);
    await poller.exactly(1);
  });
}
