import { ConnectError, DataError, type Schema, setting, type TransformationPlugin } from '../api/index.js';
import { JointSettings } from './joint-settings.js';
import { memoize } from './memoize.js';
import { columnsOf, Projection } from './projection.js';
import { replaceNullWithDefault, requireStruct, type Side } from './sides.js';

const settings = new JointSettings(
  {
    'schema.name': setting.string({ default: null, importance: 'HIGH', doc: "The struct's new schema name." }),
    'schema.version': setting.int({ default: null, importance: 'HIGH', doc: "The struct's new schema version." }),
    'replace.null.with.default': replaceNullWithDefault,
  },
  'schema.name',
  ({ 'schema.name': name, 'schema.version': version, 'replace.null.with.default': useDefaults }) => {
    if (name === null && version === null) throw new ConnectError('Set schema.name, schema.version or both');
    return { name, version, useDefaults };
  },
);

export function setSchemaMetadata(side: Side): TransformationPlugin {
  const what = `What SetSchemaMetadata reads in the ${side.name}`;
  return {
    settings,
    create(config) {
      const { name, version, useDefaults } = settings.read(config);
      const projectionFor = memoize((schema: Schema) => {
        if (schema.type !== 'struct') throw new DataError(`${what} must be a struct, but is of type ${schema.type}`);
        const labels = { ...schema, name: name ?? schema.name, version: version ?? schema.version };
        return new Projection(columnsOf(schema, useDefaults), labels);
      });
      return (record) => {
        const schema = side.schema(record);
        const value = side.value(record);
        if (schema === null && value === null) return record;
        if (schema === null) throw new DataError(`${what} has no schema, so there is none to change`);
        const projection = projectionFor(schema);
        return side.replace(
          record,
          projection.schema,
          value === null ? null : projection.apply(requireStruct(value, what)),
        );
      };
    },
  };
}
