import type { ConfigProblem } from 'penstock/api';
import { didYouMean, ORDER_COLUMNS, orderFaults, orderProblem } from '#src/support/order-columns.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { accessProblems } from '../capture/table-problems.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import { ORDER_MERGE, ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import { mapTable, sentColumns, type TableMapping } from '../events/table-mapping.js';
import { isSortable, type PgColumn, type PgType } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import { maskOf } from '../types/masks.js';
import { sortKind } from './sort-value.js';

/** A table's order columns, and the setting that names them. */
interface WantedOrder {
  readonly key: string;
  readonly names: readonly string[];
}

export interface OrderedTable {
  readonly table: CapturedTable;
  /** Empty for a table that is not sorted. */
  readonly order: readonly PgColumn[];
}

/** A partition takes the order columns of the nearest table above it that has its own. */
function wantedOrder(settings: PostgresSettings, table: CapturedTable): WantedOrder {
  for (const name of table.names) {
    const own = settings.tableOrders.get(name);
    if (own) return { key: `${ORDER_COLUMNS}.${name}`, names: own };
  }
  return { key: ORDER_COLUMNS, names: settings[ORDER_COLUMNS] };
}

export async function orderProblems(
  { key, names }: WantedOrder,
  table: CapturedTable,
  mapping: TableMapping,
  isSortable: (type: PgType) => Promise<boolean>,
): Promise<ConfigProblem[]> {
  const all = table.columns.map((column) => column.name);
  const fault = async (name: string): Promise<string | null> => {
    const column = table.columns.find((candidate) => candidate.name === name);
    if (!column) return orderFaults.missing(name, all);
    if (maskOf(column.rules)) {
      const unsorted = `Set ${ORDER_COLUMNS}.${qualifiedName(table)}= to send the table unsorted.`;
      return `it is masked, and the order and the stored position would give it away. ${unsorted}`;
    }
    if (!(await isSortable(column.type))) return orderFaults.unsortable(column.type.sql);
    return mapping.value.some((mapped) => mapped.column.name === name) ? null : orderFaults.excluded;
  };
  const tableName = qualifiedName(table);
  const remedy =
    key === ORDER_COLUMNS ? `give this table its own columns, or none, in ${key}.${tableName}` : 'leave it empty';
  const problems: ConfigProblem[] = [];
  for (const name of names) {
    const reason = await fault(name);
    if (reason === null) continue;
    const { message } = orderProblem(name, { name: tableName, columns: all }, reason, remedy);
    problems.push({ key, message: message.replace(`Change ${ORDER_COLUMNS},`, () => `Change ${key},`) });
  }
  return problems;
}

export function unknownTableOrderProblems(
  settings: PostgresSettings,
  captured: readonly CapturedTable[],
): ConfigProblem[] {
  const names = captured.flatMap((table) => table.names);
  return [...settings.tableOrders.keys()]
    .filter((name) => !names.includes(name))
    .map((name) => {
      const key = `${ORDER_COLUMNS}.${name}`;
      const hint = didYouMean(name, names) || ' Write it as schema.table, or check table.include.list.';
      return { key, message: `Invalid configuration ${key}: ${name} is not a captured table.${hint}` };
    });
}

/** Checks each table's first order column for what merging and record timestamps need. */
function leadingColumnProblems(settings: PostgresSettings, tables: readonly OrderedTable[]): ConfigProblem[] {
  const leading = tables.flatMap(({ table, order: [column] }) => {
    if (!column) return [];
    const subject = `"${column.name}" for table ${qualifiedName(table)}`;
    return [{ subject, type: column.type.sql, kind: sortKind(column.type) }];
  });
  const mergedKind = leading.find(({ kind }) => kind !== null);
  return leading.flatMap(({ subject, type, kind }) => {
    const problem = (key: string, requirement: string): ConfigProblem[] => {
      const message =
        `Invalid order column ${subject}: its type is ${type}, and ${key} needs ${requirement}. Choose another first ` +
        `order column, leave the table unsorted, or remove ${key}.`;
      return [{ key, message }];
    };
    if (settings[ORDER_TIMESTAMP] && kind !== 'time') return problem(ORDER_TIMESTAMP, 'a date or a timestamp');
    if (!settings[ORDER_MERGE]) return [];
    const rule = 'all dates and timestamps, or all numbers';
    if (kind === null) return problem(ORDER_MERGE, rule);
    if (kind === mergedKind?.kind) return [];
    return problem(ORDER_MERGE, `${rule}, while ${mergedKind?.subject} has the type ${mergedKind?.type}`);
  });
}

export interface PlannedTable extends OrderedTable {
  readonly mapping: TableMapping;
  /** A SELECT that is run as it is written. */
  readonly override: string | null;
  /** A SELECT whose rows are sorted in place of the table's. */
  readonly selection: string | null;
}

export interface SnapshotPlan {
  readonly tables: readonly PlannedTable[];
  /** The tables must not be read while there are problems. */
  readonly problems: readonly ConfigProblem[];
  /** The tables with these problems are planned unsorted. */
  readonly orderProblems: readonly ConfigProblem[];
}

/** By `schema.table`, a SELECT for only some of its rows. */
export type Selections = ReadonlyMap<string, string | null>;

/** By the first pattern of `table.include.list` that matches, then by name. */
function inScanOrder(settings: PostgresSettings, tables: readonly CapturedTable[]): CapturedTable[] {
  return tables
    .map((table) => {
      const name = qualifiedName(table);
      return { table, name, rank: settings['table.include.list'].indexOf(name) };
    })
    .sort((one, other) => one.rank - other.rank || (one.name < other.name ? -1 : 1))
    .map(({ table }) => table);
}

/** `db` must not be in a transaction. */
export async function planSnapshot(
  db: Queryable,
  scope: Scope,
  captured: readonly CapturedTable[],
  selections?: Selections,
): Promise<SnapshotPlan> {
  const { settings } = scope;
  const sortable = new Map<number, boolean>();
  const canSort = async (type: PgType): Promise<boolean> => {
    const answer = sortable.get(type.oid) ?? (await isSortable(db, type));
    sortable.set(type.oid, answer);
    return answer;
  };
  const tables: PlannedTable[] = [];
  const problems: ConfigProblem[] = [];
  const invalidOrders: ConfigProblem[] = [];
  for (const table of inScanOrder(settings, captured)) {
    const name = qualifiedName(table);
    const mapping = mapTable(scope, table);
    const selection = selections?.get(name) ?? null;
    const wanted = wantedOrder(settings, table);
    const asWritten = wanted.names.length === 0 ? selection : null;
    const override = selection === null ? (settings.selectOverrides.get(name) ?? null) : asWritten;
    if (override !== null) {
      tables.push({ table, mapping, order: [], override, selection: null });
      continue;
    }
    const faults = await orderProblems(wanted, table, mapping, canSort);
    problems.push(
      ...accessProblems(settings, table, [...sentColumns(mapping), ...(wanted.names.length > 0 ? table.key : [])]),
    );
    invalidOrders.push(...faults);
    const order = wanted.names.flatMap((column) => table.columns.filter((each) => each.name === column));
    tables.push({ table, mapping, order: faults.length > 0 ? [] : order, override: null, selection });
  }
  const unmergeable = leadingColumnProblems(settings, tables);
  return {
    tables: unmergeable.length > 0 ? tables.map((table) => ({ ...table, order: [] })) : tables,
    problems,
    orderProblems: [...invalidOrders, ...unmergeable],
  };
}
