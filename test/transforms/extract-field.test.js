import assert from 'node:assert/strict';
import { test } from 'node:test';
import { schemas } from 'penstock/api';
import { create, holding, problems, record, structOf } from './plugin.js';

const ID = schemas.primitive('int32', { optional: true, defaultValue: 7 });
const V2 = { 'field.syntax.version': 'V2' };

test('the field and its own schema take the place of the key', async () => {
  const key = structOf({ other: [ID, 2], id: [ID, 1] });
  const result = (await create('ExtractField$Key', { field: 'id' }))(record({ keySchema: key.schema, key }));
  assert.deepEqual(result, record({ keySchema: ID, key: 1 }));
  assert.equal(result.keySchema, ID);
});

test('a null field is its default only when asked, and a null struct stays null', async () => {
  const row = holding(structOf({ id: [ID, null] }));
  const extract = await create('ExtractField$Value', { field: 'id' });
  assert.equal(extract(row).value, null);
  assert.equal(
    (await create('ExtractField$Value', { field: 'id', 'replace.null.with.default': 'true' }))(row).value,
    7,
  );
  assert.deepEqual(extract({ ...row, value: null }), record({ valueSchema: ID, value: null }));
  assert.deepEqual(extract(record({ value: null })), record({ value: null }));
});

test('only V2 reads dots as a path', async () => {
  const inner = structOf({ b: [ID, 1] });
  const row = holding(structOf({ a: [inner.schema, inner], 'a.b': [ID, 2] }));
  const extracted = async (config) => (await create('ExtractField$Value', config))(row).value;
  assert.equal(await extracted({ field: 'a.b' }), 2);
  assert.equal(await extracted({ field: 'a.b', ...V2 }), 1);
  assert.equal(await extracted({ field: '`a.b`', ...V2 }), 2);
});

test('a path leads through maps, and to null where a key is missing', async () => {
  const value = new Map([['a`.b', new Map([['c', 1]])]]);
  const extracted = async (field) => (await create('ExtractField$Value', { field, ...V2 }))(record({ value })).value;
  assert.equal(await extracted('`a\\`.b`.c'), 1);
  assert.equal(await extracted('x.c'), null);
});

test('an unknown field is a DataError that lists the fields there are', async () => {
  const extract = await create('ExtractField$Value', { field: 'ID' });
  assert.throws(() => extract(holding(structOf({ id: [ID, 1], name: [ID, 1] }))), {
    name: 'DataError',
    message: /^Unknown field: ID\..* id, name/,
  });
  assert.throws(() => extract(record()), { name: 'DataError', message: /must be a map/ });
});

test('a missing field or an open backtick is found by validation', async () => {
  assert.match((await problems('ExtractField$Key', {}))[0].message, /Missing required .*"transforms.t.field"/);
  assert.match(
    (await problems('ExtractField$Key', { field: '`a.b', ...V2 }))[0].message,
    /transforms.t.field: A backtick/,
  );
  assert.deepEqual(await problems('ExtractField$Key', { field: '`a.b' }), []);
});
