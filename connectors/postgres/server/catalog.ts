import pg from 'pg';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import type { TableName } from '../config/filters.js';
import { postgresError } from '../errors/error-codes.js';
import { type Lsn, parseLsn } from '../protocol/lsn.js';
import { type Queryable, walPositionSql } from './connection.js';

export interface PgType {
  readonly oid: number;
  readonly name: string;
  /** The name as SQL. */
  readonly sql: string;
  readonly builtIn: boolean;
  /** Implemented in C, unlike composites, enums, domains and ranges. */
  readonly isScalar: boolean;
  /** What separates the elements in an array of this type. */
  readonly delimiter: string;
  /** An enum's labels, in order. */
  readonly labels: readonly string[] | null;
  /** What a row stores for each label. It stays the same when the label is renamed. */
  readonly labelOids: readonly number[];
  /** The transaction that added or last renamed each label. */
  readonly labelXids: readonly number[];
  /** What a domain is over, and with which modifier. */
  readonly base: PgType | null;
  readonly baseModifier: number;
  readonly element: PgType | null;
  /** The digits after the point in this server's money. */
  readonly moneyScale: number;
  /** The quoted schema of the operators that ORDER BY uses. The search path may lead to others, or to none. */
  readonly operatorSchema: string;
  /** How many attributes a composite type has. */
  readonly attributes: number;
}

export interface PgColumn {
  readonly name: string;
  readonly type: PgType;
  /** As `pg_attribute.atttypmod`: -1, or the length, precision and scale. */
  readonly modifier: number;
  readonly nullable: boolean;
  readonly defaultExpression: string | null;
}

interface GeneratedColumn {
  readonly isVirtual: boolean;
  /** With a cast to the column's type. */
  readonly expression: string;
  /** The numbers of the columns that the expression reads. */
  readonly inputs: readonly number[];
  /** False if the expression calls a less privileged role's function, which the connector must not run as its own. */
  readonly isTrusted: boolean;
}

export interface CatalogColumn extends PgColumn {
  /** As `pg_attribute.attnum`, which outlasts a rename. */
  readonly number: number;
  /** The transaction that last altered the column. */
  readonly alteredBy: string;
  readonly readable: boolean;
  /** As `pg_attribute.atthasmissing`: older rows have the column's default without having been written. */
  readonly hasMissingValue: boolean;
  /** The collation as SQL, or null for a type without one. */
  readonly collation: string | null;
  readonly generation: GeneratedColumn | null;
}

interface UniqueIndex {
  readonly columns: readonly string[];
  readonly isPrimary: boolean;
  /** False for a partial or deferrable index, under which two rows can have the same values, if only for a moment. */
  readonly isAlwaysUnique: boolean;
}

/** What pg_class says of a table, a foreign table or a view. */
export interface PgClass extends TableName {
  readonly oid: number;
  readonly schemaOid: number;
  /** As `pg_class.relkind`. */
  readonly kind: 'r' | 'p' | 'f' | 'v' | 'm';
  readonly isLogged: boolean;
  readonly isPartition: boolean;
  /** The OIDs of the table's parents, by partitioning or inheritance. */
  readonly parents: readonly number[];
  /** The transaction that attached the table as a partition. */
  readonly attachedBy: string | null;
  /** As `pg_class.relfilenode`, which changes with a truncate or a rewrite. */
  readonly fileNode: number;
  /** As `pg_class.relreplident`. */
  readonly replicaIdentity: 'd' | 'n' | 'f' | 'i';
}

