import pg from 'pg';
import { type CapturedTable, fromSql } from '../capture/captured-table.js';
import { isHidden } from '../capture/columns.js';
import { qualifiedName } from '../config/filters.js';
import { postgresError } from '../errors/error-codes.js';
import type { Connection } from '../server/connection.js';

export type ChunkKey = readonly string[];

/** An order in which a table is read in chunks. Rows may share a key in it, but every row has one. */
export interface ChunkOrder {
  /** Names the order, and changes whenever stored keys would no longer be valid. */
  readonly name: string;
  /** The names and types are SQL. */
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** The last key that the table has now, or null if it is empty. */
  findEnd(): Promise<ChunkKey | null>;
  /** The last key that one query should read. */
  reach(after: ChunkKey | null, end: ChunkKey): ChunkKey;
}

const PAGES_PER_QUERY = 64;

function orderByKey(connection: Connection, table: CapturedTable, key: CapturedTable['columns']): ChunkOrder {
  const columns = key.map(({ name, type }) => ({ name: pg.escapeIdentifier(name), type: type.sql }));
  const names = columns.map(({ name }) => name);
  return {
    name: `${table.oid}:${key.map(({ name, type }) => `${name} ${type.oid}`).join()}`,
    columns,
    async findEnd() {
      const sql = `SELECT ${names.join()} FROM ${fromSql(table)} ORDER BY ${names.join(' DESC, ')} DESC LIMIT 1`;
      let end: ChunkKey | null = null;
      await connection.eachRow(`find the last key of ${qualifiedName(table)}`, sql, [], (cells) => {
        end = cells as string[];
      });
      return end;
    },
    reach: (_, end) => end,
  };
}

/** An update changes a row's ctid, but is streamed. A rewrite changes every ctid, and with them the order's name. */
async function orderByCtid(connection: Connection, table: CapturedTable): Promise<ChunkOrder> {
  const [storage] = await connection.query<{ files: string; pages: number }>(
    `measure ${qualifiedName(table)}`,
    `SELECT sum(hashoid(coalesce(pg_relation_filenode(oid), oid)))::text AS files,
       (max(pg_relation_size(oid)) / current_setting('block_size')::int)::float8 AS pages
     FROM unnest($1::oid[]) AS oid`,
    [[...new Set([table, ...table.leaves].map(({ oid }) => oid))]],
  );
  const pageOf = (key: ChunkKey | null): number => Number(/\d+/.exec(key?.[0] ?? '')?.[0] ?? 0);
  return {
    name: `${table.oid}@${storage?.files}`,
    columns: [{ name: 'ctid', type: 'tid' }],
    findEnd: async () => (storage?.pages ? [`(${storage.pages},0)`] : null),
    reach: (after, end) =>
      pageOf(after) + PAGES_PER_QUERY < pageOf(end) ? [`(${pageOf(after) + PAGES_PER_QUERY},0)`] : end,
  };
}

/** Orders by the surrogate key and the table's key, if they are NOT NULL, readable and not hidden, or else by ctid. */
export async function chooseChunkOrder(
  connection: Connection,
  table: CapturedTable,
  surrogateKey: string | null,
): Promise<ChunkOrder> {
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
  return key.length > 0 ? orderByKey(connection, table, key) : orderByCtid(connection, table);
}
