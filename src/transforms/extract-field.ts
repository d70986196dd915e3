import { type Schema, setting, type TransformationPlugin } from '../api/index.js';
import { fieldSyntaxVersion, followInMaps, parseFieldPath, Route } from './field-path.js';
import { JointSettings } from './joint-settings.js';
import { memoize } from './memoize.js';
import { replaceNullWithDefault, type Side } from './sides.js';

const settings = new JointSettings(
  {
    field: setting.string({ importance: 'MEDIUM', doc: 'The field that takes the place of the whole key or value.' }),
    'replace.null.with.default': replaceNullWithDefault,
    'field.syntax.version': fieldSyntaxVersion,
  },
  'field',
  (values) => ({
    path: parseFieldPath(values.field, values['field.syntax.version']),
    useDefaults: values['replace.null.with.default'],
  }),
);

export function extractField(side: Side): TransformationPlugin {
  const what = `What ExtractField reads in the ${side.name}`;
  return {
    settings,
    create(config) {
      const { path, useDefaults } = settings.read(config);
      const routeIn = memoize((schema: Schema) => new Route(schema, path, what));
      return (record) => {
        const schema = side.schema(record);
        if (schema === null) return side.replace(record, null, followInMaps(side.value(record), path, what));
        const route = routeIn(schema);
        return side.replace(record, route.schema, route.follow(side.value(record), useDefaults));
      };
    },
  };
}
