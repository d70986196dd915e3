// The catalog as a capture plan reads it, and Postgres's rules for what a publication sends of a table.
import { capturesTable } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import {
  type CatalogTable,
  listTables,
  type PgClass,
  readServerInfo,
  readTables,
  readTableVersions,
  type ServerInfo,
  type TableDetails,
} from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import {
  type Publication,
  type PublishedTable,
  type RolePrivileges,
  readPublication,
  readRole,
} from '../server/publication.js';

/** The database's tables, and how partitioning and inheritance relate them. */
export class TableTree {
  private readonly byOid: ReadonlyMap<number, PgClass>;
  private readonly partitions = new Map<number, PgClass[]>();

  constructor(readonly tables: readonly PgClass[]) {
    this.byOid = new Map(tables.map((table) => [table.oid, table]));
    for (const table of tables) {
      const [parent = 0] = table.parents;
      if (!table.isPartition) continue;
      if (!this.partitions.has(parent)) this.partitions.set(parent, []);
      this.partitions.get(parent)?.push(table);
    }
  }

  get(oid: number): PgClass | undefined {
    return this.byOid.get(oid);
  }

  /** The table's parents by partitioning or inheritance, the nearest first. */
  ancestors(table: PgClass): PgClass[] {
    const parents = table.parents.flatMap((oid) => this.byOid.get(oid) ?? []);
    return [...parents, ...parents.flatMap((parent) => this.ancestors(parent))];
  }

  /** The table itself, and then those that it is a partition of. */
  pathToRoot(table: PgClass): PgClass[] {
    return table.isPartition ? [table, ...this.ancestors(table)] : [table];
  }

  /** The table's partitions at every level. */
  descendants(table: PgClass): PgClass[] {
    return (this.partitions.get(table.oid) ?? []).flatMap((partition) => [partition, ...this.descendants(partition)]);
  }

  /** The tables that store the table's rows: the table itself, or its leaf partitions. */
  leaves(table: PgClass): PgClass[] {
    return [table, ...this.descendants(table)].filter(({ kind }) => kind !== 'p');
  }
}

export const isTable = ({ kind }: PgClass): boolean => kind === 'r' || kind === 'p';

/** All that a capture plan depends on, as of one moment. */
export interface Catalog {
  readonly server: ServerInfo;
  readonly role: RolePrivileges;
  readonly publication: Publication | null;
  readonly tree: TableTree;
  /** The details of the tables that pass the filters, and of their parents and partitions. */
  readonly details: ReadonlyMap<number, TableDetails & { readonly version: string }>;
  /** Two catalogs with the same fingerprint give the same plan. */
  readonly fingerprint: string;
}

export function describe({ details }: Catalog, table: PgClass): CatalogTable {
  return { ...table, ...(details.get(table.oid) as TableDetails) };
}

/** `db` must be in a REPEATABLE READ transaction. Tables that are as `earlier` has them are not described again. */
export async function readCatalog(db: Queryable, settings: PostgresSettings, earlier?: Catalog): Promise<Catalog> {
  const server = await readServerInfo(db);
  const tree = new TableTree(await listTables(db));
  const wanted = tree.tables
    .filter((table) => isTable(table) && capturesTable(settings, table))
    .flatMap((table) => [table, ...tree.ancestors(table), ...tree.descendants(table)]);
  const versions = await readTableVersions(db, [...new Set(wanted.map(({ oid }) => oid))]);
  const details = new Map([...(earlier?.details ?? [])].filter(([oid, { version }]) => versions.get(oid) === version));
  const altered = [...versions.keys()].filter((oid) => !details.has(oid));
  for (const table of await readTables(db, altered)) {
    details.set(table.oid, { ...table, version: versions.get(table.oid) as string });
  }
  const publication = settings.snapshotPolicy.streams ? await readPublication(db, settings, server) : null;
  const fingerprint = JSON.stringify([tree.tables, [...versions], publication]);
  return { server, role: earlier?.role ?? (await readRole(db)), publication, tree, details, fingerprint };
}

export interface PublicationCoverage extends Pick<PublishedTable, 'rowFilter' | 'columnList'> {
  /** The OID under which the table's changes arrive: its own, or with publish_via_partition_root an ancestor's. */
  readonly streamedAs: number;
  /** The OIDs of the catalog rows that publish the table. While one of them lasts, no change is missed. */
  readonly entries: readonly number[];
  /** The OID of the row that names the table itself, if one does. */
  readonly ownEntry: number | null;
}

/** Returns a function that gives null for a table which the publication does not send. */
export function coverageBy(publication: Publication, tree: TableTree): (table: PgClass) => PublicationCoverage | null {
  const tables = new Map(publication.tables.map((table) => [table.oid, table]));
  const schemas = new Map(publication.schemas.map(({ oid, entryOid }) => [oid, entryOid]));
  const entriesOf = ({ oid, schemaOid }: PgClass): number[] =>
    publication.allTables ? [publication.oid] : [schemas.get(schemaOid) ?? [], tables.get(oid)?.entryOid ?? []].flat();
  return (table) => {
    const published = tree.pathToRoot(table).filter((each) => entriesOf(each).length > 0);
    const topmost = published.at(-1);
    if (!topmost) return null;
    const sender = publication.viaRoot ? topmost : table;
    const limits = schemas.has(sender.schemaOid) ? undefined : tables.get(sender.oid);
    const isLimited = Boolean(limits?.rowFilter || limits?.columnList);
    return {
      streamedAs: sender.oid,
      entries: isLimited ? entriesOf(sender) : published.reverse().flatMap(entriesOf),
      ownEntry: tables.get(table.oid)?.entryOid ?? null,
      rowFilter: limits?.rowFilter ?? null,
      columnList: limits?.columnList ?? null,
    };
  };
}
