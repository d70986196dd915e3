import { distance } from 'fastest-levenshtein';
import type { ConfigProblem } from 'penstock/api';
import pg from 'pg';
import { qualifiedName } from '../config/filters.js';
import type { TableMapping } from '../events/table-mapping.js';
import type { CatalogTable, PgType } from '../server/catalog.js';

export const ORDER_COLUMNS = 'snapshot.scan.order.columns';

function nearMiss(name: string, candidates: readonly string[]): string | undefined {
  const allowed = Math.max(2, Math.floor(name.length / 3));
  return candidates
    .map((candidate) => ({ candidate, edits: distance(name.toLowerCase(), candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= allowed && edits < name.length)
    .sort((one, other) => one.edits - other.edits)[0]?.candidate;
}

export async function orderProblems(
  names: readonly string[],
  table: CatalogTable,
  mapping: TableMapping,
  isSortable: (type: PgType) => Promise<boolean>,
): Promise<ConfigProblem[]> {
  const all = table.columns.map((column) => column.name);
  const fault = async (name: string): Promise<string | null> => {
    const column = table.columns.find((candidate) => candidate.name === name);
    if (!column) {
      const suggestion = nearMiss(name, all);
      return `there is no such column.${suggestion === undefined ? '' : ` Did you mean "${suggestion}"?`}`;
    }
    if (!(await isSortable(column.type))) return `its type, ${column.type.sql}, cannot be sorted.`;
    return mapping.value.some((mapped) => mapped.column === column) ? null : 'it is excluded from capture.';
  };
  const problems: ConfigProblem[] = [];
  for (const name of names) {
    const reason = await fault(name);
    if (reason === null) continue;
    problems.push({
      key: ORDER_COLUMNS,
      message:
        `Invalid order column "${name}" for table ${qualifiedName(table)}: ${reason} Its columns are: ${all.join(', ')}. ` +
        `Change ${ORDER_COLUMNS}, or give this table a select override.`,
    });
  }
  return problems;
}

/** The order columns, then the rest of the key. */
export function orderClause(names: readonly string[], table: CatalogTable): string {
  if (names.length === 0) return '';
  const terms = [...new Set([...names, ...table.key])].map((name) => `${pg.escapeIdentifier(name)} ASC NULLS LAST`);
  return ` ORDER BY ${terms.join(', ')}`;
}
