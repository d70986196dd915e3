import type { RowKey } from 'penstock/api';
import { looseKey } from '#src/support/resending.js';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcColumn } from '../../db/dialect.js';
import { isBadValue, keyConditions } from '../../db/key-conditions.js';
import type { SelectLayout } from './layout.js';
import type { JdbcRow } from './row.js';
import { SESSION_IDLE, type TableScanner } from './scanner.js';

/** A key has its bytes as Postgres writes them. */
const HEX_PREFIX = '\\x';

const INTEGER_BITS: Partial<Record<JdbcColumn['kind'], number>> = { int8: 8, int16: 16, int32: 32, int64: 64 };
const TIME_FORMS: Partial<Record<JdbcColumn['kind'], RegExp>> = {
  date: /^\d{4}-\d\d-\d\d$/,
  datetime: /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{1,6})?$/,
  instant: /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{1,6})?(\+00)?$/,
};

/** Throws a `DataError` if a key is not of its columns' types. */
export async function lookUpKeys(scanner: TableScanner, keys: readonly RowKey[]): Promise<JdbcRow[]> {
  const { key } = scanner.layout;
  if (key.length === 0 || keys.some(({ length }) => length !== key.length)) {
    throw jdbcError.JDBC_KEY_MISSING(
      `The table's key is (${key.map(({ column }) => column.name).join(', ')}), and these keys are not.`,
    );
  }
  const columns = key.map((term) => ({
    sql: term.sql,
    literal: (text: string): string =>
      scanner.literal(term, term.column.kind === 'rawBytes' ? text.slice(HEX_PREFIX.length) : text),
  }));
  const found: JdbcRow[][] = [];
  try {
    const chunks = scanner.scan({ where: [keyConditions(columns, keys)], order: { terms: [], unique: false } });
    for await (const chunk of chunks) if (chunk !== SESSION_IDLE) found.push(chunk.rows);
  } catch (cause) {
    if (!isBadValue(cause)) throw cause;
    throw jdbcError.JDBC_KEY_MISSING("A key is not of the type that the table's key has.", { cause });
  }
  return found.flat();
}

export function keyOf({ key }: SelectLayout, row: JdbcRow): RowKey {
  return key.map(({ cell, column }) =>
    column.kind === 'rawBytes' && !row.isNull(cell) ? HEX_PREFIX + row.text(cell, 'hex') : row.text(cell),
  );
}

/** The text that the server would send for a key. Undefined where a codec might read it as another key. */
function cellOf({ kind, scale, precision }: JdbcColumn, text: string): Buffer | undefined {
  const bits = INTEGER_BITS[kind];
  const isInteger = /^(0|-?[1-9]\d*)$/.test(text);
  const isHex = /^\\x([\da-f]{2})*$/.test(text);
  if (kind === 'rawBytes') return isHex ? Buffer.from(text.slice(HEX_PREFIX.length), 'hex') : undefined;
  if (kind === 'decimal') {
    const [, whole, fraction = ''] = /^(-?\d+)(?:\.(\d+))?$/.exec(text) ?? [];
    if (whole === undefined || (precision > 0 && fraction.length > scale)) return undefined;
    return Buffer.from(scale > 0 ? `${whole}.${fraction.padEnd(scale, '0')}` : text);
  }
  const fits =
    kind === 'text' ||
    (kind === 'hexBytes' && isHex) ||
    (kind === 'uint64' && isInteger && BigInt.asUintN(64, BigInt(text)) === BigInt(text)) ||
    (bits !== undefined && isInteger && BigInt.asIntN(bits, BigInt(text)) === BigInt(text)) ||
    TIME_FORMS[kind]?.test(text);
  return fits ? Buffer.from(text) : undefined;
}

/** The cells of the keys that none of the rows has, in any spelling. */
export function absentKeys(
  layout: SelectLayout,
  keys: readonly RowKey[],
  rows: readonly JdbcRow[],
): (Buffer | null)[][] {
  const present = new Set(rows.map((row) => looseKey(keyOf(layout, row))));
  return keys.flatMap((key) => {
    if (present.has(looseKey(key))) return [];
    const cells = layout.key.map(({ column }, index) => {
      const text = key[index] ?? null;
      return text === null ? null : cellOf(column, text);
    });
    return cells.includes(undefined) ? [] : [cells as (Buffer | null)[]];
  });
}
