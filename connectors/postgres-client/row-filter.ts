// A user's condition is SQL, and Postgres itself is the only reliable judge of where it ends and of what it calls.
import { commonError } from '#src/support/error-codes.js';

/** Keeps a comment at the end of the condition from swallowing what follows it. */
export const filterSql = (filter: string): string => `(${filter}\n)`;

/**
 * Throws unless the filter is one expression that can change nothing. `explain` gives the lines of a plan, and must run
 * one statement only, in a read-only transaction.
 */
export async function checkFilter(
  explain: (sql: string) => Promise<readonly string[]>,
  from: string,
  filter: string,
): Promise<void> {
  // Text that parses both bare and in parentheses neither closes those nor adds a clause.
  await explain(`EXPLAIN SELECT FROM ${from} WHERE ${filter}\n`);
  // Postgres folds a CTE into its query unless it calls a volatile function, and only such a function has effects.
  const [top = ''] = await explain(
    `EXPLAIN WITH chosen AS NOT MATERIALIZED (SELECT FROM ${from} WHERE ${filterSql(filter)}) SELECT FROM chosen`,
  );
  if (!top.startsWith('CTE Scan')) return;
  throw commonError.INVALID_SNAPSHOT(
    'The condition calls a volatile function, which could change the database. Use stable and immutable ones.',
  );
}
