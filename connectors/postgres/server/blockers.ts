import { sleep } from 'penstock/api';
import { backendKey } from '../../postgres-client/pg-internals.js';
import type { Scope } from '../config/scope.js';
import { type Connection, LazyConnection, type Queryable } from './connection.js';

const CHECK_INTERVAL_MS = 1000;
const WARN_AFTER_MS = 10_000;

interface Blocker {
  /** Zero for a prepared transaction. */
  readonly pid: number;
  readonly user: string | null;
  readonly database: string | null;
  readonly application: string | null;
  /** Null where this user may not see it. */
  readonly since: Date | null;
}

/** Describes the session that blocks another. Its statement is left out, since that may hold secrets. */
async function describeBlocker(db: Queryable, waiterPid: number): Promise<string> {
  const [blocker] = await db.query<Blocker>(
    'look for open transactions',
    `SELECT pid, usename AS "user", datname AS database, application_name AS application, xact_start AS since
     FROM unnest(pg_blocking_pids($1)) AS blocking (pid) LEFT JOIN pg_stat_activity USING (pid)`,
    [waiterPid],
  );
  if (!blocker) return 'Postgres';
  if (blocker.pid === 0) return 'a prepared transaction (see pg_prepared_xacts) to be committed or rolled back';
  const { pid, user, database, application, since } = blocker;
  const facts = Object.entries({ user, database, application, since: since?.toISOString() }).filter(([, fact]) => fact);
  return `the open transaction of server process ${pid} (${facts.map((fact) => fact.join(' ')).join(', ')}) to end`;
}

/** While `work` runs on the connection, reports which transaction blocks it. `purpose` continues "to". */
export async function reportingBlockers<T>(
  connection: Connection,
  scope: Scope,
  purpose: string,
  work: Promise<T>,
): Promise<T> {
  const done = new AbortController();
  const { signal } = done;
  const db = new LazyConnection({ ...scope, signal });
  const { processID } = backendKey(connection.client);
  const watch = async (): Promise<void> => {
    for (let waitedMs = CHECK_INTERVAL_MS; ; waitedMs += CHECK_INTERVAL_MS) {
      await sleep(CHECK_INTERVAL_MS, signal);
      const blocker = await describeBlocker(db, processID).catch(() => 'older transactions to end');
      signal.throwIfAborted();
      scope.reportWait?.(`${blocker}, in order to ${purpose}`);
      if (waitedMs >= WARN_AFTER_MS) scope.log.warn(`Waiting for ${blocker}, in order to ${purpose}.`);
    }
  };
  const watching = watch().catch(() => db.close());
  try {
    return await work;
  } finally {
    done.abort();
    await watching;
    scope.reportWait?.(null);
  }
}
