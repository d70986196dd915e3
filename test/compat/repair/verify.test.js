import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { mysqlDatabase, postgresDatabase } from '../../jdbc-sink/support/databases.js';
import { CONFLUENT, configOf, UPSERT } from '../../jdbc-sink/support/sink.js';
import {
  awaitRows,
  countsOf,
  create,
  keepWriting,
  POLLING_SOURCE,
  QUICK_WORKER,
  startMirror,
  startSource,
  verify,
} from '../../repair/support.js';
import { awaitRecords, writeTopic } from '../../support/topics.js';
import { newCluster, SCHEMALESS_JSON } from '../../support/workers.js';

const worker = await newCluster({ after }, QUICK_WORKER).startWorker();
const DATABASES = {
  postgres: postgresDatabase,
  mysql: (t) => mysqlDatabase('mysql', t),
  mariadb: (t) => mysqlDatabase('mariadb', t),
};

/** Each type, with two values that differ as little as they can. */
const TYPES = {
  smallint: ['-32768', '-32767'],
  bigint: ['9223372036854775807', '9223372036854775806'],
  'numeric(20,6)': ['12345678901234.000010', '12345678901234.000011'],
  real: ['0.1', '0.10000001'],
  'double precision': ['1e-300', '1.0000000000000002e-300'],
  boolean: ['true', 'false'],
  text: ['Grüße 🙂', 'grüße 🙂'],
  'varchar(10)': ['a ', 'a'],
  'char(5)': ['ab', 'aB'],
  bytea: ['\\x00ff', '\\x00ff00'],
  uuid: ['a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12'],
  date: ['1969-12-31', '1970-01-01'],
  time: ['23:59:59.999999', '23:59:59.999998'],
  timestamp: ['2024-03-31 02:30:00.000001', '2024-03-31 02:30:00'],
  timestamptz: ['2024-03-31 02:30:00.5+02', '2024-03-31 02:30:00.5+01'],
  interval: ['3 days 04:05:06.5', '3 days 04:05:06.500001'],
  'text[]': ['{a,NULL}', '{a,"NULL"}'],
  jsonb: ['{"b": [1, 2.50], "aa": null}', '{"b": [1, 2.51], "aa": null}'],
};
const COLUMNS = Object.keys(TYPES).map((type) => `of_${type.replace(/\W/g, '_')}`);
const valuesAt = (changed) => Object.values(TYPES).map((pair, index) => `'${pair[index === changed ? 1 : 0]}'`);

