import { type Config, ConfigError, type ConfigProblem, ConnectError, type ConnectorContext } from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcListedTable } from '../db/dialect.js';
import { configError } from '../db/endpoint.js';
import { type JdbcSession, StatementError } from '../db/session.js';
import { withSession } from '../drivers/connect.js';
import { type PollingOptions, readSourceOptions, type SourceVendor } from './config/options.js';
import { discover } from './config/table-discovery.js';
import { safeMessage } from './retry-status.js';
import { tableLabel } from './scan/column-roles.js';
import { PolledTable } from './scan/polled-table.js';
import { RowThrottle } from './scan/scanner.js';

const TIMEOUT_MS = 8000;

async function inspect(
  session: JdbcSession,
  table: JdbcListedTable | null,
  options: PollingOptions,
  context: ConnectorContext,
) {
  const { settings } = options;
  let key = table ? 'table.whitelist' : settings.query ? 'query' : 'query.masked';
  try {
    const scanner = await new PolledTable(table, options, new RowThrottle(0, context.signal), context.log).open(
      session,
    );
    if (settings['table.where']) key = 'table.where';
    await session.query(`${scanner.sql(scanner.layout.selected.map(({ sql }) => sql).join(', '), [])} LIMIT 0`);
  } catch (error) {
    if (!(error instanceof StatementError)) throw error;
    throw configError(key, `Cannot read ${tableLabel(table)}: check ${key}. ${safeMessage(error, options)}`);
  }
}

export async function validate(
  config: Config,
  vendor: SourceVendor,
  context: ConnectorContext,
): Promise<ConfigProblem[]> {
  const problems: ConfigProblem[] = [];
  const note = (error: unknown): void => {
    if (!(error instanceof ConfigError)) throw error;
    problems.push(...error.problems);
  };
  let hasAnswered = false;
  const inspectAll = async (signal: AbortSignal): Promise<void> => {
    const options = readSourceOptions(config, vendor);
    await withSession(options.endpoint, signal, async (session) => {
      hasAnswered = true;
      const { tables, warnings } = options.query ? { tables: [null], warnings: [] } : await discover(session, options);
      for (const warning of warnings) context.log.warn(warning);
      for (const table of tables) await inspect(session, table, options, context).catch(note);
    });
  };
  const timedOut = jdbcError(
    'JDBC_NO_ANSWER',
    `The database did not answer within ${TIMEOUT_MS / 1000} seconds. Check connection.url and any firewall between.`,
  );
  try {
    await withTimeout(
      TIMEOUT_MS,
      () => timedOut,
      (signal) => inspectAll(signal).catch(note),
      context.signal,
    );
  } catch (error) {
    if (context.signal.aborted || !(error instanceof ConnectError)) throw error;
    // If the database answered but has too many tables to check in time, the tasks check the rest.
    if (error !== timedOut || !hasAnswered) problems.push({ key: 'connection.url', message: error.message });
  }
  return [...problems];
}
