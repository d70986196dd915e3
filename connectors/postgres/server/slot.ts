import { randomBytes } from 'node:crypto';
import { type ConfigProblem, ContestedError, sleep } from 'penstock/api';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import type { Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import { postgresError } from '../errors/error-codes.js';
import { formatLsn, type Lsn, parseLsn } from '../protocol/lsn.js';
import type { ServerInfo } from './catalog.js';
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
async function reportingBlockers<T>(
  connection: Connection,
  scope: Scope,
  purpose: string,
  work: Promise<T>,
): Promise<T> {
  const done = new AbortController();
  const { signal } = done;
  const db = new LazyConnection({ ...scope, signal });
  const watch = async (): Promise<void> => {
    for (let waitedMs = CHECK_INTERVAL_MS; ; waitedMs += CHECK_INTERVAL_MS) {
      await sleep(CHECK_INTERVAL_MS, signal);
      const blocker = await describeBlocker(db, connection.pid).catch(() => 'older transactions to end');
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

export interface Slot {
  readonly plugin: string | null;
  readonly database: string | null;
  readonly activePid: number | null;
  /** The server has removed WAL or catalog rows that the slot needs. */
  readonly invalidated: boolean;
  readonly restartLsn: Lsn;
  readonly confirmedLsn: Lsn;
}

/** An MVCC snapshot as of `lsn`. It can be imported until its connection does anything else. */
interface ExportedSnapshot {
  readonly name: string;
  readonly lsn: Lsn;
}

const BUSY_CHECK_INTERVAL_MS = 200;
const OWN_SLOT = 'Stop whatever reads it, or give this connector its own slot.name.';

export async function readSlot(db: Queryable, settings: PostgresSettings): Promise<Slot | null> {
  type Row = Omit<Slot, 'restartLsn' | 'confirmedLsn'> & { restartLsn: string; confirmedLsn: string };
  // Some columns are read through JSON, since they differ between versions of Postgres.
  const [row] = await db.query<Row>(
    'look up the replication slot',
    `SELECT plugin, database, active_pid AS "activePid",
       coalesce(restart_lsn, '0/0') AS "restartLsn", coalesce(confirmed_flush_lsn, '0/0') AS "confirmedLsn",
       to_jsonb(s) @> '{"wal_status": "lost"}' OR to_jsonb(s) @> '{"conflicting": true}'
         OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL AS invalidated
     FROM pg_replication_slots s WHERE slot_name = $1`,
    [settings['slot.name']],
  );
  return row ? { ...row, restartLsn: parseLsn(row.restartLsn), confirmedLsn: parseLsn(row.confirmedLsn) } : null;
}

export async function hasOtherSlots(db: Queryable, settings: PostgresSettings): Promise<boolean> {
  const sql = 'SELECT FROM pg_replication_slots WHERE database = current_database() AND slot_name <> $1';
  return (await db.query('list replication slots', sql, [settings['slot.name']])).length > 0;
}

export async function readSlotXmin(db: Queryable, settings: PostgresSettings): Promise<number | null> {
  const [row] = await db.query<{ xmin: number | null }>(
    'look up the replication slot',
    'SELECT catalog_xmin::text::float8 AS xmin FROM pg_replication_slots WHERE slot_name = $1',
    [settings['slot.name']],
  );
  return row?.xmin ?? null;
}

/** Asked to start beyond the end of its WAL, Postgres would silently pass over all that is written up to there. */
export function checkWithinWal(settings: PostgresSettings, server: ServerInfo, start: Lsn): void {
  if (start <= server.walEnd) return;
  const beyond =
    `The position ${formatLsn(start)} for the replication slot ${settings['slot.name']} is beyond the end of the ` +
    `server's WAL, ${formatLsn(server.walEnd)}.`;
  if (server.isStandby) throw postgresError.STANDBY_BEHIND(`${beyond} Waiting for the standby to catch up.`);
  throw postgresError.OFFSET_NOT_IN_WAL(
    `${beyond} It is another server, or one restored to an earlier time. Check database.hostname, or set ` +
      'snapshot.mode=when_needed to take a new snapshot.',
  );
}

export function slotProblems(slot: Slot | null, settings: PostgresSettings): ConfigProblem[] {
  if (!slot) return [];
  const problem = (text: string): ConfigProblem[] => [
    { key: 'slot.name', message: `The replication slot ${settings['slot.name']} ${text}` },
  ];
  if (slot.database !== settings['database.dbname']) {
    const owner = slot.database === null ? 'physical replication' : `the database ${slot.database}`;
    return problem(`belongs to ${owner}. Choose another slot.name.`);
  }
  if (slot.plugin === 'pgoutput') return [];
  return problem(
    `uses the plugin ${slot.plugin}, and Penstock reads only pgoutput. Choose another slot.name, take a new ` +
      'snapshot (snapshot.mode=when_needed), and drop the old slot.',
  );
}

/** Waits until nobody reads the slot. The checks are frequent, so that taking over from a stopped worker is quick. */
export async function awaitFreeSlot(db: Queryable, scope: Scope): Promise<Slot | null> {
  const { settings, log, signal } = scope;
  const deadline = performance.now() + settings['slot.max.retries'] * settings['slot.retry.delay.ms'];
  for (;;) {
    const slot = await readSlot(db, settings);
    const holder = slot?.activePid ? `server process ${slot.activePid}` : null;
    scope.reportWait?.(holder && `${holder} to let go of the replication slot ${settings['slot.name']}`);
    if (!holder) return slot;
    const busy = `The replication slot ${settings['slot.name']} is in use by ${holder}.`;
    if (performance.now() >= deadline) throw new ContestedError(`${busy} ${OWN_SLOT}`, postgresError.codes.SLOT_IN_USE);
    log.warn(`${busy} Waiting for it.`);
    await sleep(BUSY_CHECK_INTERVAL_MS, signal);
  }
}

async function create(replication: Connection, scope: Scope, name: string, options: string): Promise<ExportedSnapshot> {
  const purpose = `create the replication slot ${name}`;
  type Row = { snapshot_name: string; consistent_point: string };
  const statement = replication.queryWithoutLimit<Row>(purpose, `CREATE_REPLICATION_SLOT "${name}" ${options}`);
  try {
    const [slot] = (await reportingBlockers(replication, scope, purpose, statement)) as [Row];
    return { name: slot.snapshot_name, lsn: parseLsn(slot.consistent_point) };
  } catch (error) {
    if (sqlState(error) !== SqlState.duplicateObject) throw error;
    throw new ContestedError(`Another client has just created the replication slot ${name}. ${OWN_SLOT}`, {
      ...postgresError.codes.SLOT_IN_USE,
      cause: error,
    });
  }
}

export async function createSlot(replication: Connection, scope: Scope, server: ServerInfo): Promise<ExportedSnapshot> {
  const { settings, log } = scope;
  const failover = settings['slot.failover'] && server.version >= 170_000 && !server.isStandby;
  if (settings['slot.failover'] && !failover) log.warn('slot.failover needs a primary of Postgres 17 or later.');
  const options = failover ? "(SNAPSHOT 'export', FAILOVER)" : 'EXPORT_SNAPSHOT';
  const exported = await create(replication, scope, settings['slot.name'], `LOGICAL pgoutput ${options}`);
  log.info(`Created the replication slot ${settings['slot.name']}`);
  return exported;
}

/** Exports a snapshot with its LSN, by creating a temporary slot. Null if the server has no slot to spare. */
export async function exportSnapshot(replication: Connection, scope: Scope): Promise<ExportedSnapshot | null> {
  try {
    const name = `penstock_${randomBytes(8).toString('hex')}`;
    return await create(replication, scope, name, 'TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT');
  } catch (error) {
    if (sqlState(error) === SqlState.limitExceeded) return null;
    throw error;
  }
}

export async function dropSlot(db: Queryable, { settings, log }: Scope): Promise<void> {
  const name = settings['slot.name'];
  await db.query(
    `drop the replication slot ${name}`,
    'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1',
    [name],
  );
  log.info(`Dropped the replication slot ${name}`);
}
