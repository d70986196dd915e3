import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setUp } from '../support.js';
import {
  assertMirrors,
  capturing,
  eventsOf,
  mend,
  ORDERS,
  replayTopic,
  settle,
  TOGETHER,
  topics,
  writes,
} from './support.js';

const FIVE = "INSERT INTO orders (id, v) SELECT g, 'v' || g FROM generate_series(1, 5) g;";
const FULL = 'ALTER TABLE orders REPLICA IDENTITY FULL;';
const keyColumns = (source) => Object.keys(eventsOf(source, 'orders').at(-1).key ?? {});

describe('a key identifies one row', TOGETHER, () => {
  const TWINS = "INSERT INTO orders VALUES (1, 'twin')";
  const NO_KEYS = [
    ['a deferrable primary key', '(id int PRIMARY KEY DEFERRABLE, v text);', 'UPDATE orders SET id = id + 1'],
    [
      'a deferrable primary key and FULL identity',
      `(id int PRIMARY KEY DEFERRABLE, v text); ${FULL}`,
      'UPDATE orders SET id = id + 1',
    ],
    [
      'a deferred unique constraint',
      '(id int NOT NULL UNIQUE INITIALLY DEFERRED, v text);',
      'UPDATE orders SET id = 6 - id',
    ],
    ['a unique column that may be NULL', '(id int UNIQUE, v text);', 'UPDATE orders SET id = NULL WHERE id > 2'],
    [
      'a partial unique index',
      "(id int NOT NULL, v text); CREATE UNIQUE INDEX ON orders (id) WHERE v <> 'twin';",
      TWINS,
    ],
    [
      'a unique index with an expression',
      '(id int NOT NULL, v text); CREATE UNIQUE INDEX ON orders (id, lower(v));',
      TWINS,
    ],
    ['equal rows', '(id int, v text);', "INSERT INTO orders TABLE orders; DELETE FROM orders WHERE ctid = '(0,1)'"],
  ];
  for (const [what, definition, sql] of NO_KEYS) {
    test(`so a table with ${what} has none`, async (t) => {
      const { db, source } = await capturing(t, `CREATE TABLE orders ${definition} ${FIVE}`);
      await db.query(sql);
      await assertMirrors(db, source, 'orders');
      assert.deepEqual(keyColumns(source), []);
    });
  }

  test('so a unique index whose build failed is none', async (t) => {
    const { db, source } = await setUp(t, `CREATE TABLE orders (id int NOT NULL, v text); ${FIVE + TWINS}`);
    await assert.rejects(db.query('CREATE UNIQUE INDEX CONCURRENTLY ON orders (id)'), /could not create unique index/);
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  const KEYS = [
    ['a unique column', '(id int NOT NULL UNIQUE, v text);', ['id']],
    ['a primary key that includes another column', '(id int, v text, PRIMARY KEY (id) INCLUDE (v));', ['id']],
    [
      'a unique column beside a deferrable primary key',
      '(id int PRIMARY KEY DEFERRABLE, v text NOT NULL UNIQUE);',
      ['v'],
    ],
    [
      'an identity other than its primary key',
      '(id int PRIMARY KEY, v text NOT NULL UNIQUE); ALTER TABLE orders REPLICA IDENTITY USING INDEX orders_v_key;',
      ['v'],
    ],
  ];
  for (const [what, definition, key] of KEYS) {
    test(`in a table with ${what}`, async (t) => {
      const { db, source } = await capturing(t, `CREATE TABLE orders ${definition} ${FIVE}`);
      await db.query(
        "UPDATE orders SET id = 9 WHERE id = 1; UPDATE orders SET v = 'z' WHERE id = 2; DELETE FROM orders WHERE id = 3",
      );
      await assertMirrors(db, source, 'orders');
      assert.deepEqual(keyColumns(source), key);
    });
  }

  const CLOSE_KEYS = [
    ['timestamp', "'2020-01-01 00:00:00.000001'", "'2020-01-01 00:00:00.000002'"],
    ['timetz', "'12:00+01'", "'11:00+00'"],
    ['numeric', "'0.10000000000000000001'", "'0.10000000000000000002'"],
  ];
  for (const [type, one, other] of CLOSE_KEYS) {
    test(`also where two values of the type ${type} are nearly the same`, async (t) => {
      const { db, source } = await capturing(
        t,
        `CREATE TABLE orders (id ${type} PRIMARY KEY, v text); INSERT INTO orders VALUES (${one}, 'a'), (${other}, 'b')`,
      );
      await assertMirrors(db, source, { orders: 'SELECT v FROM orders' });
    });
  }

  test('and intervals that would share one fail the task, until they are sent as text', async (t) => {
    const { db, source } = await setUp(
      t,
      "CREATE TABLE orders (id interval PRIMARY KEY, v text); INSERT INTO orders VALUES ('1 month', 'a'), ('30 days 10:30', 'b')",
    );
    await source.start();
    assert.match((await source.failure()).message, /public\.orders\.id .*Set interval\.handling\.mode=string/);
    await source.restart({ 'interval.handling.mode': 'string' });
    await assertMirrors(db, source, { orders: 'SELECT v FROM orders' });
  });

  test('also when an update only respells it', async (t) => {
    const { db, source } = await capturing(
      t,
      "CREATE EXTENSION citext; CREATE TABLE orders (id citext PRIMARY KEY, v text); INSERT INTO orders VALUES ('a', 'a')",
    );
    await db.query("UPDATE orders SET id = 'A'");
    await assertMirrors(db, source, 'orders');
  });

  const REKEYINGS = [
    [
      'another primary key',
      ORDERS,
      "ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, v); INSERT INTO orders VALUES (1, 'twin')",
      ['id', 'v'],
    ],
    [
      'its first primary key',
      `CREATE TABLE orders (id int, v text); ${FIVE}`,
      'ALTER TABLE orders ADD PRIMARY KEY (id)',
      ['id'],
    ],
    [
      'NULLs in its unique column',
      `CREATE TABLE orders (id int NOT NULL UNIQUE, v text); ${FIVE}`,
      'ALTER TABLE orders ALTER id DROP NOT NULL; UPDATE orders SET id = NULL WHERE id > 3',
      [],
    ],
  ];
  for (const [what, sql, ddl, key] of REKEYINGS) {
    test(`after the table gets ${what}`, async (t) => {
      const { db, source } = await capturing(t, sql);
      await db.query(`UPDATE orders SET v = 'before' WHERE id = 1; ${ddl}; DELETE FROM orders WHERE id = 2`);
      await assertMirrors(db, source, 'orders');
      assert.deepEqual(keyColumns(source), key);
    });
  }

  test('and a chosen one that deletes would lack is refused', async (t) => {
    const { db, source } = await setUp(t, ORDERS, { 'message.key.columns': 'public.orders:v' });
    await mend(db, source, /column v of public\.orders .*deletes come without it/);
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(keyColumns(source), ['v']);
  });

  test('after the config chooses another', async (t) => {
    const { db, source } = await capturing(t, ORDERS + FULL);
    await source.stop();
    await db.query(writes('orders'));
    await source.start({ 'message.key.columns': 'public.orders:v' });
    await assertMirrors(db, source, 'orders');
    assert.deepEqual(keyColumns(source), ['v']);
  });
});

describe('a topic holds one table', TOGETHER, () => {
  const create = (name) =>
    `CREATE TABLE ${name} (id int PRIMARY KEY, v text); INSERT INTO ${name} VALUES (1, $$${name}$$);`;

  /** Each table's one row holds its name. Resolves to their topics, in the same order. */
  function assertApart(db, source, names) {
    return settle(db, source, () => {
      const contents = topics(source).map((topic) => [topic, replayTopic(source.records, topic, ['v'])]);
      assert.deepEqual(contents.flatMap(([, rows]) => rows.map(({ v }) => v)).sort(), names.toSorted());
      // Kafka takes a dot and an underscore for the same.
      assert.equal(new Set(contents.map(([topic]) => topic.replaceAll('.', '_'))).size, names.length);
      for (const [topic] of contents) assert.match(topic, /^[\w.-]{1,249}$/);
      return names.map((name) => contents.find(([, [{ v }]]) => v === name)[0]);
    });
  }

  const RIVALS = [
    ['letters that Kafka forbids', ['заказы', 'товары'], {}],
    ['a space, a dot and an underscore', ['"a b"', '"a.b"', 'a_b'], {}],
    ['where the schema ends', ['a.b_c', 'a_b.c', '"a.b".c', 'a."b.c"'], {}],
    ['what is past the longest name', ['long_enough_one', 'long_enough_two'], { 'topic.prefix': 'p'.repeat(232) }],
  ];
  for (const [what, names, config] of RIVALS) {
    test(`where names differ only in ${what}`, async (t) => {
      const sql = `CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE SCHEMA "a.b"; ${names.map(create).join('')}`;
      const { db, source } = await capturing(t, sql, config);
      const first = await assertApart(db, source, names);
      await source.restart();
      await db.query(names.map((name) => `UPDATE ${name} SET id = 2;`).join(''));
      assert.deepEqual(await assertApart(db, source, names), first);
    });
  }

  test('and the one that is spelled like it keeps the usual name', async (t) => {
    const names = ['"a b"', 'a_b'];
    const { db, source } = await capturing(t, names.map(create).join(''));
    assert.equal((await assertApart(db, source, names))[1], 'test.public.a_b');
  });

  test('and stays with it when a rival comes, and is not passed on when it goes', async (t) => {
    const { db, source } = await capturing(t, create('"a b"'));
    await db.query(create('a_b'));
    assert.equal((await assertApart(db, source, ['"a b"', 'a_b']))[0], 'test.public.a_b');
    await db.query('DROP TABLE "a b"');
    await source.restart();
    await db.query(`${create('"a+b"')} UPDATE a_b SET id = 2`);
    await assertApart(db, source, ['"a b"', 'a_b', '"a+b"']);
  });

  test('also where a column of each is sent again', async (t) => {
    const names = ['"a.b".c', 'a."b.c"'];
    const { db, source } = await capturing(t, `CREATE SCHEMA a; CREATE SCHEMA "a.b"; ${names.map(create).join('')}`);
    const both = await assertApart(db, source, names);
    await db.query(names.map((name) => `ALTER TABLE ${name} ADD n int DEFAULT 7;`).join(''));
    await settle(db, source, () => {
      assert.deepEqual(
        both.map((topic) => replayTopic(source.records, topic, ['n'])),
        [[{ n: 7 }], [{ n: 7 }]],
      );
    });
  });
});

test('a setting that encodes a key differently leaves no rows under the old keys', async (t) => {
  const { source } = await capturing(
    t,
    'CREATE TABLE rates (id numeric(4,1) PRIMARY KEY); INSERT INTO rates VALUES (1.5)',
  );
  await source.restart({ 'decimal.handling.mode': 'string' });
  await source.until(() => eventsOf(source, 'rates').length === 3);
  const events = eventsOf(source, 'rates').map(({ key, value }) => [value.op, key?.id]);
  assert.deepEqual(events, [
    ['r', 'Dw=='],
    ['t', undefined],
    ['r', '1.5'],
  ]);
});
