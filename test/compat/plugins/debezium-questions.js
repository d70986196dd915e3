import fc from 'fast-check';
import { PlainStruct, schemas } from 'penstock/api';
import * as any from '../../converters/arbitraries.js';
import { config, fieldName, flag, listOf, oneOf, transforming } from './asking.js';

const DEBEZIUM = 'io.debezium.transforms';
const required = (type, traits) => schemas.primitive(type, traits);
const optional = (type, traits) => schemas.primitive(type, { optional: true, ...traits });
const struct = (fields, traits) =>
  schemas.struct(
    Object.entries(fields).map(([name, schema]) => ({ name, schema })),
    traits,
  );
const present = (schema) =>
  any.valueUnder({ ...schema, optional: false }).map(
    (row) =>
      new PlainStruct(
        schema,
        schema.fields.map((_, at) => row.at(at)),
      ),
  );

const SOURCE = struct(
  {
    connector: required('string'),
    ts_ms: required('int64'),
    snapshot: optional('string', {
      name: 'io.debezium.data.Enum',
      version: 1,
      parameters: new Map([['allowed', 'true,false']]),
      defaultValue: 'false',
    }),
    table: required('string'),
    lsn: optional('int64'),
  },
  { name: 'io.debezium.connector.postgresql.Source', version: 1 },
);
const TRANSACTION = struct(
  { id: required('string'), total_order: required('int64') },
  { optional: true, name: 'event.block', version: 1 },
);
const KEY = struct({ id: required('int32'), a: optional('string', { defaultValue: 'x' }) }, { name: 'p.s.t.Key' });
const HEARTBEAT = struct({ ts_ms: required('int64') }, { name: 'io.debezium.connector.common.Heartbeat' });
const rowSchema = (fields) => struct(fields, { optional: true, name: 'p.s.t.Value' });

function change(schema, row, operations) {
  const envelope = struct(
    {
      before: schema,
      after: schema,
      source: SOURCE,
      transaction: TRANSACTION,
      op: required('string'),
      ts_ms: optional('int64'),
    },
    { name: 'p.s.t.Envelope', version: 2 },
  );
  return fc
    .tuple(
      oneOf(operations),
      row,
      row,
      present(SOURCE),
      any.valueUnder(TRANSACTION),
      fc.option(fc.bigInt(0n, 2n ** 42n)),
    )
    .map(([op, before, after, source, transaction, time]) => ({
      schema: envelope,
      value: new PlainStruct(envelope, [
        /[ud]/.test(op) ? before : null,
        /[dt]/.test(op) ? null : after,
        source,
        transaction,
        op,
        time,
      ]),
    }));
}

const key = fc.oneof(
  { weight: 4, arbitrary: present(KEY).map((value) => ({ keySchema: KEY, key: value })) },
  fc.constant({}),
);
const orOther = (event) =>
  fc.oneof(
    { weight: 8, arbitrary: event },
    fc.constant({ schema: null, value: null }),
    any.withValue(fc.constant(HEARTBEAT)),
  );
const eventWith = (column) =>
  orOther(
    fc
      .record({
        id: fc.constant(required('int32')),
        a: column,
        b: column,
        c: fc.constantFrom(optional('string'), optional('string', { defaultValue: 'd' })),
      })
      .map(rowSchema)
      .chain((schema) => change(schema, present(schema), 'r c u d d t')),
  );
const event = eventWith(any.anySchema(1));
const references = fc
  .uniqueArray(
    oneOf('op ts_ms source.ts_ms table:t lsn snapshot id transaction.total_order source.table:from after.id nothing'),
    { maxLength: 3 },
  )
  .map(String);
const dropHeader = fc.record({
  headers: fc.array(
    fc
      .subarray(['id', 'a', 'b', 'c', '__op', '__deleted'])
      .map((value) => ({ key: 'drop', schema: schemas.array(required('string')), value })),
    { maxLength: 1 },
  ),
});

const jsonScalar = oneOf('null true "x" "é\\n" 1 -0 2147483648 1.5 1e3 0.1');
const jsonValue = (depth) => {
  if (depth === 0) return jsonScalar;
  const list = (item) => fc.array(item, { maxLength: 3 }).map((items) => `[${items}]`);
  // Java merges the objects of an array in an order that changes from run to run.
  const twice = jsonObject(depth - 1).map((item) => `[${item},null,${item}]`);
  return fc.oneof(
    jsonScalar,
    list(jsonScalar),
    jsonObject(depth - 1),
    twice,
    oneOf('[[1],[2,3]] [[],[1]] [[1],[]] [[{"a":{"b":1}}]] [1,{}]'),
  );
};
const jsonObject = (depth) =>
  fc
    .array(fc.tuple(fieldName, jsonValue(depth)), { maxLength: 4 })
    .map((pairs) => `{${pairs.map(([name, value]) => `"${name}": ${value}`)}}`);

