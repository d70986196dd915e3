// Sets each session variable on which a result or a commit depends, whatever the server's defaults and init_connect say.
import type { JdbcEndpoint } from '../../db/endpoint.js';
import type { JdbcSession } from '../../db/session.js';

/** ORDER BY looks no further into a string. */
export const MAX_SORT_LENGTH = 4096;
const NO_LIMIT = '18446744073709551615';

const VARIABLES = {
  time_zone: "'+00:00'",
  autocommit: 1,
  completion_type: 'NO_CHAIN',
  sql_select_limit: NO_LIMIT,
  sql_big_selects: 1,
  sql_safe_updates: 0,
  sql_auto_is_null: 0,
  sql_quote_show_create: 1,
  unique_checks: 1,
  max_sort_length: MAX_SORT_LENGTH,
  // A paused task leaves a result unread.
  net_write_timeout: 86_400,
};

/**
 * The modes that refuse a zero date, after which a page may have to start, and those that change a value or the meaning
 * of Penstock's SQL. Modes such as ANSI_QUOTES stay, since a user's query may be written for them.
 */
const DROPPED_MODES =
  /^(NO_ZERO_|TRADITIONAL|PAD_CHAR_TO_FULL_LENGTH|EMPTY_STRING_IS_NULL|HIGH_NOT_PRECEDENCE|ORACLE|MAXDB)/;
const ENGINES_WITHOUT_TRANSACTIONS = /^(MyISAM|Aria|MEMORY|CSV|ARCHIVE|BLACKHOLE)$/i;

/** The server's own collation for utf8mb4 is the one that its views' literals have, unless their author chose another. */
function namesSql(endpoint: JdbcEndpoint): string {
  const collation = endpoint.property('connectionCollation');
  if (collation === undefined) return 'SET NAMES utf8mb4';
  if (!/^utf8mb4_\w+$/.test(collation)) throw endpoint.refuse('connectionCollation', 'Name a collation of utf8mb4');
  return `SET NAMES utf8mb4 COLLATE ${collation}`;
}

/** The server's level is kept if it shows only committed rows and takes no locks to read them. */
function isolationLevel(endpoint: JdbcEndpoint, present: string | null | undefined): string {
  const mode = endpoint.settings['transaction.isolation.mode'];
  if (mode !== 'DEFAULT') return mode.replace('_', ' ');
  return present === 'READ-COMMITTED' ? 'READ COMMITTED' : 'REPEATABLE READ';
}

export async function setVariables(session: JdbcSession, endpoint: JdbcEndpoint): Promise<void> {
  const names = namesSql(endpoint);
  const own = endpoint.property('sessionVariables');
  if (own) {
    await session.query(names);
    await session.query(`SET ${own}`);
  }
  const assignments = Object.entries(VARIABLES).map(([name, value]) => `${name} = ${value}`);
  await session.query(`${names}, ${assignments.join(', ')}`);
  // A transaction that init_connect began would show the same rows for ever.
  await session.query('COMMIT');

  const rows = await session.query(`SHOW SESSION VARIABLES
    WHERE Variable_name IN ('sql_mode', 'transaction_isolation', 'tx_isolation', 'default_storage_engine')`);
  const present = Object.fromEntries(rows);
  const modes = String(present.sql_mode ?? '')
    .split(',')
    .filter((mode) => mode !== '' && !DROPPED_MODES.test(mode));
  const { writes } = endpoint.use;
  const needsEngine = writes && ENGINES_WITHOUT_TRANSACTIONS.test(present.default_storage_engine ?? '');
  await session.query(
    `SET sql_mode = '${[...modes, 'ALLOW_INVALID_DATES'].join()}'${needsEngine ? ', default_storage_engine = InnoDB' : ''}`,
  );
  const level = isolationLevel(endpoint, present.transaction_isolation ?? present.tx_isolation);
  await session.query(`SET SESSION TRANSACTION ISOLATION LEVEL ${level}${writes ? ', READ WRITE' : ''}`);
}
