import { type JdbcSession, StatementError } from '../../../db/session.js';
import { describeLockHolder, LOCK_TIMEOUT_S, MAX_LOCK_HOLDERS } from '../target.js';
import { textLiteral } from './statements.js';

/** A user may lack the grant for either view, and MariaDB leaves its performance schema off. */
function orNone<Row>(rows: Promise<Row[]>): Promise<Row[]> {
  return rows.catch((error: unknown) => {
    if (error instanceof StatementError) return [];
    throw error;
  });
}

/** An open transaction that has locked rows also holds a metadata lock on their table, so this finds both kinds. */
async function metadataLockHolders(session: JdbcSession, tables: readonly string[]): Promise<string[]> {
  const quoted = (column: string): string => `'\`', REPLACE(${column}, '\`', '\`\`'), '\`'`;
  const name = `CONCAT(${quoted('l.OBJECT_SCHEMA')}, '.', ${quoted('l.OBJECT_NAME')})`;
  const rows = await session.query(`
    SELECT DISTINCT t.PROCESSLIST_ID, t.PROCESSLIST_USER, t.PROCESSLIST_HOST, l.LOCK_TYPE, ${name}, l.LOCK_STATUS,
      l.LOCK_TYPE IN ('SHARED_WRITE', 'SHARED_READ') AS weak, l.LOCK_TYPE = 'SHARED_READ' AS reads_only
    FROM performance_schema.metadata_locks l JOIN performance_schema.threads t ON t.THREAD_ID = l.OWNER_THREAD_ID
    WHERE l.OBJECT_TYPE = 'TABLE' AND t.PROCESSLIST_ID <> CONNECTION_ID()
      AND CAST(${name} AS BINARY) IN (${tables.map(textLiteral).join(', ')})
      AND (l.LOCK_STATUS = 'GRANTED' OR l.LOCK_TYPE NOT IN ('SHARED_WRITE', 'SHARED_READ'))
    ORDER BY weak, reads_only, t.PROCESSLIST_ID LIMIT ${MAX_LOCK_HOLDERS}`);
  return rows.map(([id, user, host, type, table, status]) => {
    const holder = describeLockHolder(`connection ${id}`, { user, host });
    return `${holder} ${status === 'GRANTED' ? 'holds' : 'is queued for'} ${type} on ${table}`;
  });
}

async function longTransactions(session: JdbcSession): Promise<string[]> {
  const rows = await session.query(`
    SELECT trx_mysql_thread_id, p.USER, p.HOST
    FROM information_schema.INNODB_TRX JOIN information_schema.PROCESSLIST p ON p.ID = trx_mysql_thread_id
    WHERE p.ID <> CONNECTION_ID() AND trx_lock_structs > 0 AND trx_state = 'RUNNING'
      AND p.TIME >= ${LOCK_TIMEOUT_S} ORDER BY trx_started LIMIT ${MAX_LOCK_HOLDERS}`);
  return rows.map(
    ([id, user, host]) =>
      `${describeLockHolder(`connection ${id}`, { user, host })} has a transaction open that holds locks`,
  );
}

export async function lockHolders(session: JdbcSession, tables: readonly string[]): Promise<string[]> {
  const holders = await orNone(metadataLockHolders(session, tables));
  return holders.length > 0 ? holders : orNone(longTransactions(session));
}
