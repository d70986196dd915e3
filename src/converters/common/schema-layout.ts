import { decimalScale, LogicalName, type Schema, type Value } from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { DAY_MS } from '../../support/calendar.js';
import { mismatchError } from './error-codes.js';
import { describeSchema } from './failures.js';

/** A schema's type, with the integer types as one, and Decimal apart from other bytes. */
export type ValueKind = Exclude<Schema['type'], `int${number}`> | 'integer' | 'decimal';

export function valueKindOf({ type, name }: Schema): ValueKind {
  if (type === 'int8' || type === 'int16' || type === 'int32' || type === 'int64') return 'integer';
  return type === 'bytes' && name === LogicalName.decimal ? 'decimal' : type;
}

export function rangeOf({ type, name }: Schema): [min: number, max: number] {
  if (name === LogicalName.time) return [0, DAY_MS];
  if (type === 'int8') return [-128, 127];
  if (type === 'int16') return [-32_768, 32_767];
  return type === 'int32' ? [-(2 ** 31), 2 ** 31 - 1] : [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER];
}

export function partsOf(schema: Schema): readonly Schema[] {
  if (schema.type === 'array') return [schema.items];
  if (schema.type === 'map') return [schema.keys, schema.values];
  return schema.type === 'struct' ? schema.fields.map((field) => field.schema) : [];
}

/** Whether a value of one schema means the same under the other. */
function sameLayout(left: Schema, right: Schema): boolean {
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

/** What the JSON and Avro writers both work out once for each schema. */
export class SchemaShape {
  /** The range of an integer, as far as it is safe. */
  readonly min: number;
  readonly max: number;
  readonly scale: number;
  readonly insteadOfNull: Value;
  /** The last other schema that was found to have the same layout, kept to skip the comparison. */
  lastEquivalent: Schema | null = null;

  constructor(
    readonly schema: Schema,
    useDefaults: boolean,
  ) {
    this.insteadOfNull = valueForNull(schema, useDefaults);
    [this.min, this.max] = rangeOf(schema);
    this.scale = valueKindOf(schema) === 'decimal' ? decimalScale(schema) : 0;
  }

  /** Throws unless a struct of the `other` schema can be written with this shape. */
  checkLayout(other: Schema): void {
    if (!sameLayout(this.schema, other)) {
      throw mismatchError(`Mismatching schema: the struct was not built on ${describeSchema(this.schema)} as given`);
    }
    this.lastEquivalent = other;
  }
}