const OUTBOX = rowSchema({
  id: required('string', { name: 'io.debezium.data.Uuid', version: 1 }),
  aggregatetype: required('string'),
  aggregateid: optional('string', { defaultValue: 'none' }),
  type: optional('string'),
  payload: optional('string', { name: 'io.debezium.data.Json', version: 1 }),
  number: optional('int32'),
  millis: optional('int64', { name: 'io.debezium.time.Timestamp' }),
  micros: optional('int64', { name: 'io.debezium.time.MicroTimestamp' }),
});
const outboxRow = fc
  .tuple(
    fc.uuid(),
    oneOf('order Order.Line a_b'),
    fc.option(any.text),
    fc.option(any.text),
    fc.oneof(
      { weight: 6, arbitrary: jsonObject(2) },
      fc.constantFrom(
        null,
        '',
        ' ',
        'text',
        ' {}',
        '{"a":',
        '{"a":01}',
        '{"":1}',
        '7',
        '[1]',
        '{"a":[{"p":1},{"p":1.5}]}',
        '{"a":99999999999999999999}',
      ),
    ),
    fc.option(fc.nat(9)),
    fc.option(fc.bigInt(0n, 2n ** 42n)),
    fc.option(fc.bigInt(0n, 2n ** 52n)),
  )
  .map((values) => new PlainStruct(OUTBOX, values));
const placements = fc
  .uniqueArray(
    oneOf(
      'type:header type:header:kind type:envelope:eventType aggregateid:envelope number:partition millis:HEADER gone:header gone:envelope',
    ),
    { minLength: 1, maxLength: 3 },
  )
  .map((items) => items.join(', '));

const hashable = fc.oneof(
  any.scalarSchema,
  any.scalarSchema.map((items) => schemas.array(items)),
  any.scalarSchema.map((values) => schemas.map(required('string'), values)),
);

const rerouting = (name) =>
  transforming(
    `${DEBEZIUM}.${name}`,
    config(
      { 'topic.regex': oneOf('(.*)_(\\d+) (.*)\\.(.*) other'), 'topic.replacement': oneOf('$1 $1-all 9$2 é_$1') },
      {
        'key.enforce.uniqueness': flag,
        'key.field.name': oneOf('shard id'),
        'key.field.regex': oneOf('.*_(\\d+) (x)'),
        'key.field.replacement': oneOf('$1 n$1'),
        'schema.name.adjustment.mode': oneOf('none avro avro_unicode'),
      },
    ),
    fc.record({ topic: oneOf('p.s.t_1 p.s.t') }),
    event,
    key,
  );

export const subjects = {
  ExtractNewRecordState: transforming(
    `${DEBEZIUM}.ExtractNewRecordState`,
    config(
      { 'truncate.handling.mode': oneOf('drop') },
      {
        'delete.tombstone.handling.mode': oneOf('drop tombstone rewrite rewrite-with-tombstone delete-to-tombstone'),
        'route.by.field': oneOf('c'),
        'add.fields': references,
        'add.fields.prefix': fc.constantFrom('', 'x_'),
        'add.headers': references,
        'add.headers.prefix': fc.constantFrom('', 'h.'),
        'drop.fields.header.name': oneOf('drop'),
        'drop.fields.from.key': flag,
        'drop.fields.keep.schema.compatible': flag,
        'replace.null.with.default': flag,
      },
    ),
    event,
    key,
    dropHeader,
  ),
  EventRouter: transforming(
    `${DEBEZIUM}.outbox.EventRouter`,
    config(
      { 'table.expand.json.payload': flag },
      {
        'table.field.event.id': oneOf('id number'),
        'table.field.event.key': oneOf('id number'),
        'table.field.event.timestamp': oneOf('millis micros'),
        'table.fields.additional.placement': placements,
        'table.field.additional.missing': oneOf('ignore ignore error'),
        'table.field.event.schema.version': oneOf('number'),
        'table.op.invalid.behavior': oneOf('warn error fatal'),
        'table.json.payload.null.behavior': oneOf('ignore optional_bytes'),
        'table.json.payload.empty.array.behavior': oneOf('ignore optional_string'),
        'route.topic.regex': oneOf('(?<routedByValue>[a-z]+).* (?<routedByValue>.*)'),
        'route.topic.replacement': oneOf('${routedByValue}.events $1'),
        'route.tombstone.on.empty.payload': flag,
      },
    ),
    orOther(change(OUTBOX, outboxRow, 'r c c c c c c u d')),
    key,
    dropHeader,
  ),
  'ByLogicalTableRouter and ToLogicalTopicRouter': fc.oneof(
    rerouting('ByLogicalTableRouter'),
    rerouting('ToLogicalTopicRouter'),
  ),
  PartitionRouting: transforming(
    `${DEBEZIUM}.partitions.PartitionRouting`,
    config(
      {
        'partition.payload.fields': listOf(
          oneOf('change.a change.a change.b change.c change.id change.none after.id source.table op none.a'),
          3,
          1,
        ),
        'partition.topic.num': oneOf('3 1000003 2147483647'),
      },
      { 'partition.hash.function': oneOf('java murmur') },
    ),
    eventWith(hashable),
    fc.constant({ wrapsBytes: true, partition: 1 }),
  ),
};
