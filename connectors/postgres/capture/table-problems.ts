// Why a table cannot be captured or read, with the remedy.

import { ConfigError, type ConfigProblem } from 'penstock/api';
import pg from 'pg';
import { qualifiedName } from '../config/filters.js';
import { NameList, patternFor } from '../config/name-list.js';
import type { Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import { mapTable } from '../events/table-mapping.js';
import type { PgClass } from '../server/catalog.js';
import { sqlName } from '../server/catalog.js';
import { maskOf } from '../types/masks.js';
import type { CapturedTable } from './captured-table.js';
import type { Catalog } from './catalog.js';
import { isTable } from './catalog.js';
import { isHidden } from './columns.js';

const TABLE_LIST = 'table.include.list';

function leaveOutRemedy(settings: PostgresSettings, table: PgClass): string {
  return settings[TABLE_LIST].length > 0
    ? `Narrow ${TABLE_LIST} to leave it out.`
    : `Add ${patternFor(qualifiedName(table))} to table.exclude.list.`;
}

/** Refuses a view or a foreign table that is listed by name, which would otherwise be ignored in silence. */
export function viewProblems(settings: PostgresSettings, { tree }: Catalog): ConfigProblem[] {
  const named = new NameList(settings[TABLE_LIST].literals);
  return tree.tables.flatMap((table) => {
    const entry = named.sources[named.indexOf(qualifiedName(table))];
    if (isTable(table) || entry === undefined) return [];
    const subject = `${qualifiedName(table)} is a ${table.kind === 'f' ? 'foreign table' : 'view'}`;
    const message = `${subject}, which cannot be captured. Remove ${entry} from ${TABLE_LIST}.`;
    return [{ key: TABLE_LIST, message }];
  });
}

export function unstreamableProblems(settings: PostgresSettings, table: CapturedTable): ConfigProblem[] {
  return table.leaves.flatMap((leaf) => {
    const name = qualifiedName(leaf);
    const subject = leaf.oid === table.oid ? name : `The partition ${name} of ${qualifiedName(table)}`;
    const problem = (text: string): ConfigProblem[] => [{ key: TABLE_LIST, message: `${subject} ${text}` }];
    if (leaf.kind === 'f') {
      return problem(`is a foreign table, whose changes Postgres cannot stream. ${leaveOutRemedy(settings, leaf)}`);
    }
    if (leaf.isLogged) return [];
    return problem(
      'is unlogged, so Postgres cannot stream its changes. Leave it out with the table filters, or log it. ' +
        `Run: ALTER TABLE ${sqlName(leaf)} SET LOGGED;`,
    );
  });
}

export function generatedColumnProblems(settings: PostgresSettings, table: CapturedTable): ConfigProblem[] {
  const listsColumns = settings['column.include.list'].length > 0;
  return table.columns.flatMap((column) => {
    const { generation } = column;
    if (!generation || column.isExcluded) return [];
    const name = `${qualifiedName(table)}.${column.name}`;
    const remedy = listsColumns
      ? 'Narrow column.include.list to leave it out.'
      : `Add ${patternFor(name)} to column.exclude.list.`;
    const problem = (text: string): ConfigProblem[] => [
      { key: 'column.exclude.list', message: `The generated column ${name} ${text}. ${remedy}` },
    ];
    // A column in column.include.list is asked for explicitly, so only a masked input counts against it.
    const hidden = table.columns.find(
      (input) => generation.inputs.includes(input.number) && (listsColumns ? maskOf(input.rules) : isHidden(input)),
    );
    if (hidden && !isHidden(column)) return problem(`would give away ${hidden.name}, which is masked or excluded`);
    if (generation.isTrusted || table.key.length > 0 || !settings.snapshotPolicy.streams) return [];
    return problem("calls another role's function, which the connector does not run, and no key finds its value");
  });
}

export function mappingProblems(scope: Scope, table: CapturedTable): readonly ConfigProblem[] {
  try {
    mapTable(scope, table);
    return [];
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    throw error;
  }
}

/** The missing privileges and row-level policies that keep the role from reading these columns of every row. */
export function accessProblems(
  settings: PostgresSettings,
  table: CapturedTable,
  names: readonly string[],
): ConfigProblem[] {
  const user = settings['database.user'];
  const role = pg.escapeIdentifier(user);
  const read = new Set(names);
  const messages: string[] = [];
  if (table.columns.some((column) => !column.readable && read.has(column.name))) {
    messages.push(
      `The role ${user} (database.user) lacks the privilege to read ${qualifiedName(table)}. Run: ` +
        `GRANT USAGE ON SCHEMA ${pg.escapeIdentifier(table.schema)} TO ${role}; GRANT SELECT ON ${sqlName(table)} TO ${role};`,
    );
  }
  if (table.hasRowSecurity) {
    messages.push(
      `Row-level security hides rows of ${qualifiedName(table)} from the role ${user} (database.user), while the ` +
        `stream has them all. Give it a policy USING (true), or let it pass them all. Run: ALTER ROLE ${role} BYPASSRLS;`,
    );
  }
  return messages.map((message) => ({ key: 'database.user', message }));
}
