import { isRetriable } from '#src/support/error-codes.js';
import { sqlState } from '../../postgres-client/failures.js';
import type { TaskParts } from '../capture/capture.js';
import { fillsOldRows } from '../capture/column-changes.js';
import type { Scope } from '../config/scope.js';
import { mapTable } from '../events/table-mapping.js';
import type { Connection } from '../server/connection.js';
import type { Query } from '../server/query-rows.js';
import { Visibility } from '../server/txid-snapshot.js';
import type { PlannedTable } from './plan.js';
import type { StoredProgress, StoredTable, TableProgress } from './progress.js';
import { type ChangeWindow, type History, readHistories } from './rewind.js';
import { shapeOf } from './scan.js';
import { newRowCount, rewindTrial } from './scan-query.js';
import type { TableFacts } from './table-facts.js';

/** An earlier attempt at a snapshot, and the changes between its first view and this attempt's. */
export interface Interruption extends ChangeWindow {
  readonly progress: StoredProgress;
}

const MAX_ADDED_COLUMNS = 100;

/** Without the columns that have been added since, so that the table goes on as if nothing had interrupted it. */
export function asFirstSeen(
  { scope, capture }: TaskParts,
  planned: PlannedTable,
  facts: TableFacts,
  { progress }: Interruption,
): PlannedTable {
  const { columns, oid } = planned.table;
  const stored = progress.get(oid);
  if (!stored || stored.isFinished) return planned;
  for (let count = columns.length; count > Math.max(0, columns.length - MAX_ADDED_COLUMNS); count--) {
    const table = { ...planned.table, columns: columns.slice(0, count) };
    if (shapeOf(table, facts, capture.catalog.publication) !== stored.shape) continue;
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

function weaken(table: TableProgress, reason: string): void {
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

function pickUp(table: TableProgress, stored: StoredTable | undefined): void {
  const { scan } = table;
  if (!stored) {
    weaken(table, 'it was added after the snapshot began');
    return;
  }
  table.rows = stored.rows;
  if (stored.isFinished) {
    table.resumed = 'skipped';
    table.finish();
    return;
  }
  const change = stored.shape === scan.shape ? null : 'it was altered, truncated, rewritten or republished meanwhile';
  if (change) weaken(table, change);
  if (!stored.isExact) weaken(table, 'the earlier attempt could not promise it');
  if (stored.rows === 0) return;
  const { position } = stored;
  const obstacle = scan.restartReason ?? change;
  if (obstacle !== null || !position) restart(table, obstacle ?? 'the earlier attempt stored no position');
  else if (position.method !== scan.method || position.after.length !== scan.terms.length)
    restart(table, 'its order or its captured columns have changed');
  else table.startsAfter = position.after;
}

const isRefusal = (error: unknown): boolean => sqlState(error) !== undefined && !isRetriable(error);

/** The server's objection to a query, or null. It leaves the view usable, and out the server's text, which may quote a value. */
async function objection(view: Connection, doing: string, { text, values }: Query): Promise<string | null> {
  await view.query(doing, 'SAVEPOINT trial');
  try {
    await view.query(doing, text, values);
    await view.query(doing, 'RELEASE trial');
    return null;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    await view.query(doing, 'ROLLBACK TO trial; RELEASE trial');
    return `Postgres failed to ${doing} (SQLSTATE ${sqlState(error)})`;
  }
}

async function rewindByKey(view: Connection, table: TableProgress, { formerRows, newKeys }: History): Promise<void> {
  if (typeof formerRows === 'string') weaken(table, formerRows);
  else if (formerRows?.changedKeys.length) {
    const fault = await objection(view, 'read its former rows', rewindTrial(table.scan, formerRows));
    if (fault === null) table.rewind = formerRows;
    else weaken(table, fault);
  }
  if (newKeys?.keys.length) table.rewind ??= newKeys;
}

/** Without a key, no later change puts a repeated or missing row right. True if there will be none. */
async function rewindWithoutKey(
  view: Connection,
  table: TableProgress,
  history: History | undefined,
): Promise<boolean> {
  const newRows = history?.newRows;
  if (!newRows || table.resumed === 'restarted') return false;
  if (newRows.count === 0) return true;
  if (!table.scan.table.isReadable) return false;
  // A subtransaction's rows may not be told from old ones, which the count would show.
  const { text, values } = newRowCount(table.scan, newRows);
  const [found] = await view.query<{ count: number }>(`count the new rows of ${table.scan.name}`, text, values);
  if (found?.count !== newRows.count) return false;
  table.rewind = newRows;
  return true;
}

function announce({ log }: Scope, table: TableProgress): void {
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
 * Sets each table to go on where the earlier attempt stopped, with the strongest promise that it can keep. A table whose
 * topic would come out wrong is left out, to be sent again after a truncate.
 */
export async function resumeTables(
  view: Connection,
  { scope, capture }: TaskParts,
  tables: readonly TableProgress[],
  interruption: Interruption,
): Promise<TableProgress[]> {
  const storedOf = ({ scan }: TableProgress): StoredTable | undefined => interruption.progress.get(scan.table.oid);
  for (const table of tables) pickUp(table, storedOf(table));
  const unfinished = tables.filter((table) => !table.isFinished);
  const unaltered = unfinished.filter(
    (table) => table.scan.isFullyStreamed && storedOf(table)?.shape === table.scan.shape,
  );
  const histories = await readHistories(scope, unaltered, interruption, await Visibility.read(view)).catch(
    (error: unknown) => {
      if (!isRefusal(error)) throw error;
      for (const table of unaltered) weaken(table, `the slot's changes cannot be read (SQLSTATE ${sqlState(error)})`);
      return new Map<TableProgress, History>();
    },
  );
  const leftOut = new Set<TableProgress>();
  for (const table of unfinished) {
    const captured = table.scan.table;
    const history = histories.get(table);
    if (history && captured.key.length > 0) await rewindByKey(view, table, history);
    if (table.startsAfter || table.rewind) {
      const { text, values } = table.query();
      const fault = await objection(view, 'plan the rest of its scan', { text: `EXPLAIN ${text}`, values });
      if (fault !== null) (table.startsAfter ? restart : weaken)(table, fault);
    }
    const isSound =
      captured.recordKey.length > 0
        ? table.resumed !== 'restarted' || !capture.stateOf(captured)?.resend
        : await rewindWithoutKey(view, table, history);
    if (!isSound && capture.resend(captured, 'truncate', 'its snapshot cannot go on where it stopped')) {
      leftOut.add(table);
      continue;
    }
    table.resumed ??= table.inexactReason === null ? 'exact' : 'convergent';
    announce(scope, table);
  }
  return tables.filter((table) => !leftOut.has(table));
}