export interface TableDetails {
  readonly oid: number;
  readonly columns: readonly CatalogColumn[];
  /** The primary key first, then the replica identity, then by name. */
  readonly uniqueIndexes: readonly UniqueIndex[];
  /** The columns that the old row of an update or delete carries; null for all of them. */
  readonly identity: readonly string[] | null;
  readonly owned: boolean;
  /** Whether the role may read the whole table, with its system columns. */
  readonly isReadable: boolean;
  /** Whether row-level security may hide rows from the role. */
  readonly hasRowSecurity: boolean;
  /** The highest column number that the table has used, counting dropped columns. */
  readonly lastColumn: number;
  /** The transaction that put the table in its schema. */
  readonly movedBy: string;
  /** The TOAST table, if there is one. A rewrite by ALTER TABLE or pg_repack replaces it. TRUNCATE and VACUUM FULL do not. */
  readonly toastOid: number | null;
  /**
   * Whether TRUNCATE made the table's present file. It numbers an index's file next, whereas a rewrite first spends two
   * OIDs on the row types of its copy. False if the table has no index, or other sessions took OIDs in between.
   */
  readonly isTruncatedLast: boolean;
}

export type CatalogTable = PgClass & TableDetails;

export interface ServerInfo {
  /** As `server_version_num`. */
  readonly version: number;
  readonly walLevel: string;
  readonly isStandby: boolean;
  readonly senderTimeoutMs: number;
  readonly walEnd: Lsn;
  readonly micros: number;
  /** Read without taking a transaction id: holding one would block the creation of every slot on the server. */
  readonly nextXid: bigint;
}

export function sqlName(table: TableName): string {
  return `${pg.escapeIdentifier(table.schema)}.${pg.escapeIdentifier(table.name)}`;
}

export async function readServerInfo(db: Queryable): Promise<ServerInfo> {
  type Row = Omit<ServerInfo, 'walEnd' | 'nextXid'> & { walEnd: string; nextXid: string };
  const [row] = await db.query<Row>(
    'describe itself',
    `SELECT current_setting('server_version_num')::int AS version, current_setting('wal_level') AS "walLevel",
       pg_is_in_recovery() AS "isStandby",
       (SELECT setting::int FROM pg_settings WHERE name = 'wal_sender_timeout') AS "senderTimeoutMs",
       ${walPositionSql('write')} AS "walEnd",
       (extract(epoch FROM clock_timestamp()) * 1000000)::int8::float8 AS micros,
       txid_snapshot_xmax(txid_current_snapshot()) AS "nextXid"`,
  );
  if (!row) throw postgresError.POSTGRES_STATEMENT_FAILED('Postgres did not describe itself.');
  return { ...row, walEnd: parseLsn(row.walEnd), nextXid: BigInt(row.nextXid) };
}

/** This query avoids a join, for which Postgres would read all of pg_type, with its two rows for every table. */
const TYPES = `
  WITH RECURSIVE wanted (oid) AS (
    SELECT unnest($1::oid[])
    UNION SELECT unnest((SELECT ARRAY[typbasetype, typelem] FROM pg_type t WHERE t.oid = wanted.oid)) FROM wanted
  )
  SELECT t.oid, t.typname AS name, format_type(t.oid, -1) AS sql, t.typtype = 'b' AS "isScalar",
    t.typdelim::text AS delimiter, t.typnamespace = 'pg_catalog'::regnamespace AS "builtIn",
    t.typbasetype AS "baseOid", t.typtypmod AS "baseModifier",
    coalesce((SELECT opcnamespace::regnamespace::text FROM pg_opclass JOIN pg_am m ON m.oid = opcmethod
      WHERE opcintype = t.oid AND opcdefault AND m.amname = 'btree' LIMIT 1), 'pg_catalog') AS "operatorSchema",
    (SELECT count(*)::int FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) AS attributes,
    (SELECT e.oid FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid) AS "elementOid",
    CASE WHEN t.typtype = 'e' THEN
      ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
    END AS labels,
    ARRAY(SELECT oid FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) AS "labelOids",
    ARRAY(SELECT xmin::text::oid FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) AS "labelXids",
    scale(0::money::numeric) AS "moneyScale"
  FROM pg_type t WHERE t.oid = ANY (ARRAY(SELECT oid FROM wanted))`;

