import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LazyStruct } from 'penstock/api';
import { DEBEZIUM, headersOf, INT, payloadOf, TEXT, table } from './events.js';
import { create, holding, problems, record } from './plugin.js';

const UNWRAP = `${DEBEZIUM}.ExtractNewRecordState`;
const MODE = 'delete.tombstone.handling.mode';
const { schema, row, event } = table({ id: INT, note: { ...TEXT, defaultValue: 'none' } });
const TOMBSTONE = record({ value: null, headers: [] });

/** What a delete and the tombstone after it become. `null` is a value of null under a schema. */
async function deletion(config, logged) {
  const unwrap = await create(UNWRAP, config, logged);
  const results = [event('d', row(1, 'a'), null), TOMBSTONE].map(unwrap);
  return results.map((result) => (result === null ? 'dropped' : (payloadOf(result) ?? 'tombstone')));
}

const REWRITTEN = '{"id":1,"note":"a","__deleted":"true"}';

test('each mode decides what a delete and its tombstone become', async () => {
  const logged = [];
  assert.deepEqual(await deletion({}, logged), ['null', 'dropped']);
  assert.deepEqual(await deletion({ [MODE]: 'drop' }), ['dropped', 'dropped']);
  assert.deepEqual(await deletion({ [MODE]: 'delete-to-tombstone' }), ['tombstone', 'dropped']);
  assert.deepEqual(await deletion({ [MODE]: 'rewrite' }), [REWRITTEN, 'dropped']);
  assert.deepEqual(await deletion({ [MODE]: 'rewrite-with-tombstone' }), [REWRITTEN, 'tombstone']);
  assert.deepEqual(logged, []);
});

test('the old settings keep their meaning and their defaults, with a warning', async () => {
  for (const [config, expected] of [
    [{ 'drop.tombstones': 'false' }, ['dropped', 'tombstone']],
    [{ 'drop.tombstones': 'true' }, ['dropped', 'dropped']],
    [{ 'delete.handling.mode': 'rewrite' }, [REWRITTEN, 'dropped']],
    [{ 'delete.handling.mode': 'none', 'drop.tombstones': 'false' }, ['null', 'tombstone']],
    [{ 'drop.tombstones': 'false', [MODE]: 'rewrite' }, [REWRITTEN, 'dropped']],
  ]) {
    const logged = [];
    assert.deepEqual(await deletion(config, logged), expected);
    assert.equal(logged.length, 1);
    assert.match(logged[0], new RegExp(`^warn: .*${Object.keys(config)[0]}`));
  }
});

test('a truncate fails unless it is to be dropped, and what is no change event passes', async () => {
  const unwrap = await create(UNWRAP);
  const other = holding(row(1, 'a'));
  assert.throws(() => unwrap(event('t', null, null)), { code: 'TRANSFORM_DROPS_TRUNCATE' });
  assert.equal((await create(UNWRAP, { 'truncate.handling.mode': 'drop' }))(event('t', null, null)), null);
  assert.equal(unwrap(other), other);
});

test('fields and headers come from the envelope, and an unknown one is reported once', async () => {
  const logged = [];
  const config = { 'add.fields': 'op,source.lsn,table:from,lsm', 'add.headers': 'op', 'route.by.field': 'note' };
  const unwrap = await create(UNWRAP, config, logged);
  const [first, second] = [event('c', null, row(1, 'a')), event('u', null, row(1, null))].map(unwrap);
  assert.equal(payloadOf(first), '{"id":1,"note":"a","__op":"c","__source_lsn":1152921504606846977,"__from":"orders"}');
  assert.deepEqual(headersOf(second), [['__op', 'u']]);
  assert.deepEqual([first.topic, second.topic], ['a', 'topic']);
  assert.match(logged.join('\n'), /^warn: add.fields names lsm, [^\n]*$/);
  assert.match((await problems(UNWRAP, { 'add.fields': 'a.b.c' }))[0].message, /"a.b.c" is not of the form/);
});

test("a tombstone carries its delete's added headers in a source, and only its own in a sink", async () => {
  const unwrap = await create(UNWRAP, { [MODE]: 'rewrite-with-tombstone', 'add.headers': 'table,op' });
  const added = (members) => {
    const [, tombstone] = [event('d', row(1, 'a'), null, members), { ...TOMBSTONE, ...members }].map(unwrap);
    return headersOf(tombstone).join(' ');
  };
  assert.equal(added({ headers: [] }), '__table,orders __op,d __op,d');
  assert.equal(added({ headers: [], origin: { topic: 'topic', partition: 0, offset: 0n } }), '__op,d');
});

test('an added field may not take the name of a column', async () => {
  const unwrap = await create(UNWRAP, { 'add.fields': 'op:id', 'add.fields.prefix': '' });
  assert.throws(() => unwrap(event('c', null, row(1, 'a'))), { name: 'DataError', message: /two fields named id/ });
});

test('a header can list the fields to remove', async () => {
  const unwrap = await create(UNWRAP, { 'drop.fields.header.name': 'drop' });
  const listing = (value) => event('c', null, row(1, 'a'), { headers: [{ key: 'drop', schema: null, value }] });
  assert.equal(payloadOf(unwrap(listing(['note']))), '{"id":1}');
  assert.throws(() => unwrap(listing('note')), { name: 'DataError', message: /must hold a list/ });
});

class UndecodableRow extends LazyStruct {
  schema = schema;
  constantFields = null;

  at() {
    assert.fail('a column was decoded');
  }

  emit(index, sink) {
    if (index === 0) sink.integerText(Buffer.from('17'), 0, 2);
    else sink.value(null);
  }
}

test('a chain decodes no column that it only keeps, and gives all rows one schema', async () => {
  const chain = await Promise.all([
    create(`${DEBEZIUM}.ByLogicalTableRouter`, { 'topic.regex': '.*', 'topic.replacement': 'all' }),
    create(UNWRAP, { [MODE]: 'rewrite', 'add.fields': 'op' }),
    create('ReplaceField$Value', { renames: 'id:number' }),
    create('InsertField$Value', { 'topic.field': 'topic' }),
    create('MaskField$Value', { fields: '__op' }),
    create('SetSchemaMetadata$Value', { 'schema.version': '2' }),
    create('HoistField$Value', { field: 'row' }),
    create('Flatten$Value'),
  ]);
  const events = [
    event('c', null, new UndecodableRow(), { key: null }),
    event('d', new UndecodableRow(), null, { key: null }),
  ];
  const [created, deleted] = events.map((first) => chain.reduce((current, transform) => transform(current), first));
  assert.equal(
    payloadOf(deleted),
    '{"row.number":17,"row.note":null,"row.__deleted":"true","row.__op":"","row.topic":"all"}',
  );
  assert.equal(created.valueSchema, deleted.valueSchema);
});
