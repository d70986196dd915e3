import type { Queryable } from '../server/connection.js';

interface Index {
  /** Null if the index begins with an expression. */
  readonly firstColumn: string | null;
  /** Where the first column's NULLs are when the index is read in ascending order. */
  readonly nullsFirst: boolean;
}

/** What decides how a table is best read, and whether an interrupted reading can go on. */
export interface TableStorage {
  /** Whether the rows lie in one heap, and the role may read their ctid. */
  readonly hasCtid: boolean;
  /** The B-trees that cover every row. */
  readonly indexes: readonly Index[];
  /** The OID of each column's collation, by the column's number. */
  readonly collations: Readonly<Record<number, string>>;
}

const STORAGE = `
  SELECT c.oid,
    c.relkind = 'r' AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
      AND has_table_privilege(c.oid, 'SELECT') AS "hasCtid",
    (SELECT coalesce(json_agg(json_build_object(
        'nullsFirst', i.indoption[0] IN (1, 2),
        'firstColumn', (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = i.indkey[0]))), '[]')
      FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
      WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree') AS indexes,
    (SELECT json_object_agg(attnum, attcollation) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS collations
  FROM pg_class c WHERE c.oid = ANY ($1::oid[])`;

export async function readTableStorage(db: Queryable, oids: readonly number[]): Promise<Map<number, TableStorage>> {
  const rows = await db.query<TableStorage & { oid: number }>('describe how tables are stored', STORAGE, [oids]);
  return new Map(rows.map((row) => [row.oid, row]));
}
