import type { SourceTaskContext } from 'penstock/api';
import { ORDER_MERGE, ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import type { EventContext } from '../events/event-context.js';
import type { SnapshotPoint } from '../position/stored-offset.js';
import type { Scope } from '../scope.js';
import { readCapturedTables } from '../server/catalog.js';
import type { Connection, Queryable } from '../server/connection.js';
import { adviseOn, estimateScan } from './advice.js';
import { planSnapshot, type TableChoice, throwProblems } from './plan.js';
import { TableProgress } from './progress.js';
import { type Interruption, resumeTables } from './resume.js';
import type { RowSource } from './row-source.js';
import { describeScan } from './scan.js';
import { SnapshotReader } from './snapshot-reader.js';
import { latestStamp, stampAdvice, stampProblems } from './stamps.js';
import { readOperatorSchemas, readTableFacts, type TableFacts } from './table-facts.js';
import { TableMerge } from './table-merge.js';
import { TableQueue } from './table-queue.js';
import { holdTables, shareView } from './view.js';

export interface TaskParts {
  readonly scope: Scope;
  readonly events: EventContext;
  /** Outside any transaction. */
  readonly db: Queryable;
  readonly context: Pick<SourceTaskContext, 'topicConfig' | 'exactlyOnce'>;
}

export interface SnapshotRequest {
  readonly point: SnapshotPoint;
  /** Whether the view holds exactly the transactions before `point`, where streaming starts. */
  readonly isTied: boolean;
  readonly interruption?: Interruption;
  /** Without it, the tables that the settings name. */
  readonly choice?: TableChoice;
}

/** Plans for the tables as the view has them, and locks them. */
async function planTables(
  { scope, db, context }: TaskParts,
  view: Connection,
  choice?: TableChoice,
): Promise<TableProgress[]> {
  const { settings } = scope;
  const plan = await planSnapshot(db, scope, await readCapturedTables(view, settings), choice);
  throwProblems(plan.problems);
  // The first snapshot has had this check, before its slot was made.
  if (choice) throwProblems(await stampProblems(db, scope, context, plan.tables));
  const tables = plan.tables.map(({ table }) => table);
  await holdTables(view, scope, tables);
  const facts = await readTableFacts(view, settings, tables);
  const conditions = {
    settings,
    operatorSchemas: await readOperatorSchemas(view),
    exactlyOnce: context.exactlyOnce,
  };
  return plan.tables.map(
    (planned) => new TableProgress(describeScan(conditions, planned, facts.get(planned.table.oid) as TableFacts)),
  );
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
async function openSource(scope: Scope, view: Connection, stage: Stage, connections: Connection[]): Promise<RowSource> {
  const tables = stage.tables.filter((table) => !table.isFinished);
  if (stage.way === 'merged' && tables.length > 1) return new TableMerge(scope, view, tables);
  if (stage.way !== 'in parallel') return new TableQueue(scope, [view], tables);
  const locked = tables.map(({ scan }) => scan.table);
  while (connections.length < Math.min(scope.settings['snapshot.max.threads'], tables.length)) {
    connections.push(await shareView(view, scope, locked));
  }
  return new TableQueue(scope, connections, tables);
}

/** `view` must have been through `beginView`. It is closed with the reader, or if this fails. */
export async function openSnapshot(
  task: TaskParts,
  view: Connection,
  request: SnapshotRequest,
): Promise<SnapshotReader> {
  const { scope, events, context } = task;
  const { settings, log } = scope;
  const connections = [view];
  try {
    const tables = await planTables(task, view, request.choice);
    if (request.interruption) await resumeTables(view, scope, tables, request.interruption);
    const advice = stampAdvice(settings);
    const latestStamps = new Map<TableProgress, number>();
    for (const table of tables.filter(({ isFinished }) => !isFinished)) {
      const { scan } = table;
      if (!request.isTied) table.inexactReason ??= 'the snapshot did not begin where the stream does';
      const estimate = await estimateScan(view, scan);
      table.estimatedRows = estimate?.rows ?? null;
      advice.push(...adviseOn(scan, estimate, settings.snapshotPolicy.streams));
      if (settings[ORDER_TIMESTAMP] && scan.order.length > 0) {
        latestStamps.set(table, await latestStamp(settings, context, scan.table));
      }
    }
    for (const sentence of advice) log.warn(sentence);
    const stages = stagesOf(scope, tables);
    const sources: RowSource[] = [];
    for (const stage of stages) sources.push(await openSource(scope, view, stage, connections));
    const [first] = stages;
    const leaders = new Set(first?.way === 'in turn' ? first.tables.slice(0, 1) : first?.tables);
    const { point } = request;
    return new SnapshotReader({ scope, events, point, connections, tables, sources, leaders, latestStamps, advice });
  } catch (error) {
    await Promise.all(connections.map((connection) => connection.close()));
    throw error;
  }
}
