// MaskField and ReplaceField hide only top-level fields, and pass a record that lacks one, since one transform often
// serves many tables. Where the record has what was evidently meant, passing it would publish that value.
import { distance } from 'fastest-levenshtein';
import type { Schema, Value } from '../../api/index.js';
import { transformError } from './error-codes.js';

/** Shorter names are too often one letter away from an unrelated one. */
const MIN_TYPO_LENGTH = 5;
const MAX_CHECKED_PATHS = 10_000;
/** Debezium's own parts of a change event, whose fields have common names such as `name` and `id`. */
const METADATA = new Set<Value>(['source', 'transaction']);

type Path = readonly string[];

const plain = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
const digits = (name: string): string => name.replace(/\D/g, '');
const sorted = (name: string): string => [...name].sort().join('');

/** Case and separators may differ, and one letter may be added, dropped, replaced or moved. */
function resembles(listed: string, actual: string): boolean {
  const [a, b] = [plain(listed), plain(actual)];
  if (a === b) return true;
  if (Math.min(a.length, b.length) < MIN_TYPO_LENGTH || digits(a) !== digits(b)) return false;
  return distance(a, b) <= (sorted(a) === sorted(b) ? 2 : 1);
}

function* schemaPaths(schema: Schema, parent: Path): Generator<Path> {
  if (schema.type === 'array') yield* schemaPaths(schema.items, parent);
  if (schema.type !== 'struct') return;
  for (const field of schema.fields) {
    const path = [...parent, field.name];
    yield path;
    if (parent.length > 0 || !METADATA.has(field.name)) yield* schemaPaths(field.schema, path);
  }
}

function* valuePaths(value: Value, parent: Path): Generator<Path> {
  if (Array.isArray(value)) for (const item of value) yield* valuePaths(item, parent);
  if (!(value instanceof Map)) return;
  for (const [name, member] of value) {
    const path = [...parent, String(name)];
    yield path;
    if (parent.length > 0 || !METADATA.has(name)) yield* valuePaths(member, path);
  }
}

/** Fails a record in which a field that the config means to hide would stay as it is. */
export class HiddenFields {
  /** Records with no schema repeat their shapes, so each path is compared once for each missing name. */
  private readonly checked = new Set<string>();

  /** `setting` names the transform and its list, as in "MaskField's fields". */
  constructor(
    private readonly names: readonly string[],
    private readonly setting: string,
  ) {}

  checkSchema(schema: Schema): void {
    const paths = [...schemaPaths(schema, [])];
    const missing = this.names.filter((name) => !paths.some((path) => path.length === 1 && path[0] === name));
    this.check(missing, paths);
  }

  checkMap(map: ReadonlyMap<Value, Value>): void {
    const missing = this.names.filter((name) => !map.has(name));
    if (missing.length > 0) this.check(missing, valuePaths(map as Value, []));
  }

  private check(missing: readonly string[], paths: Iterable<Path>): void {
    if (this.checked.size > MAX_CHECKED_PATHS) this.checked.clear();
    for (const path of paths) {
      // This field, and all that is inside it, is hidden.
      if (this.names.includes(path[0] as string)) continue;
      for (const name of missing) {
        const pair = [name, ...path].join('\0');
        if (this.checked.has(pair)) continue;
        if (resembles(name, path.at(-1) as string) || resembles(name, path.join('.')))
          throw this.overlooked(name, path);
        this.checked.add(pair);
      }
    }
  }

  private overlooked(name: string, path: Path): Error {
    const isChangeEvent = path[0] === 'before' || path[0] === 'after';
    const nestedRemedy = isChangeEvent
      ? "Hide the column in the source's config, or put ExtractNewRecordState first"
      : 'Put Flatten first';
    const remedy =
      path.length === 1 ? 'Correct the name' : `Only top-level fields are reached. ${nestedRemedy}, or list ${path[0]}`;
    return transformError.TRANSFORM_FIELD_NOT_HIDDEN(
      `${this.setting} has ${name}, but the record has ${path.join('.')}, which would be sent as it is. ${remedy}. ` +
        'If that field may be sent, keep its records away from this transform with a predicate.',
    );
  }
}
