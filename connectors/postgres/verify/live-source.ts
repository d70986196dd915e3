import type { Config, ConnectorContext, LiveRow, LiveSource, LiveTable, OffsetMap, SampleRow } from 'penstock/api';
import { Capture } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { StoredState } from '../capture/stored-state.js';
import { isSignalTable, qualifiedName, snapshotsTable } from '../config/filters.js';
import { openScope, type Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import { throwProblems } from '../config/settings.js';
import { OVERRIDES } from '../config/snapshot-settings.js';
import { partitionOf, readOffset } from '../position/stored-offset.js';
import type { Lsn } from '../protocol/lsn.js';
import { Connection, LazyConnection, withConnection } from '../server/connection.js';
import { resentTables, storedAgenda } from '../signals/signal-state.js';
import { type PlannedTable, planSnapshot, sentColumns } from '../snapshot/plan.js';
import type { TextRow } from '../snapshot/scan-query.js';
import { awaitFlush, beginView, holdTables, positionAfterView } from '../snapshot/transaction.js';
import { liveRows, selectAll } from './live-rows.js';
import { sampleOf } from './samples.js';

const SAMPLE_ROWS = 3;

/** Why the table's topic may differ from it although the connector does as it is told. */
function caveatsOf(settings: PostgresSettings, table: CapturedTable): string[] {
  const { reads, streams } = settings.snapshotPolicy;
  const name = qualifiedName(table);
  const skipped = settings['skipped.operations'];
  const caveats: [applies: boolean, text: string][] = [
    [reads === 'never' || !snapshotsTable(settings, table), `The connector takes no first snapshot of ${name}.`],
    [settings.selectOverrides.has(name), `The snapshot of ${name} is only what ${OVERRIDES} selects.`],
    [!streams, `Changes to ${name} since its snapshot are not streamed.`],
    [streams && table.leaves.some(({ coverage }) => !coverage), `The publication leaves out changes to ${name}.`],
    [streams && ['c', 'u', 'd'].some((op) => skipped.has(op)), 'skipped.operations leaves out some changes.'],
    [streams && skipped.has('t'), 'With skipped.operations=t, neither a TRUNCATE nor what DDL does to rows is sent.'],
  ];
  return caveats.filter(([applies]) => applies).map(([, text]) => text);
}

async function describe(db: Connection, scope: Scope, planned: PlannedTable): Promise<LiveTable> {
  const name = qualifiedName(planned.table);
  const rows: TextRow[] = [];
  await db.eachRow(`read ${name}`, `${selectAll(planned)} LIMIT ${SAMPLE_ROWS}`, [], (row) => rows.push(row));
  const [first = sentColumns(planned.mapping).map(() => null), ...others] = rows;
  const sample = (row: TextRow): SampleRow => sampleOf(scope, planned, row);
  return {
    name,
    samples: [sample(first), ...others.map(sample)],
    isSorted: planned.order.length > 0,
    caveats: caveatsOf(scope.settings, planned.table),
  };
}

/** The capture plan for the catalog as it is now, beside what the offset says that the topics have been given. */
async function openCapture(scope: Scope, context: ConnectorContext, offset: OffsetMap | null): Promise<Capture> {
  const state = await new StoredState(scope.settings['topic.prefix']).read(offset, context);
  const db = new LazyConnection(scope);
  return Capture.open(scope, db, { state, hasOffset: offset !== null }).finally(() => db.close());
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
      const captured = wanted.map(([, { table }]) => table);
      await holdTables(view, scope, captured);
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
    if (!settings.snapshotPolicy.streams) return true;
    if ((stored.resumeLsn ?? 0) < this.viewEnd || resentTables(storedAgenda(offset)).length > 0) return false;
    const quiet = { ...this.scope, log: { ...this.scope.log, info: this.scope.log.debug } };
    return (await openCapture(quiet, this.context, offset)).pendingTables.size === 0;
  }
}

export async function openLiveSource(config: Config, context: ConnectorContext): Promise<LiveSource> {
  const scope = openScope(config, context);
  const { settings } = scope;
  const { plan } = await openCapture(scope, context, await context.storedOffset(partitionOf(settings['topic.prefix'])));
  throwProblems(plan.problems);
  return withConnection(scope, 'sql', async (db) => {
    const captured = plan.tables.filter((table) => !isSignalTable(settings, table));
    const { tables, problems, orderProblems } = await planSnapshot(db, scope, captured);
    throwProblems(problems);
    for (const { message } of orderProblems) scope.log.warn(message);
    const plans = new Map<LiveTable, PlannedTable>();
    for (const planned of tables) plans.set(await describe(db, scope, planned), planned);
    return new LiveDatabase(scope, context, plans);
  });
}
