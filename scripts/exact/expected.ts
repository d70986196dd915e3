// Works out from the catalog and the settings what the topics should hold. It knows nothing of the workload's model.
import type pg from 'pg';
import { ABSENT, type CatalogType, type Encoding, encodingOf, hashed, stars } from './encodings.js';
import { type Config, listMatches } from './lists.js';
import { quote } from './schema.js';

export interface ExpectedTable {
  /** As `schema.table`. */
  readonly name: string;
  readonly schema: string;
  readonly table: string;
  readonly columns: readonly { readonly name: string; readonly encoding: Encoding; readonly isMasked: boolean }[];
  readonly rows: readonly (readonly (string | null)[])[];
}

interface CatalogTable {
  readonly name: string;
  readonly schema: string;
  readonly table: string;
  readonly source: string;
  readonly columns: readonly (CatalogType & { readonly name: string })[];
  /** Its row of `pg_publication_tables`, whose limits Postgres 14 lacks. */
  readonly published: { readonly attnames?: readonly string[]; readonly rowfilter?: string | null } | null;
  readonly hasColumnList: boolean;
}

const TABLES = `
  SELECT nspname || '.' || relname AS name, nspname AS schema, relname AS table,
    CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || format('%I.%I', nspname, relname) AS source,
    (SELECT json_agg(json_build_object(
        'name', attname,
        'type', CASE e.typtype WHEN 'e' THEN 'enum' ELSE e.typname END,
        'modifier', CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE atttypmod END,
        'isArray', t.typcategory = 'A') ORDER BY attnum)
      FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
      JOIN pg_type e ON e.oid = CASE WHEN t.typtype = 'd' THEN t.typbasetype WHEN t.typcategory = 'A' THEN t.typelem ELSE t.oid END
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns,
    (SELECT to_json(p) FROM pg_publication_tables p, to_regclass(format('%I.%I', schemaname, tablename)) member
      WHERE pubname = $1 AND c.oid IN (member, pg_partition_root(member)) LIMIT 1) AS published,
    EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
      WHERE pubname = $1 AND prrelid = c.oid AND to_jsonb(r) ->> 'prattrs' IS NOT NULL) AS "hasColumnList"
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
  ORDER BY 1`;

const AS_TEXT = { getTypeParser: () => (text: string) => text };

function isCaptured({ name, published }: CatalogTable, config: Config, publication?: string): boolean {
  if (listMatches(config['table.exclude.list'], name)) return false;
  const list = config['table.include.list'];
  return list ? listMatches(list, name) : publication === undefined || published !== null;
}

function maskOf(column: string, config: Config): Encoding | undefined {
  if (listMatches(config['column.exclude.list'], column)) return ABSENT;
  for (const [key, list] of Object.entries(config)) {
    const [, count, salt] =
      /^column\.mask\.(?:with\.(\d+)\.chars|hash\.v2\.SHA-256\.with\.salt\.(.+))$/.exec(key) ?? [];
    if ((count ?? salt) && listMatches(list, column)) return salt ? hashed(salt) : stars(Number(count));
  }
  return undefined;
}

async function readTable(
  client: pg.Client,
  table: CatalogTable,
  config: Config,
  encode: typeof encodingOf,
): Promise<ExpectedTable> {
  const { name, source, published, hasColumnList } = table;
  const columns = table.columns.map((column) => {
    const unpublished = hasColumnList && !published?.attnames?.includes(column.name);
    const mask = unpublished ? ABSENT : maskOf(`${name}.${column.name}`, config);
    return { name: column.name, encoding: mask ?? encode(column, config), isMasked: mask !== undefined };
  });
  const values = columns.map((column) => column.encoding.select(quote(column.name)));
  const text = `SELECT ${values.join(', ')} FROM ${source} WHERE ${published?.rowfilter ?? 'true'}`;
  const { rows } = await client.query<(string | null)[]>({ text, rowMode: 'array', types: AS_TEXT });
  return { name, schema: table.schema, table: table.table, columns, rows };
}

/** `publication` is the user's own, if the connector reads one. The client must see every row. */
export async function expectedTables(
  client: pg.Client,
  config: Config,
  publication?: string,
  encode = encodingOf,
): Promise<ExpectedTable[]> {
  const { rows } = await client.query<CatalogTable>(TABLES, [publication]);
  const tables: ExpectedTable[] = [];
  for (const table of rows) {
    if (isCaptured(table, config, publication)) tables.push(await readTable(client, table, config, encode));
  }
  return tables;
}
