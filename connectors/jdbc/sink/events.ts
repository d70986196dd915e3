import { fieldIndex, type Schema, type SinkRecord, Struct, schemas, type Value } from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcSinkOptions } from './config/options.js';

/** What a record asks of its table. */
export interface RowEvent {
  readonly record: SinkRecord;
  readonly action: 'write' | 'delete' | 'truncate';
  /** The new row, or what is known of the deleted one. */
  readonly row: Value;
  /** The change event around the row, if there is one. */
  readonly envelope: Value;
}

/** A field of a struct or of a JSON object. Null if there is none. */
export function member(parent: Value, name: string): Value {
  if (parent instanceof Struct) return parent.at(fieldIndex(parent.schema, name));
  return parent instanceof Map ? (parent.get(name) ?? null) : null;
}

function isEnvelope(value: Value): boolean {
  if (value instanceof Map) return typeof value.get('op') === 'string' && value.get('source') instanceof Map;
  if (!(value instanceof Struct)) return false;
  // ExtractNewRecordState gives its rows the name of the inner schema.
  return (value.schema.name?.endsWith('.Envelope') ?? false) && fieldIndex(value.schema, 'op') >= 0;
}

export const isTruncate = ({ value }: SinkRecord): boolean => isEnvelope(value) && member(value, 'op') === 't';

function deletion(record: SinkRecord, envelope: Value, options: JdbcSinkOptions): RowEvent | null {
  if (!options.deletes) {
    if (options.vendor === 'debezium') return null;
    throw jdbcError.JDBC_UNSUPPORTED_RECORD(
      'The record is a tombstone or a delete event. Set delete.enabled=true with pk.mode=record_key, or drop such records with a transform.',
    );
  }
  // The delete event before a tombstone has the key's fields, and the tombstone has none.
  if (envelope === null && options.keyMode === 'record_value') return null;
  return { record, action: 'delete', row: member(envelope, 'before'), envelope };
}

/** Null for a record that changes no row. */
export function eventOf(record: SinkRecord, options: JdbcSinkOptions): RowEvent | null {
  const { value, valueSchema } = record;
  if (value === null) return deletion(record, null, options);
  if (!isEnvelope(value)) {
    const name = valueSchema?.name ?? '';
    if (name.endsWith('.CloudEvents.Envelope'))
      throw jdbcError.JDBC_UNSUPPORTED_RECORD('CloudEvents are not unwrapped. Send change events.');
    if (name.startsWith('io.debezium.connector.') && /\.(SchemaChangeValue|MessageValue)$/.test(name)) return null;
    return { record, action: 'write', row: value, envelope: null };
  }
  switch (member(value, 'op')) {
    case 'd':
      return deletion(record, value, options);
    case 't':
      return options.truncates ? { record, action: 'truncate', row: null, envelope: value } : null;
    case 'm':
      return null;
    default:
      return { record, action: 'write', row: member(value, 'after'), envelope: value };
  }
}

/** Where to find one column's value in the events that share a signature. */
export interface RecordField {
  readonly name: string;
  readonly schema: Schema | null;
  readonly isKey: boolean;
  read(event: RowEvent): Value;
}

type FieldAccess = Omit<RecordField, 'isKey'>;

const COORDINATES: readonly Omit<FieldAccess, 'name'>[] = [
  { schema: schemas.primitive('string'), read: ({ record }) => record.origin.topic },
  { schema: schemas.primitive('int32'), read: ({ record }) => record.origin.partition },
  { schema: schemas.primitive('int64'), read: ({ record }) => record.origin.offset },
];

/** Null if the part has no fields. */
function fieldsIn(event: RowEvent, part: (event: RowEvent) => Value): FieldAccess[] | null {
  const sample = part(event);
  if (sample instanceof Struct) {
    return sample.schema.fields.map((field, index) => ({ ...field, read: (next) => (part(next) as Struct).at(index) }));
  }
  if (!(sample instanceof Map)) return null;
  return [...sample.keys()].map((name) => ({
    name: String(name),
    schema: null,
    read: (next) => (part(next) as ReadonlyMap<Value, Value>).get(name) ?? null,
  }));
}

function pickKeyFields(
  fields: readonly FieldAccess[],
  where: string,
  { keyFields, keys }: JdbcSinkOptions,
): readonly FieldAccess[] {
  if (fields.length === 0)
    throw jdbcError.JDBC_KEY_MISSING(`The record has no ${where} to take a key from. Check ${keys.keyMode}.`);
  if (keyFields.length === 0) return fields;
  return keyFields.map((name) => {
    const found = fields.findLast((field) => field.name === name);
    if (!found)
      throw jdbcError.JDBC_KEY_MISSING(`${name} is not among the record's ${where}. Check ${keys.keyFields}.`);
    return found;
  });
}

