import { isRetriable } from '#src/support/error-codes.js';
import { sqlState } from '../../postgres-client/failures.js';
import type { TaskParts } from '../capture/capture.js';
import { fillsOldRows } from '../capture/column-changes.js';
import type { Scope } from '../config/scope.js';
import { mapTable } from '../events/table-mapping.js';
import type { Connection } from '../server/connection.js';
import type { SqlQuery } from '../server/query-rows.js';
import { TxidSnapshot } from '../server/txid-snapshot.js';
import type { PlannedTable } from './plan.js';
import type { StoredProgress, StoredTable, TableProgress } from './progress.js';
import { type ChangeWindow, type RewindOptions, readRewindOptions } from './rewind.js';
import { shapeOf, type TableStorage } from './scan.js';
import { newRowCount, rewindTrial } from './scan-query.js';

/** An earlier attempt at a snapshot, and the changes between its first transaction and this attempt's. */
export interface InterruptedSnapshot extends ChangeWindow {
  readonly progress: StoredProgress;
  /** Whether the attempt may have sent rows beyond its progress, as after a crash without exactly-once. */
  readonly repeatsRows: boolean;
}

const MAX_ADDED_COLUMNS = 100;

/** The table without the columns that were added since the first attempt, so that its scan can resume exactly. */
export function withoutAddedColumns(
  { scope, capture }: TaskParts,
  planned: PlannedTable,
  storage: TableStorage,
  { progress }: InterruptedSnapshot,
): PlannedTable {
  const { columns, oid } = planned.table;
  const stored = progress.get(oid);
  if (!stored || stored.isFinished) return planned;
  for (let count = columns.length; count > Math.max(0, columns.length - MAX_ADDED_COLUMNS); count--) {
    const table = { ...planned.table, columns: columns.slice(0, count) };
    if (shapeOf(table, storage, capture.catalog.publication) !== stored.shape) continue;
    const added = columns.slice(count);
    const isNeeded = ({ name }: { name: string }): boolean =>
      table.recordKey.includes(name) || planned.order.some((column) => column.name === name);
    if (added.length === 0 || added.some(isNeeded)) break;
    if (added.some((column) => !column.isExcluded && fillsOldRows(table, column))) {
      capture.resend(planned.table, 'rows', 'a column has been added with a value');
    }
    return { ...planned, table, mapping: mapTable(scope, table) };
  }
  return planned;
}

function markInexact(table: TableProgress, reason: string): void {
  table.inexactReason ??= reason;
  table.rewind = null;
}

function restart(table: TableProgress, reason: string): void {
  table.inexactReason = reason;
  table.resumed = 'restarted';
  table.startsAfter = null;
  table.rewind = null;
  table.rows = 0;
}

function applyStoredProgress(table: TableProgress, stored: StoredTable | undefined): void {
  const { scan } = table;
  if (!stored) {
    markInexact(table, 'it was added after the snapshot began');
    return;
  }
  table.rows = stored.rows;
  if (stored.isFinished) {
    table.resumed = 'skipped';
    table.finish();
    return;
  }
  const change = stored.shape === scan.shape ? null : 'it was altered, truncated, rewritten or republished meanwhile';
  if (change) markInexact(table, change);
  if (!stored.isExact) markInexact(table, 'the earlier attempt could not promise it');
  if (stored.rows === 0) return;
  const { position } = stored;
  const obstacle = scan.restartReason ?? change;
  if (obstacle !== null || !position) restart(table, obstacle ?? 'the earlier attempt stored no position');
  else if (position.method !== scan.method || position.after.length !== scan.terms.length)
    restart(table, 'its order or its captured columns have changed');
  else table.startsAfter = position.after;
}

const isPermanentSqlError = (error: unknown): boolean => sqlState(error) !== undefined && !isRetriable(error);

/** Runs a query in a savepoint. Returns null, or why it failed, without Postgres's text, which may quote a value. */
async function tryQuery(tx: Connection, doing: string, { text, values }: SqlQuery): Promise<string | null> {
  await tx.query(doing, 'SAVEPOINT trial');
  try {
    await tx.query(doing, text, values);
    await tx.query(doing, 'RELEASE trial');
    return null;
  } catch (error) {
    if (!isPermanentSqlError(error)) throw error;
    await tx.query(doing, 'ROLLBACK TO trial; RELEASE trial');
    return `Postgres failed to ${doing} (SQLSTATE ${sqlState(error)})`;
  }
}

