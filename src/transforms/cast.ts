import {
  ConnectError,
  DataError,
  LogicalName,
  messageOf,
  type Schema,
  Settings,
  type StructSchema,
  schemas,
  setting,
  type Transformation,
  type TransformationPlugin,
  type Value,
} from '../api/index.js';
import { javaHashMapOrder } from '../java/index.js';
import { CAST_TYPES, type CastType, castChecked, castValue } from './cast-value.js';
import { copyWith } from './maps.js';
import { memoize } from './memoize.js';
import { type Column, columnsOf, labelsOf, Projection } from './projection.js';
import { onFields, replaceNullWithDefault, type Side } from './sides.js';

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
        `${CAST_TYPES.join(', ')}. A number that does not fit is refused, and bytes can only become a Base64 string.`,
    })
    .map(parseSpec),
  'replace.null.with.default': replaceNullWithDefault,
});

function castNamed(what: string, schema: Schema | null, value: Value, type: CastType, convert = castChecked): Value {
  try {
    return convert(schema, value, type);
  } catch (error) {
    throw new DataError(`Cannot cast ${what} to ${type}: ${messageOf(error)}`);
  }
}

function castSchema(what: string, schema: Schema, type: CastType): Schema {
  // A default may be a mere stand-in, such as an empty string, so only a row that holds it is a reason to fail.
  const defaultValue = castNamed(`the default of ${what}`, schema, schema.defaultValue ?? null, type, castValue);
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

function castStruct(source: StructSchema, casts: FieldCasts, useDefaults: boolean): Projection {
  const columns = columnsOf(source, useDefaults).map((column): Column => {
    const { name, schema } = column;
    const type = casts.get(name);
    const what = `field ${name}`;
    if (!type) return column;
    return {
      ...column,
      schema: castSchema(what, schema, type),
      convert: (value) => castNamed(what, schema, value, type),
    };
  });
  return new Projection(columns, { ...labelsOf(source), optional: source.optional });
}

function castFields(side: Side, casts: FieldCasts, useDefaults: boolean): Transformation {
  const names = javaHashMapOrder([...casts.keys()]);
  return onFields(side, 'Cast', {
    project: (schema) => castStruct(schema, casts, useDefaults),
    // Java adds a null for each field that is missing.
    map: (map) =>
      copyWith(
        map,
        names.map((name) => [
          name,
          castNamed(`field ${name}`, null, map.get(name) ?? null, casts.get(name) as CastType),
        ]),
      ),
  });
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
