import { decimalScale, LogicalName, type Schema, type Value } from '../../api/index.js';
import { DAY_MS } from '../../support/calendar.js';
import type { Literal } from '../output.js';

export type Kind = Exclude<Schema['type'], `int${number}`> | 'integer' | 'decimal';

/** One field that differs from row to row, and all the text between it and the one before. */
export interface Step {
  readonly before: Literal;
  readonly index: number;
  readonly shape: Shape;
}

/** How to write the structs that share a set of constant fields. */
export interface Plan {
  readonly steps: readonly Step[];
  readonly closing: Literal;
}

/** What the writer needs of a schema. One class serves every type, so that the code that reads it is monomorphic. */
export class Shape {
  readonly kind: Kind;
  /** The range of an integer, as far as it is safe. */
  readonly min: number;
  readonly max: number;
  readonly scale: number;
  /** The items of an array, the keys and values of a map, or the fields of a struct. */
  readonly parts: readonly Shape[];
  readonly defaultValue: Value;
  readonly optional: boolean;

  /** The plan for structs with no constant fields, and those for each set of them. */
  generalPlan: Plan | null = null;
  plans: WeakMap<ReadonlySet<number>, Plan> | null = null;
  lastConstants: ReadonlySet<number> | null = null;
  lastPlan: Plan | null = null;
  /** A schema that was found to have the same layout. */
  lastTwin: Schema | null = null;

  constructor(
    readonly schema: Schema,
    shapeOf: (schema: Schema) => Shape,
  ) {
    this.kind = kindOf(schema);
    [this.min, this.max] = rangeOf(schema);
    this.scale = this.kind === 'decimal' ? decimalScale(schema) : 0;
    this.parts = partsOf(schema).map(shapeOf);
    this.defaultValue = schema.defaultValue ?? null;
    this.optional = schema.optional;
  }
}

function kindOf({ type, name }: Schema): Kind {
  if (type === 'int8' || type === 'int16' || type === 'int32' || type === 'int64') return 'integer';
  return type === 'bytes' && name === LogicalName.decimal ? 'decimal' : type;
}

export function rangeOf({ type, name }: Schema): [min: number, max: number] {
  if (name === LogicalName.time) return [0, DAY_MS];
  if (type === 'int8') return [-128, 127];
  if (type === 'int16') return [-32_768, 32_767];
  return type === 'int32' ? [-(2 ** 31), 2 ** 31 - 1] : [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER];
}

function partsOf(schema: Schema): readonly Schema[] {
  if (schema.type === 'array') return [schema.items];
  if (schema.type === 'map') return [schema.keys, schema.values];
  return schema.type === 'struct' ? schema.fields.map((field) => field.schema) : [];
}

/** Whether a value of one schema means the same under the other. */
export function sameLayout(left: Schema, right: Schema): boolean {
  const summary = (schema: Schema): string =>
    JSON.stringify([
      schema.type,
      schema.name,
      decimalScale(schema),
      schema.type === 'struct' && schema.fields.map((field) => field.name),
    ]);
  const rightParts = partsOf(right);
  return (
    summary(left) === summary(right) &&
    partsOf(left).every((part, index) => sameLayout(part, rightParts[index] as Schema))
  );
}