/** Types that have been dropped are left out. */
export async function readTypes(db: Queryable, oids: readonly number[]): Promise<Map<number, PgType>> {
  type Row = Omit<PgType, 'base' | 'element'> & { baseOid: number; elementOid: number | null };
  const rows = await db.query<Row>('list column types', TYPES, [[...new Set(oids)]]);
  const byOid = new Map<number | null, Row>(rows.map((row) => [row.oid, row]));
  const link = ({ baseOid, elementOid, ...type }: Row): PgType => {
    const [base, element] = [byOid.get(baseOid), byOid.get(elementOid)];
    return { ...type, base: base ? link(base) : null, element: element ? link(element) : null };
  };
  return new Map(rows.map((row) => [row.oid, link(row)]));
}

export async function readBuiltInType(db: Queryable, name: string): Promise<PgType | undefined> {
  const [row] = await db.query<{ oid: number }>(
    'look up a type',
    `SELECT oid FROM pg_type WHERE typname = $1 AND typnamespace = 'pg_catalog'::regnamespace`,
    [name],
  );
  return row && (await readTypes(db, [row.oid])).get(row.oid);
}

const INDEX_COLUMNS = `
  ARRAY(SELECT a.attname::text FROM unnest(i.indkey) WITH ORDINALITY AS k (attnum, position)
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
    WHERE k.position <= i.indnkeyatts ORDER BY k.position)`;

/** A policy that lets the role read every row hides nothing, unless a restrictive one applies too. */
const HAS_ROW_SECURITY = `
  c.relrowsecurity AND row_security_active(c.oid) AND NOT coalesce((
    SELECT bool_or(polpermissive AND polqual::text LIKE '{CONST%' AND pg_get_expr(polqual, polrelid) = 'true')
      AND bool_and(polpermissive)
    FROM pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', '*')
      AND EXISTS (SELECT FROM unnest(polroles) AS role WHERE role = 0 OR pg_has_role(role, 'USAGE'))), false)`;

const GENERATION = `
  json_build_object('isVirtual', a.attgenerated = 'v', 
    'expression', format('(%s)::%s', pg_get_expr(d.adbin, d.adrelid), format_type(a.atttypid, a.atttypmod)),
    'inputs', ARRAY(SELECT DISTINCT found[1]::int FROM regexp_matches(d.adbin::text, ':varattno (-?\\d+)', 'g') AS found),
    'isTrusted', NOT EXISTS (SELECT FROM regexp_matches(d.adbin::text, 'funcid (\\d+)', 'g') AS found
      JOIN pg_proc f ON f.oid = found[1]::oid WHERE NOT pg_has_role(f.proowner, current_user, 'USAGE')))`;

/** pg_get_expr is given no table for a default, which reads no column. It would go through all columns each time. */
const TABLES = `
  SELECT c.oid, pg_has_role(c.relowner, 'USAGE') AS owned, ${HAS_ROW_SECURITY} AS "hasRowSecurity",
    has_table_privilege(c.oid, 'SELECT') AS "isReadable", c.relnatts AS "lastColumn",
    nullif(c.reltoastrelid, 0) AS "toastOid",
    (SELECT xmin::text FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid
      AND refclassid = 'pg_namespace'::regclass LIMIT 1) AS "movedBy",
    EXISTS (SELECT FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
      WHERE i.indrelid = c.oid AND x.relfilenode::int8 - c.relfilenode::int8 IN (1, 2)) AS "isTruncatedLast",
    (SELECT coalesce(json_agg(json_build_object('columns', ${INDEX_COLUMNS}, 'isPrimary', i.indisprimary,
        'isAlwaysUnique', i.indimmediate AND i.indpred IS NULL)
        ORDER BY i.indisprimary DESC, i.indisreplident DESC, x.relname), '[]')
      FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
      WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indexprs IS NULL) AS "uniqueIndexes",
    CASE WHEN c.relreplident <> 'f' THEN coalesce((SELECT ${INDEX_COLUMNS} FROM pg_index i
      WHERE i.indrelid = c.oid AND i.indimmediate
        AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END), '{}')
    END AS identity,
    (SELECT coalesce(json_agg(json_build_object(
        'name', a.attname, 'number', a.attnum, 'typeOid', a.atttypid::int8, 'modifier', a.atttypmod,
        'alteredBy', a.xmin::text, 'hasMissingValue', a.atthasmissing,
        'collation', nullif(a.attcollation, 0)::regcollation::text,
        'nullable', NOT (a.attnotnull OR t.typnotnull) OR EXISTS (SELECT FROM pg_constraint k
          WHERE k.conrelid = c.oid AND k.contype = 'n' AND NOT k.convalidated AND k.conkey = ARRAY[a.attnum]),
        'defaultExpression', CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, 0) END,
        'generation', CASE WHEN a.attgenerated <> '' THEN ${GENERATION} END,
        'readable', has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
      ) ORDER BY a.attnum), '[]')
      FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
      LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns
  FROM pg_class c WHERE c.oid = ANY ($1::oid[])`;

