// Compares the settings with the server, for a validation and for a task's start alike. Nothing here changes the server.

import { type Config, ConfigError, type ConfigProblem, ConnectError, type ConnectorContext } from 'penstock/api';
import pg from 'pg';
import { withTimeout } from '#src/support/waiting.js';
import { Capture } from './capture/capture.js';
import { describeMissingTables } from './capture/missing-tables.js';
import { CaptureStateStore } from './capture/state-store.js';
import { qualifiedName, snapshotsTable } from './config/filters.js';
import { openScope, type Scope } from './config/scope.js';
import { OVERRIDES } from './config/snapshot-settings.js';
import { postgresError } from './errors/error-codes.js';
import { isSnapshotDue } from './position/start-plan.js';
import { partitionOf, readOffset } from './position/stored-offset.js';
import { readServerInfo } from './server/catalog.js';
import { LazyConnection, type Queryable, withConnection } from './server/connection.js';
import { hostRemedies, SERVICE_ROLES_SQL } from './server/hosted-services.js';
import { serverAddress } from './server/login.js';
import { readSlot, slotProblems } from './server/slot.js';
import { planSnapshot, type SnapshotPlan, unknownTableOrderProblems } from './snapshot/plan.js';
import { timestampProblems } from './snapshot/timestamps.js';

const MIN_SERVER_VERSION = 130_000;
const MIN_STANDBY_VERSION = 160_000;
/** For a validation or `verify` beside the task, and for replication, which older servers count too. */
const SPARE_CONNECTIONS = 4;
const CONNECT_TIMEOUT_MS = 8000;
/** This is shorter than the worker's own limit on a validation. */
const CATALOG_TIMEOUT_MS = 45_000;
const OLD_ROWS_TIMEOUT_MS = 2000;

/** A task keeps a connection for the catalog beside those of a snapshot, and needs one more to resume that. */
async function connectionLimitProblems(db: Queryable, { settings }: Scope): Promise<ConfigProblem[]> {
  const needed = 1 + settings['snapshot.max.threads'] + (settings.snapshotPolicy.streams ? 1 : 0);
  const limits = await db.query<{ kind: string; name: string; allowed: number }>(
    'look up its connection limits',
    `SELECT kind, name, allowed FROM pg_roles r, pg_database d,
       LATERAL (VALUES ('role', rolname, rolconnlimit), ('database', datname, datconnlimit)) AS l (kind, name, allowed)
     WHERE rolname = session_user AND NOT rolsuper AND datname = current_database() AND allowed BETWEEN 0 AND $1 - 1`,
    [needed],
  );
  return limits.map(({ kind, name, allowed }) => ({
    key: kind === 'role' ? 'database.user' : 'database.dbname',
    message:
      `The ${kind} ${name} has a connection limit of ${allowed}, and the task needs ${needed} connections at once. ` +
      `Run: ALTER ${kind.toUpperCase()} ${pg.escapeIdentifier(name)} CONNECTION LIMIT ${needed + SPARE_CONNECTIONS};`,
  }));
}

export async function serverProblems(db: Queryable, scope: Scope): Promise<ConfigProblem[]> {
  const { settings } = scope;
  const server = await readServerInfo(db);
  const problems = await connectionLimitProblems(db, scope);
  const withProblem = (text: string): ConfigProblem[] => [
    ...problems,
    { key: 'database.hostname', message: `The server at database.hostname ${text}` },
  ];
  if (server.version < MIN_SERVER_VERSION) return withProblem('must be Postgres 13 or later.');
  if (!settings.snapshotPolicy.streams) return problems;
  if (server.walLevel !== 'logical') {
    const { logicalWal } = hostRemedies(await db.query('list its roles', SERVICE_ROLES_SQL));
    return withProblem(`has wal_level=${server.walLevel}, and change capture needs logical. ${logicalWal}`);
  }
  if (server.isStandby && (server.walEnd === 0 || server.version < MIN_STANDBY_VERSION)) {
    return withProblem(
      "is a standby that cannot decode changes, such as one before Postgres 16 or a reader of Aurora. Name the primary, or Aurora's cluster endpoint.",
    );
  }
  return [...problems, ...slotProblems(await readSlot(db, settings), settings)];
}

interface SnapshotInspection extends Pick<SnapshotPlan, 'tables' | 'problems'> {
  readonly warnings: readonly string[];
}

