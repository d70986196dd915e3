import { RetriableError } from 'penstock/api';
import pg from 'pg';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../scope.js';
import { sqlName } from '../server/catalog.js';
import type { Connection } from '../server/connection.js';
import type { ExportedSnapshot } from '../server/slot.js';
import type { TableScan } from './plan.js';

/** Opens the transaction that all the tables are read in. */
export async function beginView(connection: Connection, exported: ExportedSnapshot | null): Promise<void> {
  await connection.query('begin the snapshot', 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
  if (!exported) return;
  await connection.query('import the snapshot', `SET TRANSACTION SNAPSHOT ${pg.escapeLiteral(exported.name)}`);
}

/**
 * A table that is rewritten after the view was taken looks empty in it. So the tables are locked against that at
 * once, and checked for a rewrite that got in first.
 */
export async function holdTables(
  connection: Connection,
  { settings }: Scope,
  scans: readonly TableScan[],
): Promise<void> {
  await connection.query('set a lock timeout', `SET LOCAL lock_timeout = ${settings['snapshot.lock.timeout.ms']}`);
  // Unlike LOCK TABLE, a query is allowed to a role that may read only some columns. An override may need not even that.
  const tables = scans.map(({ table }) => table).filter((table) => table.columns.some((column) => column.readable));
  for (const table of tables) {
    await connection.query(`lock ${qualifiedName(table)}`, `SELECT FROM ${sqlName(table)} LIMIT 0`);
  }
  await connection.query('clear the lock timeout', 'SET LOCAL lock_timeout = 0');
  const [rewritten] = await connection.query<{ name: string }>(
    'check for rewritten tables',
    `SELECT oid::regclass::text AS name FROM pg_class
     WHERE relfilenode <> 0 AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)
       AND oid IN (SELECT unnest($1::oid[]) UNION SELECT relid FROM unnest($1::oid[]) AS root, pg_partition_tree(root))`,
    [tables.map((table) => table.oid)],
  );
  if (rewritten) throw new RetriableError(`The table ${rewritten.name} was rewritten just as the snapshot began.`);
}
