import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, RetriableError, schemas } from 'penstock/api';
import { uniqueName } from '../support/servers.js';
import { everySuite } from './suites/index.js';
import { postgresDatabase } from './support/databases.js';
import { newGroup } from './support/group.js';
import {
  changeEventsOf,
  debezium,
  ITEM,
  optional,
  PLACEHOLDER,
  recordsOf,
  required,
  struct,
  structSchema,
} from './support/records.js';
import { CONFLUENT, DEBEZIUM, MIRROR, startSink, UPSERT } from './support/sink.js';

const db = await postgresDatabase();
everySuite(db);

test("values take an existing table's own types, and a domain's length is checked", async (t) => {
  await db.rows(`
    CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN short AS varchar(3);
    CREATE TABLE own (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note short, moods mood[], pairs hstore,
      price money, place point, code char(3), twice int GENERATED ALWAYS AS (2 * id) STORED)`);
  const point = structSchema(
    { x: required('float64'), y: required('float64') },
    { name: 'io.debezium.data.geometry.Point' },
  );
  const { flat } = recordsOf('own', {
    ...ITEM,
    moods: schemas.array(optional('string')),
    pairs: debezium('string', 'data.Json'),
    price: schemas.decimal(2),
    place: point,
    code: optional('string'),
    twice: optional('int32'),
  });
  const row = {
    moods: ['glad'],
    pairs: '{"a":null}',
    price: new Decimal(150n, 2),
    place: struct(point, { x: 1, y: 2.5 }),
  };
  const sink = await startSink(t, db, CONFLUENT, UPSERT);
  await sink.put(flat({ id: 4, note: 'abc', code: 'xyz', twice: 8, ...row }), flat({ id: 5, note: 'abcd' }));
  assert.deepEqual(await db.rows('SELECT id, note, moods, pairs, price::numeric, place, code, twice FROM own'), [
    ['4', 'abc', '{glad}', '"a"=>NULL', '1.50', '(1,2.5)', 'xyz', '8'],
  ]);
  assert.match(sink.refused[0].message, /too long/);
});

test('names are folded unless they are quoted, and cut as Postgres cuts them', async (t) => {
  const long = 'é'.repeat(40);
  const row = recordsOf('Cased', { id: ITEM.id, Note: optional('string'), [long]: optional('int32') }).flat({
    id: 1,
    Note: 'n',
  });
  await (await startSink(t, db, DEBEZIUM, MIRROR)).put(row);
  await (await startSink(t, db, DEBEZIUM, { ...MIRROR, 'quote.identifiers': 'true' })).put(row);
  assert.deepEqual(await db.rows('SELECT note FROM cased UNION ALL SELECT "Note" FROM "Cased"'), [['n'], ['n']]);
});

test("tables keep their order, so a parent's delete takes no later child with it", async (t) => {
  await db.rows(`
    CREATE TABLE parents (id int PRIMARY KEY, note text);
    CREATE TABLE children (id int PRIMARY KEY REFERENCES parents ON DELETE CASCADE, note text)`);
  const [parents, children] = [recordsOf('parents', ITEM), recordsOf('children', ITEM)];
  const sink = await startSink(t, db, CONFLUENT, UPSERT);
  await sink.put(parents.flat({ id: 1 }), parents.tombstone(1), parents.flat({ id: 1 }), children.flat({ id: 1 }));
  assert.deepEqual(await db.rows('SELECT id FROM children'), [['1']]);
});

test('a server that is read-only, as after a failover, is an outage', async (t) => {
  const url = `${db.url()}?options=-c%20default_transaction_read_only=on`;
  const sink = await startSink(t, db, DEBEZIUM, { ...MIRROR, 'connection.url': url });
  await assert.rejects(sink.put(recordsOf('standby', ITEM).flat({ id: 1 })), RetriableError);
});

