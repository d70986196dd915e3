import pg from 'pg';
import { type CapturedTable, fromSql } from '../capture/captured-table.js';
import { isHidden } from '../capture/columns.js';
import { qualifiedName } from '../config/filters.js';
import { postgresError } from '../errors/error-codes.js';
import type { Connection } from '../server/connection.js';

export type Place = readonly string[];

/** An order in which a table is read piece by piece. Rows may share a place in it, but never lack one. */
export interface Walk {
  /** Changes whenever places from before would be of no use. */
  readonly name: string;
  /** As SQL. */
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** The last place that the table has now, or null if it is empty. */
  findEnd(): Promise<Place | null>;
  /** How far one query should look. */
  reach(after: Place | null, end: Place): Place;
}

const PAGES_PER_QUERY = 64;

function keyWalk(connection: Connection, table: CapturedTable, key: CapturedTable['columns']): Walk {
  const columns = key.map(({ name, type }) => ({ name: pg.escapeIdentifier(name), type: type.sql }));
  const names = columns.map(({ name }) => name);
  return {
    name: `${table.oid}:${key.map(({ name, type }) => `${name} ${type.oid}`).join()}`,
    columns,
    async findEnd() {
      const sql = `SELECT ${names.join()} FROM ${fromSql(table)} ORDER BY ${names.join(' DESC, ')} DESC LIMIT 1`;
      let end: Place | null = null;
      await connection.eachRow(`find the last key of ${qualifiedName(table)}`, sql, [], (cells) => {
        end = cells as string[];
      });
      return end;
    },
    reach: (_, end) => end,
  };
}

/** By the rows' places on disk. An update moves a row, but is streamed. A rewrite moves them all, and renames the walk. */
async function pageWalk(connection: Connection, table: CapturedTable): Promise<Walk> {
  const [storage] = await connection.query<{ files: string; pages: number }>(
    `measure ${qualifiedName(table)}`,
    `SELECT sum(hashoid(coalesce(pg_relation_filenode(oid), oid)))::text AS files,
       (max(pg_relation_size(oid)) / current_setting('block_size')::int)::float8 AS pages
     FROM unnest($1::oid[]) AS oid`,
    [[...new Set([table, ...table.leaves].map(({ oid }) => oid))]],
  );
  const pageOf = (place: Place | null): number => Number(/\d+/.exec(place?.[0] ?? '')?.[0] ?? 0);
  return {
    name: `${table.oid}@${storage?.files}`,
    columns: [{ name: 'ctid', type: 'tid' }],
    findEnd: async () => (storage?.pages ? [`(${storage.pages},0)`] : null),
    reach: (after, end) =>
      pageOf(after) + PAGES_PER_QUERY < pageOf(end) ? [`(${pageOf(after) + PAGES_PER_QUERY},0)`] : end,
  };
}

/** By the surrogate key and the table's own key, as far as they are NOT NULL, readable and not hidden; otherwise by pages. */
export async function chooseWalk(
  connection: Connection,
  table: CapturedTable,
  surrogateKey: string | null,
): Promise<Walk> {
  const usable = (names: readonly string[]): CapturedTable['columns'] => {
    const columns = names.flatMap((name) => table.columns.filter((column) => column.name === name));
    return columns.every((column) => column.readable && !column.nullable && !isHidden(column)) ? columns : [];
  };
  if (surrogateKey !== null && !table.columns.some((column) => column.name === surrogateKey)) {
    throw postgresError(
      'INVALID_SIGNAL',
      `The surrogate-key ${surrogateKey} is not a column of ${qualifiedName(table)}.`,
    );
  }
  const key = [...new Set([...usable(surrogateKey === null ? [] : [surrogateKey]), ...usable(table.key)])];
  return key.length > 0 ? keyWalk(connection, table, key) : pageWalk(connection, table);
}
