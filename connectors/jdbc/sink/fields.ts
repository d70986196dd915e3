import { DataError, type Schema, Struct, schemas, type Value } from 'penstock/api';
import type { Options } from './config/options.js';
import type { Event } from './events.js';

/** Where the value of one column is in the events of one form. */
export interface Field {
  readonly name: string;
  readonly schema: Schema | null;
  readonly isKey: boolean;
  read(event: Event): Value;
}

type Found = Omit<Field, 'isKey'>;

const COORDINATES: readonly Omit<Found, 'name'>[] = [
  { schema: schemas.primitive('string'), read: ({ record }) => record.origin.topic },
  { schema: schemas.primitive('int32'), read: ({ record }) => record.origin.partition },
  { schema: schemas.primitive('int64'), read: ({ record }) => record.origin.offset },
];

/** Null if the part has no fields. */
function fieldsIn(event: Event, part: (event: Event) => Value): Found[] | null {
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

function pick(fields: readonly Found[], where: string, { keyFields, keys }: Options): readonly Found[] {
  if (fields.length === 0) throw new DataError(`The record has no ${where} to take a key from. Check ${keys.keyMode}.`);
  if (keyFields.length === 0) return fields;
  return keyFields.map((name) => {
    const found = fields.findLast((field) => field.name === name);
    if (!found) throw new DataError(`${name} is not among the record's ${where}. Check ${keys.keyFields}.`);
    return found;
  });
}

function recordKeyFields(event: Event, options: Options): readonly Found[] {
  const { key, keySchema } = event.record;
  const fields = key === null ? [] : fieldsIn(event, ({ record }) => record.key);
  if (fields) return pick(fields, 'key fields', options);
  const [name, ...others] = options.keyFields;
  if (name !== undefined && others.length === 0) return [{ name, schema: keySchema, read: ({ record }) => record.key }];
  throw new DataError(`The record's key is a single value. Name its one column in ${options.keys.keyFields}.`);
}

function keyFields(event: Event, options: Options): readonly Found[] {
  switch (options.keyMode) {
    case 'none':
      return [];
    case 'kafka':
      return COORDINATES.map((field, index) => ({ ...field, name: options.keyFields[index] as string }));
    case 'record_key':
      return recordKeyFields(event, options);
    case 'record_value':
      return pick(fieldsIn(event, ({ row }) => row) ?? [], 'value fields', options);
    case 'record_header': {
      const headers = event.record.headers.map(
        ({ key, schema }, index): Found => ({
          name: key,
          schema,
          read: ({ record }) => record.headers[index]?.value ?? null,
        }),
      );
      return pick(headers, 'headers', options);
    }
  }
}

function valueFields(event: Event, options: Options): readonly Found[] {
  const { record, row } = event;
  const fields = fieldsIn(event, (next) => next.row);
  if (fields) return fields.filter(({ name }) => options.includes(record.topic, name));
  if (typeof row === 'string' && options.stringColumn) {
    return [{ name: options.stringColumn, schema: record.valueSchema, read: (next) => next.row }];
  }
  throw new DataError('The row is neither a struct nor a JSON object. Check value.converter, or use HoistField.');
}

/** The keys come first. */
export function fieldsOf(event: Event, options: Options): Field[] {
  if (event.action === 'truncate') return [];
  const keys = keyFields(event, options);
  const others = event.action === 'delete' ? [] : valueFields(event, options);
  const fields = [
    ...keys.map((field) => ({ ...field, isKey: true })),
    ...others.filter(({ name }) => !keys.some((key) => key.name === name)).map((field) => ({ ...field, isKey: false })),
  ];
  if (fields.length === 0) throw new DataError(`The record has no field to write. Check ${options.keys.filter}.`);
  return fields;
}

const schemaIds = new WeakMap<Schema, string>();
let schemasSeen = 0;

function formOfPart(schema: Schema | null, value: Value): string {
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

/** A quick test for the usual case. Events that fail it may still have one form. */
export function surelyShareForm(one: Event, other: Event, { keyMode }: Options): boolean {
  return (
    one.action === other.action &&
    haveOneSchema(one.row, other.row) &&
    (keyMode === 'record_key' ? haveOneSchema(one.record.key, other.record.key) : keyMode !== 'record_header')
  );
}

/** Events of one topic that have the same form have the same fields. */
export function formOf({ record, action, row }: Event, { keyMode }: Options): string {
  const value = action === 'write' || keyMode === 'record_value' ? formOfPart(record.valueSchema, row) : '';
  if (keyMode === 'record_key') return `${action} ${value} ${formOfPart(record.keySchema, record.key)}`;
  if (keyMode !== 'record_header') return `${action} ${value}`;
  return `${action} ${value} ${JSON.stringify(record.headers.map(({ key, schema }) => [key, schema?.type, schema?.name]))}`;
}
