// Which columns are sent, and which are hidden.

import type { ConfigProblem } from 'penstock/api';
import { didYouMean } from '#src/support/order-columns.js';
import type { ColumnFilters } from '../config/column-rules.js';
import { qualifiedName, type TableName } from '../config/filters.js';
import { NameList } from '../config/name-list.js';
import type { PostgresSettings } from '../config/settings.js';
import type { CatalogTable } from '../server/catalog.js';
import { maskOf } from '../types/masks.js';
import type { CapturedTable } from './captured-table.js';
import type { Catalog } from './catalog.js';
import type { HiddenColumns } from './state.js';

/** The `schema.table` names under which a setting may speak of a table's columns. */
export interface TableAliases {
  /** The table's own name first, and then those of the tables that it is a partition of. */
  readonly names: readonly string[];
  /** The table's partitions and inheritance parents. A column hidden in one of them is hidden here too. */
  readonly relatives: readonly string[];
}

/** A hidden column is masked or excluded. Its values must not appear in clear anywhere, not even in an offset. */
export const isHidden = (column: ColumnFilters): boolean => column.isExcluded || maskOf(column.rules) !== undefined;

export interface ColumnMatch extends ColumnFilters {
  /** The names by which a mask, a truncation or an exclusion matches the column. */
  readonly hiddenAs: readonly string[];
}

/** `formerNames` are the names under which the column was hidden before a rename. */
export function filterColumn(
  settings: PostgresSettings,
  { names, relatives }: TableAliases,
  column: string,
  formerNames: readonly string[] = [],
): ColumnMatch {
  const matchIn = (list: NameList, tables: readonly string[]): string | undefined => {
    const table = list.length > 0 ? tables.find((each) => list.matches(`${each}.${column}`)) : undefined;
    return table && `${table}.${column}`;
  };
  const hiddenAs = new Set<string>();
  const applies = (list: NameList): boolean => {
    const match = matchIn(list, names) ?? matchIn(list, relatives) ?? formerNames.find((name) => list.matches(name));
    if (match) hiddenAs.add(match);
    return match !== undefined;
  };
  const include = settings['column.include.list'];
  const isExcluded = include.length > 0 ? !matchIn(include, names) : applies(settings['column.exclude.list']);
  const rules = settings.columnRules.filter((rule) => applies(rule.columns));
  return { isExcluded, rules, hiddenAs: [...hiddenAs] };
}

/** By column name, what `hidden` remembers of any of these tables. */
export function formerNamesIn(hidden: HiddenColumns, tables: readonly CatalogTable[]): Map<string, string[]> {
  const formerNames = new Map<string, string[]>();
  for (const { oid, columns } of tables.filter(({ oid }) => oid in hidden)) {
    for (const { name, number } of columns) {
      formerNames.set(name, [...new Set([...(formerNames.get(name) ?? []), ...(hidden[oid]?.[number] ?? [])])]);
    }
  }
  return formerNames;
}

/** Adds these tables' hidden columns. Those of a table that is no longer captured stay, as it may be captured again. */
export function rememberHidden(
  earlier: HiddenColumns,
  { tree }: Catalog,
  tables: readonly CapturedTable[],
): HiddenColumns {
  const hidden = new Map(Object.entries(earlier).filter(([oid]) => tree.get(Number(oid))));
  for (const table of tables) {
    const hiddenAs = new Map(table.columns.map((column) => [column.name, column.hiddenAs]));
    for (const { oid, columns } of [table, ...table.leaves]) {
      const entries = columns
        .map(({ name, number }) => [number, hiddenAs.get(name) ?? []] as const)
        .filter(([, names]) => names.length > 0);
      if (entries.length > 0) hidden.set(`${oid}`, Object.fromEntries(entries));
      else hidden.delete(`${oid}`);
    }
  }
  return Object.fromEntries(hidden);
}

const MAX_REPORTED = 20;

/** An entry that is misspelled, or whose column was renamed, would let the whole column out in clear. */
export function unknownColumnProblems(settings: PostgresSettings, { tree, details }: Catalog): ConfigProblem[] {
  const lists = [
    { key: 'column.exclude.list', columns: settings['column.exclude.list'] },
    ...settings.columnRules,
  ].filter(({ columns }) => columns.literals.length > 0);
  if (lists.length === 0) return [];
  const columnsOf = (table: TableName & { oid: number }): string[] =>
    details.get(table.oid)?.columns.map(({ name }) => `${qualifiedName(table)}.${name}`) ?? [];
  const known = tree.tables.flatMap(columnsOf);
  // Nothing of these tables is sent, so an entry for one of them is checked once it is captured.
  const uncaptured = new Set(
    tree.tables.filter(({ oid }) => !details.has(oid)).map((t) => qualifiedName(t).toLowerCase()),
  );
  const problems: ConfigProblem[] = [];
  for (const { key, columns } of lists) {
    const matched = new Set(known.map((name) => columns.sources[columns.indexOf(name)]));
    for (const entry of columns.literals) {
      const name = entry.replace(/\\(\W)/g, '$1').replace(/^\^|\$$/g, '');
      if (matched.has(entry) || uncaptured.has(name.replace(/\.[^.]*$/, '').toLowerCase())) continue;
      const alone = new NameList([entry]);
      if (known.some((column) => alone.matches(column))) continue;
      const hint = didYouMean(name, known) || ' Write it as schema.table.column.';
      problems.push({
        key,
        message:
          `The column ${name} in ${key} does not exist, so the one that was meant may be sent in clear.${hint} ` +
          `If it was renamed, give its new name. If it was dropped: Remove ${entry} from ${key}.`,
      });
      if (problems.length >= MAX_REPORTED) return problems;
    }
  }
  return problems;
}
