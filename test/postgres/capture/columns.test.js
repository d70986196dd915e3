import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ownServer } from '../stream/helpers.js';
import { setUp } from '../support.js';
import {
  applyRemedies,
  assertMirrors,
  capturing,
  eventsOf,
  large,
  MODE,
  mend,
  ORDERS,
  opsOf,
  run,
  settle,
  TOGETHER,
  useRole,
  wideTable,
  writes,
} from './support.js';

const GENERATED = `
  CREATE TABLE orders (id int PRIMARY KEY, v text, loud text GENERATED ALWAYS AS (upper(v)) STORED, n int);
  INSERT INTO orders (id, v) VALUES (1, 'a'), (2, 'b');`;
const FULL = 'ALTER TABLE orders REPLICA IDENTITY FULL;';
const KEYLESS = 'ALTER TABLE orders DROP CONSTRAINT orders_pkey;';

function generatedColumnTests(options) {
  const TABLES = [
    ['the default identity', '', {}],
    ['FULL identity', FULL, {}],
    ['no key', KEYLESS, {}],
    ['FULL identity, in a publication for all tables', FULL, { [MODE]: 'all_tables' }],
  ];
  for (const [what, sql, config] of TABLES) {
    test(`are in every record of a table with ${what}, which can still be updated`, async (t) => {
      const { db, source } = await capturing(t, GENERATED + sql, config, options());
      await db.query(
        `${writes('orders')} UPDATE orders SET v = NULL WHERE id = 3; UPDATE orders SET id = 4 WHERE id = 1`,
      );
      await assertMirrors(db, source, 'orders');
      for (const { value } of eventsOf(source, 'orders').filter(({ value }) => value.after)) {
        assert.equal(value.after.loud, value.after.v?.toUpperCase() ?? null);
      }
    });
  }

  test('survive an update that leaves their large input alone', async (t) => {
    const { db, source } = await capturing(t, `${GENERATED} UPDATE orders SET v = ${large('a')}`, {}, options());
    await db.query('UPDATE orders SET n = 1 WHERE id = 1; UPDATE orders SET id = 5 WHERE id = 2');
    await assertMirrors(db, source, 'orders');
  });

  test('survive an update that leaves their large input alone, in a table without a key', async (t) => {
    const sql = `${GENERATED} ${KEYLESS} UPDATE orders SET v = ${large('a')}`;
    const { db, source } = await capturing(t, sql, {}, options());
    await db.query('UPDATE orders SET n = 1 WHERE id = 1');
    await assertMirrors(db, source, 'orders');
  });

  test("are rounded to the column's type", async (t) => {
    const sql = `CREATE TABLE orders (id int PRIMARY KEY, third numeric(6, 2) GENERATED ALWAYS AS (id / 3.0) STORED,
      half int GENERATED ALWAYS AS (id / 2.0) STORED, padded char(4) GENERATED ALWAYS AS (id::text) STORED)`;
    const { db, source } = await capturing(t, sql, { 'decimal.handling.mode': 'string' }, options());
    await db.query('INSERT INTO orders VALUES (1), (5)');
    await assertMirrors(db, source, 'orders');
  });

  test('can be the primary key', async (t) => {
    const sql = `CREATE TABLE orders (id int, v text, code int GENERATED ALWAYS AS (id * 2) STORED PRIMARY KEY);
      INSERT INTO orders VALUES (1, 'a'), (2, 'b')`;
    const { db, source } = await setUp(t, sql, {}, options());
    await applyRemedies(
      db,
      source,
      (await source.validate()).map(({ message }) => message),
    );
    await run(db, source);
    await db.query(`${writes('orders')} UPDATE orders SET id = 4 WHERE id = 3`);
    await assertMirrors(db, source, 'orders');
  });

  test('reach the old rows when one is added, and stay when it becomes a plain one', async (t) => {
    const { db, source } = await capturing(t, ORDERS + FULL, {}, options());
    await db.query('ALTER TABLE orders ADD twice int GENERATED ALWAYS AS (id * 2) STORED');
    await db.query("UPDATE orders SET v = 'z' WHERE id = 1");
    await assertMirrors(db, source, 'orders');
    await source.stop();
    await db.query('INSERT INTO orders VALUES (8)');
    await db.query('ALTER TABLE orders ALTER twice DROP EXPRESSION');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });
}

