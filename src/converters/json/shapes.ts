import { decimalScale, type Schema, type Value } from '../../api/index.js';
import type { JsonLiteral } from '../common/output.js';
import { partsOf, rangeOf, type ValueKind, valueKindOf } from '../common/schema-layout.js';

/** One field that differs from row to row, and all the text between it and the one before. */
export interface JsonFieldStep {
  readonly before: JsonLiteral;
  readonly index: number;
  readonly shape: JsonShape;
}

/** How to write the structs that share a set of constant fields. */
export interface JsonStructPlan {
  readonly steps: readonly JsonFieldStep[];
  readonly closing: JsonLiteral;
}

/** What the writer needs of a schema. One class serves every type, so that the code that reads it is monomorphic. */
export class JsonShape {
  readonly kind: ValueKind;
  /** The range of an integer, as far as it is safe. */
  readonly min: number;
  readonly max: number;
  readonly scale: number;
  /** The items of an array, the keys and values of a map, or the fields of a struct. */
  readonly parts: readonly JsonShape[];
  readonly defaultValue: Value;
  readonly optional: boolean;

  /** The plan for structs with no constant fields, and those for each set of them. */
  generalPlan: JsonStructPlan | null = null;
  plans: WeakMap<ReadonlySet<number>, JsonStructPlan> | null = null;
  lastConstants: ReadonlySet<number> | null = null;
  lastPlan: JsonStructPlan | null = null;
  /** The last other schema that was found to have the same layout, kept to skip the comparison. */
  lastEquivalent: Schema | null = null;

  constructor(
    readonly schema: Schema,
    shapeOf: (schema: Schema) => JsonShape,
  ) {
    this.kind = valueKindOf(schema);
    [this.min, this.max] = rangeOf(schema);
    this.scale = this.kind === 'decimal' ? decimalScale(schema) : 0;
    this.parts = partsOf(schema).map(shapeOf);
    this.defaultValue = schema.defaultValue ?? null;
    this.optional = schema.optional;
  }
}
