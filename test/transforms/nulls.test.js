import assert from 'node:assert/strict';
import { test } from 'node:test';
import { schemas } from 'penstock/api';
import { DEBEZIUM, INT, LONG, payloadOf, TEXT, table } from './events.js';
import { create, holding, structOf } from './plugin.js';

const CONFLUENT = 'io.confluent.connect.transforms';
const NOTE = { ...TEXT, defaultValue: 'new' };
const flat = holding(structOf({ id: [INT, 1], at: [LONG, 0n], v: [NOTE, null] }));
const { row, event } = table({ id: INT, aggregatetype: TEXT, aggregateid: TEXT, v: NOTE });
const change = (members) => event('c', null, row(1, 'order', 'k', null), members);
const dropping = change({ headers: [{ key: 'drop', schema: null, value: ['id'] }] });
const field = ({ value }) => value.get('v');
const whole = ({ value }) => value;

/** A transform, its config, a record in which `v` is null, and where `v` is in the result. */
const CASES = [
  ['Cast$Value', { spec: 'id:int64' }, flat, field],
  ['ExtractField$Value', { field: 'v' }, flat, whole],
  ['Flatten$Value', {}, flat, field],
  ['HeaderFrom$Value', { fields: 'v', headers: 'v', operation: 'copy' }, flat, ({ headers }) => headers.at(-1).value],
  ['InsertField$Value', { 'topic.field': 'topic' }, flat, field],
  ['MaskField$Value', { fields: 'id' }, flat, field],
  ['ReplaceField$Value', { exclude: 'id' }, flat, field],
  ['SetSchemaMetadata$Value', { 'schema.name': 'n' }, flat, field],
  ['TimestampConverter$Value', { field: 'at', 'target.type': 'Timestamp' }, flat, field],
  ['ValueToKey', { fields: 'v' }, flat, ({ key }) => key.get('v')],
  [`${DEBEZIUM}.ExtractNewRecordState`, { 'delete.tombstone.handling.mode': 'rewrite' }, change(), field],
  [`${DEBEZIUM}.ExtractNewRecordState`, { 'drop.fields.header.name': 'drop' }, dropping, field],
  [`${DEBEZIUM}.outbox.EventRouter`, { 'table.field.event.payload': 'v' }, change(), whole],
  [
    `${DEBEZIUM}.outbox.EventRouter`,
    { 'table.field.event.payload': 'id', 'table.field.event.key': 'v' },
    change(),
    ({ key }) => key,
  ],
  [
    `${CONFLUENT}.ExtractTopic$Value`,
    { field: 'v', 'skip.missing.or.null': 'true' },
    flat,
    ({ topic }) => (topic === flat.topic ? null : topic),
  ],
  [
    `${CONFLUENT}.Filter$Value`,
    { 'filter.condition': '$.v', 'filter.type': 'include', 'missing.or.null.behavior': 'exclude' },
    flat,
    (kept) => kept && 'new',
  ],
];

test('every transform keeps a null, unless it is told to use the default', async () => {
  for (const [name, config, record, read] of CASES) {
    assert.equal(read((await create(name, config))(record)), null, name);
    assert.equal(read((await create(name, { ...config, 'replace.null.with.default': 'true' }))(record)), 'new', name);
  }
});

test('a null in a required field is its default', async () => {
  const record = holding(structOf({ v: [{ ...NOTE, optional: false }, null] }));
  assert.equal(payloadOf((await create('Flatten$Value'))(record)), '{"v":"new"}');
});

test('no default is made up for a required field of a row that is not there', async () => {
  const keyed = table({ id: schemas.primitive('int32', { defaultValue: 0 }) });
  const toKey = await create('ValueToKey', { fields: 'after.id', 'field.syntax.version': 'V2' });
  assert.throws(() => toKey(keyed.event('d', keyed.row(1), null)), { name: 'DataError', message: /a null in after/ });
});
