import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type ConnectorContext,
  withTimeout,
} from 'penstock/api';
import { ORDER_TIMESTAMP } from './config/snapshot-settings.js';
import { inspect, warnOfUnusedOrder } from './inspection.js';
import { isSnapshotDue } from './position/start-plan.js';
import { partitionOf, readOffset } from './position/stored-offset.js';
import { openScope, type Scope } from './scope.js';
import { type Queryable, withConnection } from './server/connection.js';
import { serverAddress } from './server/failures.js';
import { stampProblems } from './snapshot/stamps.js';

const TIMEOUT_MS = 8000;
const OLD_ROWS_TIMEOUT_MS = 2000;

async function serverProblems(scope: Scope, context: ConnectorContext): Promise<readonly ConfigProblem[]> {
  const { settings, log } = scope;
  const timedOut = (): Error =>
    new ConnectError(
      `Postgres at ${serverAddress(settings)} did not answer within ${TIMEOUT_MS / 1000} seconds. ` +
        'Check database.hostname, database.port and any firewall between.',
    );
  const ask = <T>(question: (db: Queryable, asking: Scope) => Promise<T>): Promise<T> => {
    // Advice is for the task to give, once.
    const quiet = { ...log, info: log.debug, warn: log.debug };
    const work = (signal: AbortSignal): Promise<T> => {
      const asking = { settings, log: quiet, signal };
      return withConnection(asking, 'sql', (db) => question(db, asking));
    };
    return withTimeout(TIMEOUT_MS, timedOut, work, scope.signal);
  };

  const found = await ask(async (db, asking) => {
    // Only an attempt tells whether the role and pg_hba.conf allow replication, above all on hosted servers.
    if (settings.snapshotPolicy.streams) await withConnection(asking, 'replication', async () => {});
    return inspect(db, asking);
  });
  const { problems, snapshot } = found;
  if (snapshot.problems.length === 0 && !settings[ORDER_TIMESTAMP]) return problems;
  const offset = await context.storedOffset(partitionOf(settings['topic.prefix']));
  if (!isSnapshotDue(settings, offset && readOffset(offset, settings['publication.name']))) {
    warnOfUnusedOrder(scope, found);
    return problems;
  }
  if (snapshot.problems.length > 0) return [...problems, ...snapshot.problems];
  const lost = await ask((db, asking) => stampProblems(db, asking, context, snapshot.tables, OLD_ROWS_TIMEOUT_MS));
  return [...problems, ...lost];
}

export async function validate(config: Config, context: ConnectorContext): Promise<readonly ConfigProblem[]> {
  const scope = openScope(config, context);
  try {
    return await serverProblems(scope, context);
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    if (scope.signal.aborted || !(error instanceof ConnectError)) throw error;
    return [{ key: 'database.hostname', message: error.message }];
  }
}
