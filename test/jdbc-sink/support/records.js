import { PlainStruct, schemas } from 'penstock/api';

export const PLACEHOLDER = '__debezium_unavailable_value';

export const required = (type, traits) => schemas.primitive(type, traits);
export const optional = (type, traits) => schemas.primitive(type, { optional: true, ...traits });
export const debezium = (type, name, traits) => optional(type, { name: `io.debezium.${name}`, ...traits });

export const structSchema = (fields, traits) =>
  schemas.struct(
    Object.entries(fields).map(([name, schema]) => ({ name, schema })),
    traits,
  );

export const struct = (schema, values) =>
  new PlainStruct(
    schema,
    schema.fields.map(({ name }) => values[name] ?? null),
  );

/** What the JSON converter makes of an object when it has no schema. */
export const schemaless = (json) =>
  json?.constructor === Object ? new Map(Object.entries(json).map(([name, part]) => [name, schemaless(part)])) : json;

export function record(topic, key, value, more) {
  const [keySchema, valueSchema] = [key?.schema ?? null, value?.schema ?? null];
  return { topic, partition: 0, timestamp: null, keySchema, key, valueSchema, value, headers: [], ...more };
}

/** Makers of one table's records, keyed by `id`. */
export function recordsOf(topic, fields) {
  const rowSchema = structSchema(fields, { name: `${topic}.Value`, optional: true });
  const keySchema = structSchema({ id: fields.id });
  const source = structSchema({ table: required('string') });
  const envelope = structSchema(
    { before: rowSchema, after: rowSchema, source, op: required('string') },
    { name: `${topic}.Envelope` },
  );
  const keyOf = (row) => (row ? struct(keySchema, row) : null);
  return {
    flat: (row) => record(topic, keyOf(row), struct(rowSchema, row)),
    tombstone: (id) => record(topic, keyOf({ id }), null),
    event(op, row) {
      const side = row && { [op === 'd' ? 'before' : 'after']: struct(rowSchema, row) };
      return record(topic, keyOf(row), struct(envelope, { ...side, op, source: struct(source, { table: topic }) }));
    },
  };
}

/** Counts microseconds and LSNs for all tables, so that each event is later than those made before it. */
let clock = BigInt(Date.now()) * 1000n;
const tick = () => {
  clock += 1000n;
  return clock;
};

/** Makers of change events as a Postgres source sends them, with their order. `keys` is empty for a table with no key. */
export function changeEventsOf(topic, fields, keys = ['id']) {
  const rowSchema = structSchema(fields, { name: `${topic}.Value`, optional: true });
  const keySchema = structSchema(Object.fromEntries(keys.map((name) => [name, fields[name]])));
  const [text, number] = [optional('string'), optional('int64')];
  const source = structSchema({ ts_ms: number, sequence: text, schema: text, table: text, lsn: number });
  const envelope = structSchema(
    { before: rowSchema, after: rowSchema, source, op: required('string'), ts_us: number },
    { name: `${topic}.Envelope` },
  );
  const keyOf = (row) => (row && keys.length > 0 ? struct(keySchema, row) : null);
  const rowOf = (row) => row && struct(rowSchema, row);
  return {
    tombstone: (id) => record(topic, keyOf({ id }), null),
    event(op, row, old) {
      const now = tick();
      const block = {
        ts_ms: now / 1000n,
        sequence: `["${now - 1n}","${now}"]`,
        schema: 'public',
        table: topic,
        lsn: now,
      };
      const sides = op === 'd' ? { before: rowOf(row) } : { before: rowOf(old), after: rowOf(row) };
      return record(topic, keyOf(row), struct(envelope, { ...sides, source: struct(source, block), op, ts_us: now }));
    },
    /** The events as the source sends them again after a crash. */
    repeat: (records) =>
      records.map((each) => {
        const [before, after, block, op] = [0, 1, 2, 3].map((index) => each.value.at(index));
        return { ...each, value: struct(envelope, { before, after, source: block, op, ts_us: tick() }) };
      }),
  };
}

export const ITEM = { id: required('int32'), note: optional('string') };
