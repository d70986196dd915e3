import { commonError } from '#src/support/error-codes.js';
import { resolveTables } from '#src/support/resending.js';
import { checkFilter, filterSql } from '../../postgres-client/row-filter.js';
import { type JdbcSession, StatementError } from '../db/session.js';
import { withSession } from '../drivers/connect.js';
import type { PollingOptions } from './config/options.js';
import { discover, qualifiedName } from './config/table-discovery.js';
import { beginReadOnly } from './readers/table-snapshots.js';
import { safeMessage } from './scan/failures.js';
import { sourceOf } from './scan/layout.js';

async function checkCondition(
  session: JdbcSession,
  from: string,
  where: string,
  options: PollingOptions,
): Promise<void> {
  const explain = async (sql: string): Promise<string[]> => (await session.query(sql)).map(([line]) => line ?? '');
  if (options.isPostgres) return checkFilter(explain, from, where);
  // Text that parses both bare and in parentheses neither closes those nor adds a clause.
  for (const condition of [filterSql(where), `${where}\n`])
    await explain(`EXPLAIN SELECT 1 FROM ${from} WHERE ${condition}`);
}

/** Gives the tables' full names. Every task checks them all, so that a bad request is taken by none. */
export function checkSnapshotRequest(
  options: PollingOptions,
  given: readonly string[],
  where: string | null,
  signal: AbortSignal,
): Promise<string[]> {
  // These sessions run whatever statements a text has, and MySQL runs what is in a comment with an exclamation mark.
  if (where !== null && /;|\/\*/.test(where)) {
    throw commonError.INVALID_SNAPSHOT("A JDBC source's condition must not contain ; or /*, even inside a string.");
  }
  return withSession(options.endpoint, signal, async (session) => {
    const found = options.query ? [null] : (await discover(session, options)).tables;
    const tables = new Map(found.map((table) => [table ? qualifiedName(table) : 'query', table]));
    const names = resolveTables(given, [...tables.keys()]);
    if (where === null) return names;
    await beginReadOnly(session, options);
    for (const name of names) {
      await checkCondition(session, sourceOf(session.dialect, tables.get(name) ?? null, options), where, options).catch(
        (error: unknown) => {
          if (!(error instanceof StatementError)) throw error;
          throw commonError.INVALID_SNAPSHOT(
            `The condition cannot be applied to ${name}. ${safeMessage(error, options)}`,
          );
        },
      );
    }
    return names;
  });
}
