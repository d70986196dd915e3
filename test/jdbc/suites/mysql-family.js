import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BY_BOTH, BY_ID, BY_TIME, ordersIn, Poller, sorted, upTo } from '../support/poller.js';
import { checkRefusal, checkValues } from '../support/values.js';

export function mysqlFamily(engine) {
  test("MySQL's types", async (t) => {
    const db = await engine.database(t);
    const largest = '18446744073709551615';
    await checkValues(t, db, [
      ['tinyint', '-128', 'int8', '-128'],
      ['tinyint unsigned', '255', 'int16', '255'],
      ['smallint unsigned', '65535', 'int32', '65535'],
      ['int unsigned', '4294967295', 'int64', '4294967295'],
      ['int(6) zerofill', '42', 'int64', '42'],
      ['bigint', '-9223372036854775808', 'int64', '-9223372036854775808'],
      ['bigint unsigned', '9223372036854775807', 'int64', '9223372036854775807'],
      ['boolean', '5', 'int8', '5'],
      ['bit(1)', '1', 'int8', '1'],
      ['bit(16)', '258', 'bytes', '"AQI="'],
      ['float', '0.1', 'float32', '0.1'],
      ['float', '1234567', 'float32', '1234567.0'],
      ['float(12,4)', '1234567', 'float32', '1234567.0'],
      ['float', '1.17549435e-38', 'float32', '1.17549435E-38'],
      ['double', '0.30000000000000004', 'float64', '0.30000000000000004'],
      ['double', '1e300', 'float64', '1.0E300'],
      ['varchar(9) CHARACTER SET latin1', "'é\"'", 'string', '"é\\""'],
      ['varchar(9) COLLATE utf8mb4_bin', "'a'", 'string', '"a"'],
      ["enum('a','b')", "'b'", 'string', '"b"'],
      ['json', "'[1]'", 'string', '"[1]"'],
      ['blob', "X'00fbff'", 'bytes', '"APv/"'],
      ['year', '1971', 'Date', '365'],
      ['time(6)', "'-838:00:00.000001'", 'MicroTime', '-3016800000001'],
      ['datetime(3)', "'1969-12-31 23:59:59.999'", 'Timestamp', '-1'],
      ['timestamp(3) NULL', "'2020-01-01 00:00:00.5'", 'Timestamp', '1577836800500'],
      ['text', 'NULL', 'string', 'null'],
    ]);
    await checkRefusal(t, db, 'bigint unsigned', largest, /c0 of typed .* Set bigint.unsigned.handling.mode=precise/);
    await checkValues(t, db, [['bigint unsigned', largest, 'Decimal', largest]], {
      'bigint.unsigned.handling.mode': 'precise',
    });
    await checkRefusal(t, db, 'time', "'-838:00:00'", /a time outside one day/);
    await db.query("SET sql_mode = 'ALLOW_INVALID_DATES'");
    await checkRefusal(t, db, 'date', "'2023-02-29'", /a date that does not exist/);
    await checkRefusal(t, db, 'date', "'0000-00-00'", /a zero date/);
    const url = `${db.url()}?transformedBitIsBoolean=true&yearIsDateType=false`;
    const converted = [
      ['boolean', '5', 'boolean', 'true'],
      ['bit(1)', '0', 'boolean', 'false'],
      ['year', '1971', 'int16', '1971'],
    ];
    await checkValues(t, db, converted, { 'connection.url': url });
    const zoned = [['timestamp NULL', "'2020-01-01 00:00:00'", 'Timestamp', '1577836800000']];
    await checkValues(t, db, zoned, {
      'db.timezone': 'Asia/Tokyo',
      'connection.sessionVariables': "time_zone='+05:00'",
    });
  });

  test('a bulk query keeps its order and every digit of a FLOAT', async (t) => {
    const db = await engine.database(t);
    await db.query(
      'CREATE TABLE sizes (id int PRIMARY KEY, size float); INSERT INTO sizes VALUES (1, 1234567), (2, 7654321)',
    );
    const query = { query: 'SELECT * FROM sizes ORDER BY size DESC', 'topic.prefix': 'q' };
    const poller = await Poller.start(t, db.config({ mode: 'bulk', 'poll.interval.ms': '3600000', ...query }));
    await poller.exactly(2);
    assert.deepEqual(poller.column('size'), [7654321, 1234567]);
  });

  test('columns of any type can be checksummed, beside an id with leading zeros', async (t) => {
    const db = await engine.database(t);
    const own = engine.name === 'mysql' ? ['vector(1)', "STRING_TO_VECTOR('[1]')"] : ['inet6', "'::1'"];
    const load = (name) =>
      db.query(
        `TRUNCATE odd; INSERT INTO odd VALUES (NULL, POINT(1, 2), '"${name}"', 1, ${own[1]}, NOW() - INTERVAL 1 HOUR)`,
      );
    await db.query(`CREATE TABLE odd (id int(6) zerofill AUTO_INCREMENT PRIMARY KEY, g geometry, j json, b bit(9),
      o ${own[0]}, updated datetime NOT NULL)`);
    await load('a');
    const pollers = await Promise.all([BY_ID, BY_TIME].map((mode) => Poller.start(t, db.config(mode))));
    for (const poller of pollers) await poller.exactly(1);
    for (const poller of pollers) await poller.stop();
    await load('b');
    for (const poller of pollers) await (await poller.start()).exactly(2);
  });

  test('zero dates follow zeroDateTimeBehavior, also in the tracked column', async (t) => {
    const db = await engine.database(t);
    await db.query("SET sql_mode = ''; CREATE TABLE zeros (id int PRIMARY KEY, updated datetime NOT NULL)");
    await db.query(
      "INSERT INTO zeros VALUES (1, '0000-00-00'), (2, '0000-00-00'), (3, '2024-00-00'), (4, '2024-01-01')",
    );
    const start = (behavior) => {
      const config = db.config({ ...BY_TIME, 'page.size': '1', 'connection.zeroDateTimeBehavior': behavior });
      return Poller.start(t, config);
    };
    assert.match(await (await start('exception')).failed(), /a zero date\. Add zeroDateTimeBehavior=CONVERT_TO_NULL/);
    const newYear = 1704067200000;
    for (const [behavior, values] of [
      ['convertToNull', [null, null, null, newYear]],
      ['ROUND', [-62135596800000, -62135596800000, newYear, newYear]],
    ]) {
      const poller = await start(behavior);
      await poller.exactly(4);
      assert.deepEqual(poller.column('updated'), values);
      assert.equal(poller.records[3].schema.fields[1].schema.optional, false);
    }
  });

  test('a page deep in a tie reads only its own rows from the index', async (t) => {
    const db = await ordersIn(engine, t);
    await db.query(
      `INSERT INTO orders SELECT n, n, '2020-01-01' FROM ${engine.sql.series(5000)}; ANALYZE TABLE orders`,
    );
    const indexReads = async () => Number((await db.query("SHOW GLOBAL STATUS LIKE 'Handler_read_next'"))[0].Value);
    const before = await indexReads();
    const poller = await Poller.start(t, db.config({ ...BY_BOTH, 'page.size': '100', 'poll.interval.ms': '3600000' }));
    await poller.until(() => assert.equal(poller.records.length, 5000));
    const reads = (await indexReads()) - before;
    assert.ok(reads < 25_000, `${reads} index entries were read`);
  });

  test('keys of bytes, of big integers and of enums page correctly', async (t) => {
    const db = await engine.database(t);
    for (const [table, type, keys] of [
      ['raw', 'binary(2)', ["X'00ff'", "X'ff00'", "X'ff01'"]],
      ['big', 'bigint unsigned', ['9007199254740992', '9007199254740993', '9007199254740994']],
      ['named', "enum('z','a','m')", ["'z'", "'a'", "'m'"]],
    ]) {
      await db.query(`CREATE TABLE ${table} (k ${type} PRIMARY KEY, n int, updated datetime NOT NULL)`);
      await db.query(`INSERT INTO ${table} VALUES ${keys.map((key, index) => `(${key}, ${index + 1}, '2020-01-01')`)}`);
      const poller = await Poller.start(t, db.config({ ...BY_TIME, 'page.size': '1', 'table.whitelist': table }));
      await poller.exactly(3);
      assert.deepEqual(sorted(poller.column('n')), upTo(3));
    }
  });

  test('a row that takes several packets arrives whole', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE wide (a longtext, b longtext, id int PRIMARY KEY);
      INSERT INTO wide VALUES (REPEAT('a', 9000000), REPEAT('b', 9000000), 1), ('', NULL, 2)`);
    const poller = await Poller.start(t, db.config({ mode: 'incrementing', 'incrementing.column.name': 'id' }));
    await poller.exactly(2);
    assert.ok(poller.column('b')[0] === 'b'.repeat(9_000_000));
    assert.deepEqual(poller.column('id'), [1, 2]);
  });

  if (engine.name === 'mysql') {
    test('a server in offline mode is waited for', async (t) => {
      const db = await ordersIn(engine, t, { rows: 1 });
      await db.query('SET GLOBAL offline_mode = ON');
      const poller = await Poller.start(t, db.config(BY_TIME));
      try {
        await poller.until(() => assert.match(poller.log.messages('warn').join(), /offline mode/));
      } finally {
        await db.query('SET GLOBAL offline_mode = OFF');
      }
      await poller.exactly(1);
    });
  } else {
    test("MariaDB's own key types page correctly, as does an empty text under EMPTY_STRING_IS_NULL", async (t) => {
      const db = await engine.database(t);
      const uuids = ['f0000000-0000-1000-8000-000000000001', '00000000-0000-1000-8000-000000000003'];
      for (const [table, type, keys] of [
        ['uuids', 'uuid', [...uuids, 'a0000000-0000-4000-8000-000000000002']],
        ['hosts', 'inet6', ['::9', '::10', '1::']],
        ['texts', 'varchar(9)', ['', 'a', 'b']],
      ]) {
        await db.query(`CREATE TABLE ${table} (k ${type} PRIMARY KEY, n int, updated datetime NOT NULL);
          INSERT INTO ${table} VALUES ${keys.map((key, index) => `('${key}', ${index + 1}, '2020-01-01')`)}`);
        const own = { 'table.whitelist': table, 'connection.sessionVariables': "sql_mode='EMPTY_STRING_IS_NULL'" };
        const poller = await Poller.start(t, db.config({ ...BY_TIME, 'page.size': '1', ...own }));
        await poller.exactly(3);
        assert.deepEqual(sorted(poller.column('n')), upTo(3));
      }
    });
  }
}
