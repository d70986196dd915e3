import type { JdbcSession } from '../../../db/session.js';
import { describeLockHolder, LOCK_TIMEOUT_S, MAX_LOCK_HOLDERS } from '../target.js';
import { literal } from './literals.js';

/** These keep all writers out. A weaker lock is in the way only of DDL, or through the rows that its holder has locked. */
const STRONG = "l.mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')";

/** The sessions with the strongest kind of lock on the tables or their partitions. Statements may hold secrets. */
export async function lockHolders(session: JdbcSession, tables: readonly string[]): Promise<string[]> {
  const rows = await session.query(`
    WITH RECURSIVE wanted (oid) AS (
      SELECT to_regclass(name)::oid FROM unnest(ARRAY[${tables.map(literal).join(', ')}]) AS name
      UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN wanted ON inhparent = wanted.oid),
    held AS (
      SELECT DISTINCT ON (l.pid) l.pid, a.usename, a.application_name, a.xact_start, l.mode, l.granted, l.relation,
        CASE WHEN ${STRONG} THEN 0 WHEN l.mode <> 'AccessShareLock' THEN 1 ELSE 2 END AS rank
      FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_stat_activity a ON a.pid = l.pid
      WHERE l.relation IN (SELECT oid FROM wanted) AND l.locktype = 'relation' AND (l.granted OR ${STRONG})
        AND l.database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
        AND l.pid IS DISTINCT FROM pg_backend_pid()
        AND (${STRONG} OR a.xact_start IS NULL OR a.xact_start < now() - interval '${LOCK_TIMEOUT_S} s')
      ORDER BY l.pid, rank)
    SELECT pid, usename, application_name, to_char(xact_start AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), mode,
      relation::regclass, CASE WHEN NOT granted THEN array_to_string(pg_blocking_pids(pid), ', ') END
    FROM held WHERE rank = (SELECT min(rank) FROM held) ORDER BY granted DESC, xact_start, pid LIMIT ${MAX_LOCK_HOLDERS}`);
  return rows.map(([pid, user, application, since, mode, table, blockers]) => {
    const holder = describeLockHolder(pid ? `server process ${pid}` : 'a prepared transaction', {
      user,
      application,
      since,
    });
    return blockers === null
      ? `${holder} holds ${mode} on ${table}`
      : `${holder} is queued for ${mode} on ${table}, behind server process ${blockers}`;
  });
}
