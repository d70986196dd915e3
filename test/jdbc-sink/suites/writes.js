import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { schemas } from 'penstock/api';
import { sinkChecks } from 'penstock/testing';
import { uniqueName } from '../../support/servers.js';
import { debezium, ITEM, optional, PLACEHOLDER, record, recordsOf, required, schemaless } from '../support/records.js';
import { AIVEN, CONFLUENT, configOf, connectorOf, DEBEZIUM, MIRROR, startSink, UPSERT } from '../support/sink.js';

export function writes(db) {
  const all = (table, columns = '*') => db.rows(`SELECT ${columns} FROM ${table} ORDER BY 1`);

  for (const className of [CONFLUENT, AIVEN, DEBEZIUM]) {
    test(`${className} passes the acceptance checks`, async (t) => {
      const settings = className === DEBEZIUM ? MIRROR : { ...UPSERT, 'auto.create': 'true' };
      const fixture = async () => {
        const table = uniqueName('accepted');
        const { flat } = recordsOf(table, ITEM);
        const read = async () => (await all(table, 'id')).map(Number);
        return { config: configOf(db, className, settings), recordOf: (id) => flat({ id }), read };
      };
      for (const { name, run } of sinkChecks(await connectorOf(className), fixture)) await t.test(name, run);
    });
  }

  for (const reduces of ['false', 'true']) {
    test(`random changes come to the same as one at a time, with use.reduction.buffer=${reduces}`, async (t) => {
      const table = `random_${reduces}`;
      const { event, tombstone } = recordsOf(table, { ...ITEM, large: optional('string') });
      const sink = await startSink(t, db, DEBEZIUM, { ...MIRROR, 'use.reduction.buffer': reduces, 'batch.size': '7' });
      const text = fc.option(fc.string({ unit: fc.constantFrom(...'a\'"\\?,{} é😀\n$%') }));
      const op = fc.constantFrom('c', 'u', 'u', 'partial', 'd');
      const step = fc.record({ op, id: fc.nat(15), note: text, large: text });
      const model = new Map([[0, ['0', null, null]]]);
      await sink.put(event('r', { id: 0 }));
      for (const steps of fc.sample(fc.array(step, { maxLength: 60, size: 'max' }), { seed: 9, numRuns: 25 })) {
        const records = steps.flatMap(({ op, id, note, large }) => {
          if (op === 'd') model.delete(id);
          else model.set(id, [`${id}`, note, op === 'partial' ? (model.get(id)?.[2] ?? null) : large]);
          if (op === 'd') return [event('d', { id }), tombstone(id)];
          return op === 'partial' ? event('u', { id, note, large: PLACEHOLDER }) : event(op, { id, note, large });
        });
        await sink.put(...records);
        assert.deepEqual(
          await all(table),
          [...model.values()].sort((a, b) => a[0] - b[0]),
        );
      }
      assert.deepEqual(sink.refused, []);
    });
  }

  test('the placeholder replaces no value, whatever its form, and in NOT NULL columns too', async (t) => {
    const fields = {
      ...ITEM,
      body: required('string'),
      doc: debezium('string', 'data.Json', { optional: false }),
      image: optional('bytes'),
      counts: schemas.array(optional('int32'), { optional: true }),
      tags: schemas.array(optional('string'), { optional: true }),
    };
    const { event } = recordsOf('toasted', fields);
    const bytes = Buffer.from(PLACEHOLDER);
    const absent = { body: PLACEHOLDER, doc: PLACEHOLDER, image: bytes, counts: [...bytes], tags: [PLACEHOLDER] };
    const sink = await startSink(t, db, DEBEZIUM, MIRROR);
    await sink.put(event('c', { id: 1, body: 'b', doc: '[1]', image: Buffer.from('i'), counts: [1], tags: ['t'] }));
    const [[, , ...large]] = await all('toasted');
    await sink.put(event('u', { id: 1, note: 'upserted', ...absent }));
    assert.deepEqual(await all('toasted'), [['1', 'upserted', ...large]]);
    const updater = await startSink(t, db, DEBEZIUM, { ...MIRROR, 'insert.mode': 'update' });
    await updater.put(event('u', { id: 1, note: 'updated', ...absent }));
    assert.deepEqual(await all('toasted'), [['1', 'updated', ...large]]);

    assert.deepEqual(sink.log.messages('warn'), []);
    await sink.put(event('c', { id: 2, ...absent }));
    assert.deepEqual((await all('toasted'))[1], ['2', null, PLACEHOLDER, `"${PLACEHOLDER}"`, null, null, null]);
    assert.match(sink.log.messages('warn').join(), /new row .* body, doc, image, counts, tags.*REPLICA IDENTITY FULL/);
  });

  test('update changes the rows that exist, by keys beyond 2^53, and adds none', async (t) => {
    const big = 2n ** 62n;
    await db.rows('CREATE TABLE updated (id bigint, part varchar(9), note text, PRIMARY KEY (id, part))');
    await db.rows(`INSERT INTO updated VALUES (${big}, 'a', 'old'), (${big + 1n}, 'a', 'old'), (1, 'a', 'old')`);
    const { flat } = recordsOf('updated', { ...ITEM, id: required('int64'), part: required('string') });
    const settings = { 'insert.mode': 'update', 'pk.mode': 'record_value', 'pk.fields': 'id,part' };
    const sink = await startSink(t, db, CONFLUENT, settings);
    const rows = [
      [big + 1n, 'first'],
      [1n, null],
      [2n, 'absent'],
      [big + 1n, 'second'],
    ];
    await sink.put(...rows.map(([id, note]) => flat({ id, part: 'a', note })));
    assert.deepEqual(await all('updated', 'id, note'), [
      ['1', null],
      [`${big}`, 'old'],
      [`${big + 1n}`, 'second'],
    ]);
  });

  test('inserts keep their order, with no key or with Kafka coordinates', async (t) => {
    await db.rows('CREATE TABLE appended (place serial PRIMARY KEY, id int, note text)');
    const appender = await startSink(t, db, AIVEN, { 'insert.mode': 'multi' });
    const json = (value) => record('appended', null, schemaless(value));
    await appender.put(json({ id: 5 }), json({ id: 4, note: 'x' }), json({ id: 5 }));
    assert.deepEqual(
      (await all('appended')).map(([, id]) => id),
      ['5', '4', '5'],
    );

    const { flat } = recordsOf('placed', ITEM);
    const sink = await startSink(t, db, CONFLUENT, { 'pk.mode': 'kafka', 'auto.create': 'true' });
    await sink.put(flat({ id: 7 }), flat({ id: 7 }));
    assert.deepEqual(await all('placed', '__connect_offset, __connect_partition, __connect_topic, id'), [
      ['0', '0', 'placed', '7'],
      ['1', '0', 'placed', '7'],
    ]);
  });

  test('a key may come from a header or from the deleted row', async (t) => {
    const { flat } = recordsOf('headed', ITEM);
    const sink = await startSink(t, db, DEBEZIUM, { ...MIRROR, 'primary.key.mode': 'record_header' });
    const headed = (value, id) => ({
      ...flat({ id }),
      headers: [{ key: 'tenant', schema: required('string'), value }],
    });
    await sink.put(headed('a', 1), headed('b', 2), headed('a', 3));
    assert.deepEqual(await all('headed', 'tenant, id'), [
      ['a', '3'],
      ['b', '2'],
    ]);

    const { event, tombstone } = recordsOf('valued', ITEM);
    const byValue = { ...MIRROR, 'primary.key.mode': 'record_value', 'primary.key.fields': 'id' };
    const other = await startSink(t, db, DEBEZIUM, byValue);
    await other.put(event('c', { id: 1 }), event('c', { id: 2 }), event('d', { id: 1 }), tombstone(1));
    assert.deepEqual([await all('valued', 'id'), other.refused], [[['2']], []]);
  });

  test('deletes and truncates act unless they are switched off', async (t) => {
    const { event, tombstone } = recordsOf('emptied', ITEM);
    const records = [event('c', { id: 1 }), event('t'), event('c', { id: 2 }), event('c', { id: 3 }), tombstone(3)];
    const keeper = await startSink(t, db, DEBEZIUM, { ...MIRROR, 'delete.enabled': 'false' });
    await keeper.put(...records);
    assert.deepEqual([await all('emptied', 'id'), keeper.refused], [[['1'], ['2'], ['3']], []]);
    await (await startSink(t, db, DEBEZIUM, {})).put(...records);
    assert.deepEqual(await all('emptied', 'id'), [['2']]);
    const strict = await startSink(t, db, CONFLUENT, { ...UPSERT, 'delete.enabled': 'false' });
    await strict.put(tombstone(2));
    assert.match(strict.refused[0].message, /tombstone.*delete\.enabled=true/);
  });

  test('a delete and an insert keep their order where the server takes their keys for one', async (t) => {
    if (db.isPostgres) await db.rows('CREATE EXTENSION citext');
    await db.rows(`CREATE TABLE caseless (id ${db.isPostgres ? 'citext' : 'varchar(9)'} PRIMARY KEY, note text)`);
    const { flat, tombstone } = recordsOf('caseless', { ...ITEM, id: required('string') });
    const sink = await startSink(t, db, CONFLUENT, UPSERT);
    await sink.put(flat({ id: 'a' }), flat({ id: 'z' }));
    await sink.put(
      tombstone('a'),
      flat({ id: 'A', note: 'renamed' }),
      flat({ id: 'Z', note: '1' }),
      flat({ id: 'z', note: '2' }),
    );
    assert.deepEqual(await all('caseless'), [
      ['A', 'renamed'],
      ['z', '2'],
    ]);
  });

  test('JSON with no schema goes into an existing table, by its types', async (t) => {
    const [bytes, stamp] = db.isPostgres ? ['bytea', 'timestamp'] : ['blob', 'datetime(6)'];
    await db.rows(
      `CREATE TABLE cities (id int PRIMARY KEY, city text, seen ${stamp}, born date, mark ${bytes}, more json)`,
    );
    const sink = await startSink(t, db, CONFLUENT, UPSERT);
    const json = (value, id = value.id) => record('cities', schemaless({ id }), schemaless(value));
    await sink.put(
      json({ id: 1, city: 'Erie', seen: '2024-05-06T07:08:09.123456+02:00', born: 365, mark: 'aGk=', more: [true] }),
      json({ id: 2, town: 'Erie' }),
      json({ id: 3, seen: 1714972089123 }),
      json({ op: 'c', source: { table: 'cities' }, before: null, after: { id: 4, city: 'Ada' } }, 4),
      json({ id: 1, city: 'Lima' }),
    );
    assert.deepEqual(await all('cities'), [
      ['1', 'Lima', '2024-05-06 05:08:09.123456', '1971-01-01', db.isPostgres ? '\\x6869' : 'hi', '[true]'],
      ['4', 'Ada', null, null, null, null],
    ]);
    assert.deepEqual(
      sink.refused.map(({ offset }) => offset),
      [1, 2],
    );
    assert.match(sink.refused[0].message, /no column for the field town/);
    assert.match(sink.refused[1].message, /field seen .*no schema says what it counts/);
  });
}
