import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { describe, test } from 'node:test';
import { inspect } from 'node:util';
import { inflateRawSync } from 'node:zlib';
import { interrupt, ORDER } from '../snapshot/support.js';
import { createSource, setUp } from '../support.js';
import {
  assertMirrors,
  assertRefused,
  eventsOf,
  large,
  MODE,
  mend,
  run,
  settle,
  TABLES,
  TOGETHER,
  useRole,
} from './support.js';

const MASK = 'column.mask.with.8.chars';
const HASH = 'column.mask.hash.v2.SHA-256.with.salt.pepper';
const TRUNCATE = 'column.truncate.to.3.chars';
const EXCLUDE = 'column.exclude.list';
const EMAIL = 'public.people.email';
const PEOPLE = `CREATE TABLE people (id int PRIMARY KEY, email text, v text);
  INSERT INTO people VALUES (1, 'secret1'), (2, 'secret2');`;
const WRITES = `INSERT INTO people (id, email) VALUES (3, 'secret3'); UPDATE people SET email = 'secret4' WHERE id = 1;
  UPDATE people SET id = 5 WHERE id = 3; DELETE FROM people WHERE id = 2;`;
const STARS = { people: "SELECT id, '********' AS email FROM people" };
const IDS = { people: 'SELECT id FROM people' };
const hashed = (text) => createHash('sha256').update(`pepper${text}`).digest('hex');

/** Also keeps each record as it is sent with its schema, and the task's report at that time. */
async function watched(t, sql, config) {
  const { db, source } = await setUp(t, sql, config);
  const { encode } = source;
  const { encode: withSchemas } = createSource(t, db, {}, { converter: { 'schemas.enable': 'true' } });
  Object.assign(source, { texts: [], reports: [] });
  source.encode = (record) => {
    const { keyText, valueText } = withSchemas(record);
    source.texts.push(keyText, valueText);
    source.reports.push(JSON.stringify(source.task.report()));
    return encode(record);
  };
  return { db, source };
}

function assertNowhere(source, pattern = /secret/i) {
  const states = source.batches.flatMap(({ offset }) => offset?.penstock_tables ?? []);
  const places = {
    records: source.texts,
    headers: source.records.map(({ headers }) => headers),
    offsets: source.batches.map(({ offsets }) => offsets),
    states: [...new Set(states)].map((text) => inflateRawSync(Buffer.from(text.slice(3), 'base64')).toString()),
    reports: source.reports,
    log: source.log.entries,
    errors: [source.error, source.retried],
  };
  for (const [place, contents] of Object.entries(places)) {
    const text = inspect(contents, { depth: null, maxArrayLength: null, maxStringLength: null });
    const at = text.search(pattern);
    assert.ok(at < 0, `The ${place} give it away: ${text.slice(Math.max(0, at - 150), at + 50)}`);
  }
}

async function watching(t, sql, config) {
  const { db, source } = await watched(t, sql, config);
  await run(db, source);
  return { db, source };
}

