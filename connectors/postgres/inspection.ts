// Compares the settings with the server, for a validation and for a start alike. It changes nothing.
import { ConfigError, type ConfigProblem } from 'penstock/api';
import type { Capture } from './capture/capture.js';
import { qualifiedName, snapshotsTable } from './config/filters.js';
import { OVERRIDES } from './config/snapshot-settings.js';
import type { Scope } from './scope.js';
import { readServerFacts } from './server/catalog.js';
import type { Queryable } from './server/connection.js';
import { readSlot, slotProblems } from './server/slot.js';
import { strayTableOrders } from './snapshot/order.js';
import { planSnapshot, type SnapshotPlan } from './snapshot/plan.js';

const OLDEST_VERSION = 130_000;

export async function serverProblems(db: Queryable, { settings }: Scope): Promise<ConfigProblem[]> {
  const server = await readServerFacts(db);
  const problem = (message: string): ConfigProblem[] => [{ key: 'database.hostname', message }];
  if (server.version < OLDEST_VERSION) return problem('The server at database.hostname must be Postgres 13 or later.');
  if (!settings.snapshotPolicy.streams) return [];
  if (server.walLevel === 'logical') return slotProblems(await readSlot(db, settings), settings);
  return problem(
    `The server at database.hostname has wal_level=${server.walLevel}, and change capture needs logical. ` +
      'Run ALTER SYSTEM SET wal_level = logical; and restart Postgres.',
  );
}

export interface SnapshotInspection extends Pick<SnapshotPlan, 'tables' | 'problems'> {
  readonly warnings: readonly string[];
}

/** Unless a snapshot of all tables `isDue`, a mistake in the order must not stop the stream. */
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
    const misordered = [...strayTableOrders(settings, captured), ...orderProblems];
    if (isDue) return { tables, problems: [...problems, ...misordered], warnings: [] };
    const pending = await planSnapshot(
      db,
      scope,
      captured.filter((table) => capture.pendingTables.has(qualifiedName(table)) || capture.isNew(table)),
    );
    return { ...pending, warnings: misordered.map(({ message }) => `${message} No snapshot is due.`) };
  } catch (error) {
    // The capture plan has named the table that cannot be mapped.
    if (error instanceof ConfigError && known.length > 0) return { tables: [], problems: [], warnings: [] };
    throw error;
  }
}
