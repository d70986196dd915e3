import { ConnectError, fieldIndex, Struct, type Value } from '../../api/index.js';

const STEP = /\.([\p{L}\p{N}_-]+)|\['([^'\\]*)'\]/guy;

/** The names along a JSON path that only descends, such as `$.after.id` or `$['a b']`. */
export function parseJsonPath(path: string): string[] {
  const steps = [...path.slice(1).matchAll(STEP)];
  if (steps.length === 0 || `$${steps.map(([text]) => text).join('')}` !== path) {
    throw new ConnectError(
      'Penstock implements only plain JSON paths such as $.after.id, with no filter expression, wildcard, index or function',
    );
  }
  return steps.map(([, plain, quoted = '']) => plain ?? quoted);
}

/** Null if a member on the way is missing or null. */
export function valueAt(root: Value, path: readonly string[]): Value {
  let value = root;
  for (const name of path) {
    if (value instanceof Struct) {
      const index = fieldIndex(value.schema, name);
      value = index < 0 ? null : (value.at(index) ?? value.schema.fields[index]?.schema.defaultValue ?? null);
    } else value = value instanceof Map ? (value.get(name) ?? null) : null;
  }
  return value;
}