function recordKeyFields(event: RowEvent, options: JdbcSinkOptions): readonly FieldAccess[] {
  const { key, keySchema } = event.record;
  const fields = key === null ? [] : fieldsIn(event, ({ record }) => record.key);
  if (fields) return pickKeyFields(fields, 'key fields', options);
  const [name, ...others] = options.keyFields;
  if (name !== undefined && others.length === 0) return [{ name, schema: keySchema, read: ({ record }) => record.key }];
  throw jdbcError.JDBC_KEY_MISSING(
    `The record's key is a single value. Name its one column in ${options.keys.keyFields}.`,
  );
}

function keyFields(event: RowEvent, options: JdbcSinkOptions): readonly FieldAccess[] {
  switch (options.keyMode) {
    case 'none':
      return [];
    case 'kafka':
      return COORDINATES.map((field, index) => ({ ...field, name: options.keyFields[index] as string }));
    case 'record_key':
      return recordKeyFields(event, options);
    case 'record_value':
      return pickKeyFields(fieldsIn(event, ({ row }) => row) ?? [], 'value fields', options);
    case 'record_header': {
      const headers = event.record.headers.map(
        ({ key, schema }, index): FieldAccess => ({
          name: key,
          schema,
          read: ({ record }) => record.headers[index]?.value ?? null,
        }),
      );
      return pickKeyFields(headers, 'headers', options);
    }
  }
}

function valueFields(event: RowEvent, options: JdbcSinkOptions): readonly FieldAccess[] {
  const { record, row } = event;
  const fields = fieldsIn(event, (next) => next.row);
  if (fields) return fields.filter(({ name }) => options.includes(record.topic, name));
  if (typeof row === 'string' && options.stringColumn) {
    return [{ name: options.stringColumn, schema: record.valueSchema, read: (next) => next.row }];
  }
  throw jdbcError.JDBC_UNSUPPORTED_RECORD(
    'The row is neither a struct nor a JSON object. Check value.converter, or use HoistField.',
  );
}

/** The keys come first. */
export function fieldsOf(event: RowEvent, options: JdbcSinkOptions): RecordField[] {
  if (event.action === 'truncate') return [];
  const keys = keyFields(event, options);
  const others = event.action === 'delete' ? [] : valueFields(event, options);
  const fields = [
    ...keys.map((field) => ({ ...field, isKey: true })),
    ...others.filter(({ name }) => !keys.some((key) => key.name === name)).map((field) => ({ ...field, isKey: false })),
  ];
  if (fields.length === 0)
    throw jdbcError.JDBC_UNSUPPORTED_RECORD(`The record has no field to write. Check ${options.keys.filter}.`);
  return fields;
}

const schemaIds = new WeakMap<Schema, string>();
let schemasSeen = 0;

function signatureOfPart(schema: Schema | null, value: Value): string {
  if (value instanceof Map) return JSON.stringify([...value.keys()].map(String));
  const known = value instanceof Struct ? value.schema : schema;
  if (value === null || !known) return typeof value;
  let id = schemaIds.get(known);
  if (id === undefined) {
    id = String(schemasSeen++);
    schemaIds.set(known, id);
  }
  return id;
}

const haveOneSchema = (one: Value, other: Value): boolean =>
  one instanceof Struct && other instanceof Struct && one.schema === other.schema;

/** A quick test for the usual case. Events that fail it may still have the same signature. */
export function surelyShareSignature(one: RowEvent, other: RowEvent, { keyMode }: JdbcSinkOptions): boolean {
  return (
    one.action === other.action &&
    haveOneSchema(one.row, other.row) &&
    (keyMode === 'record_key' ? haveOneSchema(one.record.key, other.record.key) : keyMode !== 'record_header')
  );
}

/** Sums up an event's action and schemas. Events of one topic that have the same signature have the same fields. */
export function signatureOf({ record, action, row }: RowEvent, { keyMode }: JdbcSinkOptions): string {
  const value = action === 'write' || keyMode === 'record_value' ? signatureOfPart(record.valueSchema, row) : '';
  if (keyMode === 'record_key') return `${action} ${value} ${signatureOfPart(record.keySchema, record.key)}`;
  if (keyMode !== 'record_header') return `${action} ${value}`;
  return `${action} ${value} ${JSON.stringify(record.headers.map(({ key, schema }) => [key, schema?.type, schema?.name]))}`;
}
