import { ConfigError, type ConfigProblem } from 'penstock/api';
import pg from 'pg';
import { qualifiedName, snapshotsTable } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { mapTable, type TableMapping } from '../events/table-mapping.js';
import type { Scope } from '../scope.js';
import { type CatalogTable, isSortable, type PgType, sqlName } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import { orderClause, orderProblems } from './order.js';

export interface TableScan {
  readonly table: CatalogTable;
  readonly mapping: TableMapping;
  readonly sql: string;
}

export interface SnapshotPlan {
  readonly scans: readonly TableScan[];
  /** The scans must not run unless there are none. */
  readonly problems: readonly ConfigProblem[];
}

/** By the first pattern of `table.include.list` that matches, then by name. */
function inScanOrder(settings: PostgresSettings, tables: readonly CatalogTable[]): CatalogTable[] {
  return tables
    .map((table) => {
      const name = qualifiedName(table);
      return { table, name, rank: settings['table.include.list'].findIndex((pattern) => pattern.test(name)) };
    })
    .sort((one, other) => one.rank - other.rank || (one.name < other.name ? -1 : 1))
    .map(({ table }) => table);
}

function privilegeProblems(
  settings: PostgresSettings,
  table: CatalogTable,
  read: ReadonlySet<string>,
): ConfigProblem[] {
  if (table.columns.every((column) => column.readable || !read.has(column.name))) return [];
  const role = pg.escapeIdentifier(settings['database.user']);
  const message =
    `The role ${settings['database.user']} (database.user) lacks the privilege to read ${qualifiedName(table)}. Run: ` +
    `GRANT USAGE ON SCHEMA ${pg.escapeIdentifier(table.schema)} TO ${role}; GRANT SELECT ON ${sqlName(table)} TO ${role};`;
  return [{ key: 'database.user', message }];
}

/** `db` must not be in a transaction. */
export async function planSnapshot(
  db: Queryable,
  scope: Scope,
  captured: readonly CatalogTable[],
): Promise<SnapshotPlan> {
  const { settings, log } = scope;
  const order = settings['snapshot.scan.order.columns'];
  const sortable = new Map<number, boolean>();
  const canSort = async (type: PgType): Promise<boolean> => {
    const answer = sortable.get(type.oid) ?? (await isSortable(db, type));
    sortable.set(type.oid, answer);
    return answer;
  };
  const scans: TableScan[] = [];
  const problems: ConfigProblem[] = [];
  for (const table of inScanOrder(settings, captured)) {
    if (!snapshotsTable(settings, table)) continue;
    if (table.hasRowSecurity) {
      log.warn(`Row-level security limits the snapshot of ${qualifiedName(table)}. Give database.user BYPASSRLS.`);
    }
    const mapping = mapTable(scope, table);
    const override = settings.selectOverrides.get(qualifiedName(table));
    if (override !== undefined) {
      scans.push({ table, mapping, sql: override });
      continue;
    }
    const selected = new Set([...mapping.value, ...mapping.key].map(({ column }) => column.name));
    const read = new Set([...selected, ...(order.length > 0 ? table.key : [])]);
    problems.push(
      ...privilegeProblems(settings, table, read),
      ...(await orderProblems(order, table, mapping, canSort)),
    );
    const columns = [...selected].map(pg.escapeIdentifier).join(', ');
    scans.push({ table, mapping, sql: `SELECT ${columns} FROM ${sqlName(table)}${orderClause(order, table)}` });
  }
  for (const name of settings.selectOverrides.keys()) {
    if (scans.some(({ table }) => qualifiedName(table) === name)) continue;
    log.warn(`snapshot.select.statement.overrides names ${name}, which is not among the tables to snapshot.`);
  }
  return { scans, problems };
}

export function throwProblems(problems: readonly ConfigProblem[]): void {
  if (problems.length > 0) throw new ConfigError(problems);
}
