import { messageOf, RetriableError } from 'penstock/api';
import type { Lsn } from '../protocol/lsn.js';
import type { Scope } from '../scope.js';
import type { Connection } from '../server/connection.js';
import { sqlState } from '../server/failures.js';
import type { StoredProgress, StoredTable, TableProgress } from './progress.js';
import { readRewinds } from './rewind.js';
import { type Query, rewindTrial } from './scan-query.js';

/** An earlier attempt at a snapshot, and the stretch of WAL between its first view and this attempt's. */
export interface Interruption {
  readonly progress: StoredProgress;
  readonly from: Lsn;
  readonly until: Lsn;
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

const isRefusal = (error: unknown): boolean => sqlState(error) !== undefined && !(error instanceof RetriableError);

/** The server's objection to a query, or null. It leaves the view usable. */
async function objection(view: Connection, doing: string, { text, values }: Query): Promise<string | null> {
  await view.query(doing, 'SAVEPOINT trial');
  try {
    await view.query(doing, text, values);
    await view.query(doing, 'RELEASE trial');
    return null;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    await view.query(doing, 'ROLLBACK TO trial; RELEASE trial');
    return messageOf(error).replace(/\.$/, '');
  }
}

async function rewindTables(
  view: Connection,
  scope: Scope,
  tables: readonly TableProgress[],
  gap: Interruption,
): Promise<void> {
  const scans = tables.map(({ scan }) => scan);
  const rewinds = await readRewinds(scope, scans, gap.from, gap.until).catch((error: unknown) => {
    if (!isRefusal(error)) throw error;
    return new Map(scans.map(({ table }) => [table.oid, messageOf(error).replace(/\.$/, '')]));
  });
  for (const table of tables) {
    const rewind = rewinds.get(table.scan.table.oid);
    if (typeof rewind === 'string') weaken(table, rewind);
    if (typeof rewind !== 'object' || rewind.changedKeys.length === 0) continue;
    const fault = await objection(view, 'read its former rows', rewindTrial(table.scan, rewind));
    if (fault === null) table.rewind = rewind;
    else weaken(table, fault);
  }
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

/** Sets each table to go on where the earlier attempt stopped, with the strongest promise that it can keep. */
export async function resumeTables(
  view: Connection,
  scope: Scope,
  tables: readonly TableProgress[],
  interruption: Interruption,
): Promise<void> {
  for (const table of tables) pickUp(table, interruption.progress.get(table.scan.table.oid));
  const unfinished = tables.filter((table) => !table.isFinished);
  const exact = unfinished.filter((table) => table.inexactReason === null);
  if (exact.length > 0) await rewindTables(view, scope, exact, interruption);
  for (const table of unfinished) {
    if (table.startsAfter || table.rewind) {
      const { text, values } = table.query();
      const fault = await objection(view, 'plan the rest of its scan', { text: `EXPLAIN ${text}`, values });
      if (fault !== null) (table.startsAfter ? restart : weaken)(table, fault);
    }
    table.resumed ??= table.inexactReason === null ? 'exact' : 'convergent';
    announce(scope, table);
  }
}
