import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, RetriableError, schemas } from 'penstock/api';
import { everySuite } from './suites/index.js';
import { postgresDatabase } from './support/databases.js';
import { debezium, ITEM, optional, PLACEHOLDER, recordsOf, required, struct, structSchema } from './support/records.js';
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