describe('a hidden column', TOGETHER, () => {
  /** Numbers are chosen so that no position or time in a record is likely to contain them. */
  const TYPES = [
    ['text', 'secret'],
    ['varchar(70)', 'secret'],
    ['citext', 'secret'],
    ['name', 'secret'],
    ['address', 'secret'],
    ['label', 'secret'],
    ['label[]', '{secret}'],
    ['pair', '(secret,1)'],
    ['text[]', '{secret}'],
    ['json', '{"a": "secret"}'],
    ['jsonb', '{"a": "secret"}'],
    ['xml', '<a>secret</a>'],
    ['hstore', 'a=>secret'],
    ['ltree', 'a.secret'],
    ['tsvector', 'secret'],
    ['bytea', 'secret'],
    ['uuid', '5ec2e700-0000-0000-0000-000000000000'],
    ['inet', '192.0.2.77'],
    ['int8', '7070707070707'],
    ['numeric(20, 2)', '7070707070707.07'],
    ['float8', '7070707070707'],
    ['money', '7070707070707'],
    ['int8range', '[7070707070707,)'],
    ['point', '(7070707070707,1)'],
    ['bool', 'true'],
    ['bit(3)', '101'],
    ['date', '1977-07-07'],
    ['timestamptz', '1977-07-07 07:07Z'],
    ['interval', '7 days'],
  ];
  const TELLTALES = /secret|c2VjcmV0|736563726574|5ec2e700|192\.0\.2\.77|7070707070707|1977-07/;
  const RULES = [
    [MASK, (value) => assert.equal(value, '********')],
    [HASH, (value) => assert.match(value, /^[0-9a-f]{64}$/)],
    [EXCLUDE, (value) => assert.equal(value, undefined)],
  ];
  for (const [key, check] of RULES) {
    test(`of any type shows neither its value nor its default under ${key}`, async (t) => {
      const columns = TYPES.map(([type, value], index) => `c${index} ${type} NOT NULL DEFAULT '${value}'`);
      const { db, source } = await watching(
        t,
        `CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE TYPE label AS ENUM ('secret');
         CREATE DOMAIN address AS text DEFAULT 'secret'; CREATE TYPE pair AS (a text, b int);
         CREATE TABLE people (id int PRIMARY KEY, ${columns}); ALTER TABLE people REPLICA IDENTITY FULL;
         INSERT INTO people VALUES (1)`,
        { [key]: 'public\\.people\\.c\\d+', 'column.propagate.source.type': '.*', 'column.truncate.to.99.chars': '.*' },
      );
      await db.query(
        'INSERT INTO people VALUES (2); UPDATE people SET id = id WHERE id = 2; DELETE FROM people WHERE id = 1',
      );
      await assertMirrors(db, source, IDS);
      const rows = eventsOf(source, 'people').flatMap(({ value }) => [value.before ?? [], value.after ?? []].flat());
      assert.equal(rows.length, 5);
      for (const row of rows) for (const index of TYPES.keys()) check(row[`c${index}`]);
      assertNowhere(source, TELLTALES);
    });
  }

  const PARTITIONED = `CREATE TABLE people (id int PRIMARY KEY, email text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF people FOR VALUES FROM (0) TO (10); INSERT INTO people VALUES (1, 'secret1'), (2, 'secret2');`;
  const FAMILIES = [
    ['excluded in the root', { [EXCLUDE]: EMAIL }],
    ['masked in the root', { [MASK]: EMAIL }],
    ['masked in one partition', { [MASK]: 'public.low.email' }],
    [
      'excluded in a root whose partitions have their own topics',
      { [EXCLUDE]: EMAIL, 'publish.via.partition.root': 'false' },
    ],
    ['masked in a root that is not itself captured', { [MASK]: EMAIL, [TABLES]: 'public.low,public.rest' }],
  ];
  for (const [what, config] of FAMILIES) {
    test(`that is ${what} is hidden in every partition, also a later one`, async (t) => {
      const { db, source } = await watching(t, PARTITIONED, config);
      await db.query(
        `${WRITES} CREATE TABLE rest PARTITION OF people DEFAULT; INSERT INTO people VALUES (11, 'secret11')`,
      );
      await source.until(() => source.records.some(({ key }) => key?.id === 11));
      await db.query("UPDATE people SET email = 'secret12'");
      await settle(db, source);
      assertNowhere(source);
    });
  }

  test('stays hidden in a partition that is detached and becomes a table of its own', async (t) => {
    const { db, source } = await watching(t, PARTITIONED, { [MASK]: EMAIL });
    await db.query('ALTER TABLE people DETACH PARTITION low');
    await source.until(() => eventsOf(source, 'low').length === 2).catch((error) => assert.equal(error, source.error));
    assertNowhere(source);
  });

  test('is hidden in the tables that inherit it', async (t) => {
    const sql = `${PEOPLE} CREATE TABLE staff () INHERITS (people); INSERT INTO staff VALUES (7, 'secret7')`;
    const { db, source } = await watching(t, sql, { [MASK]: EMAIL });
    await db.query("UPDATE staff SET email = 'secret8'");
    await assertMirrors(db, source, { staff: "SELECT id, '********' AS email FROM staff" });
    assertNowhere(source);
  });

  test('stays hidden through a swap of its table', async (t) => {
    const { db, source } = await watching(t, PEOPLE, { [MASK]: EMAIL, [MODE]: 'all_tables' });
    await db.query(`CREATE TABLE next (LIKE people INCLUDING ALL); INSERT INTO next TABLE people; ${WRITES}
      DROP TABLE people; ALTER TABLE next RENAME TO people`);
    await assertMirrors(db, source, STARS);
    assertNowhere(source);
  });

  test('is not given away by a generated column', async (t) => {
    const sql = `${PEOPLE} ALTER TABLE people ADD loud text GENERATED ALWAYS AS (upper(email)) STORED`;
    const { db, source } = await watched(t, sql, { [MASK]: EMAIL });
    await mend(db, source, /public\.people\.loud would give away email/);
    await db.query(WRITES);
    await assertMirrors(db, source, STARS);
    assertNowhere(source);
  });

  test('has the same hash when its large value is read from the table', async (t) => {
    const { db, source } = await watching(t, `${PEOPLE} UPDATE people SET email = 'secret' || ${large('a')}`, {
      [HASH]: EMAIL,
    });
    await db.query("UPDATE people SET v = 'z' WHERE id = 1; UPDATE people SET id = 5 WHERE id = 2");
    await assertMirrors(db, source, {
      people: "SELECT id, encode(sha256(('pepper' || email)::bytea), 'hex') AS email FROM people",
    });
    assertNowhere(source, /secret|pepper/);
  });

  test('is not quoted when its row fails the task', async (t) => {
    const { db, source } = await watching(t, `${PEOPLE} ALTER TABLE people ADD price numeric(10, 2)`, {
      [MASK]: EMAIL,
    });
    await db.query("UPDATE people SET price = 'NaN'");
    assert.match((await source.failure()).message, /public\.people\.price/);
    assertNowhere(source);
  });

  test('need not be readable if it is excluded', async (t) => {
    const sql = `${PEOPLE} CREATE PUBLICATION dbz_publication FOR TABLE people; GRANT SELECT (id, v) ON people TO PUBLIC`;
    const { db, source } = await watched(t, sql, { [EXCLUDE]: EMAIL });
    await useRole(t, db, source);
    await run(db, source);
    await db.query(WRITES);
    await assertMirrors(db, source, IDS);
    assertNowhere(source);
  });
});

