import type { ConfigProblem } from 'penstock/api';
import pg from 'pg';
import { qualifiedName, type TableName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { Scope } from '../scope.js';
import { type CatalogTable, listTables, sqlName } from './catalog.js';
import type { Queryable } from './connection.js';
import { SqlState, sqlState } from './failures.js';
import { setReplicaIdentities } from './replica-identity.js';

interface Publication {
  readonly allTables: boolean;
  readonly owned: boolean;
  readonly tableOids: readonly number[];
  /** By the codes of `skipped.operations`. */
  readonly publishes: Readonly<Record<string, boolean>>;
}

const MODE = 'publication.autocreate.mode';
const OPERATIONS = { c: 'insert', u: 'update', d: 'delete', t: 'truncate' };

async function readPublication(db: Queryable, settings: PostgresSettings): Promise<Publication | undefined> {
  const [publication] = await db.query<Publication>(
    'look up the publication',
    `SELECT puballtables AS "allTables", pg_has_role(pubowner, 'USAGE') AS owned,
       json_build_object('c', pubinsert, 'u', pubupdate, 'd', pubdelete, 't', pubtruncate) AS publishes,
       ARRAY(SELECT prrelid FROM pg_publication_rel WHERE prpubid = p.oid) AS "tableOids"
     FROM pg_publication p WHERE pubname = $1`,
    [settings['publication.name']],
  );
  return publication;
}

function holdsExactly(publication: Publication, tables: readonly CatalogTable[]): boolean {
  const held = new Set(publication.tableOids);
  return held.size === tables.length && tables.every((table) => held.has(table.oid));
}

const tableList = (tables: readonly TableName[]): string => tables.map((table) => `ONLY ${sqlName(table)}`).join(', ');

function someNames(tables: readonly TableName[]): string {
  const shown = tables.slice(0, 20).map(qualifiedName).join(', ');
  return tables.length > 20 ? `${shown} and ${tables.length - 20} more` : shown;
}

function createStatement(settings: PostgresSettings, tables: readonly CatalogTable[]): string {
  const mode = settings[MODE];
  const target =
    mode === 'all_tables' ? ' FOR ALL TABLES' : mode === 'no_tables' ? '' : ` FOR TABLE ${tableList(tables)}`;
  const skipped = settings['skipped.operations'];
  const options = settings['publish.via.partition.root'] ? ['publish_via_partition_root = true'] : [];
  // Truncates are skipped by default, and stay published so that they can be turned on later.
  if ([...skipped].some((operation) => operation !== 't')) {
    const published = Object.entries(OPERATIONS).flatMap(([code, name]) => (skipped.has(code) ? [] : [name]));
    options.push(`publish = '${published.join(', ')}'`);
  }
  const suffix = options.length > 0 ? ` WITH (${options.join(', ')})` : '';
  return `CREATE PUBLICATION ${pg.escapeIdentifier(settings['publication.name'])}${target}${suffix}`;
}

/** Null if the publication is as the settings want it. */
function neededStatement(
  settings: PostgresSettings,
  existing: Publication | undefined,
  tables: readonly CatalogTable[],
): string | null {
  if (!existing) return createStatement(settings, tables);
  if (settings[MODE] !== 'filtered' || holdsExactly(existing, tables)) return null;
  return `ALTER PUBLICATION ${pg.escapeIdentifier(settings['publication.name'])} SET TABLE ${tableList(tables)}`;
}

async function missingPrivilege(
  db: Queryable,
  settings: PostgresSettings,
  existing: Publication | undefined,
  tables: readonly CatalogTable[],
): Promise<string | null> {
  // Hosted services give their administrators a role in place of SUPERUSER.
  const [role] = await db.query<{ isAdmin: boolean; mayCreate: boolean }>(
    'list privileges',
    `SELECT has_database_privilege(current_database(), 'CREATE') AS "mayCreate",
       current_setting('is_superuser')::bool OR EXISTS (SELECT FROM pg_roles
         WHERE rolname ~ 'superuser$|^azure_pg_admin$|^supabase_' AND pg_has_role(oid, 'MEMBER')) AS "isAdmin"`,
  );
  if (role?.isAdmin) return null;
  if (settings[MODE] === 'all_tables') return 'be a superuser';
  if (existing && !existing.owned) return 'own the publication';
  if (!existing && !role?.mayCreate) return 'have CREATE on the database';
  const foreign = settings[MODE] === 'filtered' ? tables.filter((table) => !table.owned) : [];
  return foreign.length > 0 ? `own ${someNames(foreign)}` : null;
}

/** What would keep `ensurePublication` from succeeding. */
export async function publicationProblems(
  db: Queryable,
  settings: PostgresSettings,
  tables: readonly CatalogTable[],
): Promise<ConfigProblem[]> {
  const { [MODE]: mode, 'publication.name': name } = settings;
  const problem = (text: string): ConfigProblem[] => [{ key: MODE, message: `With ${MODE}=${mode}, ${text}` }];
  const existing = await readPublication(db, settings);
  if (mode === 'disabled' && !existing) {
    return problem(`the publication ${name} must exist. Create it with CREATE PUBLICATION, or choose another mode.`);
  }
  if (mode === 'filtered' && existing?.allTables) {
    return problem(`the publication ${name} must not be FOR ALL TABLES. Choose another publication.name or mode.`);
  }
  if (mode === 'filtered' && tables.length === 0) {
    return problem('at least one table must be captured, and none is. Check table.include.list and the other filters.');
  }
  const statement = neededStatement(settings, existing, tables);
  const privilege = statement && (await missingPrivilege(db, settings, existing, tables));
  if (!privilege) return [];
  return problem(
    `the role ${settings['database.user']} must ${privilege} to set up the publication ${name}. ` +
      `Give it that, or have an administrator run: ${statement};`,
  );
}

async function warnOfBlockedTables(db: Queryable, { settings, log }: Scope, tables: readonly CatalogTable[]) {
  const skipped = settings['skipped.operations'];
  if (settings[MODE] === 'no_tables' || (skipped.has('u') && skipped.has('d'))) return;
  const captured = new Set(tables.map((table) => table.oid));
  const blocked = (await listTables(db)).filter(
    (table) => table.lacksIdentity && (settings[MODE] === 'all_tables' || captured.has(table.oid)),
  );
  if (blocked.length === 0) return;
  log.warn(
    `The publication ${settings['publication.name']} will make Postgres refuse updates and deletes on tables with no ` +
      `replica identity: ${someNames(blocked)}. Give them a primary key or REPLICA IDENTITY FULL, or leave them out ` +
      `with table.exclude.list and ${MODE}=filtered.`,
  );
}

async function warnOfUnpublishedTables(db: Queryable, { settings, log }: Scope, tables: readonly CatalogTable[]) {
  const name = settings['publication.name'];
  const published = await db.query<TableName>(
    'list published tables',
    'SELECT schemaname AS schema, tablename AS name FROM pg_publication_tables WHERE pubname = $1',
    [name],
  );
  const names = new Set(published.map(sqlName));
  const silent = tables.filter((table) => !names.has(sqlName(table)));
  if (silent.length === 0) return;
  log.warn(
    `The publication ${name} sends no changes under the names of these captured tables: ${someNames(silent)}. ` +
      'Add them to it. For partitioned tables, its publish_via_partition_root option picks the root or the partitions.',
  );
}

async function warnOfPartlyPublishedTables(db: Queryable, { settings, log }: Scope, tables: readonly CatalogTable[]) {
  if (settings.snapshotPolicy.reads === 'never') return;
  const name = settings['publication.name'];
  // Through JSON, since these columns came with Postgres 15.
  const rows = await db.query<{ oid: number }>(
    'look for row filters and column lists',
    `SELECT prrelid AS oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
     WHERE pubname = $1 AND jsonb_strip_nulls(to_jsonb(r)) ?| ARRAY['prqual', 'prattrs']`,
    [name],
  );
  const oids = new Set(rows.map(({ oid }) => oid));
  const narrowed = tables.filter(({ oid }) => oids.has(oid));
  if (narrowed.length === 0) return;
  log.warn(
    `The publication ${name} has a row filter or a column list for ${someNames(narrowed)}. A snapshot does not heed ` +
      'them. To keep the same rows and columns out of it, use snapshot.select.statement.overrides and column.exclude.list.',
  );
}

function warnOfUnpublishedOperations({ settings, log }: Scope, { publishes }: Publication): void {
  const silent = Object.entries(OPERATIONS).filter(
    ([code]) => !publishes[code] && !settings['skipped.operations'].has(code),
  );
  if (silent.length === 0) return;
  log.warn(
    `The publication ${settings['publication.name']} does not publish ${silent.map(([, name]) => name).join(', ')}. ` +
      'Add that to its publish option with ALTER PUBLICATION, or to skipped.operations.',
  );
}

export async function ensurePublication(db: Queryable, scope: Scope, tables: readonly CatalogTable[]): Promise<void> {
  const name = scope.settings['publication.name'];
  // First, since publishing a table that has no identity blocks its updates.
  await setReplicaIdentities(db, scope, tables);
  const existing = await readPublication(db, scope.settings);
  if (existing) warnOfUnpublishedOperations(scope, existing);
  const statement = neededStatement(scope.settings, existing, tables);
  if (statement) {
    await warnOfBlockedTables(db, scope, tables);
    try {
      await db.query(`set up the publication ${name}`, statement);
      scope.log.info(`Set up the publication ${name}`);
    } catch (error) {
      // Another connector that shares the publication got there first.
      const state = sqlState(error);
      if (state !== SqlState.duplicateObject && state !== SqlState.uniqueViolation) throw error;
    }
  }
  await warnOfUnpublishedTables(db, scope, tables);
  await warnOfPartlyPublishedTables(db, scope, tables);
}
