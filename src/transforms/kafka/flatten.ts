import {
  type Field,
  Settings,
  Struct,
  type StructSchema,
  setting,
  type TransformationPlugin,
  type Value,
  type ValueSink,
} from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { wrongType } from '../shared/error-codes.js';
import { type RecordPart, transformFields } from '../shared/fields.js';
import { DefaultingSink, schemaBasics, structOfFields } from '../shared/projection.js';
import { replaceNullWithDefault, transformPlugin } from '../shared/settings.js';

const settings = new Settings({
  delimiter: setting.string({ default: '.', importance: 'MEDIUM', doc: 'Joins the names of nested fields.' }),
  'replace.null.with.default': replaceNullWithDefault,
});

/** A field of one of the nested structs, which are numbered from the outermost, 0. */
interface FieldPosition {
  readonly holder: number;
  readonly index: number;
}

interface FlatField extends FieldPosition {
  readonly defaulting: DefaultingSink;
}

type Joiner = (prefix: string, name: string) => string;

class Flattening {
  readonly schema: StructSchema;
  readonly leaves: FlatField[] = [];
  private readonly nested: FieldPosition[] = [];
  private readonly fields: Field[] = [];

  constructor(
    root: StructSchema,
    private readonly join: Joiner,
    private readonly useDefaults: boolean,
  ) {
    this.collect(root, '', root.optional, root.defaultValue);
    this.schema = structOfFields(this.fields, schemaBasics(root));
  }

  apply(root: Struct): Struct {
    const holders: (Struct | null)[] = [root];
    for (const { holder, index } of this.nested) holders.push((holders[holder]?.at(index) ?? null) as Struct | null);
    return new FlatStruct(this, holders);
  }

  /** A member inherits from the structs around it both that it is optional and, if it has none, its default. */
  private collect(struct: StructSchema, prefix: string, inOptional: boolean, defaults: Value | undefined): void {
    const holder = this.nested.length;
    for (const [index, { name: ownName, schema }] of struct.fields.entries()) {
      const name = this.join(prefix, ownName);
      const optional = inOptional || schema.optional;
      const defaultValue = schema.defaultValue ?? (defaults instanceof Struct ? defaults.at(index) : null) ?? undefined;
      if (schema.type === 'map') throw wrongType(`Flatten cannot flatten the map in ${name}. Exclude that field first`);
      if (schema.type === 'struct') {
        this.nested.push({ holder, index });
        this.collect(schema, name, optional, defaultValue);
      } else {
        this.fields.push({ name, schema: { ...schema, optional, defaultValue } });
        this.leaves.push({ holder, index, defaulting: new DefaultingSink(valueForNull(schema, this.useDefaults)) });
      }
    }
  }
}

class FlatStruct extends Struct {
  readonly constantFields = null;

  constructor(
    private readonly flattening: Flattening,
    private readonly holders: readonly (Struct | null)[],
  ) {
    super();
  }

  get schema(): StructSchema {
    return this.flattening.schema;
  }

  at(position: number): Value {
    const leaf = this.flattening.leaves[position];
    const holder = leaf && this.holders[leaf.holder];
    return holder ? (holder.at(leaf.index) ?? leaf.defaulting.fallback) : null;
  }

  override emit(position: number, sink: ValueSink): void {
    const { holder, index, defaulting } = this.flattening.leaves[position] as FlatField;
    const struct = this.holders[holder];
    if (struct) struct.emit(index, defaulting.fallback === null ? sink : defaulting.into(sink));
    else sink.value(null);
  }
}

function flattenMap(map: ReadonlyMap<Value, Value>, prefix: string, join: Joiner, flat: Map<Value, Value>): Value {
  for (const [key, value] of map) {
    if (typeof key !== 'string') throw wrongType('Flatten needs every key of a map to be a string');
    if (value instanceof Map) flattenMap(value, join(prefix, key), join, flat);
    else flat.set(join(prefix, key), value);
  }
  return flat;
}

export function flatten(part: RecordPart): TransformationPlugin {
  return transformPlugin(settings, ({ delimiter, 'replace.null.with.default': useDefaults }) => {
    const join: Joiner = (prefix, name) => (prefix === '' ? name : prefix + delimiter + name);
    return transformFields(part, 'Flatten', {
      project: (schema) => new Flattening(schema, join, useDefaults),
      map: (map) => flattenMap(map, '', join, new Map()),
    });
  });
}
