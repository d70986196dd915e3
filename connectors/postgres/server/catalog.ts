import { ConnectError } from 'penstock/api';
import pg from 'pg';
import { capturesTable, type TableName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { type Lsn, parseLsn } from '../protocol/lsn.js';
import type { Queryable } from './connection.js';
import { SqlState, sqlState } from './failures.js';

export interface PgType {
  readonly oid: number;
  readonly name: string;
  /** The name as SQL. */
  readonly sql: string;
  readonly builtIn: boolean;
  /** Implemented in C, unlike composites, enums, domains and ranges. */
  readonly isScalar: boolean;
  /** What separates the elements of an array of it. */
  readonly delimiter: string;
  /** An enum's labels, in order. */
  readonly labels: readonly string[] | null;
  /** What a domain is over, and with which modifier. */
  readonly base: PgType | null;
  readonly baseModifier: number;
  readonly element: PgType | null;
  /** The digits after the point in this server's money. */
  readonly moneyScale: number;
}

export interface Column {
  readonly name: string;
  readonly type: PgType;
  /** As `pg_attribute.atttypmod`: -1, or the length, precision and scale. */
  readonly modifier: number;
  readonly nullable: boolean;
  readonly defaultExpression: string | null;
}

export interface CatalogTable extends TableName {
  readonly oid: number;
  readonly columns: readonly (Column & { readonly readable: boolean })[];
  /** The primary key, else the unique index that stands in for it, else nothing. */
  readonly key: readonly string[];
  /** The columns that the old row of an update or delete carries; null for all of them. */
  readonly identity: readonly string[] | null;
  readonly owned: boolean;
  readonly hasRowSecurity: boolean;
}

export interface ServerFacts {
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

export async function readServerFacts(db: Queryable): Promise<ServerFacts> {
  type Row = Omit<ServerFacts, 'walEnd' | 'nextXid'> & { walEnd: string; nextXid: string };
  const [row] = await db.query<Row>(
    'describe itself',
    `SELECT current_setting('server_version_num')::int AS version, current_setting('wal_level') AS "walLevel",
       pg_is_in_recovery() AS "isStandby",
       (SELECT setting::int FROM pg_settings WHERE name = 'wal_sender_timeout') AS "senderTimeoutMs",
       CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END AS "walEnd",
       (extract(epoch FROM clock_timestamp()) * 1000000)::int8::float8 AS micros,
       txid_snapshot_xmax(txid_current_snapshot()) AS "nextXid"`,
  );
  if (!row) throw new ConnectError('Postgres did not describe itself.');
  return { ...row, walEnd: parseLsn(row.walEnd), nextXid: BigInt(row.nextXid) };
}

/** Given a join, Postgres would read all of pg_type, which has two rows for every table. */
const TYPES = `
  WITH RECURSIVE wanted (oid) AS (
    SELECT unnest($1::oid[])
    UNION SELECT unnest((SELECT ARRAY[typbasetype, typelem] FROM pg_type t WHERE t.oid = wanted.oid)) FROM wanted
  )
  SELECT t.oid, t.typname AS name, format_type(t.oid, -1) AS sql, t.typtype = 'b' AS "isScalar",
    t.typdelim::text AS delimiter,    t.typnamespace = 'pg_catalog'::regnamespace AS "builtIn", t.typbasetype AS "baseOid", t.typtypmod AS "baseModifier",
    (SELECT e.oid FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid) AS "elementOid",
    CASE WHEN t.typtype = 'e' THEN
      ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
    END AS labels,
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

const TABLES = `
  SELECT c.oid, n.nspname AS schema, c.relname AS name, pg_has_role(c.relowner, 'USAGE') AS owned,
    row_security_active(c.oid) AS "hasRowSecurity",
    coalesce((SELECT ${INDEX_COLUMNS} FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
      WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indexprs IS NULL
      ORDER BY i.indisprimary DESC, i.indisreplident DESC, x.relname LIMIT 1), '{}') AS key,
    CASE WHEN c.relreplident <> 'f' THEN coalesce((SELECT ${INDEX_COLUMNS} FROM pg_index i
      WHERE i.indrelid = c.oid AND i.indimmediate
        AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END), '{}')
    END AS identity,
    (SELECT coalesce(json_agg(json_build_object(
        'name', a.attname, 'typeOid', a.atttypid::int8, 'modifier', a.atttypmod,
        'nullable', NOT (a.attnotnull OR t.typnotnull) OR EXISTS (SELECT FROM pg_constraint k
          WHERE k.conrelid = c.oid AND k.contype = 'n' AND NOT k.convalidated AND k.conkey = ARRAY[a.attnum]),
        'defaultExpression', CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, d.adrelid) END,
        'readable', has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
      ) ORDER BY a.attnum), '[]')
      FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
      LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.oid = ANY ($1::oid[])`;

/** Tables that have been dropped are left out. */
export async function readTables(db: Queryable, oids: readonly number[]): Promise<CatalogTable[]> {
  type ColumnRow = Omit<CatalogTable['columns'][number], 'type'> & { typeOid: number };
  type Row = Omit<CatalogTable, 'columns'> & { columns: ColumnRow[] };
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

export interface ListedTable extends TableName {
  readonly oid: number;
  /** Postgres refuses updates and deletes on such a table once it is published. */
  readonly lacksIdentity: boolean;
}

export function listTables(db: Queryable): Promise<ListedTable[]> {
  return db.query(
    'list tables',
    `SELECT c.oid, n.nspname AS schema, c.relname AS name,
       c.relkind = 'r' AND c.relpersistence = 'p' AND c.relreplident <> 'f' AND NOT EXISTS (
         SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate
           AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
       ) AS "lacksIdentity"
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
     ORDER BY 2, 3`,
  );
}

export async function readCapturedTables(db: Queryable, settings: PostgresSettings): Promise<CatalogTable[]> {
  const captured = (await listTables(db)).filter((table) => capturesTable(settings, table));
  const oids = captured.map((table) => table.oid);
  return readTables(db, oids);
}

/** Asks the server itself. Not for use inside a transaction, which a no would abort. */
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
