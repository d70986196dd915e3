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

export const ITEM = { id: required('int32'), note: optional('string') };