test('an unchanged large value is kept in a column that would refuse the placeholder', async (t) => {
  await db.rows("CREATE TABLE checked (id int PRIMARY KEY, note text, body varchar(3) NOT NULL CHECK (body = 'abc'))");
  const { event } = recordsOf('checked', { ...ITEM, body: required('string') });
  const sink = await startSink(t, db, DEBEZIUM, MIRROR);
  const unchanged = (id) => event('u', { id, note: 'new', body: PLACEHOLDER });
  await sink.put(event('c', { id: 1, body: 'abc' }), unchanged(1), unchanged(2));
  assert.deepEqual(await db.rows('SELECT * FROM checked'), [['1', 'new', 'abc']]);
  assert.deepEqual(
    sink.refused.map(({ offset }) => offset),
    [2],
  );
});

/** The settings of a sink whose role may write to every table there is, and is no superuser. */
async function plainRole(...alterations) {
  const role = uniqueName('writer');
  await db.rows(`CREATE ROLE ${role} LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO ${role}`);
  for (const alteration of alterations) await db.rows(`ALTER ROLE ${role} ${alteration}`);
  return { 'connection.username': role };
}

const trigger = (table, when, body) => `
  CREATE FUNCTION on_${table}() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN ${body}; RETURN NEW; END';
  CREATE TRIGGER acts ${when} ON ${table} FOR EACH ROW EXECUTE FUNCTION on_${table}()`;

test('a key whose type is off the search path finds its row for a delete too', async (t) => {
  const other = await postgresDatabase(t);
  await other.rows(
    'CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE TABLE people (id ext.citext PRIMARY KEY, note text)',
  );
  const { flat, tombstone } = recordsOf('people', { ...ITEM, id: required('string') });
  const sink = await startSink(t, other, CONFLUENT, UPSERT);
  await sink.put(flat({ id: 'Bob' }), flat({ id: 'Al' }));
  await sink.put(tombstone('bob'), flat({ id: 'AL' }));
  assert.deepEqual(await other.rows('SELECT id FROM people'), [['AL']]);
});

test('a batch that times out is split', async (t) => {
  await db.rows(
    `CREATE TABLE slow (id int PRIMARY KEY, note text); ${trigger('slow', 'AFTER INSERT', 'PERFORM pg_sleep(0.02)')}`,
  );
  const { flat } = recordsOf('slow', ITEM);
  const sink = await startSink(t, db, DEBEZIUM, await plainRole("SET statement_timeout = '1s'"));
  await sink.put(...Array.from({ length: 60 }, (_, id) => flat({ id })));
  assert.deepEqual([await db.rows('SELECT count(*) FROM slow'), sink.refused], [[['60']], []]);
  assert.match(sink.log.messages('info').join(), /timed out, so a transaction now has at most 30 records/);
});

test('a role that cannot pass over triggers and foreign keys changes no value, and is told the grant', async (t) => {
  await db.rows(`
    CREATE TABLE stamped (id int PRIMARY KEY, note text); ${trigger('stamped', 'BEFORE UPDATE', "NEW.note = ''made up''")};
    CREATE TABLE owners (id int PRIMARY KEY, note text); INSERT INTO owners VALUES (1);
    CREATE TABLE pets (id int PRIMARY KEY REFERENCES owners ON DELETE CASCADE, note text)`);
  const group = newGroup(t, db, { stamped: 1, owners: 1, pets: 1 }, await plainRole());
  const [stamped, owners, pets] = ['stamped', 'owners', 'pets'].map((topic) => changeEventsOf(topic, ITEM).event);
  group.append([
    stamped('c', { id: 1 }),
    stamped('u', { id: 1, note: 'true' }),
    owners('d', { id: 1 }),
    pets('c', { id: 2 }),
  ]);
  const sink = await group.join();
  await sink.drain();
  assert.equal([...sink.held.values()].filter(({ sql }) => /session_replication_role/.test(sql)).length, 3);
  assert.deepEqual(await db.rows('SELECT * FROM stamped'), [['1', null]]);
  await sink.mend();
  const rows = await db.rows('TABLE stamped UNION ALL TABLE owners UNION ALL TABLE pets');
  assert.deepEqual(rows.map(String), ['1,true', '2,']);
});

test("a parent's change events leave the tables that inherit from it alone", async (t) => {
  await db.rows(`
    CREATE TABLE "Base" (id int PRIMARY KEY, note text); CREATE TABLE heir () INHERITS ("Base");
    INSERT INTO heir VALUES (1), (2)`);
  const { event } = changeEventsOf('Base', ITEM);
  await (await startSink(t, db, DEBEZIUM)).put(event('d', { id: 1 }), event('t'), event('c', { id: 3 }));
  assert.deepEqual(await db.rows('SELECT id FROM "Base" ORDER BY id'), [['1'], ['2'], ['3']]);
});

