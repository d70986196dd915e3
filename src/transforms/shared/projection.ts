import {
  type Field,
  type SchemaTraits,
  Struct,
  type StructSchema,
  schemas,
  type Value,
  type ValueSink,
} from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { inJavaHashMapOrder } from '../../java/index.js';
import { transformError } from './error-codes.js';
import { memoize } from './memoize.js';

/** A field of a new struct, and where its value comes from. */
export interface ProjectedField extends Field {
  /** A position in the original. Without one, the field takes the next of the values that are added. */
  readonly from?: number;
  /** Stands in for a null in the original. */
  readonly fallback?: Value;
  /** Must depend on nothing but its argument. */
  readonly convert?: (value: Value) => Value;
}

interface FieldReader {
  readonly kind: 'original' | 'converted' | 'added';
  readonly index: number;
  readonly defaulting: DefaultingSink | null;
}

const NO_VALUES: readonly Value[] = [];

/** The fields of a struct as they are. */
export function projectedFields(schema: StructSchema, useDefaults: boolean): ProjectedField[] {
  return schema.fields.map((field, from) => ({
    ...field,
    from,
    fallback: valueForNull(field.schema, useDefaults),
  }));
}

/** What Java's `copySchemaBasics` carries over to a rebuilt schema, which is thus required and has no default. */
export function schemaBasics({ name, version, doc, parameters }: Partial<SchemaTraits>): Partial<SchemaTraits> {
  return { name, version, doc, parameters };
}

export function structOfFields(fields: readonly Field[], traits?: Partial<SchemaTraits>): StructSchema {
  const names = new Set<string>();
  for (const { name } of fields) {
    if (name === '') throw transformError.TRANSFORM_FIELD_NAME('The result would have a field with an empty name');
    if (names.has(name))
      throw transformError.TRANSFORM_FIELD_NAME(`The result would have two fields named ${name}. Rename one of them`);
    names.add(name);
  }
  return schemas.struct(
    fields.map(({ name, schema }) => ({ name, schema })),
    traits,
  );
}

/** Reshapes the structs of one schema. A field that is only kept is never decoded, so an encoder can still copy it. */
export class Projection {
  readonly schema: StructSchema;
  readonly readers: readonly FieldReader[];
  private readonly conversions: ((struct: Struct) => Value)[] = [];
  private readonly constantsFor: (constants: ReadonlySet<number>) => ReadonlySet<number>;

  /** A default among the traits is a struct of the original schema, and is reshaped like any other. */
  constructor(columns: readonly ProjectedField[], traits: Partial<SchemaTraits> = {}) {
    const { optional = false, defaultValue } = traits;
    const schema = { ...structOfFields(columns, { ...schemaBasics(traits), optional }) };
    this.schema = schema;
    let added = 0;
    this.readers = columns.map(({ from, fallback = null, convert }): FieldReader => {
      if (from === undefined) return { kind: 'added', index: added++, defaulting: null };
      if (!convert) {
        return { kind: 'original', index: from, defaulting: fallback === null ? null : new DefaultingSink(fallback) };
      }
      const count = this.conversions.push((struct) => convert(struct.at(from) ?? fallback));
      return { kind: 'converted', index: count - 1, defaulting: null };
    });
    this.constantsFor = memoize(
      (constants) =>
        new Set(columns.flatMap(({ from }, index) => (from !== undefined && constants.has(from) ? [index] : []))),
    );
    if (defaultValue instanceof Struct) schema.defaultValue = this.apply(defaultValue);
  }

  apply(original: Struct, added = NO_VALUES): Struct {
    const constants = original.constantFields && this.constantsFor(original.constantFields);
    const converted = this.conversions.length === 0 ? NO_VALUES : this.convertAll(original);
    return new ProjectedStruct(this, constants, original, converted, added);
  }

  private convertAll(original: Struct): Value[] {
    const values: Value[] = [];
    for (const conversion of this.conversions) values.push(conversion(original));
    return values;
  }
}

class ProjectedStruct extends Struct {
  constructor(
    private readonly projection: Projection,
    readonly constantFields: ReadonlySet<number> | null,
    private readonly original: Struct,
    private readonly converted: readonly Value[],
    private readonly added: readonly Value[],
  ) {
    super();
  }

  get schema(): StructSchema {
    return this.projection.schema;
  }

  at(position: number): Value {
    const reader = this.projection.readers[position];
    if (!reader) return null;
    if (reader.kind === 'original') return this.original.at(reader.index) ?? reader.defaulting?.fallback ?? null;
    return (reader.kind === 'added' ? this.added : this.converted)[reader.index] ?? null;
  }

  override emit(position: number, sink: ValueSink): void {
    const { kind, index, defaulting } = this.projection.readers[position] as FieldReader;
    if (kind === 'original') this.original.emit(index, defaulting === null ? sink : defaulting.into(sink));
    else sink.value(this.at(position));
  }
}

/** Replaces a null on its way to another sink, so that a field need not be decoded to learn whether it is one. */
export class DefaultingSink implements ValueSink {
  private target!: ValueSink;

  constructor(readonly fallback: Value) {}

  /** Sets the sink that gets the next value. */
  into(target: ValueSink): this {
    this.target = target;
    return this;
  }

  value(value: Value): void {
    this.target.value(value ?? this.fallback);
  }

  integer(value: number): void {
    this.target.integer(value);
  }

  integerText(bytes: Buffer, start: number, end: number): void {
    this.target.integerText(bytes, start, end);
  }

  floatText(bytes: Buffer, start: number, end: number): void {
    this.target.floatText(bytes, start, end);
  }

  utf8(bytes: Buffer, start: number, end: number): void {
    this.target.utf8(bytes, start, end);
  }

  unscaled(value: number): void {
    this.target.unscaled(value);
  }
}

export type Entry = readonly [key: Value, value: Value];

/** A copy with these entries put. Java copies into a HashMap, whose order of keys reaches the output. */
export function copyMapWith(map: ReadonlyMap<Value, Value>, entries: readonly Entry[]): ReadonlyMap<Value, Value> {
  const capacity = map.size > 0 ? Math.floor(map.size / 0.75 + 1) : undefined;
  return inJavaHashMapOrder(new Map([...map, ...entries]), capacity);
}
