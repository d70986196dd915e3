import { messageOf, sleep } from 'penstock/api';
import pg from 'pg';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import { type CapturedTable, fromSql, leafOids } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';
import { type Lsn, parseLsn } from '../protocol/lsn.js';
import { sqlName } from '../server/catalog.js';
import { Connection, type Queryable, walPositionSql } from '../server/connection.js';

const FLUSH_CHECK_INTERVAL_MS = 20;
/** A round trip costs more than a small table's statement. An error can still name this many tables. */
export const TABLES_PER_ROUND_TRIP = 20;

/** Begins the transaction in which all tables are read: as of now, or as of an exported snapshot. */
export async function beginSnapshot(connection: Connection, exported: string | null): Promise<void> {
  await connection.query('begin the snapshot', 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
  if (exported) await connection.query('import the snapshot', `SET TRANSACTION SNAPSHOT ${pg.escapeLiteral(exported)}`);
  // The first query takes the MVCC snapshot. A synchronized scan would start in the middle of the heap.
  await connection.query('fix the snapshot', "SELECT set_config('synchronize_seqscans', 'off', true)");
}

/** Another connection that sees what `tx` sees. */
export async function shareSnapshot(
  tx: Connection,
  scope: Scope,
  tables: readonly CapturedTable[],
): Promise<Connection> {
  const [exported] = await tx.query<{ name: string }>('export the snapshot', 'SELECT pg_export_snapshot() AS name');
  return Connection.openFor(scope, async (connection) => {
    await beginSnapshot(connection, (exported as { name: string }).name);
    // A lock requested later could queue behind DDL that is itself waiting for this snapshot.
    await lockTables(connection, scope, tables);
    return connection;
  });
}

/** The server's time in microseconds. */
export async function readClock(db: Queryable): Promise<number> {
  const sql = 'SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8::float8 AS micros';
  const [row] = await db.query<{ micros: number }>('tell the time', sql);
  return (row as { micros: number }).micros;
}

/** A primary's insert or flush LSN, or how far a standby has replayed. */
export async function readWalPosition(db: Queryable, kind: 'insert' | 'flush') {
  const [row] = await db.query<{ isStandby: boolean; lsn: string }>(
    'tell its position',
    `SELECT pg_is_in_recovery() AS "isStandby", ${walPositionSql(kind)} AS lsn`,
  );
  return { isStandby: row?.isStandby === true, lsn: parseLsn(row?.lsn ?? '0/0') };
}

/** An LSN after every commit that a snapshot taken so far can see. Asynchronous commits may not be flushed yet. */
export async function lsnAfterSnapshot(db: Queryable): Promise<Lsn> {
  return (await readWalPosition(db, 'insert')).lsn;
}

/** Waits until a slot can be read up to `lsn`. `db` must not be in a transaction. */
export async function awaitFlush(db: Queryable, lsn: Lsn, signal: AbortSignal): Promise<void> {
  const isFlushed = async (): Promise<boolean> => (await readWalPosition(db, 'flush')).lsn >= lsn;
  if (await isFlushed()) return;
  // An idle server flushes only up to its last commit.
  await db.query('commit an empty transaction', 'SELECT txid_current()');
  while (!(await isFlushed())) await sleep(FLUSH_CHECK_INTERVAL_MS, signal);
}

/** Null if the table has not been analyzed. */
export async function estimateRows(db: Queryable, table: CapturedTable): Promise<number | null> {
  const [row] = await db.query<{ rows: number | null }>(
    `measure ${qualifiedName(table)}`,
    'SELECT sum(reltuples::float8) AS rows FROM pg_class WHERE oid = ANY ($1::oid[]) AND reltuples > 0',
    [leafOids([table])],
  );
  return row?.rows ?? null;
}

/** Lets Postgres pass over the partitions that are left out, which may be large, or foreign and out of reach. */
export async function withBounds(tx: Queryable, table: CapturedTable): Promise<CapturedTable> {
  if (!table.isPartial) return table;
  const [row] = await tx.query<{ bounds: string }>(
    'look up partition bounds',
    `SELECT string_agg('(' || coalesce(pg_get_partition_constraintdef(oid), 'true') || ')', ' OR ') AS bounds
     FROM unnest($1::oid[]) AS oid`,
    [leafOids([table])],
  );
  return { ...table, bounds: row?.bounds };
}

function changedAtSnapshot(table: string, how: 'rewritten' | 'altered'): Error {
  return postgresError.TABLE_ALTERED_AT_SNAPSHOT(`The table ${table} was ${how} just as the snapshot began.`);
}

/**
 * A table that is rewritten after the MVCC snapshot was taken looks empty in it. So the tables are locked at once, and
 * checked for a rewrite that came first.
 */
export async function lockTables(
  connection: Connection,
  { settings }: Scope,
  wanted: readonly CapturedTable[],
): Promise<void> {
  await connection.query('set a lock timeout', `SET LOCAL lock_timeout = ${settings['snapshot.lock.timeout.ms']}`);
  // Unlike LOCK TABLE, a query is allowed to a role that may read only some columns. An override may need not even that.
  const tables = wanted.filter((table) => table.columns.some((column) => column.readable));
  const lockSql = (table: CapturedTable): string =>
    `SELECT FROM ${fromSql(table)} WHERE ${table.bounds ?? 'true'} LIMIT 0`;
  for (let first = 0; first < tables.length; first += TABLES_PER_ROUND_TRIP) {
    const some = tables.slice(first, first + TABLES_PER_ROUND_TRIP);
    await connection
      .queryAll(`lock ${some.map(qualifiedName).join(', ')}`, some.map(lockSql))
      .catch((error: unknown) => {
        // The next attempt will see that the table has been dropped or renamed.
        throw sqlState(error) === SqlState.undefinedTable
          ? postgresError.TABLE_ALTERED_AT_SNAPSHOT(messageOf(error))
          : error;
      });
  }
  await connection.query('clear the lock timeout', 'SET LOCAL lock_timeout = 0');
  const [rewritten] = await connection.query<{ name: string }>(
    'check for rewritten tables',
    `SELECT oid::regclass::text AS name FROM pg_class
     WHERE oid = ANY ($1::oid[]) AND relfilenode <> 0 AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)`,
    [leafOids(tables)],
  );
  if (rewritten) throw changedAtSnapshot(rewritten.name, 'rewritten');
  await checkNames(connection, tables);
}

/** A query finds tables, partitions and columns by the latest catalog, which may differ from the snapshot's. */
async function checkNames(connection: Connection, tables: readonly CapturedTable[]): Promise<void> {
  const expected = tables.map((table) => ({
    name: sqlName(table),
    oid: table.oid,
    leaves: table.kind === 'p' ? table.leaves.map(({ oid }) => oid) : [],
  }));
  const [altered] = await connection.query<{ name: string }>(
    'check for altered tables',
    `SELECT name FROM json_to_recordset($1) AS t (name text, oid oid, leaves oid[])
     WHERE to_regclass(name) IS DISTINCT FROM oid OR NOT leaves <@ ARRAY(SELECT relid::oid FROM pg_partition_tree(oid))
       OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
         AND (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3] IS DISTINCT FROM attname::text)
     LIMIT 1`,
    [JSON.stringify(expected)],
  );
  if (altered) throw changedAtSnapshot(altered.name, 'altered');
}