describe('generated columns', TOGETHER, () => generatedColumnTests(() => ({})));

describe('generated columns on Postgres 18', TOGETHER, () => {
  const server = ownServer({ version: 18 });
  const options = () => ({ url: server.url });
  const VIRTUAL = GENERATED.replace('STORED', 'VIRTUAL');
  generatedColumnTests(options);

  test('that are virtual are sent too', async (t) => {
    const { db, source } = await capturing(t, VIRTUAL, {}, options());
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'orders');
  });

  test('follow a new expression', async (t) => {
    const { db, source } = await capturing(t, GENERATED, {}, options());
    await db.query("ALTER TABLE orders ALTER loud SET EXPRESSION AS (v || '!')");
    await assertMirrors(db, source, 'orders');
  });

  test('that are virtual are refused under FULL identity, where publishing would stop updates', async (t) => {
    const { db, source } = await setUp(t, VIRTUAL + FULL, {}, options());
    await mend(db, source, /public\.orders has the virtual generated column loud/);
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'orders');
  });

  test("are sent from someone else's publication that leaves them out", async (t) => {
    const { db, source } = await capturing(
      t,
      `${GENERATED} CREATE PUBLICATION dbz_publication FOR TABLE orders`,
      {},
      options(),
    );
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'orders');
  });

  test("do not stop updates after the remedy for a table that someone else's publication lacks", async (t) => {
    const sql = `${GENERATED + FULL} CREATE PUBLICATION dbz_publication`;
    const { db, source } = await setUp(t, sql, { 'table.include.list': 'public.orders' }, options());
    await mend(db, source, /does not send the changes of public\.orders/);
    await db.query(writes('orders'));
    await assertMirrors(db, source, 'orders');
  });
});

