import {
  type ConnectRecord,
  type Schema,
  Struct,
  type StructSchema,
  setting,
  type Transformation,
  type Value,
} from '../../api/index.js';
import { transformError } from './error-codes.js';
import { memoize } from './memoize.js';
import type { Projection } from './projection.js';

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

export const replaceNullWithDefault = setting.boolean({
  default: false,
  importance: 'MEDIUM',
  doc: "Reads a null in an optional field as the field's default, as the JVM does by default.",
});

const NULL_REMEDY = 'is null. Keep tombstones away from this transform with a negated RecordIsTombstone predicate';

/** `what` names the transform and the place, as in "What Cast reads in the value". */
export function requireStruct(value: Value, what: string): Struct {
  if (value instanceof Struct) return value;
  throw transformError(
    'TRANSFORM_WRONG_TYPE',
    `${what} ${value === null ? NULL_REMEDY : 'has a schema, so it must be a struct, and is not'}`,
  );
}

export function requireMap(value: Value, what: string): ReadonlyMap<Value, Value> {
  if (value instanceof Map) return value;
  throw transformError(
    'TRANSFORM_WRONG_TYPE',
    `${what} ${value === null ? NULL_REMEDY : 'has no schema, so it must be a map, and is not'}`,
  );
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
