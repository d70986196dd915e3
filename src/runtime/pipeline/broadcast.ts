import {
  type Broadcast,
  type Config,
  type ConnectRecord,
  Decimal,
  decimalScale,
  LogicalName,
  PlainStruct,
  type Schema,
  schemas,
  type Value,
} from '../../api/index.js';
import { runtimeError } from '../error-codes.js';

const ID_FIELD = { name: '__broadcast', schema: schemas.primitive('string', { optional: true }) };

function blankOf(schema: Schema): Value {
  if (schema.optional) return null;
  switch (schema.type) {
    case 'struct':
      return new PlainStruct(
        schema,
        schema.fields.map((field) => blankOf(field.schema)),
      );
    case 'array':
      return [];
    case 'map':
      return new Map();
    case 'bytes':
      return schema.name === LogicalName.decimal ? new Decimal(0n, decimalScale(schema)) : new Uint8Array();
    case 'string':
      return '';
    case 'boolean':
      return false;
    case 'int64':
      return 0n;
    default:
      return 0;
  }
}

/** Gives a broadcast a key like the other records', so that transforms accept it and show what such keys become. */
export function withBlankKey(record: ConnectRecord, { keySchema }: Broadcast): ConnectRecord {
  return { ...record, keySchema, key: keySchema && blankOf(keySchema) };
}

/** With no value a broadcast would be taken for a tombstone. Dropped, it would leave its readers with rows that are gone. */
export function broadcastEmptied(transform: string): Error {
  return runtimeError.BROADCAST_EMPTIED(
    `The transform ${transform} leaves nothing of a record that is about all the rows of its topic.`,
  );
}

/** A compacted topic needs keys, and a topic whose config is hidden may be compacted. */
export function needsKeys(topicConfig: Config): boolean {
  return topicConfig['cleanup.policy']?.includes('compact') ?? true;
}

/**
 * A key that only broadcasts with this id have. It is as close as can be to `schema`, that of the topic's other keys: a
 * struct gains an optional field, which a schema registry accepts under every compatibility rule and in either order.
 */
export function compactionKey(schema: Schema | null, { id }: Broadcast): Pick<ConnectRecord, 'keySchema' | 'key'> {
  // Text that identifies a row does not begin with NUL, which some databases cannot even store.
  if (schema?.type === 'string') return { keySchema: schema, key: `\0${id}` };
  const base = schema?.type === 'struct' ? schema : schemas.struct([]);
  const keySchema = { ...base, fields: [...base.fields, ID_FIELD] };
  return { keySchema, key: new PlainStruct(keySchema, [...base.fields.map((field) => blankOf(field.schema)), id]) };
}
