import pg from 'pg';
import { qualifiedName, type TableName } from '../config/filters.js';
import type { IdentityRule } from '../config/parsers.js';
import type { PostgresSettings } from '../config/settings.js';
import { type PgClass, type ServerInfo, sqlName } from './catalog.js';
import type { Queryable } from './connection.js';

/** A table that a publication names. */
export interface PublishedTable {
  readonly oid: number;
  /** The OID of its row in pg_publication_rel, which is new whenever the table is added or its filters change. */
  readonly entryOid: number;
  readonly rowFilter: string | null;
  readonly columnList: readonly string[] | null;
}

/** What ALTER PUBLICATION can change, apart from the tables. */
export interface PublicationOptions {
  /** The transaction that last wrote the publication's row in pg_publication. */
  readonly alteredBy: string;
  readonly owner: number;
  readonly viaRoot: boolean;
  readonly publishesStoredColumns: boolean;
  /** Whether each operation is published, by the codes of `skipped.operations`. */
  readonly publishes: Readonly<Record<string, boolean>>;
}

export interface Publication extends PublicationOptions {
  readonly oid: number;
  readonly allTables: boolean;
  readonly owned: boolean;
  readonly isMadeByPenstock: boolean;
  readonly tables: readonly PublishedTable[];
  readonly schemas: readonly Pick<PublishedTable, 'oid' | 'entryOid'>[];
}

export const OPERATIONS = { c: 'insert', u: 'update', d: 'delete', t: 'truncate' };

/** Marks a publication that the connector may alter. Any other may feed subscribers that would fail on a new table. */
const COMMENT = 'Managed by Penstock, which adds the tables that its connectors capture.';

const FIRST_WITH_LIMITS = 150_000;
export const FIRST_WITH_GENERATED_COLUMNS = 180_000;

/** By major version, the first minor release without the bug of `mayMissAddedTables`. */
const FIRST_SAFE_MINOR: Readonly<Record<number, number>> = {
  13: Number.POSITIVE_INFINITY,
  14: Number.POSITIVE_INFINITY,
  15: 13,
  16: 9,
  17: 5,
};

/**
 * Whether a replication session may go on taking a table for unpublished after it has been published. Up to Postgres 14 it
 * does so for a table that is attached as a partition, and before May 2025 for one that a transaction was writing to.
 */
export function mayMissAddedTables({ version }: ServerInfo): boolean {
  return version % 10_000 < (FIRST_SAFE_MINOR[Math.floor(version / 10_000)] ?? 0);
}

export async function readPublication(
  db: Queryable,
  settings: PostgresSettings,
  { version }: ServerInfo,
): Promise<Publication | null> {
  const hasLimits = version >= FIRST_WITH_LIMITS;
  const rowFilter = hasLimits ? 'pg_get_expr(prqual, prrelid)' : 'NULL';
  const columnList = hasLimits
    ? '(SELECT array_agg(attname) FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY (prattrs::int2[]))'
    : 'NULL';
  const schemas = hasLimits
    ? `(SELECT coalesce(json_agg(json_build_object('oid', pnnspid::int8, 'entryOid', n.oid::int8) ORDER BY n.oid), '[]')
        FROM pg_publication_namespace n WHERE pnpubid = p.oid)`
    : `'[]'::json`;
  const [publication = null] = await db.query<Publication>(
    'look up the publication',
    `SELECT oid, puballtables AS "allTables", pubviaroot AS "viaRoot", pg_has_role(pubowner, 'USAGE') AS owned,
       xmin::text AS "alteredBy", pubowner AS owner,
       to_jsonb(p) @> '{"pubgencols": "s"}' AS "publishesStoredColumns",
       obj_description(oid, 'pg_publication') IS NOT DISTINCT FROM $2 AS "isMadeByPenstock",
       json_build_object('c', pubinsert, 'u', pubupdate, 'd', pubdelete, 't', pubtruncate) AS publishes,
       (SELECT coalesce(json_agg(json_build_object('oid', prrelid::int8, 'entryOid', r.oid::int8,
           'rowFilter', ${rowFilter}, 'columnList', ${columnList}) ORDER BY r.oid), '[]')
         FROM pg_publication_rel r WHERE prpubid = p.oid) AS tables,
       ${schemas} AS schemas
     FROM pg_publication p WHERE pubname = $1`,
    [settings['publication.name'], COMMENT],
  );
  return publication;
}

/** The publication that the connector would create, while it is still empty. */
export function newPublication(settings: PostgresSettings, { version }: ServerInfo): Publication {
  const mode = settings['publication.autocreate.mode'];
  const skipped = settings['skipped.operations'];
  // If only truncates are skipped, they are still published, so that they can be turned on later.
  const isNarrowed = [...skipped].some((operation) => operation !== 't');
  return {
    oid: 0,
    alteredBy: '',
    owner: 0,
    allTables: mode === 'all_tables',
    viaRoot: settings['publish.via.partition.root'] === true,
    publishesStoredColumns: version >= FIRST_WITH_GENERATED_COLUMNS,
    publishes: Object.fromEntries(Object.keys(OPERATIONS).map((code) => [code, !(isNarrowed && skipped.has(code))])),
    owned: true,
    isMadeByPenstock: mode === null || mode === 'filtered',
    tables: [],
    schemas: [],
  };
}

