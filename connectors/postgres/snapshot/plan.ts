import type { ConfigProblem } from 'penstock/api';
import type { CapturedTable } from '../capture/captured-table.js';
import { accessProblems } from '../capture/table-problems.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import { mapTable, sentColumns, type TableMapping } from '../events/table-mapping.js';
import { isSortable, type PgType } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import { leadingColumnProblems, type OrderedTable, orderProblems, wantedOrder } from './order.js';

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
  const misordered: ConfigProblem[] = [];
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
    misordered.push(...faults);
    const order = wanted.names.flatMap((column) => table.columns.filter((each) => each.name === column));
    tables.push({ table, mapping, order: faults.length > 0 ? [] : order, override: null, selection });
  }
  const unmergeable = leadingColumnProblems(settings, tables);
  return {
    tables: unmergeable.length > 0 ? tables.map((table) => ({ ...table, order: [] })) : tables,
    problems,
    orderProblems: [...misordered, ...unmergeable],
  };
}
