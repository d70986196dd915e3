// An UNLOGGED table's changes are not streamed. Postgres refuses SET UNLOGGED only for a table that a publication names,
// so any other may have been unlogged between two readings of the catalog. SET LOGGED then shows only as a rewrite.
import { type CatalogTable, sqlName } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import { type Catalog, describe } from './catalog.js';
import type { CaptureState, LeafState } from './state.js';

/** The stream waits while a rewritten table is searched for an old row. */
const MAX_SEARCHED_ROWS = 1_000_000;

/** The reading of the catalog that the capture state was last compared with. */
export interface LastComparison {
  /** That reading saw every transaction before this one. */
  readonly xmin: bigint;
  /** Null if an earlier run made it. */
  readonly catalog: Catalog | null;
}

/** Whether the publication has named the leaf itself ever since `was`. */
export function hasBeenNamed(ownEntry: number | null | undefined, was: LeafState): boolean {
  return Boolean(ownEntry) && ownEntry === (was.ownEntry ?? was.entry);
}

/** ALTER TABLE gives every row its own transaction's id, whereas VACUUM FULL and CLUSTER leave the ids as they are. */
async function hasRowFromBefore(tx: Queryable, table: CatalogTable, xmin: bigint, nextXid: bigint): Promise<boolean> {
  if (!table.isReadable) return false;
  // A row's xmin has 32 bits, so the distance is taken modulo 2^32.
  const rows = await tx.query(
    'look for a row from before a rewrite',
    `SELECT FROM (SELECT xmin FROM ONLY ${sqlName(table)} LIMIT ${MAX_SEARCHED_ROWS}) AS searched
     WHERE (xmin::text::int8 - $1::int8) & 4294967295 > $2::int8 LIMIT 1`,
    [`${xmin}`, `${nextXid - xmin}`],
  );
  return rows.length > 0;
}

/** Whether a table's new file is known not to be the work of SET LOGGED, or of a rewrite that followed one. */
async function isHarmlessRewrite(
  tx: Queryable,
  { server }: Catalog,
  table: CatalogTable,
  was: LeafState,
  last: LastComparison | null,
): Promise<boolean> {
  // pg_repack keeps ALTER TABLE out from when it makes its copy until it gives the copy's file to the table.
  if (last?.catalog?.tree.tables.some(({ fileNode }) => fileNode === table.fileNode)) return true;
  if (table.toastOid !== null) return table.toastOid === was.toastOid;
  return table.isTruncatedLast || (last !== null && hasRowFromBefore(tx, table, last.xmin, server.nextXid));
}

/** The OIDs of the state's leaves that may have been unlogged since. `tx` is the transaction that has read `catalog`. */
export async function possiblyUnlogged(
  tx: Queryable,
  catalog: Catalog,
  state: CaptureState,
  last: LastComparison | null,
): Promise<Set<number>> {
  const entries = new Map(catalog.publication?.tables.map(({ oid, entryOid }) => [oid, entryOid]));
  const oids = new Set<number>();
  for (const was of state.tables.flatMap(({ leaves }) => leaves)) {
    const table = catalog.details.has(was.oid) && catalog.tree.get(was.oid);
    if (!table || table.fileNode === was.fileNode || was.isWaiting || hasBeenNamed(entries.get(was.oid), was)) continue;
    if (!(await isHarmlessRewrite(tx, catalog, describe(catalog, table), was, last))) oids.add(was.oid);
  }
  return oids;
}
