// The transforms whose fields may be paths: ExtractField and ValueToKey.

import {
  PlainStruct,
  type Schema,
  type StructSchema,
  setting,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { inJavaHashMapOrder } from '../../java/index.js';
import { commonError } from '../../support/error-codes.js';
import { missingField } from '../shared/error-codes.js';
import {
  describeFields,
  findField,
  keyPart,
  type RecordPart,
  type ResolvedField,
  requireMap,
  requireStruct,
} from '../shared/fields.js';
import { memoize } from '../shared/memoize.js';
import { structOfFields } from '../shared/projection.js';
import { DependentSettings, nonEmptyNames, replaceNullWithDefault, transformPlugin } from '../shared/settings.js';

/** A name in backticks ends at the first unescaped backtick that comes before a dot or the end. */
const STEP = /^(?:`(.*?)(?<!\\)`|(?!`)([^.]*))(\.|$)/s;

const fieldSyntaxVersion = setting.choice(['V1', 'V2'], {
  default: 'V1',
  importance: 'HIGH',
  doc: 'With V1, a field is one name. With V2 it is a path of names joined by dots; put a name that holds a dot in backticks.',
});

/** The names along a path. In V2 that is `a.b`, or `` `a.b`.c `` where a name holds a dot. */
function parseFieldPath(path: string, syntax: 'V1' | 'V2'): string[] {
  if (syntax === 'V1') return [path];
  const step = STEP.exec(path);
  if (!step)
    throw commonError.INVALID_SETTING('A backtick is never closed. The closing one must come before a dot or the end');
  const [text, quoted, plain = '', dot] = step;
  const name = quoted?.replaceAll('\\`.', '`.') ?? plain;
  return dot ? [name, ...parseFieldPath(path.slice(text.length), syntax)] : [name];
}

/** A path whose fields have been looked up in one schema. `what` names the transform and the place, for errors. */
class ResolvedPath {
  readonly schema: Schema;
  private readonly steps: ResolvedField[] = [];

  constructor(
    root: Schema,
    path: readonly string[],
    private readonly what: string,
  ) {
    this.schema = root;
    for (const name of path) {
      const field = findField(this.schema, name);
      if (!field) {
        throw missingField(
          `Unknown field: ${path.join('.')}. ${what} has ${describeFields(this.schema)} where ${name} should be`,
        );
      }
      this.steps.push(field);
      this.schema = field.schema;
    }
  }

  follow(root: Value, useDefault: boolean): Value {
    let value = root;
    for (const step of this.steps) {
      if (value === null) break;
      value = step.read(requireStruct(value, this.what), useDefault);
      // The converter would write the default for a required field that is not there.
      if (value === null && !useDefault && !this.schema.optional && this.schema.defaultValue !== undefined) {
        throw missingField(
          `${this.what} has a null in ${step.name}, but the field within it is required. ` +
            'Keep such records away with a predicate, or set replace.null.with.default=true to send its default',
        );
      }
    }
    return value;
  }
}

function followInMaps(root: Value, path: readonly string[], what: string): Value {
  let value = root;
  for (const name of path) if (value !== null) value = requireMap(value, what).get(name) ?? null;
  return value;
}

const extractSettings = new DependentSettings(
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
  return transformPlugin(extractSettings, ({ path, useDefaults }) => {
    const resolveIn = memoize((schema: Schema) => new ResolvedPath(schema, path, what));
    return (record) => {
      const schema = part.schema(record);
      if (schema === null) return part.replace(record, null, followInMaps(part.value(record), path, what));
      const resolved = resolveIn(schema);
      return part.replace(record, resolved.schema, resolved.follow(part.value(record), useDefaults));
    };
  });
}

const keySettings = new DependentSettings(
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

const KEY_SOURCE = 'What ValueToKey reads in the value';

export const valueToKey: TransformationPlugin = transformPlugin(keySettings, ({ fields, useDefaults }) => {
  const layoutFor = memoize((valueSchema: StructSchema) => {
    const members = fields.map(({ name, path }) => {
      const resolved = new ResolvedPath(valueSchema, path, KEY_SOURCE);
      return { name, resolved, schema: resolved.schema };
    });
    return { members, schema: structOfFields(members) };
  });
  return (record) => {
    if (record.valueSchema === null) {
      const map = requireMap(record.value, KEY_SOURCE);
      const key = new Map(fields.map(({ name, path }) => [name, followInMaps(map, path, KEY_SOURCE)]));
      return keyPart.replace(record, null, inJavaHashMapOrder(key, key.size));
    }
    const struct = requireStruct(record.value, KEY_SOURCE);
    const { members, schema } = layoutFor(struct.schema);
    const values: Value[] = [];
    for (const { resolved } of members) values.push(resolved.follow(struct, useDefaults));
    return keyPart.replace(record, schema, new PlainStruct(schema, values));
  };
});