/** A mistake in the order columns is a problem only if a snapshot of all tables is due. Otherwise it is a warning. */
export async function inspectSnapshot(
  db: Queryable,
  scope: Scope,
  capture: Capture,
  isDue: boolean,
): Promise<SnapshotInspection> {
  const { settings, log } = scope;
  const { tables: captured, problems: known } = capture.plan;
  const wanted = captured.filter((table) => snapshotsTable(settings, table));
  for (const name of settings.selectOverrides.keys()) {
    if (wanted.some((table) => qualifiedName(table) === name)) continue;
    log.warn(`${OVERRIDES} names ${name}, which is not among the tables to snapshot.`);
  }
  try {
    const { tables, problems, orderProblems } = await planSnapshot(db, scope, wanted);
    const invalidOrders = [...unknownTableOrderProblems(settings, captured), ...orderProblems];
    if (isDue) return { tables, problems: [...problems, ...invalidOrders], warnings: [] };
    const unsent = captured.filter((table) => capture.pendingTables.has(qualifiedName(table)) || capture.isNew(table));
    const pending = await planSnapshot(db, scope, unsent);
    return { ...pending, warnings: invalidOrders.map(({ message }) => `${message} No snapshot is due.`) };
  } catch (error) {
    // The capture plan's own problems already name the table that cannot be mapped.
    if (error instanceof ConfigError && known.length > 0) return { tables: [], problems: [], warnings: [] };
    throw error;
  }
}

async function findProblems(scope: Scope, context: ConnectorContext): Promise<readonly ConfigProblem[]> {
  const { settings, log } = scope;
  const ask = <T>(limitMs: number, complaint: string, question: (db: LazyConnection, asking: Scope) => Promise<T>) => {
    const timedOut = (): Error =>
      postgresError.POSTGRES_VALIDATION_TIMEOUT(`Postgres at ${serverAddress(settings)} ${complaint}`);
    const work = (signal: AbortSignal): Promise<T> => {
      // The task logs advice when it starts, so a validation keeps quiet.
      const asking = { settings, log: { ...log, info: log.debug, warn: log.debug }, signal };
      const db = new LazyConnection(asking);
      return question(db, asking).finally(() => db.close());
    };
    return withTimeout(limitMs, timedOut, work, scope.signal);
  };

  const unreachable =
    `did not answer within ${CONNECT_TIMEOUT_MS / 1000} seconds. ` +
    'Check database.hostname, database.port and any firewall between.';
  const fatal = await ask(CONNECT_TIMEOUT_MS, unreachable, async (db, asking) => {
    const problems = await serverProblems(db, asking);
    if (!settings.snapshotPolicy.streams) return problems;
    await db.close();
    // Only an attempt tells whether the role and pg_hba.conf allow replication, above all on hosted servers.
    return withConnection(asking, 'replication', async () => problems).catch((error: unknown) => {
      if (error instanceof ConfigError) return [...problems, ...error.problems];
      if (problems.length > 0) return problems;
      throw error;
    });
  });
  if (fatal.length > 0) return fatal;

  const offset = await context.storedOffset(partitionOf(settings['topic.prefix']));
  const state = await new CaptureStateStore(settings['topic.prefix']).read(offset, context);
  const isDue = isSnapshotDue(settings, offset && readOffset(offset, settings['publication.name']));
  const slow =
    `took over ${CATALOG_TIMEOUT_MS / 1000} seconds to describe the captured tables. ` +
    'Look in pg_locks for a session that holds one of them locked.';
  return ask(CATALOG_TIMEOUT_MS, slow, async (db, asking) => {
    const capture = await Capture.open(asking, db, { state, offset });
    const snapshot = await inspectSnapshot(db, asking, capture, isDue);
    for (const warning of snapshot.warnings) log.warn(warning);
    const missing = describeMissingTables(settings, capture.plan);
    if (missing) log.warn(missing);
    const problems = [...capture.plan.problems, ...snapshot.problems];
    if (snapshot.problems.length > 0 || !isDue) return problems;
    return [...problems, ...(await timestampProblems(db, asking, context, snapshot.tables, OLD_ROWS_TIMEOUT_MS))];
  });
}

export async function validate(config: Config, context: ConnectorContext): Promise<readonly ConfigProblem[]> {
  const scope = openScope(config, context);
  try {
    return await findProblems(scope, context);
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    if (scope.signal.aborted || !(error instanceof ConnectError)) throw error;
    return [{ key: 'database.hostname', message: error.message }];
  }
}