const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, n int, note text);
  INSERT INTO orders SELECT n, n, 'note ' || n FROM generate_series(1, 100) n;`;
const ALL = 'SELECT id, n, note FROM orders ORDER BY id';

async function mirrored(t, sql, { kind = 'postgres', sourceSettings, sinkSettings } = {}) {
  const { source, name } = await startSource(t, worker, sql, sourceSettings);
  const copy = await DATABASES[kind](t);
  const sink = await startMirror(t, worker, name, copy, sinkSettings);
  return { source, name, copy, sink, check: (body) => verify(worker, name, { copy: sink, ...body }) };
}

const assertVerdict = (report, verdict) => assert.equal(report.verdict, verdict, JSON.stringify(report));

describe('penstock verify', { concurrency: 2 }, () => {
  for (const kind of Object.keys(DATABASES)) {
    test(`a copy in ${kind} is judged by true values of every type, and repaired`, async (t) => {
      const { source, copy, check } = await mirrored(
        t,
        `CREATE TABLE typed (id int PRIMARY KEY, ${Object.keys(TYPES).map((type, at) => `${COLUMNS[at]} ${type}`)});
         INSERT INTO typed VALUES ${COLUMNS.map((_, id) => `(${id}, ${valuesAt(-1)})`)}; INSERT INTO typed VALUES (-1)`,
        { kind, sourceSettings: { 'skipped.operations': 'u' } },
      );
      await awaitRows(copy, 'SELECT count(*) FROM typed', [[`${COLUMNS.length + 1}`]]);
      assertVerdict(await check(), 'same');

      for (const [id, column] of COLUMNS.entries()) {
        await source.rows(`UPDATE typed SET ${column} = ${valuesAt(id)[id]} WHERE id = ${id}`);
      }
      const report = await check({ repair: true });
      assert.deepEqual(countsOf(report), { typed: [0, 0, COLUMNS.length] });
      for (const { key, fields } of report.topics[0].different.examples) {
        assert.deepEqual(fields, [COLUMNS[JSON.parse(key).id]]);
      }
      assertVerdict(report, 'repaired');
    });
  }

  test('keys of several kinds are found and deleted in MySQL', async (t) => {
    const { copy, check } = await mirrored(
      t,
      `CREATE TABLE lines (code varchar(20), day date, at timestamp, price numeric(6,2), n int, PRIMARY KEY (code, day, at, price));
       INSERT INTO lines SELECT 'it''s ' || n, '2024-01-01'::date + n, '2024-01-01 10:00:00.25', n / 4.0, n FROM generate_series(1, 9) n`,
      { kind: 'mysql' },
    );
    await awaitRows(copy, 'SELECT count(*) FROM "lines"', [['9']]);
    const before = await copy.rows('SELECT * FROM "lines" ORDER BY n');
    await copy.rows('UPDATE "lines" SET price = price + 1 WHERE n = 1');
    await copy.rows('UPDATE "lines" SET code = upper(code) WHERE n = 2');
    await copy.rows('UPDATE "lines" SET n = NULL WHERE n = 3');
    const report = await check({ repair: true });
    assert.deepEqual(countsOf(report), { lines: [2, 2, 1] });
    assertVerdict(report, 'repaired');
    assert.deepEqual(await copy.rows('SELECT * FROM "lines" ORDER BY n'), before);
  });

  for (const kind of ['postgres', 'mysql']) {
    test(`a repair never stops the sink on a unique value in ${kind}`, async (t) => {
      const { copy, check } = await mirrored(t, ORDERS, { kind });
      await awaitRows(copy, 'SELECT count(*) FROM orders', [['100']]);
      await copy.rows('DELETE FROM orders WHERE id = 1');
      // Row 1 needs the value of row 2, and row 2 that of an extra row. Rows 3 and 4 need each other's.
      await copy.rows('UPDATE orders SET n = CASE id WHEN 2 THEN 1 WHEN 3 THEN 4 WHEN 4 THEN 3 ELSE n END');
      await copy.rows('INSERT INTO orders (id, n) VALUES (900, 2)');
      await copy.rows('ALTER TABLE orders ADD UNIQUE (n)');
      const report = await check({ repair: true });
      assertVerdict(report, 'different');
      assert.deepEqual(report.topics[0].repair, { sent: 3, remaining: 2 });
      assert.match(report.topics[0].notes.join(), /hold their unique values/);
      await copy.rows('DELETE FROM orders WHERE id = 3');
      assertVerdict(await check({ repair: true }), 'repaired');
    });
  }

  test('a repair of many rows does not undo the changes that are made to them meanwhile', async (t) => {
    const { source, copy, check } = await mirrored(t, ORDERS.replace('100', '20000'));
    await awaitRows(copy, 'SELECT count(*) FROM orders', [['20000']]);
    await copy.rows(
      'UPDATE orders SET n = 0; DELETE FROM orders WHERE id % 3 = 0; INSERT INTO orders SELECT generate_series(20001, 23000)',
    );
    const stop = await keepWriting(t, source, (n) => {
      const id = 1 + ((n * 7919) % 23000);
      return n % 3 === 0
        ? `DELETE FROM orders WHERE id = ${id}`
        : `INSERT INTO orders VALUES (${id}, ${-n}) ON CONFLICT (id) DO UPDATE SET n = ${-n}`;
    });
    assertVerdict(await check({ repair: true }), 'repaired');
    await stop();
    await awaitRows(copy, ALL, await source.rows(ALL));
  });

  test('rows that are written all the time are no differences', async (t) => {
    const { source, copy, check } = await mirrored(t, ORDERS);
    await awaitRows(copy, 'SELECT count(*) FROM orders', [['100']]);
    await keepWriting(
      t,
      source,
      (n) => `UPDATE orders SET n = ${n} WHERE id < 10; UPDATE orders SET n = ${n % 2} WHERE id = 10;
        DELETE FROM orders WHERE id > 100; INSERT INTO orders VALUES (${101 + (n % 2)})`,
    );
    for (let round = 0; round < 3; round++) assertVerdict(await check(), 'same');
  });

  test('renamed columns are followed, and a transform that changes values is named', async (t) => {
    const transforms = {
      transforms: 'unwrap,rename,mask',
      'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
      'transforms.rename.type': 'org.apache.kafka.connect.transforms.ReplaceField$Value',
      'transforms.rename.renames': 'n:amount',
      'transforms.mask.type': 'org.apache.kafka.connect.transforms.MaskField$Value',
      'transforms.mask.fields': 'note',
    };
    const { copy, check } = await mirrored(t, ORDERS, {
      sinkSettings: { ...transforms, 'collection.name.format': 'orders' },
    });
    await awaitRows(copy, 'SELECT count(*) FROM orders', [['100']]);
    const masked = await check();
    assert.deepEqual(countsOf(masked), { orders: [0, 0, 100] });
    assert.match(masked.topics[0].notes.join(), /The transform mask .*changes note/);
    await copy.rows('UPDATE orders SET amount = 0 WHERE id = 5');
    const report = await check({ ignore: ['note'], repair: true });
    assert.deepEqual(report.topics[0].different.examples, [{ key: '{"id":5}', fields: ['n'] }]);
    assertVerdict(report, 'repaired');
  });

  test('a dropped table, a dropped column and a table with no key are made whole again', async (t) => {
    const { source, copy, check } = await mirrored(
      t,
      `${ORDERS} CREATE TABLE gone (id int PRIMARY KEY); INSERT INTO gone VALUES (1), (2)`,
    );
    await awaitRows(copy, 'SELECT count(*) FROM orders, gone', [['200']]);
    await copy.rows('DROP TABLE gone; ALTER TABLE orders DROP note');
    const report = await check({ repair: true });
    assert.deepEqual(countsOf(report), { orders: [0, 0, 100], gone: [2, 0, 0] });
    assertVerdict(report, 'repaired');
    assert.deepEqual(await copy.rows(ALL), await source.rows(ALL));

    const keyless = await mirrored(t, 'CREATE TABLE log AS SELECT n / 2 AS n FROM generate_series(1, 6) n', {
      sourceSettings: { 'skipped.operations': 'none' },
      sinkSettings: {
        'insert.mode': 'insert',
        'primary.key.mode': 'none',
        'delete.enabled': 'false',
        'truncate.enabled': 'true',
      },
    });
    await awaitRows(keyless.copy, 'SELECT count(*) FROM log', [['6']]);
    await keyless.copy.rows('DELETE FROM log WHERE n = 0; INSERT INTO log VALUES (1), (1)');
    const counted = await keyless.check({ repair: true });
    assert.deepEqual(countsOf(counted), { log: [1, 2, 0] });
    assertVerdict(counted, 'repaired');
  });

  test('a topic is repaired, with a delete for each extra key', async (t) => {
    const { name } = await startSource(t, worker, ORDERS, SCHEMALESS_JSON);
    const topic = `${name}.public.orders`;
    const [{ value }] = await awaitRecords(topic, 100);
    await writeTopic(topic, [
      ['{"id":2}', value],
      ['{"id":3}', null],
      ['{"id":900}', value],
    ]);
    const report = await verify(worker, name, { repair: true });
    assert.deepEqual(countsOf(report), { orders: [1, 1, 1] });
    assertVerdict(report, 'repaired');
    assertVerdict(await verify(worker, name), 'same');
  });

  for (const [from, to] of [
    ['mysql', 'postgres'],
    ['postgres', 'mysql'],
  ]) {
    test(`a polling source in ${from} is compared with its topic and its copy in ${to}, and both are repaired`, async (t) => {
      const [source, copy] = [await DATABASES[from](t), await DATABASES[to](t)];
      const time = from === 'mysql' ? 'datetime(3)' : 'timestamp(3)';
      await source.rows(`CREATE TABLE orders (id int PRIMARY KEY, n decimal(8,2), note varchar(20), at ${time})`);
      await source.rows(
        `INSERT INTO orders VALUES ${[1, 2, 3, 4].map((id) => `(${id}, 1.5, 'é', '2024-01-01 10:00:00.120')`)}`,
      );
      const name = await create(t, worker, source.database, {
        'connector.class': POLLING_SOURCE,
        ...configOf(source, CONFLUENT, {
          mode: 'incrementing',
          'incrementing.column.name': 'id',
          'key.enabled': 'true',
        }),
        'table.whitelist': 'orders',
        'topic.prefix': `${source.database}.`,
      });
      await awaitRecords(`${name}.orders`, 4);
      const sink = await create(t, worker, `${name}-sink`, {
        'connector.class': CONFLUENT,
        topics: `${name}.orders`,
        ...configOf(copy, CONFLUENT, { ...UPSERT, 'auto.create': 'true', 'table.name.format': 'orders' }),
      });
      assertVerdict(await verify(worker, name, { copy: sink }), 'same');

      // This mode sees neither updates nor deletes.
      await source.rows("UPDATE orders SET note = 'new' WHERE id = 1");
      await source.rows('DELETE FROM orders WHERE id = 2');
      await copy.rows('DELETE FROM orders WHERE id = 3');
      assert.deepEqual(countsOf(await verify(worker, name)), { orders: [0, 1, 1] });
      const report = await verify(worker, name, { copy: sink, repair: true });
      assert.deepEqual(countsOf(report), { orders: [1, 1, 1] });
      assertVerdict(report, 'repaired');
      assert.deepEqual(await copy.rows('SELECT id, note FROM orders ORDER BY id'), [
        ['1', 'new'],
        ['3', 'é'],
        ['4', 'é'],
      ]);
      assertVerdict(await verify(worker, name), 'same');
    });
  }
});