const nameOf = (settings: PostgresSettings): string => pg.escapeIdentifier(settings['publication.name']);
const tableList = (tables: readonly TableName[]): string => tables.map((table) => `ONLY ${sqlName(table)}`).join(', ');

export function publishOption(publishes: Publication['publishes']): string {
  const names = Object.entries(OPERATIONS).flatMap(([code, name]) => (publishes[code] ? [name] : []));
  return `publish = '${names.join(', ')}'`;
}

export const PUBLISH_STORED_COLUMNS = 'publish_generated_columns = stored';

/** The SQL that sets a publication up, for the connector to run or to show. */
export const publicationSql = {
  create(settings: PostgresSettings, publication: Publication, tables: readonly TableName[] = []): string {
    const { allTables, viaRoot, publishes, publishesStoredColumns } = publication;
    const target = allTables ? ' FOR ALL TABLES' : tables.length > 0 ? ` FOR TABLE ${tableList(tables)}` : '';
    const options = [
      ...(viaRoot ? ['publish_via_partition_root = true'] : []),
      ...(Object.values(publishes).includes(false) ? [publishOption(publishes)] : []),
      ...(publishesStoredColumns ? [PUBLISH_STORED_COLUMNS] : []),
    ];
    return `CREATE PUBLICATION ${nameOf(settings)}${target}${options.length > 0 ? ` WITH (${options.join(', ')})` : ''}`;
  },
  comment: (settings: PostgresSettings) => `COMMENT ON PUBLICATION ${nameOf(settings)} IS ${pg.escapeLiteral(COMMENT)}`,
  set: (settings: PostgresSettings, option: string) => `ALTER PUBLICATION ${nameOf(settings)} SET (${option})`,
  add: (settings: PostgresSettings, tables: readonly TableName[]) =>
    `ALTER PUBLICATION ${nameOf(settings)} ADD TABLE ${tableList(tables)}`,
  drop: (settings: PostgresSettings, tables: readonly TableName[]) =>
    `ALTER PUBLICATION ${nameOf(settings)} DROP TABLE ${tableList(tables)}`,
};

export interface RolePrivileges {
  readonly isAdmin: boolean;
  readonly mayCreate: boolean;
}

export async function readRole(db: Queryable): Promise<RolePrivileges> {
  // Hosted services give their administrators a role in place of SUPERUSER.
  const [role] = await db.query<RolePrivileges>(
    'list privileges',
    `SELECT has_database_privilege(current_database(), 'CREATE') AS "mayCreate",
       current_setting('is_superuser')::bool OR EXISTS (SELECT FROM pg_roles
         WHERE rolname ~ 'superuser$|^azure_pg_admin$|^supabase_' AND pg_has_role(oid, 'MEMBER')) AS "isAdmin"`,
  );
  return role as RolePrivileges;
}

export const AUTOSET = 'replica.identity.autoset.values';

export const fullIdentitySql = (table: TableName): string => `ALTER TABLE ${sqlName(table)} REPLICA IDENTITY FULL`;

export function identitySql(table: TableName, { kind, index }: IdentityRule): string {
  const identity = index === null ? kind : `USING INDEX ${pg.escapeIdentifier(index)}`;
  return `ALTER TABLE ${sqlName(table)} REPLICA IDENTITY ${identity}`;
}

export function identityRules(settings: PostgresSettings, table: TableName): IdentityRule[] {
  return settings[AUTOSET].filter(({ pattern }) => pattern.test(qualifiedName(table)));
}

/**
 * The rule for the first table of `path`, or else for its nearest parent. Undefined if several rules match, or if a
 * parent's rule names an index, which a partition lacks.
 */
export function identityRule(settings: PostgresSettings, path: readonly TableName[]): IdentityRule | undefined {
  for (const [level, table] of path.entries()) {
    const [rule, another] = identityRules(settings, table);
    if (rule) return another || (level > 0 && rule.index !== null) ? undefined : rule;
  }
  return undefined;
}

export async function hasIdentity(db: Queryable, table: PgClass, { kind, index }: IdentityRule): Promise<boolean> {
  if (table.replicaIdentity !== kind.charAt(0).toLowerCase()) return false;
  if (index === null) return true;
  const rows = await db.query(
    'look up a replica identity',
    `SELECT FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
     WHERE i.indrelid = $1 AND i.indisreplident AND x.relname = $2`,
    [table.oid, index],
  );
  return rows.length > 0;
}