describe('a hidden key', TOGETHER, () => {
  const keyed = (constraint) => `CREATE TABLE people (id int, email varchar(8) ${constraint});
    INSERT INTO people VALUES (1, 'secret1'), (2, 'secret2');`;

  for (const [key, mirror] of [
    [MASK, STARS],
    [EXCLUDE, IDS],
  ]) {
    test(`is not used if it is a unique column under ${key}`, async (t) => {
      const { db, source } = await watching(t, keyed('NOT NULL UNIQUE'), { [key]: EMAIL });
      await db.query(WRITES);
      await assertMirrors(db, source, mirror);
      assertNowhere(source);
    });

    test(`is refused if it is the primary key under ${key}, until deletes carry whole rows`, async (t) => {
      const { db, source } = await watched(t, keyed('PRIMARY KEY'), { [key]: EMAIL });
      await mend(db, source, /key column email of public\.people is masked or excluded/);
      await db.query(WRITES);
      await assertMirrors(db, source, mirror);
      assertNowhere(source);
    });
  }

  test('is its whole hash in keys, tombstones and the headers of a change of key', async (t) => {
    const { db, source } = await watching(t, keyed('PRIMARY KEY'), { [HASH]: EMAIL });
    await db.query(WRITES);
    await assertMirrors(db, source, IDS);
    const moved = eventsOf(source, 'people').find(({ headers }) => headers['__debezium.oldkey']);
    assert.deepEqual(moved.key, { email: hashed('secret4') });
    assert.ok(moved.headers['__debezium.oldkey'].includes(hashed('secret1')));
    assertNowhere(source);
  });

  test('leaves no rows under their old hashes when the salt changes', async (t) => {
    const { db, source } = await watching(t, keyed('PRIMARY KEY'), { [HASH]: EMAIL });
    delete source.config[HASH];
    await source.restart({ [HASH.replace('pepper', 'paprika')]: EMAIL });
    await db.query(WRITES);
    await assertMirrors(db, source, IDS);
  });

  const MANY = `CREATE TABLE people (id int, email text PRIMARY KEY, pad text); ALTER TABLE people REPLICA IDENTITY FULL;
    INSERT INTO people SELECT g, 'secret' || g, repeat('x', 1900) FROM generate_series(1, 300) g;`;

  for (const [what, config] of [
    ['a sorted', { [ORDER]: 'id' }],
    ['an unsorted', {}],
  ]) {
    test(`is not in the position of ${what} snapshot, which still resumes`, async (t) => {
      const { db, source } = await watched(t, MANY, { [HASH]: EMAIL, ...config });
      source.contextExtras = { exactlyOnce: true };
      await interrupt(source, 100);
      await db.query('UPDATE people SET id = -id WHERE id IN (1, 300); DELETE FROM people WHERE id IN (2, 299)');
      await source.start();
      await assertMirrors(db, source, IDS);
      assertNowhere(source);
    });
  }

  const NOTIFYING = {
    'notification.enabled.channels': 'sink,log',
    'notification.sink.topic.name': 'notes',
    'incremental.snapshot.chunk.size': '50',
  };

  test('is not in the position or the notifications of a table that is sent again', async (t) => {
    const { db, source } = await watching(t, MANY, { [HASH]: EMAIL, ...NOTIFYING });
    await db.query('ALTER TABLE people ADD n int DEFAULT 7');
    await assertMirrors(db, source, { people: 'SELECT id, n FROM people' });
    assertNowhere(source);
  });

  test('is not in those of an incremental snapshot', async (t) => {
    const sql = `${MANY} CREATE TABLE signals (id text PRIMARY KEY, type text, data text)`;
    const { db, source } = await watching(t, sql, {
      [HASH]: EMAIL,
      ...NOTIFYING,
      'signal.data.collection': 'public.signals',
    });
    await db.query(`INSERT INTO signals VALUES ('s', 'execute-snapshot', '{"data-collections": ["public.people"]}')`);
    await source.until(() => eventsOf(source, 'people').length >= 600);
    await assertMirrors(db, source, IDS);
    assertNowhere(source);
  });

  test('cannot be chosen as the key or as an order column', async (t) => {
    const { db } = await setUp(t, PEOPLE);
    for (const key of [MASK, EXCLUDE]) {
      const source = createSource(t, db, { [key]: EMAIL, 'message.key.columns': 'public.people:email' });
      await assertRefused(db, source, /email of public\.people is in message\.key\.columns, and is masked or excluded/);
    }
    for (const key of [MASK, HASH, EXCLUDE]) {
      await assertRefused(
        db,
        createSource(t, db, { [key]: EMAIL, [ORDER]: 'email' }),
        /"email" for table public\.people/,
      );
    }
  });
});

