import { type Config, ConfigError, type ConfigProblem, ConnectError, type ConnectorContext } from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import { Capture } from './capture/capture.js';
import { StoredState } from './capture/stored-state.js';
import { inspectSnapshot, serverProblems } from './inspection.js';
import { isSnapshotDue } from './position/start-plan.js';
import { partitionOf, readOffset } from './position/stored-offset.js';
import { openScope, type Scope } from './scope.js';
import { LazyConnection, withConnection } from './server/connection.js';
import { serverAddress } from './server/failures.js';
import { stampProblems } from './snapshot/stamps.js';

const CONNECT_TIMEOUT_MS = 8000;
/** Within the time that the worker gives a validation. */
const CATALOG_TIMEOUT_MS = 45_000;
const OLD_ROWS_TIMEOUT_MS = 2000;

async function findProblems(scope: Scope, context: ConnectorContext): Promise<readonly ConfigProblem[]> {
  const { settings, log } = scope;
  const ask = <T>(limitMs: number, complaint: string, question: (db: LazyConnection, asking: Scope) => Promise<T>) => {
    const timedOut = (): Error => new ConnectError(`Postgres at ${serverAddress(settings)} ${complaint}`);
    const work = (signal: AbortSignal): Promise<T> => {
      // Advice is for the task to give, once.
      const asking = { settings, log: { ...log, info: log.debug, warn: log.debug }, signal };
      const db = new LazyConnection(asking);
      return question(db, asking).finally(() => db.close());
    };
    return withTimeout(limitMs, timedOut, work, scope.signal);
  };

  const unreachable =
    `did not answer within ${CONNECT_TIMEOUT_MS / 1000} seconds. ` +
    'Check database.hostname, database.port and any firewall between.';
  const unfit = await ask(CONNECT_TIMEOUT_MS, unreachable, async (db, asking) => {
    const problems = await serverProblems(db, asking);
    // Only an attempt tells whether the role and pg_hba.conf allow replication, above all on hosted servers.
    if (settings.snapshotPolicy.streams) await withConnection(asking, 'replication', async () => {});
    return problems;
  });
  if (unfit.length > 0) return unfit;

  const offset = await context.storedOffset(partitionOf(settings['topic.prefix']));
  const state = await new StoredState(settings['topic.prefix']).read(offset, context);
  const isDue = isSnapshotDue(settings, offset && readOffset(offset, settings['publication.name']));
  const slow =
    `took over ${CATALOG_TIMEOUT_MS / 1000} seconds to describe the captured tables. ` +
    'Look in pg_locks for a session that holds one of them locked.';
  return ask(CATALOG_TIMEOUT_MS, slow, async (db, asking) => {
    const capture = await Capture.open(asking, db, { state, hasOffset: offset !== null });
    const snapshot = await inspectSnapshot(db, asking, capture, isDue);
    for (const warning of snapshot.warnings) log.warn(warning);
    const problems = [...capture.plan.problems, ...snapshot.problems];
    if (snapshot.problems.length > 0 || !isDue) return problems;
    return [...problems, ...(await stampProblems(db, asking, context, snapshot.tables, OLD_ROWS_TIMEOUT_MS))];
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
