import { Struct, type Value } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { findField } from '../shared/fields.js';

const STEP = /\.([\p{L}\p{N}_-]+)|\['([^'\\]*)'\]/guy;

/** The names along a JSON path that only descends, such as `$.after.id` or `$['a b']`. */
export function parseJsonPath(path: string): string[] {
  const steps = [...path.slice(1).matchAll(STEP)];
  if (steps.length === 0 || `$${steps.map(([text]) => text).join('')}` !== path) {
    throw commonError.INVALID_SETTING(
      'Penstock implements only plain JSON paths such as $.after.id, with no filter expression, wildcard, index or function',
    );
  }
  return steps.map(([, plain, quoted = '']) => plain ?? quoted);
}

/** Null if a member on the way is missing or null. */
export function valueAt(root: Value, path: readonly string[], useDefaults: boolean): Value {
  let value = root;
  for (const name of path) {
    if (value instanceof Struct) {
      value = findField(value.schema, name)?.read(value, useDefaults) ?? null;
    } else value = value instanceof Map ? (value.get(name) ?? null) : null;
  }
  return value;
}
