import { type Schema, setting, type Value } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { transformError } from '../shared/error-codes.js';
import { describeFields, findField, type ResolvedField } from '../shared/fields.js';
import { requireMap, requireStruct } from '../shared/record-part.js';

/** A name in backticks ends at the first unescaped backtick that comes before a dot or the end. */
const STEP = /^(?:`(.*?)(?<!\\)`|(?!`)([^.]*))(\.|$)/s;

export const fieldSyntaxVersion = setting.choice(['V1', 'V2'], {
  default: 'V1',
  importance: 'HIGH',
  doc: 'With V1, a field is one name. With V2 it is a path of names joined by dots; put a name that holds a dot in backticks.',
});

/** The names along a path. In V2 that is `a.b`, or `` `a.b`.c `` where a name holds a dot. */
export function parseFieldPath(path: string, syntax: 'V1' | 'V2'): string[] {
  if (syntax === 'V1') return [path];
  const step = STEP.exec(path);
  if (!step)
    throw commonError(
      'INVALID_SETTING',
      'A backtick is never closed. The closing one must come before a dot or the end',
    );
  const [text, quoted, plain = '', dot] = step;
  const name = quoted?.replaceAll('\\`.', '`.') ?? plain;
  return dot ? [name, ...parseFieldPath(path.slice(text.length), syntax)] : [name];
}

/** A path whose fields have been looked up in one schema. `what` names the transform and the place, for errors. */
export class ResolvedPath {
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
        throw transformError(
          'TRANSFORM_FIELD_MISSING',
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
        throw transformError(
          'TRANSFORM_FIELD_MISSING',
          `${this.what} has a null in ${step.name}, but the field within it is required. ` +
            'Keep such records away with a predicate, or set replace.null.with.default=true to send its default',
        );
      }
    }
    return value;
  }
}

export function followInMaps(root: Value, path: readonly string[], what: string): Value {
  let value = root;
  for (const name of path) if (value !== null) value = requireMap(value, what).get(name) ?? null;
  return value;
}
