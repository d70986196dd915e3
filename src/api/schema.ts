import type { Value } from './values.js';

export type PrimitiveType =
  'boolean' | 'int8' | 'int16' | 'int32' | 'int64' | 'float32' | 'float64' | 'string' | 'bytes';

export interface SchemaTraits {
  readonly optional: boolean;
  readonly name?: string;
  readonly version?: number;
  readonly doc?: string;
  /** A map, because the order of parameters reaches the output. */
  readonly parameters?: ReadonlyMap<string, string>;
  readonly defaultValue?: Exclude<Value, null>;
}

export interface PrimitiveSchema extends SchemaTraits {
  readonly type: PrimitiveType;
}

export interface ArraySchema extends SchemaTraits {
  readonly type: 'array';
  readonly items: Schema;
}

export interface MapSchema extends SchemaTraits {
  readonly type: 'map';
  readonly keys: Schema;
  readonly values: Schema;
}

export interface Field {
  readonly name: string;
  readonly schema: Schema;
}

export interface StructSchema extends SchemaTraits {
  readonly type: 'struct';
  readonly fields: readonly Field[];
}

/** Schemas are immutable, and encoders are cached by their identity: build each one once and reuse it. */
export type Schema = PrimitiveSchema | ArraySchema | MapSchema | StructSchema;

/** The names of Kafka Connect's own logical types. */
export const LogicalName = {
  decimal: 'org.apache.kafka.connect.data.Decimal',
  date: 'org.apache.kafka.connect.data.Date',
  time: 'org.apache.kafka.connect.data.Time',
  timestamp: 'org.apache.kafka.connect.data.Timestamp',
} as const;

type Traits = Partial<SchemaTraits>;

/** Builders of schemas. A schema is required unless its traits say `optional: true`. */
export const schemas = {
  primitive: (type: PrimitiveType, traits?: Traits): PrimitiveSchema => ({ type, optional: false, ...traits }),
  array: (items: Schema, traits?: Traits): ArraySchema => ({ type: 'array', items, optional: false, ...traits }),
  map: (keys: Schema, values: Schema, traits?: Traits): MapSchema => ({
    type: 'map',
    keys,
    values,
    optional: false,
    ...traits,
  }),
  struct: (fields: readonly Field[], traits?: Traits): StructSchema => ({
    type: 'struct',
    fields,
    optional: false,
    ...traits,
  }),
  decimal: (scale: number, traits?: Traits): PrimitiveSchema => ({
    type: 'bytes',
    optional: false,
    name: LogicalName.decimal,
    version: 1,
    ...traits,
    parameters: new Map([['scale', String(scale)], ...(traits?.parameters ?? [])]),
  }),
};

export function decimalScale(schema: Schema): number {
  return Number(schema.parameters?.get('scale'));
}

/** The position of a field, or -1. */
export function fieldIndex(schema: StructSchema, name: string): number {
  return schema.fields.findIndex((field) => field.name === name);
}