test('names that differ only in case keep their capitals, whichever comes first', async (t) => {
  const topics = ['early', 'Early', 'Late', 'late'];
  const group = newGroup(t, db, Object.fromEntries(topics.map((topic) => [topic, 1])), { 'schema.evolution': 'basic' });
  const note = optional('string');
  group.append(
    topics.map((topic) => changeEventsOf(topic, { id: ITEM.id, Note: note }).event('c', { id: 1, Note: topic })),
  );
  group.append(changeEventsOf('early', { id: ITEM.id, Note: note, note }).event('c', { id: 2, Note: 'N', note: 'n' }));
  const sink = await group.join();
  await sink.drain();
  assert.deepEqual([...sink.held.keys()], ['late-0']);
  await sink.mend();
  group.append(changeEventsOf('Late', { id: ITEM.id, Note: note }).event('c', { id: 2, Note: 'again' }));
  await sink.drain();
  const rows = await db.rows('TABLE "Early" UNION ALL TABLE "Late" UNION ALL TABLE late');
  assert.deepEqual(rows.map(String), ['1,Early', '1,Late', '2,again', '1,late']);
  assert.deepEqual((await db.rows('SELECT "Note", note FROM early ORDER BY id')).map(String), ['early,', 'N,n']);
});

test("a partition's columns are changed on its root", async (t) => {
  await db.rows(`
    CREATE TABLE whole (id int PRIMARY KEY, a varchar(1) NOT NULL) PARTITION BY RANGE (id);
    CREATE TABLE part PARTITION OF whole DEFAULT`);
  const sink = await startSink(t, db, DEBEZIUM, MIRROR);
  const event = (fields, row) => changeEventsOf('part', { id: ITEM.id, ...fields }).event('c', row);
  await sink.put(
    event({ a: optional('string') }, { id: 1, a: 'long' }),
    event({ b: optional('string'), c: optional('int32') }, { id: 2, c: 3 }),
  );
  assert.deepEqual((await db.rows('SELECT id, b, c FROM whole ORDER BY id')).map(String), ['1,long,', '2,,3']);
});

test('a partition that was added or detached at the source, and a check that was dropped, each get their SQL', async (t) => {
  await db.rows(`
    CREATE TABLE ranged (id int PRIMARY KEY, note text CHECK (note <> 'odd')) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF ranged FOR VALUES FROM (0) TO (10)`);
  const group = newGroup(t, db, { ranged: 1, low: 1 });
  const [ranged, low] = ['ranged', 'low'].map((topic) => changeEventsOf(topic, ITEM).event);
  group.append([ranged('c', { id: 20, note: 'odd' }), low('c', { id: 1 })]);
  const sink = await group.join();
  await sink.drain();
  const scripts = [];
  while (sink.held.size > 0) {
    scripts.push(...[...sink.held.values()].map(({ sql }) => sql));
    await sink.mend();
  }
  assert.match(scripts.sort().join(), /DROP CONSTRAINT.*DETACH PARTITION low.*DEFAULT/);
  assert.deepEqual([await db.rows('TABLE ranged'), await db.rows('TABLE low')], [[['20', 'odd']], [['1', null]]]);
});

test('bytes from before their column became text are written as the stored ones were converted', async (t) => {
  const group = newGroup(t, db, { hexed: 2 }, { 'schema.evolution': 'basic' });
  const [bytes, text] = ['bytes', 'string'].map(
    (type) => changeEventsOf('hexed', { id: ITEM.id, v: optional(type) }).event,
  );
  group.append(bytes('c', { id: 1, v: Buffer.of(0xff) }), 0);
  group.append(bytes('c', { id: 2, v: Buffer.of(0xfe) }), 1);
  group.append(text('c', { id: 3, v: 'new' }), 0);
  await (await group.join()).drain();
  assert.deepEqual((await db.rows('SELECT v FROM hexed ORDER BY id')).flat(), ['\\xff', '\\xfe', 'new']);
});
