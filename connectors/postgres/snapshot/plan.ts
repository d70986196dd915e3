import { ConfigError, type ConfigProblem } from 'penstock/api';
import pg from 'pg';
import { qualifiedName, snapshotsTable } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { OVERRIDES } from '../config/snapshot-settings.js';
import { mapTable, type TableMapping } from '../events/table-mapping.js';
import type { Scope } from '../scope.js';
import { type CatalogTable, isSortable, type PgType, sqlName } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import { leadingColumnProblems, type OrderedTable, orderProblems, strayTableOrders, wantedOrder } from './order.js';

export interface PlannedTable extends OrderedTable {
  readonly mapping: TableMapping;
  /** A SELECT that is run as it is written. */
  readonly override: string | null;
  /** A SELECT whose rows are sorted in place of the table's. */
  readonly selection: string | null;
}

export interface SnapshotPlan {
  readonly tables: readonly PlannedTable[];
  /** The tables must not be read unless there are none. */
  readonly problems: readonly ConfigProblem[];
}

/** Part of what is captured: the `schema.table` names to read, each with a SELECT for only some rows, or null. */
export type TableChoice = ReadonlyMap<string, string | null>;

/** By the first pattern of `table.include.list` that matches, then by name. */
function inScanOrder(settings: PostgresSettings, tables: readonly CatalogTable[]): CatalogTable[] {
  return tables
    .map((table) => {
      const name = qualifiedName(table);
      return { table, name, rank: settings['table.include.list'].indexOf(name) };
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

export function sentColumns({ value, key }: TableMapping): string[] {
  return [...new Set([...value, ...key].map(({ column }) => column.name))];
}

/** `db` must not be in a transaction. */
export async function planSnapshot(
  db: Queryable,
  scope: Scope,
  captured: readonly CatalogTable[],
  choice?: TableChoice,
): Promise<SnapshotPlan> {
  const { settings, log } = scope;
  const sortable = new Map<number, boolean>();
  const canSort = async (type: PgType): Promise<boolean> => {
    const answer = sortable.get(type.oid) ?? (await isSortable(db, type));
    sortable.set(type.oid, answer);
    return answer;
  };
  const tables: PlannedTable[] = [];
  const problems = strayTableOrders(settings, captured);
  for (const table of inScanOrder(settings, captured)) {
    const name = qualifiedName(table);
    if (!(choice ? choice.has(name) : snapshotsTable(settings, table))) continue;
    if (table.hasRowSecurity)
      log.warn(`Row-level security limits the snapshot of ${name}. Give database.user BYPASSRLS.`);
    const mapping = mapTable(scope, table);
    const selection = choice?.get(name) ?? null;
    const wanted = wantedOrder(settings, table);
    const asWritten = wanted.names.length === 0 ? selection : null;
    const override = selection === null ? (settings.selectOverrides.get(name) ?? null) : asWritten;
    if (override !== null) {
      tables.push({ table, mapping, order: [], override, selection: null });
      continue;
    }
    const read = new Set([...sentColumns(mapping), ...(wanted.names.length > 0 ? table.key : [])]);
    const faults = await orderProblems(wanted, table, mapping, canSort);
    problems.push(...privilegeProblems(settings, table, read), ...faults);
    const order = wanted.names.flatMap((column) => table.columns.filter((each) => each.name === column));
    tables.push({ table, mapping, order: faults.length > 0 ? [] : order, override: null, selection });
  }
  problems.push(...leadingColumnProblems(settings, tables));
  const planned = new Set(tables.map(({ table }) => qualifiedName(table)));
  for (const name of settings.selectOverrides.keys()) {
    if (choice || planned.has(name)) continue;
    log.warn(`${OVERRIDES} names ${name}, which is not among the tables to snapshot.`);
  }
  return { tables, problems };
}

export function throwProblems(problems: readonly ConfigProblem[]): void {
  if (problems.length > 0) throw new ConfigError(problems);
}
