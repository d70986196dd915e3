import type { PostgresSettings } from '../config/settings.js';
import type { CatalogTable } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';

interface Index {
  readonly columns: readonly string[];
  readonly isUnique: boolean;
  readonly isDeferrable: boolean;
  /** Where the first column's NULLs are when the index is read in ascending order. */
  readonly nullsFirst: boolean;
}

/** What decides how a table is best read, and whether an interrupted reading can go on. */
export interface TableFacts {
  readonly isPartitioned: boolean;
  /** Other tables inherit from it, so a scan of it has rows whose changes come under other names. */
  readonly hasHeirs: boolean;
  /** Its rows lie in one heap, and the role may read their addresses. */
  readonly hasCtid: boolean;
  /** The B-trees that cover every row. A column that is an expression has an empty name. */
  readonly indexes: readonly Index[];
  readonly hasFullIdentity: boolean;
  readonly generatedColumns: readonly string[];
  /** The publication sends each insert, update and delete of it, under its own name. */
  readonly isPublished: boolean;
  /** Null where the server has no column lists. */
  readonly publishedColumns: readonly string[] | null;
  /** Changes with a truncate, a rewrite, a new partition or collation, and a gap in its publication. */
  readonly incarnation: string;
}

const FACTS = `
  WITH published AS MATERIALIZED (
    SELECT t.schemaname, t.tablename, p.oid, to_jsonb(t) -> 'attnames' AS columns
    FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
    WHERE pubname = $2 AND p.pubinsert AND p.pubupdate AND p.pubdelete AND to_jsonb(t) ->> 'rowfilter' IS NULL
  )
  SELECT c.oid, c.relkind = 'p' AS "isPartitioned",
    c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS "hasHeirs",
    c.relkind = 'r' AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
      AND has_table_privilege(c.oid, 'SELECT') AS "hasCtid",
    (SELECT coalesce(json_agg(json_build_object(
        'isUnique', i.indisunique, 'isDeferrable', NOT i.indimmediate, 'nullsFirst', i.indoption[0] IN (1, 2),
        'columns', ARRAY(SELECT coalesce(a.attname::text, '') FROM unnest(i.indkey) WITH ORDINALITY AS k (attnum, place)
          LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
          WHERE k.place <= i.indnkeyatts ORDER BY k.place))), '[]')
      FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
      WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree') AS indexes,
    parts.is_full AS "hasFullIdentity", attributes.generated AS "generatedColumns",
    p.oid IS NOT NULL AS "isPublished", p.columns AS "publishedColumns",
    concat_ws(';', parts.files, attributes.collations, p.oid,
      (SELECT r.oid FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = c.oid)) AS incarnation
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN published p ON p.schemaname = n.nspname AND p.tablename = c.relname,
  LATERAL (
    SELECT bool_and(relreplident = 'f' OR (relkind = 'p' AND oid <> c.oid)) AS is_full,
      string_agg(relfilenode::text, ',' ORDER BY oid) AS files
    FROM pg_class WHERE oid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)))
  ) AS parts,
  LATERAL (
    SELECT coalesce(array_agg(attname::text) FILTER (WHERE attgenerated <> ''), '{}') AS generated,
      string_agg(attnum || ':' || attcollation, ',' ORDER BY attnum) AS collations
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  ) AS attributes
  WHERE c.oid = ANY ($1::oid[])`;

export async function readTableFacts(
  db: Queryable,
  settings: PostgresSettings,
  tables: readonly CatalogTable[],
): Promise<Map<number, TableFacts>> {
  const rows = await db.query<TableFacts & { oid: number }>('describe how tables are stored', FACTS, [
    tables.map((table) => table.oid),
    settings['publication.name'],
  ]);
  return new Map(rows.map((row) => [row.oid, row]));
}

/** By type, the quoted schema of the operators that ORDER BY uses. The search path may lead to others, or to none. */
export async function readOperatorSchemas(db: Queryable): Promise<Map<number, string>> {
  const rows = await db.query<{ type: number; schema: string }>(
    'list operator classes',
    `SELECT opcintype AS type, opcnamespace::regnamespace::text AS schema
     FROM pg_opclass JOIN pg_am m ON m.oid = opcmethod WHERE opcdefault AND m.amname = 'btree'`,
  );
  return new Map(rows.map(({ type, schema }) => [type, schema]));
}