describe('a large value', TOGETHER, () => {
  const LARGE = `CREATE TABLE orders (id int PRIMARY KEY, v text, body text, other text);
    INSERT INTO orders VALUES (1, 'a', ${large('a')}, ${large('b')}), (2, 'b', ${large('c')}, NULL);`;
  const HISTORIES = [
    ['an update of another column', ["UPDATE orders SET v = 'z'"]],
    ['a change of key', ['UPDATE orders SET id = id + 10']],
    ['two changes of key', ['UPDATE orders SET id = id + 10', 'UPDATE orders SET id = id + 10']],
    [
      'keys that trade places',
      [
        'UPDATE orders SET id = 9 WHERE id = 1; UPDATE orders SET id = 1 WHERE id = 2; UPDATE orders SET id = 2 WHERE id = 9',
      ],
    ],
    [
      'a change of key and then of its neighbour',
      ['UPDATE orders SET id = id + 10', `UPDATE orders SET other = ${large('d')}`],
    ],
    [
      'an update whose row is then deleted and made again',
      ["UPDATE orders SET v = 'z'", "DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (1, 'z', 'small')"],
    ],
    ['an update before a column is dropped', ["UPDATE orders SET v = 'z'", 'ALTER TABLE orders DROP other']],
    ['an update before its column is renamed', ["UPDATE orders SET v = 'z'", 'ALTER TABLE orders RENAME body TO text']],
  ];
  for (const [what, statements] of HISTORIES) {
    test(`survives ${what}`, async (t) => {
      const { db, source } = await capturing(t, LARGE);
      // The table is then ahead of every change that is read.
      await source.stop();
      for (const sql of statements) await db.query(sql);
      await source.start();
      await assertMirrors(db, source, 'orders');
    });
  }

  test('survives a change to a key that another row takes next', async (t) => {
    const { db, source } = await capturing(t, LARGE);
    await source.stop();
    await db.query('UPDATE orders SET id = 3 WHERE id = 1');
    await db.query('UPDATE orders SET id = 4 WHERE id = 3');
    await db.query('UPDATE orders SET id = 3 WHERE id = 2');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('is never paired with a version of its row that did not have it', async (t) => {
    const { db, source } = await capturing(t, LARGE);
    await source.stop();
    await db.query("UPDATE orders SET v = 'first' WHERE id = 1");
    await db.query("UPDATE orders SET v = 'second', body = 'replaced' WHERE id = 1");
    await source.start();
    await assertMirrors(db, source, 'orders');
    assert.notEqual(
      eventsOf(source, 'orders').find(({ value }) => value.after.v === 'first').value.after.body,
      'replaced',
    );
  });

  test('of any type survives an update and a change of key', async (t) => {
    const { db, source } = await capturing(
      t,
      `CREATE TYPE pair AS (a text, b int);
       CREATE TABLE orders (id int PRIMARY KEY, n int, doc jsonb, bytes bytea, words text[], numbers int[], pair pair);
       INSERT INTO orders SELECT 1, 0, to_jsonb(x), x::bytea, ARRAY[x], ARRAY(SELECT hashint4(g) FROM generate_series(1, 4000) g), (x, 1)::pair
         FROM ${large('a')} AS large (x)`,
    );
    const orders =
      "SELECT id, n, doc::text, translate(encode(bytes, 'base64'), E'\\n', '') AS bytes, words, numbers, pair::text FROM orders";
    await db.query('UPDATE orders SET n = 1');
    await assertMirrors(db, source, { orders });
    await db.query('UPDATE orders SET id = 2');
    await assertMirrors(db, source, { orders });
  });

  test('survives updates of rows whose other columns print unlike they are cast', async (t) => {
    const { db, source } = await capturing(
      t,
      `${LARGE} ALTER TABLE orders ADD yes bool DEFAULT true, ADD padded char(5) DEFAULT 'a', ADD host inet DEFAULT '10.0.0.1',
         ADD ratio float8 DEFAULT 0.1::float8 + 0.2, ADD at timestamptz DEFAULT now(), ADD doc json DEFAULT '{ "a": 1 }',
         ADD span interval DEFAULT '1 day 2 sec', ADD bytes bytea DEFAULT 'a', ADD price money DEFAULT 5`,
    );
    await db.query("UPDATE orders SET v = 'z'");
    await assertMirrors(db, source, { orders: 'SELECT id, v, body, other FROM orders' });
  });

  test('can itself be the key', async (t) => {
    const { db, source } = await capturing(
      t,
      `CREATE TABLE orders (id text PRIMARY KEY, v text, body text);
       INSERT INTO orders VALUES (left(${large('a')}, 2500), 'a', ${large('b')}), (left(${large('c')}, 2500), 'b', NULL)`,
    );
    await db.query("UPDATE orders SET v = 'z' WHERE v = 'a'; DELETE FROM orders WHERE v = 'b'");
    await assertMirrors(db, source, 'orders');
  });

  test('gives way to a placeholder that is asked for, as with Debezium', async (t) => {
    const { db, source } = await capturing(t, LARGE, { 'unavailable.value.placeholder': 'unchanged' });
    await db.query("UPDATE orders SET v = 'z' WHERE id = 1; UPDATE orders SET id = 5 WHERE id = 2");
    await assertMirrors(db, source, {
      orders: "SELECT id, 'unchanged' AS body FROM orders",
    });
  });

  test('that the role may no longer read fails the task, and is not replaced in silence', async (t) => {
    const { db, source } = await setUp(
      t,
      `${LARGE} CREATE PUBLICATION dbz_publication FOR TABLE orders; GRANT SELECT ON orders TO PUBLIC`,
    );
    await useRole(t, db, source);
    await run(db, source);
    await db.query('REVOKE SELECT ON orders FROM PUBLIC');
    await db.query('UPDATE orders SET id = 5 WHERE id = 1');
    const { message } = await source.failure();
    assert.match(message, /lacks the privilege to read public\.orders/);
    await applyRemedies(db, source, [message]);
    await source.start();
    await assertMirrors(db, source, 'orders');
  });
});

describe('the topic follows', TOGETHER, () => {
  const MOODS = "CREATE TYPE mood AS ENUM ('low', 'high'); ALTER TABLE orders ADD mood mood DEFAULT 'low';";
  const CHANGES = [
    ['a column that is added with a default', '', 'ALTER TABLE orders ADD n int DEFAULT 7'],
    [
      'a column that is added with a default which is then dropped',
      '',
      'ALTER TABLE orders ADD n int DEFAULT 7; ALTER TABLE orders ALTER n DROP DEFAULT',
    ],
    ['a column that is added with a value for each row', '', 'ALTER TABLE orders ADD n serial'],
    ['a default that is added to a table without a key', KEYLESS, 'ALTER TABLE orders ADD n int DEFAULT 7'],
    ['a renamed column', '', 'ALTER TABLE orders RENAME v TO w'],
    ['a renamed key column', '', 'ALTER TABLE orders RENAME id TO code'],
    [
      'columns that trade names',
      "ALTER TABLE orders ADD w text DEFAULT 'w'",
      'ALTER TABLE orders RENAME v TO x; ALTER TABLE orders RENAME w TO v; ALTER TABLE orders RENAME x TO w',
    ],
    ['a column that is dropped and added again', '', 'ALTER TABLE orders DROP v; ALTER TABLE orders ADD v text'],
    [
      'a column that is dropped from a table without a key',
      `${KEYLESS} ALTER TABLE orders ADD n serial`,
      'ALTER TABLE orders DROP n',
    ],
    ['a retyped column', '', 'ALTER TABLE orders ALTER v TYPE int USING length(v)'],
    ['a retyped key column', '', "ALTER TABLE orders ALTER id TYPE text USING 'k' || id"],
    ['values that are rewritten under the same type', '', 'ALTER TABLE orders ALTER v TYPE text USING upper(v)'],
    ['keys that are rewritten under the same type', '', 'ALTER TABLE orders ALTER id TYPE int USING id + 100'],
    ['a renamed enum label', MOODS, "ALTER TYPE mood RENAME VALUE 'low' TO 'calm'"],
    [
      'enum labels that trade names',
      MOODS,
      "ALTER TYPE mood RENAME VALUE 'low' TO 'x'; ALTER TYPE mood RENAME VALUE 'high' TO 'low'; ALTER TYPE mood RENAME VALUE 'x' TO 'high'",
    ],
    [
      'a new attribute of a composite type',
      "CREATE TYPE pair AS (a int); ALTER TABLE orders ADD pair pair DEFAULT '(1)'",
      'ALTER TYPE pair ADD ATTRIBUTE b int',
    ],
  ];
  for (const [what, setup, ddl] of CHANGES) {
    test(what, async (t) => {
      const { db, source } = await capturing(t, ORDERS + setup);
      await db.query(`INSERT INTO orders (id, v) VALUES (3, 'before'); ${ddl}`);
      await assertMirrors(db, source, 'orders');
    });
  }

  test('a column that was renamed and renamed back while the connector was stopped', async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await source.stop();
    await db.query(
      "ALTER TABLE orders RENAME v TO w; INSERT INTO orders VALUES (3, 'c'); ALTER TABLE orders RENAME w TO v",
    );
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  const LABEL_USES = [
    ['a column', '', "mood = 'new'"],
    ['an array', 'ALTER TABLE orders ADD moods mood[];', "moods = '{low,new}'", 'moods::text[]'],
    ['a key', 'ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, mood);', "mood = 'new'"],
  ];
  for (const [where, setup, assignment, column = 'mood'] of LABEL_USES) {
    test(`an enum label in ${where} that was added, used and renamed while the connector was stopped`, async (t) => {
      const { db, source } = await capturing(t, ORDERS + MOODS + setup);
      await source.stop();
      await db.query("ALTER TYPE mood ADD VALUE 'new'");
      await db.query(`UPDATE orders SET ${assignment} WHERE id = 1`);
      await db.query("ALTER TYPE mood RENAME VALUE 'new' TO 'newer'");
      await source.start();
      await assertMirrors(db, source, { orders: `SELECT id, ${column} FROM orders` });
    });

    test(`an enum label in ${where} that was added, used and renamed, and whose name another label then took`, async (t) => {
      const { db, source } = await capturing(t, ORDERS + MOODS + setup);
      await source.stop();
      await db.query("ALTER TYPE mood ADD VALUE 'new'");
      await db.query(`UPDATE orders SET ${assignment} WHERE id = 1`);
      await db.query("ALTER TYPE mood RENAME VALUE 'new' TO 'newer'; ALTER TYPE mood ADD VALUE 'new'");
      await source.start();
      await assertMirrors(db, source, { orders: `SELECT id, ${column} FROM orders` });
    });
  }

  test('a new column with the name that a dropped one had at the last', async (t) => {
    const { db, source } = await capturing(t, ORDERS);
    await source.stop();
    await db.query("ALTER TABLE orders RENAME v TO x; UPDATE orders SET x = 'stale'");
    await db.query('ALTER TABLE orders DROP x; ALTER TABLE orders ADD x text');
    await source.start();
    await assertMirrors(db, source, 'orders');
  });

  test('a new column, although a signal stops all snapshots meanwhile', async (t) => {
    const { db, source } = await capturing(
      t,
      `${wideTable('orders')} CREATE TABLE signals (id text PRIMARY KEY, type text, data text)`,
      { 'signal.data.collection': 'public.signals', 'incremental.snapshot.chunk.size': '20' },
    );
    source.onBatch = async ({ records }) => {
      if (!records.some(({ value }) => value?.after?.n)) return;
      source.onBatch = () => {};
      await db.query(`INSERT INTO signals VALUES ('s', 'stop-snapshot', '{"type": "incremental"}')`);
    };
    await db.query('ALTER TABLE orders ADD n int DEFAULT 7');
    await assertMirrors(db, source, 'orders');
  });

  test('a column that is no longer excluded', async (t) => {
    const { db, source } = await capturing(t, ORDERS, { 'column.exclude.list': 'public.orders.v' });
    await source.restart({ 'column.exclude.list': '' });
    await assertMirrors(db, source, 'orders');
  });

  test('DDL that changes no value without sending a row again', async (t) => {
    const { db, source } = await capturing(
      t,
      `${ORDERS} CREATE TYPE mood AS ENUM ('low'); ALTER TABLE orders ADD mood mood, ADD short varchar(5), ADD gone int`,
    );
    const HARMLESS = [
      'ALTER TABLE orders ADD n int',
      'ALTER TABLE orders ALTER n SET DEFAULT 7',
      'ALTER TABLE orders ALTER short TYPE text',
      'ALTER TABLE orders ALTER v SET NOT NULL',
      'ALTER TABLE orders DROP gone',
      'CREATE UNIQUE INDEX ON orders (id, v)',
      "ALTER TYPE mood ADD VALUE 'calm'",
      FULL,
      'VACUUM FULL orders',
    ];
    for (const ddl of HARMLESS) {
      await db.query(ddl);
      await db.query("UPDATE orders SET v = v || '+' WHERE id = 1");
      await settle(db, source);
    }
    await assertMirrors(db, source, 'orders');
    assert.equal(opsOf(source, 'orders'), `rr${'u'.repeat(HARMLESS.length)}`);
  });
});
