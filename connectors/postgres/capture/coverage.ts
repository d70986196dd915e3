// Postgres's rules for what a publication sends of a table.
import type { PgClass } from '../server/catalog.js';
import type { Publication, PublishedTable } from '../server/publication.js';
import type { TableTree } from './catalog.js';

export interface PublicationCoverage extends Pick<PublishedTable, 'rowFilter' | 'columnList'> {
  /** The OID under which the table's changes arrive: its own, or with publish_via_partition_root an ancestor's. */
  readonly streamedAs: number;
  /** The OIDs of the catalog rows that publish the table. While one of them lasts, no change is missed. */
  readonly entries: readonly number[];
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
      rowFilter: limits?.rowFilter ?? null,
      columnList: limits?.columnList ?? null,
    };
  };
}
