import { type Config, ConfigError, type ConfigProblem, ConnectError, type ConnectorContext } from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import { withSession } from '../db/connect.js';
import type { ListedTable } from '../db/dialect.js';
import { refusal } from '../db/endpoint.js';
import { type Session, StatementError } from '../db/session.js';
import { subjectOf } from './choices.js';
import { safeMessage } from './failures.js';
import { type Options, readOptions, type Vendor } from './options.js';
import { Subject } from './subject.js';
import { discover } from './tables.js';
import { Throttle } from './throttle.js';

const TIMEOUT_MS = 8000;

async function inspect(session: Session, table: ListedTable | null, options: Options, context: ConnectorContext) {
  const { settings } = options;
  let key = table ? 'table.whitelist' : settings.query ? 'query' : 'query.masked';
  try {
    const scanner = await new Subject(table, options, new Throttle(0, context.signal), context.log).open(session);
    if (settings['table.where']) key = 'table.where';
    await session.query(`${scanner.sql(scanner.layout.selected.map(({ sql }) => sql).join(', '), [])} LIMIT 0`);
  } catch (error) {
    if (!(error instanceof StatementError)) throw error;
    throw refusal(key, `Cannot read ${subjectOf(table)}: check ${key}. ${safeMessage(error, options)}`);
  }
}

export async function validate(config: Config, vendor: Vendor, context: ConnectorContext): Promise<ConfigProblem[]> {
  const problems: ConfigProblem[] = [];
  const note = (error: unknown): void => {
    if (!(error instanceof ConfigError)) throw error;
    problems.push(...error.problems);
  };
  let hasAnswered = false;
  const inspectAll = async (signal: AbortSignal): Promise<void> => {
    const options = readOptions(config, vendor);
    await withSession(options.endpoint, signal, async (session) => {
      hasAnswered = true;
      const { tables, warnings } = options.query ? { tables: [null], warnings: [] } : await discover(session, options);
      for (const warning of warnings) context.log.warn(warning);
      for (const table of tables) await inspect(session, table, options, context).catch(note);
    });
  };
  const timedOut = new ConnectError(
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
    // With too many tables to look at in time, the tasks check the rest.
    if (error !== timedOut || !hasAnswered) problems.push({ key: 'connection.url', message: error.message });
  }
  return [...problems];
}
