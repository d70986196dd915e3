import { ConfigError, type ConfigProblem } from 'penstock/api';
import { qualifiedName } from './config/filters.js';
import { isOrderKey } from './config/snapshot-settings.js';
import { mapTable, type TableMapping } from './events/table-mapping.js';
import type { Scope } from './scope.js';
import { type CatalogTable, readCapturedTables, readServerFacts, type ServerFacts } from './server/catalog.js';
import type { Queryable } from './server/connection.js';
import { publicationProblems } from './server/publication.js';
import { readSlot, slotProblems } from './server/slot.js';
import { planSnapshot, type SnapshotPlan } from './snapshot/plan.js';

const OLDEST_VERSION = 130_000;
const NO_PLAN: SnapshotPlan = { tables: [], problems: [] };

export interface Inspection {
  readonly server: ServerFacts;
  readonly tables: readonly CatalogTable[];
  readonly problems: readonly ConfigProblem[];
  /** Its problems stand only in the way of a snapshot. */
  readonly snapshot: SnapshotPlan;
}

function serverProblems(server: ServerFacts, streams: boolean): ConfigProblem[] {
  const problem = (message: string): ConfigProblem[] => [{ key: 'database.hostname', message }];
  if (server.version < OLDEST_VERSION) return problem('The server at database.hostname must be Postgres 13 or later.');
  if (!streams || server.walLevel === 'logical') return [];
  return problem(
    `The server at database.hostname has wal_level=${server.walLevel}, and change capture needs logical. ` +
      'Run ALTER SYSTEM SET wal_level = logical; and restart Postgres.',
  );
}

function adviseOnIdentity({ log }: Scope, table: CatalogTable, mapping: TableMapping): void {
  const { identity } = table;
  if (identity === null) return;
  const [name, remedy] = [qualifiedName(table), 'Set REPLICA IDENTITY FULL on it'];
  const unsent = mapping.key.map(({ column }) => column.name).filter((column) => !identity.includes(column));
  if (identity.length === 0) {
    log.warn(
      `${name} has no replica identity, so Postgres refuses updates and deletes once it is published. ${remedy}.`,
    );
  } else if (unsent.length > 0) {
    log.warn(
      `The replica identity of ${name} lacks the key column ${unsent.join(', ')}: a delete will fail the task. ${remedy}.`,
    );
  } else {
    log.info(
      `Events of ${name} have only ${identity.join(', ')} in before, and most updates none. ${remedy} for whole rows.`,
    );
  }
}

function tableProblems(scope: Scope, table: CatalogTable, streams: boolean): readonly ConfigProblem[] {
  try {
    const mapping = mapTable(scope, table);
    if (streams) adviseOnIdentity(scope, table, mapping);
    return [];
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    throw error;
  }
}

/** Compares the settings with the server, for a validation and for a start alike. It changes nothing. */
export async function inspect(db: Queryable, scope: Scope): Promise<Inspection> {
  const { settings, log } = scope;
  const streams = settings.snapshotPolicy.streams;
  const server = await readServerFacts(db);
  const unfit = serverProblems(server, streams);
  if (unfit.length > 0) return { server, tables: [], problems: unfit, snapshot: NO_PLAN };
  const tables = await readCapturedTables(db, settings);
  if (tables.length === 0) log.warn('No table is captured. Check table.include.list and the other filters.');
  const problems = tables.flatMap((table) => tableProblems(scope, table, streams));
  const snapshot = problems.length > 0 ? NO_PLAN : await planSnapshot(db, scope, tables);
  if (streams) {
    problems.push(...slotProblems(await readSlot(db, settings), settings));
    problems.push(...(await publicationProblems(db, settings, tables)));
  }
  return { server, tables, problems, snapshot };
}

/** Once the snapshot is finished, a mistake in its order must not stop the stream. */
export function warnOfUnusedOrder({ log }: Scope, { snapshot }: Inspection): void {
  for (const { key, message } of snapshot.problems) if (isOrderKey(key)) log.warn(`${message} No snapshot is due.`);
}
