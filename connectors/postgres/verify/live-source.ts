import type { Config, ConnectorContext, LiveRow, LiveSource, LiveTable, SampleRow } from 'penstock/api';
import { isSignalTable, qualifiedName } from '../config/filters.js';
import { partitionOf, readOffset } from '../position/stored-offset.js';
import type { Lsn } from '../protocol/lsn.js';
import { openScope, type Scope } from '../scope.js';
import { readCapturedTables } from '../server/catalog.js';
import { Connection, withConnection } from '../server/connection.js';
import { type PlannedTable, planSnapshot, sentColumns } from '../snapshot/plan.js';
import type { TextRow } from '../snapshot/scan-query.js';
import { readTableFacts, type TableFacts } from '../snapshot/table-facts.js';
import { awaitFlush, beginView, holdTables, positionAfterView } from '../snapshot/view.js';
import { caveatsOf } from './caveats.js';
import { liveRows, selectAll } from './live-rows.js';
import { sampleOf } from './samples.js';

const SAMPLE_ROWS = 3;

async function describe(db: Connection, scope: Scope, planned: PlannedTable, facts: TableFacts): Promise<LiveTable> {
  const name = qualifiedName(planned.table);
  const rows: TextRow[] = [];
  await db.eachRow(`read ${name}`, `${selectAll(planned)} LIMIT ${SAMPLE_ROWS}`, [], (row) => rows.push(row));
  const [first = sentColumns(planned.mapping).map(() => null), ...others] = rows;
  const sample = (row: TextRow): SampleRow => sampleOf(scope, planned, facts, row);
  return {
    name,
    samples: [sample(first), ...others.map(sample)],
    isSorted: planned.order.length > 0,
    caveats: caveatsOf(scope.settings, planned.table, facts),
  };
}

class LiveDatabase implements LiveSource {
  readonly tables: readonly LiveTable[];
  /** After every commit that the rows show. */
  private viewEnd: Lsn | null = null;

  constructor(
    private readonly scope: Scope,
    private readonly context: ConnectorContext,
    private readonly plans: ReadonlyMap<LiveTable, PlannedTable>,
  ) {
    this.tables = [...plans.keys()];
  }

  async *read(tables: readonly LiveTable[]): AsyncGenerator<{ table: LiveTable; rows: LiveRow[] }> {
    const { scope } = this;
    const wanted = [...this.plans].filter(([table]) => tables.includes(table));
    const view = await Connection.open(scope);
    try {
      await beginView(view, null);
      this.viewEnd = await positionAfterView(view);
      await holdTables(
        view,
        scope,
        wanted.map(([, { table }]) => table),
      );
      for (const [table, planned] of wanted) {
        for await (const rows of liveRows(view, scope, planned)) yield { table, rows };
      }
    } finally {
      await view.close();
    }
    const { viewEnd } = this;
    // The stream reaches only what is flushed.
    if (scope.settings.snapshotPolicy.streams) {
      await withConnection(scope, 'sql', (db) => awaitFlush(db, viewEnd, scope.signal));
    }
  }

  async isDelivered(): Promise<boolean> {
    const { settings } = this.scope;
    const offset = await this.context.storedOffset(partitionOf(settings['topic.prefix']));
    const stored = offset && readOffset(offset, settings['publication.name']);
    if (stored?.snapshot !== 'finished' || this.viewEnd === null) return false;
    return !settings.snapshotPolicy.streams || (stored.resumeLsn ?? 0) >= this.viewEnd;
  }
}

export async function openLiveSource(config: Config, context: ConnectorContext): Promise<LiveSource> {
  const scope = openScope(config, context);
  const { settings } = scope;
  return withConnection(scope, 'sql', async (db) => {
    const captured = (await readCapturedTables(db, settings)).filter((table) => !isSignalTable(settings, table));
    const everyTable = new Map(captured.map((table) => [qualifiedName(table), null]));
    const { tables, problems } = await planSnapshot(db, scope, captured, everyTable);
    for (const { message } of problems) scope.log.warn(message);
    const facts = await readTableFacts(db, settings, captured);
    const plans = new Map<LiveTable, PlannedTable>();
    for (const planned of tables) {
      plans.set(await describe(db, scope, planned, facts.get(planned.table.oid) as TableFacts), planned);
    }
    return new LiveDatabase(scope, context, plans);
  });
}
