// Lists every table that could be captured, with what the capture plan would ask of it.
import type { Config, ConnectorContext, ListedTable, TableList } from 'penstock/api';
import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import { Capture } from './capture/capture.js';
import type { CapturedTable } from './capture/captured-table.js';
import { whyUnsafeToPublish } from './capture/publication-plan.js';
import { accessProblems } from './capture/table-problems.js';
import { capturesTable, qualifiedName } from './config/filters.js';
import { patternFor } from './config/name-list.js';
import { openScope } from './config/scope.js';
import { settings as declared, type PostgresSettings } from './config/settings.js';
import { LazyConnection } from './server/connection.js';

const TABLE_LIST = 'table.include.list';
const TABLE_FILTERS = /^table\.(include\.list|exclude\.list|whitelist|blacklist)$/;

function describe({ plan, catalog }: Capture, table: CapturedTable, settings: PostgresSettings): ListedTable {
  const name = qualifiedName(table);
  const sent = table.columns.filter(({ isExcluded }) => !isExcluded);
  const sentNames = sent.map((column) => column.name);
  const problems = [...(plan.problemsByTable.get(table.oid) ?? []), ...accessProblems(settings, table, sentNames)];
  const unpublished = plan.publication ? table.leaves.filter(({ coverage }) => !coverage) : [];
  const notes = [
    table.recordKey.length === 0 && 'It has no primary key, so its records have no key.',
    unpublished.some(({ identity }) => identity?.length === 0) && 'It is given REPLICA IDENTITY FULL.',
    unpublished.some(({ owned }) => !owned) &&
      'This role does not own it, so its owner must add it to the publication.',
  ];
  return {
    name,
    entry: patternFor(name),
    isRead: capturesTable(settings, table),
    columns: sent.map((column) => ({ name: column.name, type: column.type.name })),
    orderKey: `${ORDER_COLUMNS}.${name}`,
    needs: [
      ...problems.map(({ message }) => message),
      ...unpublished.flatMap((leaf) => whyUnsafeToPublish(settings, catalog.tree, leaf) ?? []),
    ],
    notes: notes.filter((note) => note !== false),
  };
}

export async function listTables(given: Config, context: ConnectorContext): Promise<TableList> {
  const config = { 'topic.prefix': 'tables', ...given };
  const unfiltered = Object.entries(config).filter(([key]) => !TABLE_FILTERS.test(key));
  const log = { ...context.log, info: context.log.debug, warn: context.log.debug };
  const scope = openScope({ ...Object.fromEntries(unfiltered), [TABLE_LIST]: '.*' }, { ...context, log });
  const settings = declared.read(config);
  const db = new LazyConnection(scope);
  try {
    const capture = await Capture.open(scope, db, { state: null, offset: null });
    const tables = capture.plan.tables.map((table) => describe(capture, table, settings));
    return { key: TABLE_LIST, tables: tables.sort((a, b) => (a.name < b.name ? -1 : 1)) };
  } finally {
    await db.close();
  }
}
