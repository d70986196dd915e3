// How the manual says that each type is sent. Postgres does the arithmetic, and both sides end as comparable text.
import type { Config } from './lists.js';
import { literal } from './schema.js';

export interface Encoding {
  /** SQL for the expected value. */
  select(column: string): string;
  fromTable(text: string): unknown;
  fromRecord(value: unknown): unknown;
}

export interface CatalogType {
  /** Of the type, of a domain's base type, or of an array's element. An enum is called `enum`. */
  readonly type: string;
  readonly modifier: number;
  readonly isArray: boolean;
}

const same = <T>(value: T): T => value;
const encoding = (overrides: Partial<Encoding>): Encoding => ({
  select: same,
  fromTable: same,
  fromRecord: same,
  ...overrides,
});
const normalized = (normalize: (text: string) => unknown, select: Encoding['select'] = same): Encoding => ({
  select,
  fromTable: normalize,
  fromRecord: (value) => normalize(`${value}`),
});

const SERVER_TEXT = encoding({});
const DOUBLE = normalized((text) => `${Number(text)}`);

export const ABSENT = encoding({ select: () => 'NULL' });
export const stars = (count: number): Encoding => encoding({ select: () => `repeat('*', ${count})` });
export const hashed = (salt: string): Encoding =>
  encoding({
    select: (column) => `CASE WHEN num_nonnulls(${column}) = 1 THEN
      encode(sha256(convert_to(concat(${literal(salt)}, ${column}), 'UTF8')), 'hex') END`,
  });

const withoutTrailingZeros = (text: string): string => (text.includes('.') ? text.replace(/\.?0*$/, '') : text);

function decimalText(base64: string, scale: number): string {
  const bytes = Buffer.from(base64, 'base64');
  const unscaled = BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`));
  const digits = `${unscaled < 0n ? -unscaled : unscaled}`.padStart(scale + 1, '0');
  const point = digits.length - scale;
  return withoutTrailingZeros(`${unscaled < 0n ? '-' : ''}${digits.slice(0, point)}.${digits.slice(point)}`);
}

function numeric(modifier: number, mode = 'precise'): Encoding {
  if (mode === 'double') return DOUBLE;
  if (mode === 'string') return normalized((text) => withoutTrailingZeros(text.toUpperCase()));
  return encoding({
    fromTable: withoutTrailingZeros,
    fromRecord(value) {
      if (modifier >= 0) return decimalText(`${value}`, (modifier - 4) & 0xffff);
      const variable = value as { scale?: string; value?: string };
      return decimalText(variable.value ?? '', Number(variable.scale));
    },
  });
}

const sinceEpoch = (unitsPerSecond: number): Encoding =>
  encoding({ select: (column) => `(extract(epoch FROM ${column}) * ${unitsPerSecond})::bigint` });

function scalar({ type, modifier }: CatalogType, config: Config): Encoding {
  switch (type) {
    case 'bool':
      return encoding({ fromTable: (text) => text === 't' });
    case 'float4':
      return normalized((text) => `${Math.fround(Number(text))}`);
    case 'float8':
      return DOUBLE;
    case 'numeric':
      return numeric(modifier, config['decimal.handling.mode']);
    case 'bytea':
      return encoding({ select: (column) => `replace(encode(${column}, 'base64'), chr(10), '')` });
    case 'date':
      return encoding({ select: (column) => `${column} - '1970-01-01'` });
    case 'time':
    case 'timestamp':
      return sinceEpoch(modifier >= 0 && modifier <= 3 ? 1e3 : 1e6);
    case 'interval':
      return sinceEpoch(1e6);
    case 'timestamptz':
      return encoding({ select: (column) => `to_char(${column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')` });
    case 'hstore':
      return normalized(
        (text) => (text.startsWith('{') ? Object.entries(JSON.parse(text)).sort() : text),
        (column) => `hstore_to_json(${column})`,
      );
    default:
      return SERVER_TEXT;
  }
}

export function encodingOf(type: CatalogType, config: Config): Encoding {
  const element = scalar(type, config);
  if (!type.isArray) return element;
  return {
    select: (column) => `CASE WHEN ${column} IS NOT NULL THEN to_json(ARRAY(
      SELECT (${element.select(`${column}[subscript]`)})::text FROM generate_subscripts(${column}, 1) AS subscript
      ORDER BY subscript)) END`,
    fromTable: (text) => (JSON.parse(text) as (string | null)[]).map((each) => each && element.fromTable(each)),
    fromRecord: (value) =>
      Array.isArray(value) ? value.map((each) => (each === null ? null : element.fromRecord(each))) : value,
  };
}
