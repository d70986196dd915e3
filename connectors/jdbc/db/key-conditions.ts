import type { RowKey } from 'penstock/api';
import { serverCode } from './session.js';

/** MySQL's errors for a value that is not of a column's type, which have no SQLSTATE of their own. */
const BAD_VALUE_ERRNOS = [1267, 1271, 1525, 3854, 3988];

interface KeyColumn {
  readonly sql: string;
  literal(text: string): string;
}

/** The condition for the rows with these keys, in a form that lets either server seek. */
export function keyConditions(columns: readonly KeyColumn[], keys: readonly RowKey[]): string {
  const literals = (key: RowKey): (string | null)[] =>
    columns.map((column, index) => (key[index] === null ? null : column.literal(key[index] as string)));
  const rows = keys.map(literals);
  const whole = rows.filter((row) => !row.includes(null)).map((row) => `(${row.join(',')})`);
  const withNulls = rows
    .filter((row) => row.includes(null))
    .map((row) =>
      columns.map(({ sql }, index) => `${sql} ${row[index] === null ? 'IS NULL' : `= ${row[index]}`}`).join(' AND '),
    );
  const listed = whole.length > 0 ? [`(${columns.map(({ sql }) => sql).join(',')}) IN (${whole.join(',')})`] : [];
  return `(${[...listed, ...withNulls].join(' OR ') || '1 = 0'})`;
}

/** Whether the server could not read a value of the statement as its column's type. */
export function isBadValue(error: unknown): boolean {
  const code = serverCode(error);
  return code !== null && (code.sqlState.startsWith('22') || BAD_VALUE_ERRNOS.includes(code.errno ?? 0));
}
