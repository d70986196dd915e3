import {
  ConnectError,
  DataError,
  javaHashMapOrder,
  LogicalName,
  messageOf,
  type Schema,
  Settings,
  Struct,
  type StructSchema,
  schemas,
  setting,
  type Transformation,
  type TransformationPlugin,
  type Value,
  type ValueSink,
} from '../api/index.js';
import { CAST_TYPES, type CastType, castValue } from './cast-value.js';
import { memoize } from './memoize.js';
import { replaceNullWithDefault, requireMap, requireStruct, type Side } from './sides.js';

type FieldCasts = ReadonlyMap<string, CastType>;

const LOGICAL_NAMES: ReadonlySet<string | undefined> = new Set(Object.values(LogicalName));

function parseType(text: string): CastType {
  const type = CAST_TYPES.find((known) => known === text.trim().toLowerCase());
  if (!type) throw new ConnectError(`"${text.trim()}" is not one of the types ${CAST_TYPES.join(', ')}`);
  return type;
}

function parseSpec(items: readonly string[]): CastType | FieldCasts {
  const [first] = items;
  if (first === undefined) throw new ConnectError('Must specify at least one field to cast');
  if (items.length === 1 && !first.includes(':')) return parseType(first);
  return new Map(
    items.map((item) => {
      const [field = '', type, extra] = item.split(':');
      if (type === undefined || extra !== undefined) {
        throw new ConnectError(`"${item}" is not of the form field:type. A bare type must stand alone`);
      }
      return [field.trim(), parseType(type)];
    }),
  );
}

const settings = new Settings({
  spec: setting
    .list({
      importance: 'HIGH',
      doc:
        'Pairs of `field:type`, or one bare type for the whole key or value. The types are ' +
        `${CAST_TYPES.join(', ')}. A number that is too large wraps around, and bytes can only become a Base64 string.`,
    })
    .map(parseSpec),
  'replace.null.with.default': replaceNullWithDefault,
});

function castNamed(what: string, schema: Schema | null, value: Value, type: CastType): Value {
  try {
    return castValue(schema, value, type);
  } catch (error) {
    throw new DataError(`Cannot cast ${what} to ${type}: ${messageOf(error)}`);
  }
}

function castSchema(what: string, schema: Schema, type: CastType): Schema {
  const defaultValue = castNamed(`the default of ${what}`, schema, schema.defaultValue ?? null, type);
  return schemas.primitive(type, { optional: schema.optional, defaultValue: defaultValue ?? undefined });
}

function castWhole(side: Side, type: CastType): Transformation {
  const what = `the ${side.name}`;
  const schemaFor = memoize((schema: Schema): Schema => {
    const { name, version, doc, parameters } = schema;
    // Java keeps even a logical type's name, and its converters then refuse the value.
    const traits = LOGICAL_NAMES.has(name) ? { doc } : { name, version, doc, parameters };
    return { ...castSchema(what, schema, type), ...traits };
  });
  return (record) => {
    const schema = side.schema(record);
    const value = side.value(record);
    return value === null
      ? record
      : side.replace(record, schema && schemaFor(schema), castNamed(what, schema, value, type));
  };
}

/** A struct with some fields replaced. The others still reach an encoder in their cheapest form. */
class PatchedStruct extends Struct {
  constructor(
    readonly schema: StructSchema,
    readonly constantFields: ReadonlySet<number> | null,
    private readonly original: Struct,
    private readonly patches: readonly (Value | undefined)[],
  ) {
    super();
  }

  at(index: number): Value {
    const patch = this.patches[index];
    return patch === undefined ? this.original.at(index) : patch;
  }

  override emit(index: number, sink: ValueSink): void {
    const patch = this.patches[index];
    if (patch === undefined) this.original.emit(index, sink);
    else sink.value(patch);
  }
}

function compileStructCast(source: StructSchema, casts: FieldCasts, useDefaults: boolean): (struct: Struct) => Struct {
  const columns = source.fields.map(({ name, schema }, index) => {
    const type = casts.get(name);
    const fallback = useDefaults ? (schema.defaultValue ?? null) : null;
    return { name, schema, index, type, fallback, what: `field ${name}` };
  });
  const fields = columns.map(({ name, schema, type, what }) => ({
    name,
    schema: type ? castSchema(what, schema, type) : schema,
  }));
  const target: StructSchema = { ...source, fields, defaultValue: undefined };
  const patched = columns.filter(({ type, fallback }) => type || fallback !== null);
  // A set of constant fields belongs to one schema.
  const constantsFor = memoize((constants: ReadonlySet<number>) => new Set(constants));
  return (struct) => {
    const patches = new Array<Value | undefined>(columns.length);
    for (const { schema, index, type, fallback, what } of patched) {
      const value = struct.at(index) ?? fallback;
      patches[index] = type ? castNamed(what, schema, value, type) : value;
    }
    return new PatchedStruct(target, struct.constantFields && constantsFor(struct.constantFields), struct, patches);
  };
}

/** Java copies the map into a HashMap, which reorders it, and adds a null for each field that is missing. */
function castMap(map: ReadonlyMap<Value, Value>, casts: FieldCasts): Value {
  const keys = [...map.keys(), ...javaHashMapOrder([...casts.keys()])];
  const capacity = map.size > 0 ? Math.floor(map.size / 0.75 + 1) : undefined;
  const ordered = keys.every((key) => typeof key === 'string') ? javaHashMapOrder(keys, capacity) : keys;
  const result = new Map<Value, Value>(ordered.map((key) => [key, map.get(key) ?? null]));
  for (const [name, type] of casts) result.set(name, castNamed(`field ${name}`, null, map.get(name) ?? null, type));
  return result;
}

function castFields(side: Side, casts: FieldCasts, useDefaults: boolean): Transformation {
  const what = `Cast was given field names, and the ${side.name}`;
  const castFor = memoize((schema: StructSchema) => compileStructCast(schema, casts, useDefaults));
  return (record) => {
    const schema = side.schema(record);
    const value = side.value(record);
    if (value === null) return record;
    if (schema === null) return side.replace(record, null, castMap(requireMap(value, what), casts));
    const struct = requireStruct(value, what);
    const result = castFor(schema.type === 'struct' ? schema : struct.schema)(struct);
    return side.replace(record, result.schema, result);
  };
}

export function cast(side: Side): TransformationPlugin {
  return {
    settings,
    create(config) {
      const { spec, 'replace.null.with.default': useDefaults } = settings.read(config);
      return typeof spec === 'string' ? castWhole(side, spec) : castFields(side, spec, useDefaults);
    },
  };
}
