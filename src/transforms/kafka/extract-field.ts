import { type Schema, setting, type TransformationPlugin } from '../../api/index.js';
import { memoize } from '../shared/memoize.js';
import { type RecordPart, replaceNullWithDefault } from '../shared/record-part.js';
import { DependentSettings } from '../shared/settings.js';
import { fieldSyntaxVersion, followInMaps, parseFieldPath, ResolvedPath } from './field-path.js';

const settings = new DependentSettings(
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

export function extractField(part: RecordPart): TransformationPlugin {
  const what = `What ExtractField reads in the ${part.name}`;
  return {
    settings,
    create(config) {
      const { path, useDefaults } = settings.read(config);
      const routeIn = memoize((schema: Schema) => new ResolvedPath(schema, path, what));
      return (record) => {
        const schema = part.schema(record);
        if (schema === null) return part.replace(record, null, followInMaps(part.value(record), path, what));
        const route = routeIn(schema);
        return part.replace(record, route.schema, route.follow(part.value(record), useDefaults));
      };
    },
  };
}
