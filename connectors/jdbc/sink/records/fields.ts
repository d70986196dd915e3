import { type Schema, Struct, schemas, type Value } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcSinkOptions } from '../config/options.js';
import { isKeyless, type RowEvent } from './events.js';

/** Where to find one column's value in the events that share a signature. */
export interface RecordField {
  readonly name: string;
  readonly schema: Schema | null;
  readonly isKey: boolean;
  /** The column's present name, if it has been renamed since the record was sent. */
  readonly column?: string;
  /** Whether its column has got another type since the record was sent. */
  readonly isRetyped?: boolean;
  /** Whether its name is not folded, since another field's differs from it only in case. */
  readonly keepsCase?: boolean;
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

/** All the fields of the event's row, whatever the config leaves out. */
export const rowFields = (event: RowEvent): FieldAccess[] => fieldsIn(event, ({ row }) => row) ?? [];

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
  switch (event.rules.keyMode) {
    case 'none':
      return [];
    case 'kafka':
      return COORDINATES.map((field, index) => ({ ...field, name: options.keyFields[index] as string }));
    case 'record_key':
      return recordKeyFields(event, options);
    case 'record_value':
      return pickKeyFields(rowFields(event), 'value fields', options);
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
  const hasNoKey = isKeyless(event);
  const keys = hasNoKey ? [] : keyFields(event, options);
  const others = event.action === 'delete' && !hasNoKey ? [] : valueFields(event, options);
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
export function surelyShareSignature(one: RowEvent, other: RowEvent): boolean {
  const { keyMode } = one.rules;
  return (
    one.action === other.action &&
    one.rules === other.rules &&
    haveOneSchema(one.row, other.row) &&
    (keyMode === 'record_key' ? haveOneSchema(one.record.key, other.record.key) : keyMode !== 'record_header')
  );
}

/** Sums up an event's action and schemas. Events of one topic that have the same signature have the same fields. */
export function signatureOf({ record, action, row, envelope, rules: { keyMode } }: RowEvent): string {
  const value = `${envelope === null} ${signatureOfPart(record.valueSchema, row)}`;
  if (keyMode === 'record_key') return `${action} ${value} ${signatureOfPart(record.keySchema, record.key)}`;
  if (keyMode !== 'record_header') return `${action} ${value}`;
  return `${action} ${value} ${JSON.stringify(record.headers.map(({ key, schema }) => [key, schema?.type, schema?.name]))}`;
}
