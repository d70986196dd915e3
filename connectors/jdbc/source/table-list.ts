// Lists the tables that could be polled, with what the config would ask of each.
import { type Config, ConfigError, type ConnectorContext, type ListedTable, type TableList } from 'penstock/api';
import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import type { JdbcListedTable } from '../db/dialect.js';
import { type JdbcSession, StatementError } from '../db/session.js';
import { withSession } from '../drivers/connect.js';
import { type PollingOptions, readSourceOptions, type SourceVendor } from './config/options.js';
import { candidateTables, qualifiedName, wantedBy } from './config/table-discovery.js';
import { describe } from './scan/layout.js';
import { PolledTable } from './scan/polled-table.js';
import { RowThrottle } from './scan/scanner.js';

/** Each table takes several queries, so of a large database only some are looked into, the chosen ones first. */
const MAX_DESCRIBED_TABLES = 200;
const LISTING_KEYS =
  /^(connection\.|db\.timezone$|(schema|catalog)\.pattern$|table\.(types|whitelist|blacklist|include\.list|exclude\.list)$)/;

type Description = Pick<ListedTable, 'columns' | 'needs' | 'notes'>;

async function lookInto(
  session: JdbcSession,
  table: JdbcListedTable,
  options: PollingOptions,
  { signal, log }: ConnectorContext,
): Promise<Description> {
  let columns: ListedTable['columns'] = [];
  try {
    columns = (await describe(session, table, options)).columns.map(({ name, type }) => ({ name, type }));
    const polled = new PolledTable(table, options, new RowThrottle(0, signal), { ...log, warn: log.debug });
    await polled.open(session);
    return { columns, needs: [], notes: polled.advice };
  } catch (error) {
    if (error instanceof ConfigError)
      return { columns, needs: error.problems.map(({ message }) => message), notes: [] };
    if (error instanceof StatementError) return { columns, needs: [error.message], notes: [] };
    throw error;
  }
}

/** The tables must be listed before a mode and its columns can be chosen. */
function optionsSoFar(config: Config, vendor: SourceVendor): PollingOptions {
  try {
    return readSourceOptions(config, vendor);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const known = Object.entries(config).filter(([key]) => LISTING_KEYS.test(key));
    return readSourceOptions({ ...Object.fromEntries(known), mode: 'bulk' }, vendor);
  }
}

export function listTables(config: Config, vendor: SourceVendor, context: ConnectorContext): Promise<TableList> {
  const options = optionsSoFar(config, vendor);
  const takesPatterns = options.settings['table.include.list'].length > 0;
  const isWanted = wantedBy(options);
  return withSession(options.endpoint, context.signal, async (session) => {
    const candidates = options.query ? [] : await candidateTables(session, options);
    const descriptions = new Map<JdbcListedTable, Description>();
    const chosenFirst = candidates.toSorted((a, b) => Number(isWanted(b)) - Number(isWanted(a)));
    for (const table of chosenFirst.slice(0, MAX_DESCRIBED_TABLES)) {
      descriptions.set(table, await lookInto(session, table, options, context));
    }
    const tables = candidates.map((table): ListedTable => {
      const name = qualifiedName(table);
      const description = descriptions.get(table) ?? { columns: [], needs: [], notes: [] };
      const entry = takesPatterns ? `\\Q${name}\\E` : name;
      return { name, entry, isRead: isWanted(table), orderKey: ORDER_COLUMNS, ...description };
    });
    return { key: takesPatterns ? 'table.include.list' : 'table.whitelist', tables };
  });
}
