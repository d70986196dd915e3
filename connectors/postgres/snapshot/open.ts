import pg from 'pg';
import type { TaskParts } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import type { Scope } from '../config/scope.js';
import { throwProblems } from '../config/settings.js';
import { ORDER_MERGE, ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import type { SnapshotPoint } from '../position/stored-offset.js';
import { sqlName } from '../server/catalog.js';
import type { Connection } from '../server/connection.js';
import { fullIdentitySql } from '../server/publication.js';
import { type PlannedTable, planSnapshot, type Selections } from './plan.js';
import { TableProgress } from './progress.js';
import { type InterruptedSnapshot, resumeTables, withoutAddedColumns } from './resume.js';
import { describeScan, readTableStorage, type TableScan, type TableStorage } from './scan.js';
import { scanQuery } from './scan-query.js';
import { type RowSource, SnapshotReader } from './snapshot-reader.js';
import { TableMerge } from './table-merge.js';
import { TableQueue } from './table-queue.js';
import { maxTimestamp, timestampAdvice, timestampProblems } from './timestamps.js';
import { estimateRows, lockTables, shareSnapshot, TABLES_PER_ROUND_TRIP, withBounds } from './transaction.js';

interface ScanEstimate {
  readonly rows: number;
  readonly bytes: number;
}

/** A plan repeats the list of a table's partitions for each of them, so its size grows with their square. */
const MAX_EXPLAINED_LEAVES = 100;
const LARGE_SORT: ScanEstimate = { rows: 100_000, bytes: 64 << 20 };

/** The planner's estimates, which exist even for a table that was never analysed. A select override gets none. */
async function estimateScans(tx: Connection, scans: readonly TableScan[]): Promise<Map<TableScan, ScanEstimate>> {
  type Row = { 'QUERY PLAN': [{ Plan: { 'Plan Rows': number; 'Plan Width': number } }] };
  const estimates = new Map<TableScan, ScanEstimate>();
  const plannable: TableScan[] = [];
  for (const scan of scans.filter(({ override }) => override === null)) {
    if (scan.table.leaves.length <= MAX_EXPLAINED_LEAVES) {
      plannable.push(scan);
      continue;
    }
    const rows = await estimateRows(tx, scan.table);
    if (rows !== null) estimates.set(scan, { rows, bytes: 0 });
  }
  for (let first = 0; first < plannable.length; first += TABLES_PER_ROUND_TRIP) {
    const some = plannable.slice(first, first + TABLES_PER_ROUND_TRIP);
    const statements = some.map((scan) => `EXPLAIN (FORMAT JSON) ${scanQuery(scan, null, null).text}`);
    const plans = await tx.queryAll<Row>(`plan the scan of ${some.map(({ name }) => name).join(', ')}`, statements);
    for (const [index, scan] of some.entries()) {
      const [row] = plans[index] as [Row];
      const { 'Plan Rows': rows, 'Plan Width': width } = row['QUERY PLAN'][0].Plan;
      estimates.set(scan, { rows, bytes: rows * width });
    }
  }
  return estimates;
}

function sortAdvice({ name, table, terms, storage }: TableScan, estimate: ScanEstimate | null): string[] {
  if (!estimate || (estimate.rows < LARGE_SORT.rows && estimate.bytes < LARGE_SORT.bytes)) return [];
  const [first] = terms;
  const isServed = storage.indexes.some(
    ({ firstColumn, nullsFirst }) => firstColumn === first?.name && nullsFirst === (first?.nulls === 'first'),
  );
  if (isServed) return [];
  const columns = terms
    .filter((term) => term.name !== 'ctid')
    .map((term) => pg.escapeIdentifier(term.name) + (term.nulls === 'first' ? ' NULLS FIRST' : ''));
  return [
    `No index serves the order of ${name}, so Postgres sorts its ${estimate.rows} or so rows, on disk if need be, ` +
      'before it sends the first, and again after an interruption. To spare it that, run: ' +
      `CREATE INDEX ${table.kind === 'p' ? '' : 'CONCURRENTLY '}ON ${sqlName(table)} (${columns.join(', ')});`,
  ];
}

function nullAdvice({ name, terms: [first] }: TableScan): string[] {
  if (!first?.nulls) return [];
  const effect =
    first.nulls === 'last'
      ? 'last, where a job that gives them an early time drops them as late. See snapshot.scan.order.nulls'
      : 'first, and a job must give them a time of its own';
  return [`The order column "${first.name}" of ${name} may be NULL. Such rows are sent ${effect}.`];
}

function identityAdvice({ name, table }: TableScan): string[] {
  if (table.identity === null) return [];
  return [
    `${name} lacks REPLICA IDENTITY FULL, so its updates have no "before", which fails Flink's debezium-json format, ` +
      `and an interrupted snapshot of it cannot resume exactly. Run${table.kind === 'p' ? ', for each partition too' : ''}: ` +
      `${fullIdentitySql(table)};`,
  ];
}

/** Warnings about a sorted table, each with its remedy. */
function adviseOn(scan: TableScan, estimate: ScanEstimate | null, streams: boolean): string[] {
  if (scan.order.length === 0) return [];
  return [...sortAdvice(scan, estimate), ...nullAdvice(scan), ...(streams ? identityAdvice(scan) : [])];
}

export interface SnapshotRequest {
  readonly kind: 'initial' | 'blocking' | 'backfill';
  /** The tables as the snapshot's transaction sees them. */
  readonly tables: readonly CapturedTable[];
  readonly point: SnapshotPoint;
  /** Whether the stream sends exactly the changes that the snapshot does not see. */
  readonly isAtStreamStart: boolean;
  readonly interruption?: InterruptedSnapshot;
  readonly selections?: Selections;
}

/** A backfill starts unasked, so a table that lacks the order columns is read unsorted, with a warning in `advice`. */
async function planTables({ scope, db, context }: TaskParts, request: SnapshotRequest, advice: string[]) {
  const { tables, problems, orderProblems } = await planSnapshot(db, scope, request.tables, request.selections);
  throwProblems(request.kind === 'backfill' ? problems : [...problems, ...orderProblems]);
  advice.push(...orderProblems.map(({ message }) => `${message} Its rows are sent unsorted.`));
  // The first snapshot has had this check, before its slot was made.
  if (request.kind !== 'initial') throwProblems(await timestampProblems(db, scope, context, tables));
  return tables;
}

/** Locks the tables, and decides where the scan of each begins. */
async function startTables(
  parts: TaskParts,
  tx: Connection,
  plans: readonly PlannedTable[],
  { interruption }: SnapshotRequest,
): Promise<TableProgress[]> {
  const captured = plans.map(({ table }) => table);
  await lockTables(tx, parts.scope, captured);
  const oids = captured.map(({ oid }) => oid);
  const storageByOid = await readTableStorage(tx, oids);
  const tables = plans.map((planned) => {
    const storage = storageByOid.get(planned.table.oid) as TableStorage;
    const toRead = interruption ? withoutAddedColumns(parts, planned, storage, interruption) : planned;
    return new TableProgress(describeScan(parts, toRead, storage));
  });
  return interruption ? resumeTables(tx, parts, tables, interruption) : tables;
}

interface Stage {
  readonly tables: readonly TableProgress[];
  readonly way: 'in turn' | 'in parallel' | 'merged';
}

function stagesOf({ settings }: Scope, tables: readonly TableProgress[]): Stage[] {
  const isParallel = settings['snapshot.max.threads'] > 1;
  if (!isParallel && !settings[ORDER_MERGE]) return [{ tables, way: 'in turn' }];
  const stages: Stage[] = [
    { tables: tables.filter(({ scan }) => scan.order.length === 0), way: isParallel ? 'in parallel' : 'in turn' },
    { tables: tables.filter(({ scan }) => scan.order.length > 0), way: settings[ORDER_MERGE] ? 'merged' : 'in turn' },
  ];
  return stages.filter((stage) => stage.tables.length > 0);
}

/** Adds the connections that it opens to `connections`. */
async function openSource(scope: Scope, tx: Connection, stage: Stage, connections: Connection[]): Promise<RowSource> {
  const tables = stage.tables.filter((table) => !table.isFinished);
  if (stage.way === 'merged' && tables.length > 1) return new TableMerge(scope, tx, tables);
  if (stage.way !== 'in parallel') return new TableQueue(scope, [tx], tables);
  const locked = tables.map(({ scan }) => scan.table);
  while (connections.length < Math.min(scope.settings['snapshot.max.threads'], tables.length)) {
    connections.push(await shareSnapshot(tx, scope, locked));
  }
  return new TableQueue(scope, connections, tables);
}

/** `tx` must have been through `beginSnapshot`. It is closed with the reader, or if this function fails. */
export async function openSnapshot(task: TaskParts, tx: Connection, request: SnapshotRequest): Promise<SnapshotReader> {
  const { scope, events, context } = task;
  const { settings, log } = scope;
  const connections = [tx];
  try {
    const advice = timestampAdvice(settings);
    const bounded: CapturedTable[] = [];
    for (const table of request.tables) bounded.push(await withBounds(tx, table));
    const plans = await planTables(task, { ...request, tables: bounded }, advice);
    const tables = await startTables(task, tx, plans, request);
    const maxTimestamps = new Map<TableProgress, number>();
    const unfinished = tables.filter(({ isFinished }) => !isFinished);
    const estimates = await estimateScans(
      tx,
      unfinished.map(({ scan }) => scan),
    );
    for (const table of unfinished) {
      const { scan } = table;
      if (!request.isAtStreamStart) table.inexactReason ??= 'the snapshot did not begin where the stream does';
      const estimate = estimates.get(scan) ?? null;
      table.estimatedRows = estimate?.rows ?? null;
      advice.push(...adviseOn(scan, estimate, settings.snapshotPolicy.streams));
      if (settings[ORDER_TIMESTAMP] && scan.order.length > 0) {
        maxTimestamps.set(table, await maxTimestamp(context, scan.table.topic));
      }
    }
    for (const sentence of advice) log.warn(sentence);
    const stages = stagesOf(scope, tables);
    const sources: RowSource[] = [];
    for (const stage of stages) sources.push(await openSource(scope, tx, stage, connections));
    const [first] = stages;
    const firstTables = new Set(first?.way === 'in turn' ? first.tables.slice(0, 1) : first?.tables);
    const scans = { connections, tables, sources, firstTables, maxTimestamps, advice };
    return new SnapshotReader({ scope, events, point: request.point, ...scans });
  } catch (error) {
    await Promise.all(connections.map((connection) => connection.close()));
    throw error;
  }
}
