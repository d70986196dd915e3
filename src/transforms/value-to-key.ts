import { PlainStruct, type StructSchema, setting, type TransformationPlugin, type Value } from '../api/index.js';
import { inJavaHashMapOrder } from '../java/index.js';
import { someNames } from './checks.js';
import { fieldSyntaxVersion, followInMaps, parseFieldPath, Route } from './field-path.js';
import { JointSettings } from './joint-settings.js';
import { memoize } from './memoize.js';
import { structOfFields } from './projection.js';
import { keySide, replaceNullWithDefault, requireMap, requireStruct } from './sides.js';

const WHAT = 'What ValueToKey reads in the value';

const settings = new JointSettings(
  {
    fields: setting
      .list({ importance: 'HIGH', doc: 'The fields of the value that make up the new key.' })
      .map(someNames),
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
        const route = new Route(valueSchema, path, WHAT);
        return { name, route, schema: route.schema };
      });
      return { members, schema: structOfFields(members) };
    });
    return (record) => {
      if (record.valueSchema === null) {
        const map = requireMap(record.value, WHAT);
        const key = new Map(fields.map(({ name, path }) => [name, followInMaps(map, path, WHAT)]));
        return keySide.replace(record, null, inJavaHashMapOrder(key, key.size));
      }
      const struct = requireStruct(record.value, WHAT);
      const { members, schema } = layoutFor(struct.schema);
      const values: Value[] = [];
      for (const { route } of members) values.push(route.follow(struct, useDefaults));
      return keySide.replace(record, schema, new PlainStruct(schema, values));
    };
  },
};
