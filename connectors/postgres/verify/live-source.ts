import type {
  Config,
  ConnectorContext,
  LiveRow,
  LiveSource,
  LiveTable,
  OffsetMap,
  RowKey,
  SampleRow,
} from 'penstock/api';
import pg from 'pg';
import { Capture } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { CaptureStateStore } from '../capture/state-store.js';
import { isSignalTable, qualifiedName, snapshotsTable } from '../config/filters.js';
import { openScope, type Scope } from '../config/scope.js';
import { type PostgresSettings, throwProblems } from '../config/settings.js';
import { OVERRIDES } from '../config/snapshot-settings.js';
import { sentColumns } from '../events/table-mapping.js';
import { BEGIN_CHUNK } from '../incremental/chunk-reader.js';
import { lookUpKeys } from '../incremental/key-lookup.js';
import { partitionOf, readOffset } from '../position/stored-offset.js';
import type { Lsn } from '../protocol/lsn.js';
import { Tuple } from '../protocol/tuple.js';
import { Connection, LazyConnection, withConnection } from '../server/connection.js';
import { resentTables, storedSignals } from '../signals/signal-state.js';
import { type PlannedTable, planSnapshot } from '../snapshot/plan.js';
import type { PgTextRow } from '../snapshot/scan-query.js';
import { awaitFlush, beginSnapshot, estimateRows, lockTables, lsnAfterSnapshot } from '../snapshot/transaction.js';
import { layoutOf } from './layout.js';
import { liveRows, readsOf, sampleOf, selectAll } from './live-rows.js';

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
  const rows: PgTextRow[] = [];
  await db.eachRow(`read ${name}`, `${selectAll(planned)} LIMIT ${SAMPLE_ROWS}`, [], (row) => rows.push(row));
  const [first = sentColumns(planned.mapping).map(() => null), ...others] = rows;
  const sample = (row: PgTextRow): SampleRow => sampleOf(scope, planned, row);
  return {
    name,
    samples: [sample(first), ...others.map(sample)],
    isSorted: planned.order.length > 0,
    caveats: caveatsOf(scope.settings, planned.table),
    layout: {
      ...layoutOf(scope.settings, planned),
      isEmpty: rows.length === 0,
      estimatedRows: await estimateRows(db, planned.table),
    },
  };
}

/** The capture plan for the catalog as it is now, beside what the offset says that the topics have been given. */
async function openCapture(scope: Scope, context: ConnectorContext, offset: OffsetMap | null): Promise<Capture> {
  const state = await new CaptureStateStore(scope.settings['topic.prefix']).read(offset, context);
  const db = new LazyConnection(scope);
  return Capture.open(scope, db, { state, offset }).finally(() => db.close());
}

class LiveDatabase implements LiveSource {
  readonly tables: readonly LiveTable[];
  /** An LSN after every commit that the rows show. */
  private snapshotEnd: Lsn | null = null;
  private readonly db: LazyConnection;

  constructor(
    private readonly scope: Scope,
    private readonly context: ConnectorContext,
    private readonly plans: ReadonlyMap<LiveTable, PlannedTable>,
  ) {
    this.tables = [...plans.keys()];
    this.db = new LazyConnection(scope);
  }

  async *read(
    tables: readonly LiveTable[],
    isUnordered = false,
  ): AsyncGenerator<{ table: LiveTable; rows: LiveRow[] }> {
    const { scope } = this;
    const wanted = [...this.plans].filter(([table]) => tables.includes(table));
    const tx = await Connection.open(scope);
    try {
      await beginSnapshot(tx, null);
      this.snapshotEnd = await lsnAfterSnapshot(tx);
      const captured = wanted.map(([, { table }]) => table);
      await lockTables(tx, scope, captured);
      for (const [table, planned] of wanted) {
        for await (const rows of liveRows(tx, scope, isUnordered ? { ...planned, order: [] } : planned))
          yield { table, rows };
      }
    } finally {
      await tx.close();
    }
  }

  async find(table: LiveTable, keys: readonly RowKey[]): Promise<LiveRow[]> {
    const planned = this.plans.get(table) as PlannedTable;
    const selected = [...sentColumns(planned.mapping).map(pg.escapeIdentifier), 'xmin'];
    const { rows } = await this.db.use((connection) =>
      connection.closeIfFails(async () => {
        await connection.query('begin a lookup', `${BEGIN_CHUNK}; SET LOCAL lock_timeout = 0`);
        const found = await lookUpKeys(connection, planned.table, selected, keys);
        this.snapshotEnd = await lsnAfterSnapshot(connection);
        await connection.query('end a lookup', 'ROLLBACK');
        return found;
      }),
    );
    const read = readsOf(this.scope, planned);
    return rows.map((texts) => {
      const cells = Tuple.of(texts.slice(0, -1));
      return { record: read(cells), rank: 0, cells, version: texts.at(-1) ?? '' };
    });
  }

  close(): Promise<void> {
    return this.db.close();
  }

  async isDelivered(): Promise<boolean> {
    const { settings, signal } = this.scope;
    this.snapshotEnd ??= await lsnAfterSnapshot(this.db);
    // The stream reaches only what is flushed.
    if (settings.snapshotPolicy.streams) await awaitFlush(this.db, this.snapshotEnd, signal);
    const offset = await this.context.storedOffset(partitionOf(settings['topic.prefix']));
    const stored = offset && readOffset(offset, settings['publication.name']);
    if (stored?.snapshot !== 'finished') return false;
    if (!settings.snapshotPolicy.streams) return true;
    if ((stored.resumeLsn ?? 0) < this.snapshotEnd || resentTables(storedSignals(offset)).length > 0) return false;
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
