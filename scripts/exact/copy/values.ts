// When a value of the copy equals the source's. Both are read as their server's text, and the source's type says which
// spellings mean the same.
import type { CatalogType, Encoding } from '../encodings.js';

export interface CatalogColumn extends Pick<CatalogType, 'type' | 'isArray'> {
  readonly name: string;
}

function scalarText(type: string, value: string): string {
  if (type === 'interval') return `(extract(epoch FROM ${value}) * 1000000)::bigint`;
  return type === 'hstore' ? `hstore_to_json(${value})` : value;
}

/** SQL for a value in either Postgres. An array becomes a JSON list of its elements' texts. */
export function postgresText({ type, isArray }: Omit<CatalogColumn, 'name'>, column: string): string {
  if (!isArray) return scalarText(type, column);
  return `CASE WHEN ${column} IS NOT NULL THEN to_json(ARRAY(
    SELECT (${scalarText(type, `${column}[subscript]`)})::text FROM generate_subscripts(${column}, 1) AS subscript
    ORDER BY subscript)) END`;
}

const withoutTrailingZeros = (text: string): string => text.replace(/(\.\d*?)0+$/, '$1').replace(/\.$/, '');

function sortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortedKeys);
  if (value === null || typeof value !== 'object') return value;
  const entries = Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1));
  return { entries: entries.map(([key, member]) => [key, sortedKeys(member)]) };
}

/** Text that is not JSON stays as it is, and so shows as a difference. */
function fromJson(text: string, read: (value: unknown) => unknown): unknown {
  try {
    return read(JSON.parse(text));
  } catch {
    return text;
  }
}

const BOOLEANS: Readonly<Record<string, boolean>> = { t: true, true: true, 1: true, f: false, false: false, 0: false };

function meaningOf(type: string, text: string): unknown {
  switch (type) {
    case 'bool':
      return BOOLEANS[text] ?? text;
    case 'float4':
      return `${Math.fround(Number(text))}`;
    case 'float8':
      return `${Number(text)}`;
    case 'numeric':
      return withoutTrailingZeros(text.replace(/^NAN$/, 'NaN'));
    case 'time':
    case 'timestamp':
    case 'timestamptz':
      return withoutTrailingZeros(text.replace('T', ' ').replace(/(Z|\+00)$/, ''));
    case 'json':
    case 'jsonb':
    case 'hstore':
      return fromJson(text, (value) => JSON.stringify(sortedKeys(value)));
    default:
      return text;
  }
}

export function copyEncodingOf(column: CatalogType): Encoding {
  const { type, isArray } = column;
  const elements = (list: unknown): unknown =>
    (list as unknown[]).map((each) => (each === null ? null : meaningOf(type, `${each}`)));
  const read = (text: unknown): unknown => (isArray ? fromJson(`${text}`, elements) : meaningOf(type, `${text}`));
  return { select: (name) => postgresText(column, name), fromTable: read, fromRecord: read };
}

export function maskText(text: unknown): unknown {
  return `${text}`.startsWith('\\x') ? Buffer.from(`${text}`.slice(2), 'hex').toString() : text;
}
