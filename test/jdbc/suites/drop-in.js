import assert from 'node:assert/strict';
import { test } from 'node:test';
import { recordingLog } from '../../support/servers.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { PASSWORD } from '../support/engines.js';
import { BY_BOTH, BY_ID, BY_TIME, ordersIn, Poller, sorted, upTo, validate } from '../support/poller.js';

export function dropIn(engine) {
  const { now, serial } = engine.sql;

  test("records and offsets have the JVM connectors' shape", async (t) => {
    const db = await ordersIn(engine, t);
    await db.query("INSERT INTO orders VALUES (9007199254740993, NULL, '2020-06-25 12:49:58.123456')");
    const time = { timestamp: 1593089398123n, timestamp_nanos: 123456000n };
    const id = { incrementing: 9007199254740993n };
    for (const [mode, members] of [
      [BY_ID, id],
      [BY_TIME, time],
      [BY_BOTH, { ...time, ...id }],
    ]) {
      const config = db.config({ ...mode, 'topic.prefix': 'shop-', 'timestamp.granularity': 'connect_logical' });
      const poller = await Poller.start(t, config, { converter: { 'schemas.enable': 'true' } });
      await poller.exactly(1);
      const [{ topic, key, json }] = poller.records;
      assert.deepEqual([topic, key], ['shop-orders', null]);
      assert.equal(
        json,
        '{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},' +
          '{"type":"int32","optional":true,"field":"amount"},{"type":"int64","optional":false,' +
          '"name":"org.apache.kafka.connect.data.Timestamp","version":1,"field":"updated"}],"optional":false,' +
          '"name":"orders"},"payload":{"id":9007199254740993,"amount":null,"updated":1593089398123}}',
      );
      const { penstock: _, ...stored } = poller.offset(db.partition);
      assert.deepEqual(stored, members);
    }
  });

  test('it goes on from an offset that a JVM connector stored, or that was edited or reset', async (t) => {
    const db = await ordersIn(engine, t, { rows: 5 });
    await db.query("UPDATE orders SET updated = '2020-01-01 00:00:03' WHERE id = 4");
    const third = { timestamp: 1577836803000n, timestamp_nanos: 0n, incrementing: 3n };
    for (const [mode, partition, ids] of [
      [BY_ID, { table: 'orders' }, [4, 5]],
      [BY_TIME, db.partition, [5]],
      [BY_BOTH, db.partition, [4, 5]],
    ]) {
      const poller = new Poller(t, db.config(mode));
      poller.storeOffset(partition, third);
      await poller.start();
      await poller.exactly(ids.length);
      await poller.stop();
      poller.storeOffset(db.partition, { ...poller.offset(db.partition), ...third });
      await poller.start();
      await poller.exactly(2 * ids.length);
      await poller.stop();
      poller.offsets.clear();
      await poller.start();
      await poller.exactly(2 * ids.length + 5);
      assert.deepEqual(poller.column('id'), [...ids, ...ids, ...upTo(5)]);
      const epochs = new Set([...poller.state.keys()].map((key) => key.split('/')[1]));
      assert.equal(epochs.size, 1, 'the state of earlier epochs is removed');
    }
  });

  test('bulk mode sends every row at each poll, and stores no offset', async (t) => {
    const db = await ordersIn(engine, t, { rows: 5 });
    const poller = await Poller.start(t, db.config({ mode: 'bulk', 'page.size': '2' }));
    await poller.until(() => assert.ok(poller.records.length >= 10));
    assert.deepEqual(poller.column('id').slice(0, 10), [...upTo(5), ...upTo(5)]);
    assert.equal(poller.offsets.size, 0);

    const query = { query: 'SELECT id FROM orders ORDER BY id DESC', 'query.suffix': 'LIMIT 2', 'topic.prefix': 'q' };
    const written = await Poller.start(t, db.config({ mode: 'bulk', 'poll.interval.ms': '3600000', ...query }));
    await written.exactly(2);
    assert.deepEqual(written.column('id'), [5, 4]);
  });

  test('a query with its own WHERE, and a join that repeats ids, send each row once', async (t) => {
    const db = await ordersIn(engine, t, { rows: 6 });
    await db.query(
      'CREATE TABLE parts (id int NOT NULL, part int NOT NULL); INSERT INTO parts VALUES (1, 1), (1, 2), (1, 3), (5, 4)',
    );
    const query =
      'SELECT o.id, part, updated FROM orders o LEFT JOIN parts p ON p.id = o.id WHERE o.id = 1 OR amount > 4; -- note';
    for (const mode of [BY_ID, BY_BOTH]) {
      const small = { 'page.size': '2', 'batch.max.rows': '1', 'topic.prefix': 'joined' };
      const poller = new Poller(t, db.config({ ...mode, ...small, query, 'incrementing.column.name': 'o.id' }));
      await poller.restartOften().start();
      await poller.exactly(5);
      assert.deepEqual(sorted(poller.column('part')), [null, 1, 2, 3, 4]);
      assert.deepEqual([poller.records[0].topic, poller.records[0].schema.name], ['joined', undefined]);
      assert.equal(poller.offset({ query: 'query' }).incrementing, 6n);
    }
  });

  test('tables are dealt among tasks, and found when they come and go', async (t) => {
    const db = await engine.database(t);
    const create = (name) => db.query(`CREATE TABLE ${name} (id ${serial}); INSERT INTO ${name} VALUES (1)`);
    for (const name of ['a', 'b', 'c', 'd', 'skipped']) await create(name);
    const config = db.config({ ...BY_ID, 'table.blacklist': 'skipped', 'table.poll.interval.ms': '50' });
    const poller = await Poller.start(t, config, { maxTasks: 2 });
    await poller.exactly(4);
    assert.deepEqual(poller.records.map(({ topic, taskId }) => topic + taskId).sort(), ['a0', 'b1', 'c0', 'd1']);
    await db.query('DROP TABLE a');
    await create('e');
    await poller.exactly(5);
    await poller.until(() => assert.equal(poller.reports().flatMap(({ tables }) => tables).length, 4));

    const mapped = {
      'table.include.list': '.*\\.[b-d]',
      'table.exclude.list': '.*c',
      'incrementing.column.mapping': '.*:id',
    };
    const byPattern = await Poller.start(t, db.config({ ...BY_ID, ...mapped }));
    await byPattern.exactly(2);
    assert.deepEqual(byPattern.records.map(({ topic }) => topic).sort(), ['b', 'd']);
  });

  test('names and keys that look like SQL stay text', async (t) => {
    const db = await engine.database(t);
    const quote = (name) =>
      engine.isPostgres ? `"${name.replaceAll('"', '""')}"` : `\`${name.replaceAll('`', '``')}\``;
    const [table, key] = [quote(`it's "a" \`t\`; --`), quote('index ? $1')];
    await db.query(`CREATE TABLE ${table} (${key} varchar(20) PRIMARY KEY, updated ${engine.sql.stamp(0)} NOT NULL)`);
    const keys = ["o'clock", 'back\\', "' OR 1=1 --", 'é😀', 'Z', '10', '9', ''];
    const literal = (text) => `'${text.replaceAll("'", "''").replaceAll('\\', engine.isPostgres ? '\\' : '\\\\')}'`;
    await db.query(`INSERT INTO ${table} VALUES ${keys.map((text) => `(${literal(text)}, '2020-01-01')`)}`);
    const poller = await new Poller(t, db.config({ ...BY_TIME, 'page.size': '1' })).restartOften().start();
    await poller.exactly(keys.length);
    assert.deepEqual(poller.column('index ? $1').sort(), keys.sort());
  });

  test('it holds no lock between polls, and follows a change of columns', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1 });
    const poller = await Poller.start(t, db.config(BY_TIME));
    await poller.exactly(1);
    await db.query(engine.isPostgres ? "SET lock_timeout = '20s'" : 'SET lock_wait_timeout = 20');
    await db.query('ALTER TABLE orders ADD COLUMN note text');
    await poller.exactly(1);
    await db.query(`INSERT INTO orders VALUES (2, 2, ${now}, 'new')`);
    await poller.exactly(2);
    assert.equal(poller.records[1].value.note, 'new');
    await db.query(`ALTER TABLE orders DROP COLUMN amount; INSERT INTO orders VALUES (3, ${now}, 'less')`);
    await poller.until(() => assert.deepEqual(Object.keys(poller.records.at(-1).value), ['id', 'updated', 'note']));
  });

  test("a broken query is refused, and fails the task, with the server's message", async (t) => {
    const db = await engine.database(t);
    const config = db.config({ mode: 'bulk', query: 'SELECT * FROM missing', 'topic.prefix': 'q' });
    const [problem] = await validate(config);
    assert.equal(problem.key, 'query');
    assert.match(problem.message, /missing.* (does not|doesn't) exist/);
    assert.match(await (await Poller.start(t, config)).failed(), /missing.* (does not|doesn't) exist/);
    const [masked] = await validate({ ...config, query: '', 'query.masked': 'SELECT * FROM secret_table' });
    assert.doesNotMatch(masked.message, /secret_table/);
  });

  test('an outage is retried and reported, and loses nothing', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1 });
    const proxy = await startProxy(t, engine.primary.port);
    const config = db.config({ ...BY_ID, 'connection.backoff.ms': '20' }, { host: '127.0.0.1', port: proxy.port });
    const poller = await Poller.start(t, config);
    await poller.exactly(1);
    proxy.refuse();
    proxy.cut();
    await db.query(`INSERT INTO orders VALUES (2, 2, ${now})`);
    await poller.until(() => assert.match(poller.table().lastError.message, /Cannot connect to the database at/));
    assert.ok(poller.table().retrying && poller.table().lastSuccessAt);
    const impatient = await Poller.start(t, { ...config, 'query.retry.attempts': '2' });
    assert.match(await impatient.failed(), /Gave up after 2 retries/);
    proxy.heal();
    await poller.exactly(2);
    assert.equal(poller.table().retrying, false);
  });

  test('a slow statement is cancelled on the server at query.timeout.ms', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1 });
    const [slow, running] = engine.isPostgres
      ? ['pg_sleep(600) IS NOT NULL', "pg_stat_activity WHERE state = 'active' AND usename = 'reader' AND query"]
      : ['SLEEP(600 + amount) = 0', "information_schema.processlist WHERE user = 'reader' AND info"];
    const config = { ...BY_ID, 'table.where': slow, 'query.timeout.ms': '1000', 'query.retry.attempts': '0' };
    const poller = await Poller.start(t, db.config(config));
    assert.match(await poller.failed(), /took over 1000 ms \(query.timeout.ms\)/);
    poller.failure = null;
    await poller.until(async () => assert.deepEqual(await db.query(`SELECT 1 FROM ${running} LIKE '%600%'`), []));
  });

  test('validation names what is missing or unsuitable, and advises on an index', async (t) => {
    const db = await ordersIn(engine, t);
    await db.query(`CREATE TABLE loose (id int, updated ${engine.sql.stamp(0)} NOT NULL)`);
    const refuses = async (overrides, key, pattern) => {
      const problems = await validate(db.config({ ...BY_BOTH, 'table.whitelist': 'orders', ...overrides }));
      assert.deepEqual(
        problems.map((problem) => problem.key),
        [key],
      );
      assert.match(problems[0].message, pattern);
      assert.ok(!problems[0].message.includes(PASSWORD));
    };
    const [time, id, order] = ['timestamp.column.name', 'incrementing.column.name', 'snapshot.scan.order.columns'];
    await refuses({ [time]: 'updatd' }, time, /no such column\. Did you mean "updated"\? Its columns are: id, amount/);
    await refuses({ [time]: 'id' }, time, /needs a date, timestamp or text column, but "id" .* type bigint/);
    await refuses({ [id]: 'updated' }, id, /needs an integer or text column/);
    await refuses({ 'incrementing.initial': 'k1' }, 'incrementing.initial', /must be an int64/);
    await refuses({ [id]: 'amount' }, id, /may be NULL/);
    await refuses({ 'table.whitelist': 'loose' }, id, /no auto-increment column/);
    await refuses({ [order]: 'amont' }, order, /Invalid order column "amont" for table .*Did you mean "amount"/);
    await refuses({ [order]: 'amount', 'table.columns': 'id' }, order, /it is excluded from capture/);
    await refuses({ 'table.where': 'nothing = 1' }, 'table.where', /nothing/);
    await refuses(
      { 'connection.password': `${PASSWORD}!` },
      'connection.url',
      /Check connection.user, connection.password/,
    );
    const keyless = { ...BY_TIME, 'table.whitelist': 'loose' };
    await refuses({ ...keyless, 'key.enabled': 'true' }, 'key.enabled', /Set key.columns/);
    await refuses({ ...keyless, 'exactly.once.support': 'required' }, 'exactly.once.support', /primary key/);

    const log = recordingLog();
    assert.deepEqual(await validate(db.config({ ...BY_TIME, 'table.whitelist': 'loose,orders,ordres' }), log), []);
    const warnings = log.messages('warn').join('\n');
    assert.match(warnings, /No index of table \w+\.loose starts with updated/);
    assert.doesNotMatch(warnings, /No index of table \w+\.orders/);
    assert.match(warnings, /names ordres.*Did you mean "orders"/);
  });
}