async function rewindByKey(
  tx: Connection,
  table: TableProgress,
  { formerRows, newKeys }: RewindOptions,
): Promise<void> {
  if (typeof formerRows === 'string') markInexact(table, formerRows);
  else if (formerRows?.changedKeys.length) {
    const fault = await tryQuery(tx, 'read its former rows', rewindTrial(table.scan, formerRows));
    if (fault === null) table.rewind = formerRows;
    else markInexact(table, fault);
  }
  if (newKeys?.keys.length) table.rewind ??= newKeys;
}

/** Whether a table without a key can resume with no repeated or missing row, which no later change would correct. */
async function rewindWithoutKey(
  tx: Connection,
  table: TableProgress,
  options: RewindOptions | undefined,
): Promise<boolean> {
  const newRows = options?.newRows;
  if (!newRows || table.resumed === 'restarted') return false;
  if (newRows.count === 0) return true;
  if (!table.scan.table.isReadable) return false;
  // A subtransaction's rows may not be told from old ones, which the count would show.
  const { text, values } = newRowCount(table.scan, newRows);
  const [found] = await tx.query<{ count: number }>(`count the new rows of ${table.scan.name}`, text, values);
  if (found?.count !== newRows.count) return false;
  table.rewind = newRows;
  return true;
}

function logResume({ log }: Scope, table: TableProgress): void {
  const { scan, rows, inexactReason, resumed } = table;
  const start = rows > 0 ? `The snapshot of ${scan.name} goes on after ${rows} rows` : `${scan.name} is yet to be read`;
  if (resumed === 'restarted') {
    log.warn(`The snapshot of ${scan.name} starts again, and repeats rows, because ${inexactReason}.`);
  } else if (resumed === 'exact') {
    log.info(`${start}, as the table was when the snapshot began.`);
  } else {
    log.warn(
      `${start}, as the table is now, because ${inexactReason}. Rows that changed meanwhile may be repeated or ` +
        'left out, and the changes that follow the snapshot put them right.',
    );
  }
}

/**
 * Sets each table to go on where the earlier attempt stopped, exactly if that is possible. A table whose
 * topic would come out wrong is left out, to be sent again after a truncate.
 */
export async function resumeTables(
  tx: Connection,
  { scope, capture }: TaskParts,
  tables: readonly TableProgress[],
  interruption: InterruptedSnapshot,
): Promise<TableProgress[]> {
  const storedOf = ({ scan }: TableProgress): StoredTable | undefined => interruption.progress.get(scan.table.oid);
  for (const table of tables) applyStoredProgress(table, storedOf(table));
  const unfinished = tables.filter((table) => !table.isFinished);
  const unaltered = unfinished.filter(
    (table) => table.scan.isFullyStreamed && storedOf(table)?.shape === table.scan.shape,
  );
  const visible = await TxidSnapshot.read(tx);
  const optionsByTable = await readRewindOptions(scope, unaltered, interruption, visible).catch((error: unknown) => {
    if (!isPermanentSqlError(error)) throw error;
    for (const table of unaltered)
      markInexact(table, `the slot's changes cannot be read (SQLSTATE ${sqlState(error)})`);
    return new Map<TableProgress, RewindOptions>();
  });
  const leftOut = new Set<TableProgress>();
  for (const table of unfinished) {
    const captured = table.scan.table;
    const options = optionsByTable.get(table);
    if (options && captured.key.length > 0) await rewindByKey(tx, table, options);
    if (table.startsAfter || table.rewind) {
      const { text, values } = table.query();
      const fault = await tryQuery(tx, 'plan the rest of its scan', { text: `EXPLAIN ${text}`, values });
      if (fault !== null) (table.startsAfter ? restart : markInexact)(table, fault);
    }
    const isSound =
      captured.recordKey.length > 0
        ? table.resumed !== 'restarted' || !capture.stateOf(captured)?.resend
        : !interruption.repeatsRows && (await rewindWithoutKey(tx, table, options));
    if (!isSound && capture.resend(captured, 'truncate', 'its snapshot cannot go on where it stopped')) {
      leftOut.add(table);
      continue;
    }
    table.resumed ??= table.inexactReason === null ? 'exact' : 'convergent';
    logResume(scope, table);
  }
  return tables.filter((table) => !leftOut.has(table));
}
