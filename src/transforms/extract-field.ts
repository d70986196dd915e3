import { DataError, fieldIndex, type Schema, setting, type TransformationPlugin, type Value } from '../api/index.js';
import { parseFieldPath } from './field-path.js';
import { JointSettings } from './joint-settings.js';
import { memoize } from './memoize.js';
import { replaceNullWithDefault, requireMap, requireStruct, type Side } from './sides.js';

const settings = new JointSettings(
  {
    field: setting.string({ importance: 'MEDIUM', doc: 'The field that takes the place of the whole key or value.' }),
    'replace.null.with.default': replaceNullWithDefault,
    'field.syntax.version': setting.choice(['V1', 'V2'], {
      default: 'V1',
      importance: 'HIGH',
      doc: 'With V1, `field` is one name. With V2 it is a path of names joined by dots; put a name that holds a dot in backticks.',
    }),
  },
  'field',
  (values) => ({
    path: values['field.syntax.version'] === 'V2' ? parseFieldPath(values.field) : [values.field],
    useDefaults: values['replace.null.with.default'],
  }),
);

interface Route {
  readonly steps: readonly { readonly index: number; readonly fallback: Value }[];
  readonly schema: Schema;
}

function findRoute(root: Schema, path: readonly string[], useDefaults: boolean, what: string): Route {
  let schema = root;
  const steps = path.map((name) => {
    const fields = schema.type === 'struct' ? schema.fields : [];
    const index = schema.type === 'struct' ? fieldIndex(schema, name) : -1;
    const field = fields[index];
    if (!field) {
      const found =
        schema.type === 'struct' ? `the fields ${fields.map((f) => f.name).join(', ')}` : `the type ${schema.type}`;
      throw new DataError(`Unknown field: ${path.join('.')}. ${what} has ${found} where ${name} should be`);
    }
    schema = field.schema;
    return { index, fallback: useDefaults ? (schema.defaultValue ?? null) : null };
  });
  return { steps, schema };
}

export function extractField(side: Side): TransformationPlugin {
  const what = `What ExtractField reads in the ${side.name}`;
  return {
    settings,
    create(config) {
      const { path, useDefaults } = settings.read(config);
      const routeIn = memoize((schema: Schema) => findRoute(schema, path, useDefaults, what));
      return (record) => {
        const schema = side.schema(record);
        let value = side.value(record);
        if (schema === null) {
          for (const name of path) if (value !== null) value = requireMap(value, what).get(name) ?? null;
          return side.replace(record, null, value);
        }
        const route = routeIn(schema);
        for (const { index, fallback } of route.steps) {
          if (value !== null) value = requireStruct(value, what).at(index) ?? fallback;
        }
        return side.replace(record, route.schema, value);
      };
    },
  };
}
