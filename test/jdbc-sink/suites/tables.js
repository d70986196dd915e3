import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ITEM, optional, record, recordsOf, required, schemaless, struct, structSchema } from '../support/records.js';
import { AIVEN, CONFLUENT, DEBEZIUM, MIRROR, startSink, UPSERT } from '../support/sink.js';

const CREATING = { ...UPSERT, 'auto.create': 'true', 'auto.evolve': 'true' };

export function tables(db) {
  const all = (table, columns = '*') => db.rows(`SELECT ${columns} FROM ${table} ORDER BY 1`);

  test('a created table tells string keys apart, and holds long text whole', async (t) => {
    const sink = await startSink(t, db, AIVEN, { ...CREATING, 'pk.fields': 'MESSAGE_KEY' });
    const schema = structSchema({ BODY: optional('string') });
    const BODY = 'é'.repeat(70_000);
    const keyed = (key) => record('TEXTS', key, struct(schema, { BODY }), { keySchema: optional('string') });
    await sink.put(keyed('a'), keyed('A'), keyed('a '));
    assert.deepEqual(
      new Map(await all('"TEXTS"', '"MESSAGE_KEY", "BODY"')),
      new Map(['a', 'A', 'a '].map((key) => [key, BODY])),
    );
  });

  test('a table gains optional and defaulted columns, and refuses a record that needs another', async (t) => {
    const flat = (fields, row) => recordsOf('grown', { ...ITEM, ...fields }).flat(row);
    const sink = await startSink(t, db, CONFLUENT, CREATING);
    await sink.put(
      flat({}, { id: 1 }),
      flat({ size: optional('int16'), colour: required('string', { defaultValue: "it's" }) }, { id: 2, size: 3 }),
      flat({ spare: optional('int8'), weight: required('int32') }, { id: 3, weight: 1 }),
      flat({}, { id: 4 }),
    );
    assert.deepEqual(await all('grown'), [
      ['1', null, null, "it's"],
      ['2', null, '3', "it's"],
      ['4', null, null, "it's"],
    ]);
    assert.match(sink.refused[0].message, /field weight, which is required and has no default/);
    const fixed = await startSink(t, db, CONFLUENT, UPSERT);
    await fixed.put(flat({ spare: optional('int8') }, { id: 5 }));
    assert.match(fixed.refused[0].message, /no column for the field spare.*auto\.evolve=true/);
  });

  test('tasks that create one table at once all write to it', async (t) => {
    const { flat } = recordsOf('raced', ITEM);
    const sinks = await Promise.all([1, 2, 3].map(() => startSink(t, db, CONFLUENT, CREATING)));
    await Promise.all(sinks.map((sink, id) => sink.put(flat({ id }))));
    assert.deepEqual(await all('raced', 'id'), [['0'], ['1'], ['2']]);
  });

  test('a table that was altered or dropped meanwhile is looked at again', async (t) => {
    const { flat } = recordsOf('altered', { id: required('int32'), size: optional('int64') });
    await db.rows('CREATE TABLE altered (id int PRIMARY KEY, size smallint)');
    const sink = await startSink(t, db, CONFLUENT, CREATING);
    await sink.put(flat({ id: 1, size: 1n }));
    await db.rows(`ALTER TABLE altered ${db.isPostgres ? 'ALTER size TYPE' : 'MODIFY size'} bigint`);
    await sink.put(flat({ id: 1, size: 2n ** 40n }));
    assert.deepEqual(await all('altered'), [['1', `${2 ** 40}`]]);
    await db.rows('DROP TABLE altered');
    await sink.put(flat({ id: 2 }));
    assert.deepEqual([await all('altered'), sink.refused], [[['2', null]], []]);
  });

  test('a dotted topic names the fix, and each fix works', async (t) => {
    const { flat, event } = recordsOf('prod.shop.eu.orders', ITEM);
    const put = async (className, settings, one = flat({ id: 1 })) =>
      (await startSink(t, db, className, settings)).put(one);
    await assert.rejects(
      put(CONFLUENT, CREATING),
      /prod\.shop\.eu\.orders.*table\.name\.format, table\.name\.normalize/,
    );
    await assert.rejects(
      put(CONFLUENT, CREATING, recordsOf('shop.orders', ITEM).flat({ id: 1 })),
      /Cannot create.*table\.name\.format/,
    );
    await assert.rejects(put(AIVEN, { ...CREATING, 'topics.to.tables.mapping': 'a:b' }), /not in topics\.to\.tables/);
    await put(AIVEN, { ...CREATING, 'table.name.normalize': 'true' });
    await put(AIVEN, { ...CREATING, 'topics.to.tables.mapping': 'a:b, prod.shop.eu.orders:mapped' });
    await put(DEBEZIUM, { ...MIRROR, 'collection.name.format': 'in_${topic}' });
    await put(
      DEBEZIUM,
      { ...MIRROR, 'table.name.format': 'by_${source.table}' },
      recordsOf('origin', ITEM).event('c', { id: 1 }),
    );
    await put(DEBEZIUM, MIRROR, event('c', { id: 1 }));
    for (const table of ['prod_shop_eu_orders', 'mapped', 'in_prod_shop_eu_orders', 'by_origin']) {
      assert.deepEqual(await all(table), [['1', null]]);
    }
  });

  test('a missing table fails the task, and refuses no record', async (t) => {
    const sink = await startSink(t, db, CONFLUENT, UPSERT);
    await assert.rejects(
      sink.put(recordsOf('absent', ITEM).flat({ id: 1 })),
      /absent. does not exist.*auto\.create=true/,
    );
    const creator = await startSink(t, db, CONFLUENT, { 'auto.create': 'true' });
    await assert.rejects(creator.put(record('absent', null, schemaless({ id: 1 }))), /no schema cannot define it/);
    assert.deepEqual([...sink.refused, ...creator.refused], []);
  });

  test('two fields never share a column', async (t) => {
    const row = recordsOf('twins', { ...ITEM, NOTE: optional('string') }).flat({ id: 1, note: 'a', NOTE: 'b' });
    const sink = await startSink(t, db, DEBEZIUM, MIRROR);
    await sink.put(row);
    if (!db.isPostgres) {
      assert.match(sink.refused[0].message, /Add twins:NOTE to field\.exclude\.list/);
      await (await startSink(t, db, DEBEZIUM, { ...MIRROR, 'field.exclude.list': 'twins:NOTE' })).put(row);
    }
    assert.deepEqual(await all('twins'), [db.isPostgres ? ['1', 'a', 'b'] : ['1', 'a']]);
  });

  test('names are data, whatever is in them', async (t) => {
    const odd = 'a"b`c\'d; --?';
    const sink = await startSink(t, db, CONFLUENT, CREATING);
    await sink.put(recordsOf(odd, { id: ITEM.id, [odd]: optional('string') }).flat({ id: 1, [odd]: odd }));
    const quoted = `"${odd.replaceAll('"', '""')}"`;
    assert.deepEqual(await all(quoted, quoted), [[odd]]);
  });

  test('field filters leave the key alone, and a plain string gets a column', async (t) => {
    const fields = { ...ITEM, secret: optional('string') };
    const cases = [
      [CONFLUENT, { ...CREATING, 'fields.whitelist': 'note' }],
      [DEBEZIUM, { ...MIRROR, 'field.include.list': 'filtered1:note, other:secret' }],
      [DEBEZIUM, { ...MIRROR, 'field.exclude.list': 'secret, other:note' }],
    ];
    for (const [index, [className, settings]] of cases.entries()) {
      const sink = await startSink(t, db, className, settings);
      await sink.put(recordsOf(`filtered${index}`, fields).flat({ id: 1, note: 'n', secret: 's' }));
      assert.deepEqual(await all(`filtered${index}`), [['1', 'n']]);
    }
    const sink = await startSink(t, db, CONFLUENT, { 'auto.create': 'true' });
    await sink.put(record('plain', null, 'a line', { valueSchema: optional('string') }));
    assert.deepEqual(await all('plain', 'record_value'), [['a line']]);
  });
}
