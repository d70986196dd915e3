import {
  Decimal,
  Float,
  type Schema,
  Settings,
  schemas,
  setting,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { atScale, javaDateMillis, javaHashMapOrder, parseJavaDecimal } from '../../java/index.js';
import { cannotConvert } from '../shared/error-codes.js';
import { type RecordPart, transformFields } from '../shared/fields.js';
import { HiddenFields } from '../shared/hidden-fields.js';
import { copyMapWith, type ProjectedField, Projection, projectedFields } from '../shared/projection.js';
import { nonEmpty, nonEmptyNames, replaceNullWithDefault, transformPlugin } from '../shared/settings.js';
import { type CastType, castValue, isFloat } from './cast-value.js';

const ZERO = new Decimal(0n, 0);
const ANY_DECIMAL = schemas.decimal(0);

const settings = new Settings({
  fields: setting.list({ importance: 'HIGH', doc: 'The fields to overwrite. A null stays null.' }).map(nonEmptyNames),
  replacement: setting
    .string({
      default: null,
      importance: 'LOW',
      doc: 'What strings and numbers become. Without it, each field gets the zero or empty value of its type.',
    })
    .map(nonEmpty),
  'replace.null.with.default': replaceNullWithDefault,
});

function maskedNumber(
  schema: Schema | null,
  value: number | bigint | Float | Decimal,
  mask: Decimal,
): Value | undefined {
  if (value instanceof Decimal) return schema ? (atScale(mask, value.scale) ?? undefined) : mask;
  const double = castValue(ANY_DECIMAL, mask, 'float64') as number;
  if (schema?.type === 'float32') return Math.fround(double);
  if (schema) return castValue(ANY_DECIMAL, mask, schema.type as CastType);
  if (value instanceof Float) return new Float(value.bits === 32 ? Math.fround(double) : double, value.bits);
  return typeof value === 'bigint' || !isFloat(null, value)
    ? castValue(ANY_DECIMAL, mask, 'int64')
    : new Float(double, 64);
}

/** Undefined if there is no mask for such a value. */
function masked(schema: Schema | null, value: Value, replacement: string | null): Value | undefined {
  if (value === null) return null;
  if (typeof value === 'string') return replacement ?? '';
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Float || value instanceof Decimal) {
    if (replacement === null) return maskedNumber(schema, value, ZERO);
    const mask = javaDateMillis(schema, 0) === null ? parseJavaDecimal(replacement) : null;
    return mask ? maskedNumber(schema, value, mask) : undefined;
  }
  if (replacement !== null) return undefined;
  if (typeof value === 'boolean') return false;
  if (Array.isArray(value)) return [];
  return value instanceof Map ? new Map() : undefined;
}

function maskOrFail(name: string, schema: Schema | null, value: Value, replacement: string | null): Value {
  const mask = masked(schema, value, replacement);
  if (mask !== undefined) return mask;
  throw cannotConvert(
    replacement === null
      ? `MaskField cannot mask ${name}, which holds bytes or a struct. Remove the field with ReplaceField instead`
      : `MaskField cannot put the replacement in ${name}. It needs a string field, or a number field that can hold it`,
  );
}

export function maskField(part: RecordPart): TransformationPlugin {
  return transformPlugin(settings, ({ fields, replacement, 'replace.null.with.default': useDefaults }) => {
    const names = javaHashMapOrder(fields, Math.max(Math.floor(fields.length / 0.75) + 1, 16));
    const masking = (column: ProjectedField): ProjectedField => {
      const { name, schema } = column;
      if (!names.includes(name)) return column;
      // The mask does not depend on the value.
      let mask: Value = null;
      const convert = (value: Value): Value => {
        if (value === null) return null;
        mask ??= maskOrFail(name, schema, value, replacement);
        return mask;
      };
      return { ...column, convert };
    };
    const hidden = new HiddenFields(names, "MaskField's list of fields");
    return transformFields(part, 'MaskField', {
      refusesNull: true,
      project(schema) {
        hidden.checkSchema(schema);
        return new Projection(projectedFields(schema, useDefaults).map(masking), schema);
      },
      map(map) {
        hidden.checkMap(map);
        return copyMapWith(
          map,
          names.map((name) => [name, maskOrFail(name, null, map.get(name) ?? null, replacement)]),
        );
      },
    });
  });
}
