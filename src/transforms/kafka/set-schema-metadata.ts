import { type Schema, setting, type TransformationPlugin } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { wrongType } from '../shared/error-codes.js';
import { type RecordPart, requireStruct, requireStructSchema } from '../shared/fields.js';
import { memoize } from '../shared/memoize.js';
import { Projection, projectedFields } from '../shared/projection.js';
import { DependentSettings, replaceNullWithDefault, transformPlugin } from '../shared/settings.js';

const settings = new DependentSettings(
  {
    'schema.name': setting.string({ default: null, importance: 'HIGH', doc: "The struct's new schema name." }),
    'schema.version': setting.int({ default: null, importance: 'HIGH', doc: "The struct's new schema version." }),
    'replace.null.with.default': replaceNullWithDefault,
  },
  'schema.name',
  ({ 'schema.name': name, 'schema.version': version, 'replace.null.with.default': useDefaults }) => {
    if (name === null && version === null) throw commonError.INVALID_SETTING('Set schema.name, schema.version or both');
    return { name, version, useDefaults };
  },
);

export function setSchemaMetadata(part: RecordPart): TransformationPlugin {
  const what = `What SetSchemaMetadata reads in the ${part.name}`;
  return transformPlugin(settings, ({ name, version, useDefaults }) => {
    const projectionFor = memoize((schema: Schema) => {
      const labels = { ...schema, name: name ?? schema.name, version: version ?? schema.version };
      return new Projection(projectedFields(requireStructSchema(schema, what), useDefaults), labels);
    });
    return (record) => {
      const schema = part.schema(record);
      const value = part.value(record);
      if (schema === null && value === null) return record;
      if (schema === null) throw wrongType(`${what} has no schema, so there is none to change`);
      const projection = projectionFor(schema);
      return part.replace(
        record,
        projection.schema,
        value === null ? null : projection.apply(requireStruct(value, what)),
      );
    };
  });
}
