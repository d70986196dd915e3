import type { RowKey } from 'penstock/api';
import pg from 'pg';
import { sqlState } from '../../postgres-client/failures.js';
import { type CapturedColumn, type CapturedTable, fromSql, rowConditions } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import { postgresError } from '../errors/error-codes.js';
import type { Connection } from '../server/connection.js';

export interface KeyLookup {
  /** The selected cells of each row that was found. */
  readonly rows: (string | null)[][];
  /** The keys that no row has, as Postgres spells them. */
  readonly absent: RowKey[];
  /** The query's `txid_current_snapshot()`. Empty if there were no keys. */
  readonly snapshot: string;
}

/** Looks rows up by their record key, in one query. Throws a `DataError` if a key is not of its columns' types. */
export async function lookUpKeys(
  connection: Connection,
  table: CapturedTable,
  selected: readonly string[],
  keys: readonly RowKey[],
): Promise<KeyLookup> {
  const doing = `look up rows of ${qualifiedName(table)}`;
  const columns = table.recordKey.map((name) => table.columns.find((each) => each.name === name) as CapturedColumn);
  // With its length and scale, a type gives a key the spelling that its row had.
  const types = await connection.query<{ sql: string }>(
    doing,
    'SELECT format_type(type, modifier) AS sql FROM unnest($1::oid[], $2::int[]) AS t (type, modifier)',
    [columns.map(({ type }) => type.oid), columns.map(({ modifier }) => modifier)],
  );
  const given = columns.map((_, index) => `k${index}`);
  const matches = columns.map(({ name, nullable }, index) => {
    const [column, value] = [pg.escapeIdentifier(name), `penstock_key.k${index}`];
    return nullable ? `(${column} = ${value} OR ${column} IS NULL AND ${value} IS NULL)` : `${column} = ${value}`;
  });
  const sql = `SELECT (SELECT txid_current_snapshot()::text), penstock_key.*, found.*
    FROM (SELECT ${given.map((name, index) => `${name}::${types[index]?.sql} AS ${name}`).join()}
      FROM unnest(${given.map((_, index) => `$${index + 1}::text[]`).join()}) AS given (${given.join()})) AS penstock_key
    LEFT JOIN LATERAL (SELECT ${['true', ...selected].join()} FROM ${fromSql(table)}
      WHERE ${[...matches, ...rowConditions(table)].join(' AND ')}) AS found ON true`;
  const lookup = { rows: [] as (string | null)[][], absent: [] as RowKey[], snapshot: '' };
  const values = columns.map((_, index) => keys.map((key) => key[index] ?? null));
  try {
    await connection.eachRow(doing, sql, values, (cells) => {
      lookup.snapshot = cells[0] ?? '';
      if (cells[1 + columns.length] === null) lookup.absent.push(cells.slice(1, 1 + columns.length));
      else lookup.rows.push(cells.slice(2 + columns.length));
    });
  } catch (cause) {
    // The server's message would quote the key, which may be masked.
    if (!/^2[23]/.test(sqlState(cause) ?? '')) throw cause;
    throw postgresError.INVALID_ROW_KEY(`A key is not of the type that ${qualifiedName(table)} has.`, { cause });
  }
  return lookup;
}