describe('a rule for a column that does not exist', TOGETHER, () => {
  test('is refused with the name that was meant, and without its salt', async (t) => {
    const { db } = await setUp(t, PEOPLE);
    for (const key of [MASK, HASH, TRUNCATE, EXCLUDE]) {
      const source = createSource(t, db, { [key]: 'public.people.emial' });
      const messages = await assertRefused(db, source, /public\.people\.emial .*does not exist.*public\.people\.email/);
      assert.doesNotMatch(messages.join(), /pepper/);
    }
  });

  test('is refused whichever part of the name is wrong or missing', async (t) => {
    const { source } = await setUp(t, PEOPLE);
    for (const name of [
      'email',
      'people.email',
      'public.peple.email',
      'pubic.people.email',
      'public\\.people\\.emial',
      'public.people',
      `${EMAIL},public.people.w`,
    ]) {
      assert.match((await source.validate({ [MASK]: name }))[0]?.message ?? name, /does not exist/);
    }
  });

  test('may be a wildcard, which hides the column from the moment that it comes', async (t) => {
    const { db, source } = await watching(t, PEOPLE.replaceAll('secret', 'open'), { [MASK]: '.*\\.phone' });
    await db.query(`ALTER TABLE people ADD phone text DEFAULT 'secret'; INSERT INTO people (id, phone) VALUES (3, 'secret3');
      CREATE TABLE staff AS TABLE people`);
    const masked = (name) => ({ [name]: `SELECT id, '********' AS phone FROM ${name}` });
    await assertMirrors(db, source, masked('people'), masked('staff'));
    assertNowhere(source);
  });

  const RENAMES = [
    ['the column is', "ALTER TABLE people RENAME email TO mail; INSERT INTO people VALUES (3, 'secret3')"],
    ['its table is', "ALTER TABLE people RENAME TO staff; INSERT INTO staff VALUES (3, 'secret3')"],
  ];
  for (const [what, sql] of RENAMES) {
    test(`fails the task when ${what} renamed, before anything is sent in clear`, async (t) => {
      const { db, source } = await watching(t, PEOPLE, { [MASK]: EMAIL });
      await db.query(sql);
      assert.match((await source.failure()).message, /public\.people\.email .*does not exist/);
      assertNowhere(source);
    });
  }

  test('keeps a column truncated when a migration renames it and adds another in its place', async (t) => {
    const { db, source } = await watching(t, PEOPLE, { [TRUNCATE]: EMAIL });
    await db.query(
      "ALTER TABLE people RENAME email TO old_email; ALTER TABLE people ADD email text; UPDATE people SET v = 'z'",
    );
    await assertMirrors(db, source, { people: "SELECT id, 'sec' AS old_email, v FROM people" });
    assertNowhere(source);
  });

  test('lets the task go on under the new name, with the earlier changes hidden too', async (t) => {
    const { db, source } = await watching(t, PEOPLE, { [MASK]: EMAIL });
    await source.stop();
    await db.query(`${WRITES} ALTER TABLE people RENAME email TO mail`);
    await source.start({ [MASK]: 'public.people.mail' });
    await assertMirrors(db, source, { people: "SELECT id, '********' AS mail FROM people" });
    assertNowhere(source);
  });

  test('can be removed once the column is dropped, and its earlier changes stay hidden', async (t) => {
    const { db, source } = await watching(t, PEOPLE, { [EXCLUDE]: EMAIL });
    await source.stop();
    await db.query(`${WRITES} ALTER TABLE people DROP email`);
    await mend(db, source, /public\.people\.email .*does not exist/);
    await assertMirrors(db, source, 'people');
    assertNowhere(source);
  });

  test('leaks nothing when the column has another name only for a while', async (t) => {
    const { db, source } = await watching(t, PEOPLE, { [MASK]: EMAIL });
    await source.stop();
    await db.query(
      "ALTER TABLE people RENAME email TO mail; INSERT INTO people VALUES (3, 'secret3'); ALTER TABLE people RENAME mail TO email",
    );
    await source.start();
    await assertMirrors(db, source, STARS);
    assertNowhere(source);
  });

  test('leaks nothing when a migration renames the column and adds another in its place', async (t) => {
    const { db, source } = await watching(t, PEOPLE, { [MASK]: EMAIL });
    await db.query('ALTER TABLE people RENAME email TO old_email; ALTER TABLE people ADD email text');
    await db.query("UPDATE people SET v = 'z'");
    await settle(db, source).catch((error) => assert.equal(error, source.error));
    assertNowhere(source);
  });
});
