import type { Decimal, Schema } from '../../api/index.js';
import { wrongScale } from '../common/failures.js';
import { partsOf, SchemaShape, type ValueKind, valueKindOf } from '../common/schema-layout.js';
import { Confluent } from './names.js';
import type { AvroSettings } from './settings.js';

type Kind = ValueKind | 'enum' | 'union';

export const NO_TAG = -1;

/** One field that differs from row to row, and the bytes of the constant fields before it. */
export interface AvroFieldStep {
  readonly before: Uint8Array | null;
  readonly index: number;
  readonly shape: AvroShape;
}

export interface AvroStructPlan {
  readonly steps: readonly AvroFieldStep[];
  readonly closing: Uint8Array | null;
}

/**
 * How a schema's values are laid out in Avro. The Avro schema and the writer both follow this, so they cannot disagree.
 */
export class AvroShape extends SchemaShape {
  readonly kind: Kind;
  /** The length of a `fixed`, or null. */
  readonly size: number | null;
  readonly symbols: readonly string[];
  /** The items of an array, the keys and values of a map, or the fields of a struct or a union. */
  readonly parts: readonly AvroShape[];
  /** The encoded union branch of a null, and that of any other value. */
  readonly nullTag: number = NO_TAG;
  readonly valueTag: number = NO_TAG;

  /** The plan for structs with no constant fields, and those for each set of them. */
  readonly generalPlan: AvroStructPlan;
  readonly plans = new WeakMap<ReadonlySet<number>, AvroStructPlan>();

  constructor(schema: Schema, values: AvroSettings) {
    super(schema, !values['ignore.default.for.nullables']);
    this.kind = kindOf(schema, values['enhanced.avro.schema.support']);
    const size = schema.type === 'bytes' && schema.name ? schema.parameters?.get(Confluent.fixedSize) : undefined;
    this.size = size === undefined ? null : Number(size);
    this.symbols = [...(schema.parameters ?? [])].flatMap(([key, symbol]) =>
      key.startsWith(`${Confluent.enum}.`) ? [symbol] : [],
    );
    // The branches of a union are optional fields in Connect, and bare types in Avro.
    this.parts = partsOf(schema).map(
      (part) => new AvroShape(this.kind === 'union' ? { ...part, optional: false } : part, values),
    );
    if (schema.optional) {
      const nullFirst = schema.defaultValue === undefined || schema.type === 'struct';
      this.nullTag = nullFirst ? 0 : 2;
      if (this.kind !== 'union') this.valueTag = nullFirst ? 2 : 0;
    }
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
    if (value.scale !== this.scale) throw wrongScale(value, this.scale);
    const bytes = value.toBytes();
    if (this.size === null || bytes.length >= this.size) return bytes;
    return Buffer.concat([Buffer.alloc(this.size - bytes.length, value.unscaled < 0n ? 0xff : 0), bytes]);
  }
}

function kindOf(schema: Schema, enums: boolean): Kind {
  if (schema.type === 'string' && enums && schema.parameters?.has(Confluent.enum)) return 'enum';
  return schema.type === 'struct' && schema.name === Confluent.union ? 'union' : valueKindOf(schema);
}
