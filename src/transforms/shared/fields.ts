import {
  type ConnectRecord,
  type Field,
  fieldIndex,
  type Schema,
  Struct,
  type StructSchema,
  type Transformation,
  type Value,
} from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { missingField, wrongType } from './error-codes.js';
import { memoize } from './memoize.js';
import type { Projection } from './projection.js';

/** A field with its position, so that it is looked up once for each schema rather than for each record. */
export class ResolvedField implements Field {
  constructor(
    readonly name: string,
    readonly schema: Schema,
    readonly index: number,
  ) {}

  raw(struct: Struct): Value {
    return struct.at(this.index);
  }

  read(struct: Struct, useDefault: boolean): Value {
    return struct.at(this.index) ?? valueForNull(this.schema, useDefault);
  }
}

export function findField(schema: Schema, name: string): ResolvedField | null {
  if (schema.type !== 'struct') return null;
  const index = fieldIndex(schema, name);
  const field = schema.fields[index];
  return field ? new ResolvedField(name, field.schema, index) : null;
}

/** `requiredBy` is the setting or transform that names the field. */
export function requireField(schema: Schema, name: string, requiredBy: string, type?: Schema['type']): ResolvedField {
  const field = findField(schema, name);
  if (!field)
    throw missingField(`${requiredBy} needs the field ${name}, but the record has ${describeFields(schema)} there`);
  if (type && field.schema.type !== type) {
    throw wrongType(`${requiredBy} needs the field ${name} to be of type ${type}, but it is ${field.schema.type}`);
  }
  return field;
}

export function describeFields(schema: Schema): string {
  if (schema.type !== 'struct') return `the type ${schema.type}`;
  return `the fields ${schema.fields.map(({ name }) => name).join(', ')}`;
}

/** The key or the value of a record: what `$Key` and `$Value` choose between. */
export interface RecordPart {
  readonly name: 'key' | 'value';
  schema(record: ConnectRecord): Schema | null;
  value(record: ConnectRecord): Value;
  replace(record: ConnectRecord, schema: Schema | null, value: Value): ConnectRecord;
}

export const keyPart: RecordPart = {
  name: 'key',
  schema: (record) => record.keySchema,
  value: (record) => record.key,
  replace: (record, keySchema, key) => ({ ...record, keySchema, key }),
};

export const valuePart: RecordPart = {
  name: 'value',
  schema: (record) => record.valueSchema,
  value: (record) => record.value,
  replace: (record, valueSchema, value) => ({ ...record, valueSchema, value }),
};

const NULL_REMEDY = 'is null. Keep tombstones away from this transform with a negated RecordIsTombstone predicate';

/** `what` names the transform and the place, as in "What Cast reads in the value". */
export function requireStruct(value: Value, what: string): Struct {
  if (value instanceof Struct) return value;
  throw wrongType(`${what} ${value === null ? NULL_REMEDY : 'has a schema, so it must be a struct, and is not'}`);
}

export function requireStructSchema(schema: Schema, what: string): StructSchema {
  if (schema.type === 'struct') return schema;
  throw wrongType(`${what} must be a struct, but is of type ${schema.type}`);
}

export function requireMap(value: Value, what: string): ReadonlyMap<Value, Value> {
  if (value instanceof Map) return value;
  throw wrongType(`${what} ${value === null ? NULL_REMEDY : 'has no schema, so it must be a map, and is not'}`);
}

export interface FieldChange {
  /** Called once for each schema. */
  project(schema: StructSchema): Pick<Projection, 'apply'>;
  /** The values of the columns that the projection adds. */
  added?(record: ConnectRecord): readonly Value[];
  map(map: ReadonlyMap<Value, Value>, record: ConnectRecord): Value;
  /** By default a null passes unchanged. */
  readonly refusesNull?: boolean;
}

/** Changes the fields of a struct, or those of a map if there is no schema. */
export function transformFields(part: RecordPart, transform: string, change: FieldChange): Transformation {
  const what = `What ${transform} reads in the ${part.name}`;
  const projectionFor = memoize(change.project);
  return (record) => {
    const value = part.value(record);
    if (value === null && !change.refusesNull) return record;
    if (part.schema(record) === null) return part.replace(record, null, change.map(requireMap(value, what), record));
    const struct = requireStruct(value, what);
    const result = projectionFor(struct.schema).apply(struct, change.added?.(record));
    return part.replace(record, result.schema, result);
  };
}

/** The record's value if it is a Debezium change event. Tombstones, heartbeats, logical messages and the like give null. */
export function envelopeOf({ valueSchema, value }: ConnectRecord): Struct | null {
  return value instanceof Struct && valueSchema?.name?.endsWith('.Envelope') ? value : null;
}