/** Tables that have been dropped are left out. */
export async function readTables(db: Queryable, oids: readonly number[]): Promise<TableDetails[]> {
  if (oids.length === 0) return [];
  type Row = Omit<TableDetails, 'columns'> & { columns: (Omit<CatalogColumn, 'type'> & { typeOid: number })[] };
  const rows = await db.query<Row>('describe tables', TABLES, [oids]);
  const typeOids = rows.flatMap((row) => row.columns.map((column) => column.typeOid));
  const types = await readTypes(db, typeOids);
  return rows.map((row) => ({
    ...row,
    columns: row.columns.flatMap(({ typeOid, ...column }) => {
      // A type can only have gone since the first query by taking its column with it.
      const type = types.get(typeOid);
      return type ? [{ ...column, type }] : [];
    }),
  }));
}

const xmins = (rows: string): string => `(SELECT count(*) || ':' || sum(xmin::text::int8) FROM ${rows})`;

/** By OID, a text that changes whenever `readTables` may say something else of the table. It is cheap to ask for. */
export async function readTableVersions(db: Queryable, oids: readonly number[]): Promise<Map<number, string>> {
  const rows = await db.query<{ oid: number; version: string }>(
    'look for altered tables',
    `SELECT c.oid, concat_ws(';', c.xmin, ${HAS_ROW_SECURITY},
       ${xmins('pg_attribute WHERE attrelid = c.oid AND attnum > 0')}, ${xmins('pg_index WHERE indrelid = c.oid')},
       ${xmins('pg_attrdef WHERE adrelid = c.oid')}, ${xmins('pg_enum')},
       ${xmins("pg_attribute WHERE attrelid = ANY (ARRAY(SELECT oid FROM pg_class WHERE relkind = 'c'))")}) AS version
     FROM pg_class c WHERE c.oid = ANY ($1::oid[])`,
    [oids],
  );
  return new Map(rows.map(({ oid, version }) => [oid, version]));
}

export function listTables(db: Queryable): Promise<PgClass[]> {
  return db.query(
    'list tables',
    `SELECT c.oid, n.nspname AS schema, c.relname AS name, n.oid AS "schemaOid", c.relkind::text AS kind,
       c.relpersistence = 'p' AS "isLogged", c.relispartition AS "isPartition", c.relfilenode AS "fileNode",
       c.relreplident::text AS "replicaIdentity", coalesce(i.parents, '{}') AS parents,
       CASE WHEN c.relispartition THEN i.attached_by END AS "attachedBy"
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     LEFT JOIN (SELECT inhrelid, array_agg(inhparent ORDER BY inhseqno) AS parents, min(xmin::text) AS attached_by
       FROM pg_inherits GROUP BY 1) AS i ON i.inhrelid = c.oid
     WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.relpersistence <> 't'
       AND n.nspname NOT IN ('pg_catalog', 'information_schema')
     ORDER BY 2, 3`,
  );
}

/** Tries a sort on the server. Do not call it inside a transaction, which a failure would abort. */
export async function isSortable(db: Queryable, type: PgType): Promise<boolean> {
  try {
    await db.query('try a sort', `SELECT NULL::${type.sql} ORDER BY 1 LIMIT 0`);
    return true;
  } catch (error) {
    if (sqlState(error) === SqlState.undefinedFunction) return false;
    // Naming a type takes a privilege that sorting a column of it does not.
    if (sqlState(error) === SqlState.noPrivilege) return true;
    throw error;
  }
}
