import { LogicalName, type PrimitiveType, type Schema, schemas } from '../api/schema.js';
import { Float, parseFloat32, type Value } from '../api/values.js';
import { connectDateFormats, logicalDateValue } from './dates.js';
import { atScale, parseJavaDecimal } from './numbers.js';

interface InferredValue {
  readonly schema: Schema | null;
  readonly value: Value;
}

/** `bare` is the value as it must be inside a list or map of mixed types, which has no schema. */
interface Item extends InferredValue {
  readonly bare: Value;
}

/** From narrow to wide. */
const NUMBERS = (['int8', 'int16', 'int32', 'int64', 'float32', 'float64'] as const).map((type) =>
  schemas.primitive(type),
);
const [FLOAT32, FLOAT64] = NUMBERS.slice(-2) as [Schema, Schema];
const STRING = schemas.primitive('string');
const BOOLEAN = schemas.primitive('boolean');
const MAX_DEPTH = 100;

const temporal = (kind: keyof typeof connectDateFormats, type: PrimitiveType, form: RegExp) => ({
  kind,
  form,
  schema: schemas.primitive(type, { name: LogicalName[kind], version: 1 }),
});
const TEMPORALS = [
  temporal('date', 'int32', /^\d{4}-\d\d-\d\d$/),
  temporal('time', 'int32', /^(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z$/),
  temporal('timestamp', 'int64', /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/),
];

const TOKEN = /"(?:[^"\\]|\\.)*"|(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d\.\d{3}Z|[^\0- ",:[\]{}]+|[^\0- ]/gs;

/** Guesses a type for text, as Kafka Connect does for headers. Text that is not wholly of another type is a string. */
export function inferValue(text: string): InferredValue {
  // Only inside a list or a map do quotes mark a string.
  const tokens = /^[\0- ]*[\d+\-[{tfn]/.test(text) ? (text.match(TOKEN) ?? []).reverse() : [];
  const item = readItem(tokens, 0);
  return item && tokens.length === 0 ? { schema: item.schema, value: item.value } : { schema: STRING, value: text };
}

const plain = (schema: Schema | null, value: Value): Item => ({ schema, value, bare: value });

/** `tokens` is in reverse order, so that `pop` gives the next one. */
function readItem(tokens: string[], depth: number): Item | null {
  const token = tokens.pop();
  if (token === undefined || token === '"' || depth > MAX_DEPTH) return null;
  if (token === '[') return readList(tokens, depth + 1);
  if (token === '{') return readMap(tokens, depth + 1);
  if (token === 'null') return plain(null, null);
  if (token === 'true' || token === 'false') return plain(BOOLEAN, token === 'true');
  if (!token.startsWith('"')) return readTemporal(token) ?? readNumber(token);
  const text = token.slice(1, -1).replace(/\\(["\\])/g, '$1');
  return readTemporal(text) ?? plain(STRING, text);
}

function readTemporal(text: string): Item | null {
  const found = TEMPORALS.find(({ form }) => form.test(text));
  const millis = found ? connectDateFormats[found.kind].parse(text) : null;
  return found && millis !== null
    ? { schema: found.schema, value: logicalDateValue(found.kind, millis), bare: text }
    : null;
}

function readNumber(text: string): Item | null {
  const decimal = text.startsWith('.') ? null : parseJavaDecimal(text);
  if (!decimal) return null;
  const whole = atScale(decimal, 0)?.unscaled;
  const size = [8, 16, 32, 64].findIndex((bits) => whole !== undefined && BigInt.asIntN(bits, whole) === whole);
  if (whole !== undefined && size >= 0) return plain(NUMBERS[size] ?? null, size === 3 ? whole : Number(whole));
  const [single, double] = [parseFloat32(text), Number(text)];
  if (decimal.scale === 0 || !Number.isFinite(double)) return plain(schemas.decimal(decimal.scale), decimal);
  if (Number.isFinite(single)) return { schema: FLOAT32, value: single, bare: new Float(single, 32) };
  return { schema: FLOAT64, value: double, bare: new Float(double, 64) };
}

function take(tokens: string[], expected: string): boolean {
  return tokens.at(-1) === expected && tokens.pop() !== undefined;
}

function readList(tokens: string[], depth: number): Item | null {
  const items: Item[] = [];
  while (!take(tokens, ']')) {
    const item = readItem(tokens, depth);
    if (!item || !(take(tokens, ',') || tokens.at(-1) === ']')) return null;
    items.push(item);
  }
  if (hasNullAmongAlike(items)) return null;
  const common = align(items);
  const bare = items.map((item) => item.bare);
  return common ? { schema: schemas.array(common.schema), value: common.values, bare } : plain(null, bare);
}

function readMap(tokens: string[], depth: number): Item | null {
  const [keys, items]: [Item[], Item[]] = [[], []];
  while (!take(tokens, '}')) {
    const key = readItem(tokens, depth);
    const item = key && key.value !== null && take(tokens, ':') ? readItem(tokens, depth) : null;
    if (!key || !item || !(take(tokens, ',') || tokens.at(-1) === '}')) return null;
    keys.push(key);
    items.push(item);
  }
  const [commonKeys, common] = [align(keys), align(items)];
  if (commonKeys && hasNullAmongAlike(items)) return null;
  const bare = new Map(keys.map((key, index) => [key.bare, items[index]?.bare ?? null]));
  if (!commonKeys || !common) return plain(null, bare);
  const value = new Map(commonKeys.values.map((key, index) => [key, common.values[index] ?? null]));
  return { schema: schemas.map(commonKeys.schema, common.schema), value, bare };
}

const describe = (schema: Schema | null): string =>
  JSON.stringify(schema, (_key, part) => (part instanceof Map ? [...part] : part));

/** One schema for all the items, with numbers widened to it. Null if they have none. */
function align(items: readonly Item[]): { schema: Schema; values: Value[] } | null {
  const [first] = items;
  if (!first?.schema) return null;
  const sizes = items.map(({ schema }) => (NUMBERS as readonly unknown[]).indexOf(schema));
  const widest = sizes.includes(-1) ? undefined : NUMBERS[sizes.reduce((left, right) => Math.max(left, right))];
  if (widest) return { schema: widest, values: items.map(({ value }) => widen(value as number | bigint, widest.type)) };
  const form = describe(first.schema);
  if (items.some(({ schema }) => describe(schema) !== form)) return null;
  return { schema: first.schema, values: items.map(({ value }) => value) };
}

/** Java's guessed schemas allow no null, so it leaves such a list or map as text. */
function hasNullAmongAlike(items: readonly Item[]): boolean {
  const present = items.filter(({ value }) => value !== null);
  return present.length < items.length && align(present) !== null;
}

function widen(value: number | bigint, type: PrimitiveType): Value {
  if (type === 'int64') return BigInt(value);
  return type === 'float32' ? Math.fround(Number(value)) : Number(value);
}
