// One table of the capture plan, and the SQL that reads exactly its captured rows.

import type { TableShape } from '../events/table-mapping.js';
import { type CatalogColumn, type CatalogTable, sqlName } from '../server/catalog.js';
import type { PublicationCoverage } from './catalog.js';
import type { ColumnMatch, TableAliases } from './columns.js';

export interface CapturedColumn extends CatalogColumn, ColumnMatch {
  /** The values of the settings that decide how the column's type is sent. */
  readonly modes: string;
}

/** A table that stores rows of a captured table: that table itself, or one of its partitions. */
export interface LeafTable extends CatalogTable {
  /** Null while the leaf is not published. */
  readonly coverage: PublicationCoverage | null;
  /** The transactions that attached the leaf and the partitions above it. Null if the leaf is the captured table. */
  readonly attachedBy: string | null;
}

export interface CapturedTable extends Omit<CatalogTable, 'columns'>, TableShape, TableAliases {
  readonly columns: readonly CapturedColumn[];
  /** The columns of a unique index. See `KeyChoice`. */
  readonly key: readonly string[];
  readonly leaves: readonly LeafTable[];
  /** Whether some of the table's partitions are left out. */
  readonly isPartial: boolean;
  /** A condition that lets Postgres pass over the partitions that are left out. */
  readonly bounds?: string;
}

/** The table with only some of its partitions. */
export function withLeaves(table: CapturedTable, isWanted: (leaf: LeafTable) => boolean): CapturedTable {
  const leaves = table.leaves.filter(isWanted);
  return leaves.length === table.leaves.length ? table : { ...table, leaves, isPartial: true };
}

/** Whether the changes of the table's leaves arrive mixed with those of the partitions that are left out. */
export function sharesStream({ isPartial, leaves }: CapturedTable): boolean {
  return isPartial && leaves.some(({ oid, coverage }) => coverage?.streamedAs !== oid);
}

/** The OID under which a leaf's changes arrive. */
export const streamedOid = ({ oid, coverage }: LeafTable): number => coverage?.streamedAs ?? oid;

export const streamedOids = ({ leaves }: CapturedTable): number[] => [...new Set(leaves.map(streamedOid))];

export const leafOids = (tables: readonly CapturedTable[]): number[] =>
  tables.flatMap(({ leaves }) => leaves.map(({ oid }) => oid));

/** What follows FROM to read the table's own rows, without those of the tables that inherit from it. */
export function fromSql(table: Pick<CapturedTable, 'schema' | 'name' | 'kind'>): string {
  return table.kind === 'p' ? sqlName(table) : `ONLY ${sqlName(table)}`;
}

/** The conditions that keep a query of the table to the rows whose changes are streamed. */
export function rowConditions(table: CapturedTable): string[] {
  const byFilter = new Map<string | null, number[]>();
  for (const { oid, coverage } of table.leaves) {
    const filter = coverage?.rowFilter ?? null;
    if (!byFilter.has(filter)) byFilter.set(filter, []);
    byFilter.get(filter)?.push(oid);
  }
  // A partition that is attached after the plan was made would otherwise be read too.
  const namesLeaves = table.kind === 'p' && (table.isReadable || table.isPartial || byFilter.size > 1);
  if (!namesLeaves) return [...byFilter.keys()].flatMap((filter) => (filter === null ? [] : [`(${filter})`]));
  const tests = [...byFilter].map(
    ([filter, oids]) => `tableoid = ANY ('{${oids.join()}}'::oid[])${filter === null ? '' : ` AND (${filter})`}`,
  );
  return [`(${tests.join(' OR ') || 'false'})`, ...(table.bounds ? [`(${table.bounds})`] : [])];
}

export const whereSql = (conditions: readonly string[]): string =>
  conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : '';
