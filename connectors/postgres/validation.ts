import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type ConnectorContext,
  withTimeout,
} from 'penstock/api';
import { inspect } from './inspection.js';
import { isSnapshotDue } from './position/start-plan.js';
import { partitionOf, readOffset } from './position/stored-offset.js';
import { openScope, type Scope } from './scope.js';
import { Connection } from './server/connection.js';
import { serverAddress } from './server/failures.js';
import { ORDER_COLUMNS } from './snapshot/order.js';

const TIMEOUT_MS = 8000;

async function inspectServer(scope: Scope): ReturnType<typeof inspect> {
  const db = await Connection.open(scope);
  try {
    // Only an attempt tells whether the role and pg_hba.conf allow replication, above all on hosted servers.
    if (scope.settings['snapshot.mode'] !== 'initial_only') await (await Connection.open(scope, 'replication')).close();
    return await inspect(db, scope);
  } finally {
    await db.close();
  }
}

export async function validate(config: Config, context: ConnectorContext): Promise<readonly ConfigProblem[]> {
  const scope = openScope(config, context);
  const { settings, log } = scope;
  const timedOut = (): Error =>
    new ConnectError(
      `Postgres at ${serverAddress(settings)} did not answer within ${TIMEOUT_MS / 1000} seconds. ` +
        'Check database.hostname, database.port and any firewall between.',
    );
  let found: Awaited<ReturnType<typeof inspect>>;
  try {
    // Advice is for the task to give, once.
    const quiet = { ...log, info: log.debug, warn: log.debug };
    found = await withTimeout(
      TIMEOUT_MS,
      timedOut,
      (signal) => inspectServer({ settings, log: quiet, signal }),
      scope.signal,
    );
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    if (scope.signal.aborted || !(error instanceof ConnectError)) throw error;
    return [{ key: 'database.hostname', message: error.message }];
  }
  const { problems, snapshotProblems } = found;
  if (snapshotProblems.length === 0) return problems;
  const offset = await context.storedOffset(partitionOf(settings['topic.prefix']));
  if (isSnapshotDue(settings, offset && readOffset(offset, settings['publication.name']))) {
    return [...problems, ...snapshotProblems];
  }
  for (const { key, message } of snapshotProblems)
    if (key === ORDER_COLUMNS) log.warn(`${message} No snapshot is due.`);
  return problems;
}
