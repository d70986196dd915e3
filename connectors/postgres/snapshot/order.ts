import type { ConfigProblem } from 'penstock/api';
import { didYouMean, ORDER_COLUMNS, orderFaults, orderProblem } from '#src/support/order-columns.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { ORDER_MERGE, ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import type { TableMapping } from '../events/table-mapping.js';
import type { PgColumn, PgType } from '../server/catalog.js';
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
export function wantedOrder(settings: PostgresSettings, table: CapturedTable): WantedOrder {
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

export function strayTableOrders(settings: PostgresSettings, captured: readonly CapturedTable[]): ConfigProblem[] {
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
export function leadingColumnProblems(settings: PostgresSettings, tables: readonly OrderedTable[]): ConfigProblem[] {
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
