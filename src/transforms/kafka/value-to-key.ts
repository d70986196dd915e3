import { PlainStruct, type StructSchema, setting, type TransformationPlugin, type Value } from '../../api/index.js';
import { inJavaHashMapOrder } from '../../java/index.js';
import { memoize } from '../shared/memoize.js';
import { structOfFields } from '../shared/projection.js';
import { keyPart, replaceNullWithDefault, requireMap, requireStruct } from '../shared/record-part.js';
import { DependentSettings, nonEmptyNames } from '../shared/settings.js';
import { fieldSyntaxVersion, followInMaps, parseFieldPath, ResolvedPath } from './field-path.js';

const WHAT = 'What ValueToKey reads in the value';

const settings = new DependentSettings(
  {
    fields: setting
      .list({ importance: 'HIGH', doc: 'The fields of the value that make up the new key.' })
      .map(nonEmptyNames),
    'replace.null.with.default': replaceNullWithDefault,
    'field.syntax.version': fieldSyntaxVersion,
  },
  'fields',
  (values) => ({
    fields: values.fields.map((name) => ({ name, path: parseFieldPath(name, values['field.syntax.version']) })),
    useDefaults: values['replace.null.with.default'],
  }),
);

export const valueToKey: TransformationPlugin = {
  settings,
  create(config) {
    const { fields, useDefaults } = settings.read(config);
    const layoutFor = memoize((valueSchema: StructSchema) => {
      const members = fields.map(({ name, path }) => {
        const route = new ResolvedPath(valueSchema, path, WHAT);
        return { name, route, schema: route.schema };
      });
      return { members, schema: structOfFields(members) };
    });
    return (record) => {
      if (record.valueSchema === null) {
        const map = requireMap(record.value, WHAT);
        const key = new Map(fields.map(({ name, path }) => [name, followInMaps(map, path, WHAT)]));
        return keyPart.replace(record, null, inJavaHashMapOrder(key, key.size));
      }
      const struct = requireStruct(record.value, WHAT);
      const { members, schema } = layoutFor(struct.schema);
      const values: Value[] = [];
      for (const { route } of members) values.push(route.follow(struct, useDefaults));
      return keyPart.replace(record, schema, new PlainStruct(schema, values));
    };
  },
};
