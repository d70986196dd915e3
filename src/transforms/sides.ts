import { type ConnectRecord, DataError, type Schema, Struct, setting, type Value } from '../api/index.js';

/** The key or the value of a record: what `$Key` and `$Value` choose between. */
export interface Side {
  readonly name: 'key' | 'value';
  schema(record: ConnectRecord): Schema | null;
  value(record: ConnectRecord): Value;
  replace(record: ConnectRecord, schema: Schema | null, value: Value): ConnectRecord;
}

export const keySide: Side = {
  name: 'key',
  schema: (record) => record.keySchema,
  value: (record) => record.key,
  replace: ({ topic, partition, timestamp, valueSchema, value, headers }, keySchema, key) => ({
    topic,
    partition,
    timestamp,
    keySchema,
    key,
    valueSchema,
    value,
    headers,
  }),
};

export const valueSide: Side = {
  name: 'value',
  schema: (record) => record.valueSchema,
  value: (record) => record.value,
  replace: ({ topic, partition, timestamp, keySchema, key, headers }, valueSchema, value) => ({
    topic,
    partition,
    timestamp,
    keySchema,
    key,
    valueSchema,
    value,
    headers,
  }),
};

export const replaceNullWithDefault = setting.boolean({
  default: true,
  importance: 'MEDIUM',
  doc: "Reads a null field as its schema's default, where there is one.",
});

/** `what` names the transform and the place, as in "Cast: the value". */
export function requireStruct(value: Value, what: string): Struct {
  if (value instanceof Struct) return value;
  throw new DataError(`${what} has a schema, so it must be a struct, and is not`);
}

export function requireMap(value: Value, what: string): ReadonlyMap<Value, Value> {
  if (value instanceof Map) return value;
  throw new DataError(`${what} has no schema, so it must be a map, and is not`);
}
