import type { TaskParts } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import type { Scope } from '../config/scope.js';
import { throwProblems } from '../config/settings.js';
import { ORDER_MERGE, ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import type { SnapshotPoint } from '../position/stored-offset.js';
import type { Connection } from '../server/connection.js';
import { adviseOn, estimateScan } from './advice.js';
import { type PlannedTable, planSnapshot, type Selections } from './plan.js';
import { TableProgress } from './progress.js';
import { asFirstSeen, type InterruptedSnapshot, resumeTables } from './resume.js';
import { describeScan } from './scan.js';
import { type RowSource, SnapshotReader } from './snapshot-reader.js';
import { TableMerge } from './table-merge.js';
import { TableQueue } from './table-queue.js';
import { readTableStorage, type TableStorage } from './table-storage.js';
import { maxTimestamp, timestampAdvice, timestampProblems } from './timestamps.js';
import { lockTables, shareSnapshot, withBounds } from './transaction.js';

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
    const toRead = interruption ? asFirstSeen(parts, planned, storage, interruption) : planned;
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
    for (const table of tables.filter(({ isFinished }) => !isFinished)) {
      const { scan } = table;
      if (!request.isAtStreamStart) table.inexactReason ??= 'the snapshot did not begin where the stream does';
      const estimate = await estimateScan(tx, scan);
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
