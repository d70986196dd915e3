import { DataError, type Decimal, decimalScale, LogicalName, type Schema, type Value } from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { rangeOf } from '../json/shapes.js';
import { Confluent } from './names.js';
import type { AvroSettings } from './settings.js';

type Kind = Exclude<Schema['type'], `int${number}`> | 'integer' | 'decimal' | 'enum' | 'union';

export const NO_TAG = -1;

/** One field that differs from row to row, and the bytes of the constant fields before it. */
export interface Step {
  readonly before: Uint8Array | null;
  readonly index: number;
  readonly shape: Shape;
}

export interface Plan {
  readonly steps: readonly Step[];
  readonly closing: Uint8Array | null;
}

/** How a schema's values lie in Avro. The Avro schema and the writer both follow it, so they cannot disagree. */
export class Shape {
  readonly kind: Kind;
  readonly min: number;
  readonly max: number;
  readonly scale: number;
  /** The length of a `fixed`, or null. */
  readonly size: number | null;
  readonly symbols: readonly string[];
  /** The items of an array, the keys and values of a map, or the fields of a struct or a union. */
  readonly parts: readonly Shape[];
  /** The encoded union branch of a null, and that of any other value. */
  readonly nullTag: number = NO_TAG;
  readonly valueTag: number = NO_TAG;
  readonly insteadOfNull: Value;

  /** The plan for structs with no constant fields, and those for each set of them. */
  readonly generalPlan: Plan;
  readonly plans = new WeakMap<ReadonlySet<number>, Plan>();
  /** A schema that was found to have the same layout. */
  lastTwin: Schema | null = null;

  constructor(
    readonly schema: Schema,
    values: AvroSettings,
  ) {
    this.kind = kindOf(schema, values['enhanced.avro.schema.support']);
    [this.min, this.max] = rangeOf(schema);
    this.scale = this.kind === 'decimal' ? decimalScale(schema) : 0;
    const size = schema.type === 'bytes' && schema.name ? schema.parameters?.get(Confluent.fixedSize) : undefined;
    this.size = size === undefined ? null : Number(size);
    this.symbols = [...(schema.parameters ?? [])].flatMap(([key, symbol]) =>
      key.startsWith(`${Confluent.enum}.`) ? [symbol] : [],
    );
    // The branches of a union are optional fields in Connect, and bare types in Avro.
    this.parts = partsOf(schema).map(
      (part) => new Shape(this.kind === 'union' ? { ...part, optional: false } : part, values),
    );
    if (schema.optional) {
      const nullFirst = schema.defaultValue === undefined || schema.type === 'struct';
      this.nullTag = nullFirst ? 0 : 2;
      if (this.kind !== 'union') this.valueTag = nullFirst ? 2 : 0;
    }
    this.insteadOfNull = valueForNull(schema, !values['ignore.default.for.nullables']);
    this.generalPlan = { steps: this.parts.map((shape, index) => ({ before: null, index, shape })), closing: null };
  }

  /** Whether this is a `map` in Avro too, and not an array of entries. */
  get hasStringKeys(): boolean {
    return this.kind === 'map' && this.parts[0]?.kind === 'string' && !this.parts[0].schema.optional;
  }

  /** Equal for shapes that one named Avro type can stand for. */
  layout(): unknown {
    const { schema } = this;
    const names = schema.type === 'struct' && schema.fields.map((field) => field.name);
    const parts = this.parts.map((part) => [part.nullTag, part.layout()]);
    return [schema.type, schema.name, this.kind, this.scale, this.size, this.symbols, names, parts];
  }

  /** The bytes of a Decimal, sign-extended if it is a `fixed`. */
  decimalBytes(value: Decimal): Uint8Array {
    if (value.scale !== this.scale) {
      throw new DataError(`The Decimal has scale ${value.scale}, but its schema has scale ${this.scale}`);
    }
    const bytes = value.toBytes();
    if (this.size === null || bytes.length >= this.size) return bytes;
    return Buffer.concat([Buffer.alloc(this.size - bytes.length, value.unscaled < 0n ? 0xff : 0), bytes]);
  }
}

function kindOf({ type, name, parameters }: Schema, enums: boolean): Kind {
  if (type === 'int8' || type === 'int16' || type === 'int32' || type === 'int64') return 'integer';
  if (type === 'string' && enums && parameters?.has(Confluent.enum)) return 'enum';
  if (type === 'struct' && name === Confluent.union) return 'union';
  return type === 'bytes' && name === LogicalName.decimal ? 'decimal' : type;
}

function partsOf(schema: Schema): readonly Schema[] {
  if (schema.type === 'array') return [schema.items];
  if (schema.type === 'map') return [schema.keys, schema.values];
  return schema.type === 'struct' ? schema.fields.map((field) => field.schema) : [];
}
