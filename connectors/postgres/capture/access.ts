import type { ConfigProblem } from 'penstock/api';
import pg from 'pg';
import { qualifiedName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { sqlName } from '../server/catalog.js';
import type { CapturedTable } from './plan.js';

/** What keeps the role from reading these columns of every row. */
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
