import {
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
} from '../../api/index.js';
import { javaHashMapOrder } from '../../java/index.js';
import { commonError } from '../../support/error-codes.js';
import { cannotConvert } from '../shared/error-codes.js';
import { type RecordPart, transformFields } from '../shared/fields.js';
import { memoize } from '../shared/memoize.js';
import { copyMapWith, type ProjectedField, Projection, projectedFields, schemaBasics } from '../shared/projection.js';
import { replaceNullWithDefault, transformPlugin } from '../shared/settings.js';
import { CAST_TYPES, type CastType, castChecked, castValue } from './cast-value.js';

type FieldCasts = ReadonlyMap<string, CastType>;

const LOGICAL_NAMES: ReadonlySet<string | undefined> = new Set(Object.values(LogicalName));

function parseType(text: string): CastType {
  const type = CAST_TYPES.find((known) => known === text.trim().toLowerCase());
  if (!type) throw commonError.INVALID_SETTING(`"${text.trim()}" is not one of the types ${CAST_TYPES.join(', ')}`);
  return type;
}

function parseSpec(items: readonly string[]): CastType | FieldCasts {
  const [first] = items;
  if (first === undefined) throw commonError.INVALID_SETTING('Must specify at least one field to cast');
  if (items.length === 1 && !first.includes(':')) return parseType(first);
  return new Map(
    items.map((item) => {
      const [field = '', type, extra] = item.split(':');
      if (type === undefined || extra !== undefined) {
        throw commonError.INVALID_SETTING(`"${item}" is not of the form field:type. A bare type must stand alone`);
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

function castOrExplain(
  what: string,
  schema: Schema | null,
  value: Value,
  type: CastType,
  convert = castChecked,
): Value {
  try {
    return convert(schema, value, type);
  } catch (error) {
    throw cannotConvert(`Cannot cast ${what} to ${type}: ${messageOf(error)}`);
  }
}

function castSchema(what: string, schema: Schema, type: CastType): Schema {
  // A default may be a mere stand-in, such as an empty string, so only a row that holds it is a reason to fail.
  const defaultValue = castOrExplain(`the default of ${what}`, schema, schema.defaultValue ?? null, type, castValue);
  return schemas.primitive(type, { optional: schema.optional, defaultValue: defaultValue ?? undefined });
}

function castWhole(part: RecordPart, type: CastType): Transformation {
  const what = `the ${part.name}`;
  const schemaFor = memoize((schema: Schema): Schema => {
    const { name, version, doc, parameters } = schema;
    // Java keeps even a logical type's name, and its converters then refuse the value.
    const traits = LOGICAL_NAMES.has(name) ? { doc } : { name, version, doc, parameters };
    return { ...castSchema(what, schema, type), ...traits };
  });
  return (record) => {
    const schema = part.schema(record);
    const value = part.value(record);
    return value === null
      ? record
      : part.replace(record, schema && schemaFor(schema), castOrExplain(what, schema, value, type));
  };
}

function castStruct(source: StructSchema, casts: FieldCasts, useDefaults: boolean): Projection {
  const columns = projectedFields(source, useDefaults).map((column): ProjectedField => {
    const { name, schema } = column;
    const type = casts.get(name);
    const what = `field ${name}`;
    if (!type) return column;
    return {
      ...column,
      schema: castSchema(what, schema, type),
      convert: (value) => castOrExplain(what, schema, value, type),
    };
  });
  return new Projection(columns, { ...schemaBasics(source), optional: source.optional });
}

function castFields(part: RecordPart, casts: FieldCasts, useDefaults: boolean): Transformation {
  const names = javaHashMapOrder([...casts.keys()]);
  return transformFields(part, 'Cast', {
    project: (schema) => castStruct(schema, casts, useDefaults),
    // Java adds a null for each field that is missing.
    map: (map) =>
      copyMapWith(
        map,
        names.map((name) => [
          name,
          castOrExplain(`field ${name}`, null, map.get(name) ?? null, casts.get(name) as CastType),
        ]),
      ),
  });
}

export function cast(part: RecordPart): TransformationPlugin {
  return transformPlugin(settings, ({ spec, 'replace.null.with.default': useDefaults }) => {
    return typeof spec === 'string' ? castWhole(part, spec) : castFields(part, spec, useDefaults);
  });
}
