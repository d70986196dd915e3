import { type Config, type ConfigProblem, type ConnectorContext, type Holding, messageOf } from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import type { Scope } from './config/scope.js';
import { settings as declared } from './config/settings.js';
import { postgresError } from './errors/error-codes.js';
import { type Queryable, walPositionSql, withConnection } from './server/connection.js';
import { serverAddress } from './server/login.js';
import { awaitFreeSlot, dropSlot, slotProblems } from './server/slot.js';

/** Time for the deleted connector's task to stop on another worker. */
const SLOT_RELEASE_MS = 15_000;

const IDENTITY_TIMEOUT_MS = 3000;

const notDropped = (message: string): Error => postgresError.SLOT_NOT_DROPPED(message);

function scopeOf(config: Config, { log, signal }: ConnectorContext): Scope {
  return { settings: declared.read(config), log, signal };
}

export async function holdings(config: Config, context: ConnectorContext): Promise<Holding[]> {
  const scope = scopeOf(config, context);
  const { 'slot.name': name, snapshotPolicy } = scope.settings;
  if (!snapshotPolicy.streams) return [];
  const rows = await withConnection(scope, 'sql', (db) =>
    db.query<Pick<Holding, 'retainedBytes' | 'lagBytes'>>(
      'look up the replication slot',
      `SELECT greatest(wal_end - restart_lsn, 0)::float8 AS "retainedBytes",
         greatest(wal_end - confirmed_flush_lsn, 0)::float8 AS "lagBytes"
       FROM pg_replication_slots,
         (SELECT ${walPositionSql('write')}) AS now (wal_end)
       WHERE slot_name = $1 AND database = current_database()`,
      [name],
    ),
  );
  const description =
    `The replication slot ${name} makes Postgres keep all new WAL until it is dropped, which can fill the disk. ` +
    `To drop it in SQL: SELECT pg_drop_replication_slot('${name}');`;
  return rows.map((row) => ({ name, description, ...row }));
}

/** Identifies the server by its start time, because one server may go by several host names. */
async function serverIdentity(db: Queryable): Promise<string | undefined> {
  const sql = 'SELECT extract(epoch FROM pg_postmaster_start_time())::text AS started';
  return (await db.query<{ started: string }>('identify itself', sql))[0]?.started;
}

/** A connector that is stopped, failed or taking its snapshot leaves its slot inactive, and still needs it. */
async function refuseIfShared(
  db: Queryable,
  { settings }: Scope,
  other: Config,
  context: ConnectorContext,
): Promise<void> {
  const slot = settings['slot.name'];
  try {
    const theirs = scopeOf(other, context);
    if (theirs.settings['slot.name'] !== slot || theirs.settings['database.dbname'] !== settings['database.dbname'])
      return;
    if ((await withConnection(theirs, 'sql', serverIdentity)) !== (await serverIdentity(db))) return;
  } catch (error) {
    throw notDropped(`The connector ${other.name} may use the replication slot ${slot} too: ${messageOf(error)}`);
  }
  throw notDropped(`The connector ${other.name} uses the replication slot ${slot} too.`);
}

/** A server that does not answer is taken for another. */
async function isSameServer(one: Scope, other: Scope): Promise<boolean> {
  if (serverAddress(one.settings) === serverAddress(other.settings)) return true;
  if (one.settings['database.dbname'] !== other.settings['database.dbname']) return false;
  const compare = async (signal: AbortSignal): Promise<boolean> => {
    const asking = [one, other].map((scope) => withConnection({ ...scope, signal }, 'sql', serverIdentity));
    return new Set(await Promise.all(asking)).size === 1;
  };
  return withTimeout(IDENTITY_TIMEOUT_MS, () => new Error('No answer'), compare, one.signal).catch(() => false);
}

/** Two connectors on one slot would each lose the changes that the other confirms, also if they take turns. */
export async function holdingConflicts(
  config: Config,
  others: readonly Config[],
  context: ConnectorContext,
): Promise<ConfigProblem[]> {
  const scope = scopeOf(config, context);
  const { 'slot.name': slot, 'topic.prefix': prefix, snapshotPolicy } = scope.settings;
  if (!snapshotPolicy.streams) return [];
  const conflictWith = async (other: Config): Promise<ConfigProblem[]> => {
    if ((other['slot.name']?.trim() ?? slot) !== slot || declared.check(other).length > 0) return [];
    const theirs = scopeOf(other, context);
    // Some tools validate a stored connector's config without its name.
    const isItself = !config.name && theirs.settings['topic.prefix'] === prefix;
    if (isItself || theirs.settings['slot.name'] !== slot || !theirs.settings.snapshotPolicy.streams) return [];
    if (!(await isSameServer(scope, theirs))) return [];
    const message = `The connector ${other.name} uses the replication slot ${slot}. Choose another slot.name, or first delete that connector.`;
    return [{ key: 'slot.name', message }];
  };
  return (await Promise.all(others.map(conflictWith))).flat();
}

export async function releaseHoldings(
  config: Config,
  others: readonly Config[],
  context: ConnectorContext,
): Promise<void> {
  const scope = scopeOf(config, context);
  if (!scope.settings.snapshotPolicy.streams) return;
  await withConnection(scope, 'sql', async (db) => {
    for (const other of others) await refuseIfShared(db, scope, other, context);
    const settings = { ...scope.settings, 'slot.max.retries': 1, 'slot.retry.delay.ms': SLOT_RELEASE_MS };
    const slot = await awaitFreeSlot(db, { ...scope, settings, log: { ...scope.log, warn: scope.log.debug } });
    if (slot && slotProblems(slot, settings).length === 0) await dropSlot(db, scope);
    else if (slot) throw notDropped(`The replication slot ${settings['slot.name']} was not made by this connector.`);
  });
}
