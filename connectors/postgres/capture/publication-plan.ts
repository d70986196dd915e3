// What must be done to the publication so that it sends the captured tables, and makes no write fail.
import type { ConfigProblem } from 'penstock/api';
import { qualifiedName, type TableName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { type CatalogTable, type PgClass, sqlName } from '../server/catalog.js';
import {
  FIRST_WITH_GENERATED_COLUMNS,
  fullIdentitySql,
  identityRule,
  OPERATIONS,
  PUBLISH_STORED_COLUMNS,
  type Publication,
  publicationSql,
  publishOption,
} from '../server/publication.js';
import type { CapturedTable, LeafTable } from './captured-table.js';
import { type Catalog, describe, type TableTree } from './catalog.js';

export interface PublicationPlan {
  /** The publication as it is, or as it is to be created. */
  readonly publication: Publication;
  readonly isMissing: boolean;
  /** These tables get REPLICA IDENTITY FULL before they are published, or Postgres would refuse their updates. */
  readonly lackIdentity: readonly CatalogTable[];
  /** Without this option, Postgres refuses updates of a table with a generated column in its replica identity. */
  readonly needsStoredColumns: boolean;
  readonly toAdd: readonly CatalogTable[];
  /** Tables whose updates fail because they are published, and for which the connector cannot set an identity. */
  readonly unsafeTables: readonly PgClass[];
  /** Published tables that this connector has no use for. */
  readonly unused: readonly PgClass[];
  readonly problems: readonly ConfigProblem[];
}

const MODE = 'publication.autocreate.mode';
const NAME = 'publication.name';

export function listNames(tables: readonly TableName[]): string {
  const shown = tables.slice(0, 20).map(qualifiedName).join(', ');
  return tables.length > 20 ? `${shown} and ${tables.length - 20} more` : shown;
}

const hasPrimaryKey = ({ uniqueIndexes }: Pick<CatalogTable, 'uniqueIndexes'>): boolean =>
  uniqueIndexes.some((index) => index.isPrimary && index.isAlwaysUnique);

/** Whether `replica.identity.autoset.values` is about to give the leaf another replica identity. */
export function willHaveIdentity(settings: PostgresSettings, tree: TableTree, leaf: CatalogTable): boolean {
  const kind = leaf.owned ? identityRule(settings, tree.pathToRoot(leaf))?.kind : undefined;
  return kind === 'FULL' || (kind === 'INDEX' && leaf.replicaIdentity !== 'i');
}

/**
 * The tables to add to the publication: a partitioned table itself if its future partitions are safe to publish, and
 * otherwise its leaves. They are safe if they inherit a primary key, unless the parent has REPLICA IDENTITY NOTHING.
 */
function tablesToAdd(table: CapturedTable, catalog: Catalog, { viaRoot }: Publication): readonly CatalogTable[] {
  const coversNewPartitions = hasPrimaryKey(table) && !table.isPartial && table.replicaIdentity !== 'n';
  return table.kind !== 'p' || viaRoot || coversNewPartitions ? [describe(catalog, table)] : table.leaves;
}

/**
 * The partitions to name in a managed publication beside their root. Postgres then refuses to make one UNLOGGED, which
 * would keep its changes out of the stream. Under publish_via_partition_root any rewrite is made up for anyway. They are
 * published without this, so a role that may not name them is not refused.
 */
function partitionsToName(
  { server }: Catalog,
  publication: Publication,
  tables: readonly CapturedTable[],
): LeafTable[] {
  if (publication.allTables || publication.viaRoot || !publication.owned || server.isStandby) return [];
  return tables
    .flatMap(({ kind, leaves }) => (kind === 'p' ? leaves : []))
    .filter(({ coverage, owned }) => coverage && coverage.ownEntry === null && owned);
}

/** Why publishing the table would make its updates fail even with the identity that the connector would set. */
export function whyUnsafeToPublish(settings: PostgresSettings, tree: TableTree, leaf: LeafTable): string | null {
  const name = qualifiedName(leaf);
  const fails = 'so Postgres would refuse its updates and deletes once it is published';
  const rule = identityRule(settings, tree.pathToRoot(leaf));
  if (rule?.kind === 'NOTHING') {
    return `replica.identity.autoset.values leaves ${name} with no replica identity, ${fails}. Choose another identity.`;
  }
  const virtual = leaf.columns.find((column) => column.generation?.isVirtual);
  if (virtual && (!leaf.identity?.length || rule?.kind === 'FULL')) {
    const remedy = hasPrimaryKey(leaf)
      ? `Run: ALTER TABLE ${sqlName(leaf)} REPLICA IDENTITY DEFAULT;`
      : 'Give it a primary key as its replica identity, make the column STORED, or leave the table out.';
    return `${name} has the virtual generated column ${virtual.name}, and no key as its replica identity, ${fails}. ${remedy}`;
  }
  if (leaf.replicaIdentity !== 'n' || rule) return null;
  return `${name} has REPLICA IDENTITY NOTHING, ${fails}. Leave it out, or give it one. Run: ${fullIdentitySql(leaf)};`;
}

function modeProblems(settings: PostgresSettings, { publication }: Catalog, tables: readonly CapturedTable[]) {
  const { [MODE]: mode, [NAME]: name } = settings;
  const problem = (text: string): ConfigProblem[] => [{ key: MODE, message: `With ${MODE}=${mode}, ${text}` }];
  if (mode === 'disabled' && !publication) {
    return problem(`the publication ${name} must exist. Create it with CREATE PUBLICATION, or choose another mode.`);
  }
  if (mode === 'filtered' && publication?.allTables) {
    return problem(`the publication ${name} must not be FOR ALL TABLES. Choose another ${NAME} or mode.`);
  }
  if (mode === 'filtered' && !publication && tables.length === 0) {
    return problem('at least one table must be captured, and none is. Check table.include.list and the other filters.');
  }
  return [];
}

/** Truncates that are not published are noticed in the catalog instead. */
function operationProblems(
  settings: PostgresSettings,
  { publishes }: Publication,
  tables: readonly CapturedTable[],
): ConfigProblem[] {
  const silent = Object.entries(OPERATIONS).filter(
    ([code]) => code !== 't' && !publishes[code] && !settings['skipped.operations'].has(code),
  );
  if (silent.length === 0) return [];
  const wanted = { ...publishes, ...Object.fromEntries(silent.map(([code]) => [code, true])) };
  const lackIdentity = tables.flatMap(({ leaves }) => leaves.filter(({ identity }) => identity?.length === 0));
  const statements = [...lackIdentity.map(fullIdentitySql), publicationSql.set(settings, publishOption(wanted))];
  const message =
    `The publication ${settings[NAME]} does not publish ${silent.map(([, name]) => name).join(', ')}, so the topics ` +
    'would not follow the tables. Name those in skipped.operations, or publish them, provided that the ' +
    `publication's other tables have a replica identity. Run: ${statements.join('; ')};`;
  return [{ key: NAME, message }];
}

/** With publish_via_partition_root, a change does not say which partition it is of. */
function viaRootProblems(settings: PostgresSettings, { tree }: Catalog, table: CapturedTable): ConfigProblem[] {
  const above = new Set(table.isPartition ? tree.ancestors(table).map(({ oid }) => oid) : []);
  if (!table.isPartial && !table.leaves.some(({ coverage }) => coverage && above.has(coverage.streamedAs))) return [];
  const message =
    `Only some partitions of ${table.names.at(-1)} are captured, and the publication ${settings[NAME]} has ` +
    'publish_via_partition_root, which mixes their changes. Capture the whole table, or use another publication.';
  return [{ key: NAME, message }];
}

type Steps = Omit<PublicationPlan, 'problems'>;

/** What the role lacks, continuing "The role must". Null if it lacks nothing. */
function missingPrivilege({ role, server }: Catalog, steps: Steps): string | null {
  const { publication, isMissing, lackIdentity, needsStoredColumns, toAdd } = steps;
  const altersPublication = isMissing || needsStoredColumns || toAdd.length > 0;
  if (!altersPublication && lackIdentity.length === 0) return null;
  if (server.isStandby) return 'be connected to the primary';
  if (role.isAdmin) return null;
  if (isMissing && publication.allTables) return 'be a superuser';
  if (isMissing && !role.mayCreate) return 'have CREATE on the database';
  if (altersPublication && !publication.owned) return 'own the publication';
  const foreign = [...toAdd, ...lackIdentity].filter((table) => !table.owned);
  const distinct = [...new Map(foreign.map((table) => [table.oid, table])).values()];
  return distinct.length > 0 ? `own ${listNames(distinct)}` : null;
}

function sqlOf(settings: PostgresSettings, steps: Steps): string {
  const { publication, isMissing, lackIdentity, needsStoredColumns, toAdd } = steps;
  const statements = lackIdentity.map(fullIdentitySql);
  if (needsStoredColumns) statements.push(publicationSql.set(settings, PUBLISH_STORED_COLUMNS));
  if (isMissing) statements.push(publicationSql.create(settings, publication, toAdd));
  else if (toAdd.length > 0) statements.push(publicationSql.add(settings, toAdd));
  return `${statements.join('; ')};`;
}

function setupProblems(settings: PostgresSettings, catalog: Catalog, steps: Steps, isManaged: boolean) {
  const { [NAME]: name, 'database.user': user } = settings;
  if (!isManaged && steps.toAdd.length > 0) {
    const message =
      `The publication ${name} does not send the changes of ${listNames(steps.toAdd)}, and the connector does not ` +
      `alter it. Leave that out of the table filters, or publish it. Run: ${sqlOf(settings, steps)}`;
    return [{ key: NAME, message }];
  }
  const privilege = missingPrivilege(catalog, steps);
  if (!privilege) return [];
  const message =
    `The role ${user} must ${privilege} to set up the publication ${name}. ` +
    `Otherwise an administrator can do that. Run: ${sqlOf(settings, steps)}`;
  return [{ key: MODE, message }];
}

/** The connector alters only a publication that `isManaged`. In any other it checks only the unpublished leaves. */
export function planPublication(
  settings: PostgresSettings,
  catalog: Catalog,
  publication: Publication,
  isManaged: boolean,
  tables: readonly CapturedTable[],
): PublicationPlan {
  const { tree, server } = catalog;
  const isMissing = catalog.publication === null;
  const streamable = tables.filter(({ leaves }) => leaves.every(({ kind, isLogged }) => kind === 'r' && isLogged));
  const needIdentity = streamable
    .flatMap(({ leaves }) => leaves)
    .filter(
      (leaf) => (publication.publishes.u || publication.publishes.d) && (isManaged || isMissing || !leaf.coverage),
    );
  const unsafeReasons = needIdentity.flatMap((leaf) => {
    const message = whyUnsafeToPublish(settings, tree, leaf);
    return message ? [{ leaf, message }] : [];
  });
  const hasGeneratedIdentity = ({ columns, identity }: LeafTable): boolean =>
    columns.some(({ name, generation }) => generation && (!identity?.length || identity.includes(name)));

  const named = new Set(publication.tables.map(({ oid }) => oid));
  const isPublished = (table: PgClass): boolean =>
    publication.allTables ||
    tree.pathToRoot(table).some(({ oid }) => named.has(oid)) ||
    publication.schemas.some(({ oid }) => tree.pathToRoot(table).some(({ schemaOid }) => schemaOid === oid));
  const unpublished = streamable
    .filter(({ leaves }) => leaves.length === 0 || leaves.some(({ coverage }) => !coverage))
    .flatMap((table) => tablesToAdd(table, catalog, publication))
    .filter((table) => !isPublished(table));
  const withAncestors = (leaves: readonly PgClass[]): Set<PgClass | undefined> =>
    new Set(leaves.flatMap((leaf) => tree.pathToRoot(leaf).map(({ oid }) => tree.get(oid))));
  const namedTables = isManaged ? [...named].flatMap((oid) => tree.get(oid) ?? []) : [];
  const used = withAncestors([...tables, ...tables.flatMap(({ leaves }) => leaves)]);
  const unsafeTables = withAncestors(unsafeReasons.map(({ leaf }) => leaf));

  const steps: Steps = {
    publication,
    isMissing,
    lackIdentity: needIdentity.filter((leaf) => leaf.identity?.length === 0 && !willHaveIdentity(settings, tree, leaf)),
    needsStoredColumns:
      server.version >= FIRST_WITH_GENERATED_COLUMNS &&
      !publication.publishesStoredColumns &&
      needIdentity.some(hasGeneratedIdentity),
    toAdd: [...unpublished, ...(isManaged ? partitionsToName(catalog, publication, streamable) : [])],
    unsafeTables: namedTables.filter((table) => unsafeTables.has(table)),
    unused: namedTables.filter((table) => !used.has(table)),
  };
  const fatal = modeProblems(settings, catalog, tables);
  if (fatal.length > 0) return { ...steps, problems: fatal };
  const problems = [
    ...unsafeReasons.map(({ message }) => ({ key: 'table.include.list', message })),
    ...operationProblems(settings, publication, tables),
    ...(publication.viaRoot ? tables.flatMap((table) => viaRootProblems(settings, catalog, table)) : []),
    ...(unsafeReasons.length > 0 ? [] : setupProblems(settings, catalog, steps, isManaged)),
  ];
  return { ...steps, problems };
}
