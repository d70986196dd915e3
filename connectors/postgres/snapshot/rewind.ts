// Reads from the slot what has happened to the tables since an interrupted snapshot first saw them.

import pg from 'pg';
import { Condition } from '#src/support/waiting.js';
import { streamedOids } from '../capture/captured-table.js';
import type { Scope } from '../config/scope.js';
import { formatLsn, type Lsn, parseLsn } from '../protocol/lsn.js';
import {
  type Begin,
  type PgoutputMessage,
  parsePgoutput,
  type Relation,
  type RowChange,
} from '../protocol/pgoutput.js';
import { type Tuple, UNCHANGED_CELL } from '../protocol/tuple.js';
import { withConnection } from '../server/connection.js';
import { QueryRows } from '../server/query-rows.js';
import { type SnapshotCutoff, seenBy, shortXid, type TxidSnapshot } from '../server/txid-snapshot.js';
import type { TableProgress } from './progress.js';
import type { TableScan } from './scan.js';
import { type FormerRows, keyColumns, type NewKeys, type NewRows, type PgTextRow } from './scan-query.js';
import { cellText } from './sort-value.js';
import { awaitFlush } from './transaction.js';

const MAX_BYTES = 32 << 20;
/** What a string costs beyond its characters. */
const BYTES_PER_VALUE = 32;
/** Postgres collects all the changes, on disk, before it sends the first. */
const MAX_WAL_BYTES = 8n << 30n;

export interface ChangeWindow {
  /** What the first attempt saw. */
  readonly cutoff: SnapshotCutoff;
  readonly firstXid: bigint;
  /** An LSN after every commit that this attempt sees. */
  readonly until: Lsn;
}

/** The ways to rewind one table to how the first attempt saw it. Null marks a way that is not possible. */
export interface RewindOptions {
  /** A string says why the table's changes cannot be undone. */
  readonly formerRows: FormerRows | string | null;
  readonly newKeys: NewKeys | null;
  readonly newRows: NewRows | null;
}

const texts = (row: Tuple, cells: readonly number[]): PgTextRow => cells.map((cell) => cellText(row, cell));
const sizeOf = (row: PgTextRow): number =>
  row.reduce((sum, value) => sum + BYTES_PER_VALUE + (value?.length ?? 0), BYTES_PER_VALUE);

/** Where one relation's rows have the columns of the scan. A column that they lack is at -1. */
interface Cells {
  readonly scanned: readonly number[];
  readonly scannedKey: readonly number[];
  readonly key: readonly number[];
  readonly isKeyInIdentity: boolean;
}

/** Collects the first before-image of each key, which is the row as the snapshot first saw it. */
class FormerRowsCollector {
  bytes = 0;
  private readonly changedKeys = new Map<string, PgTextRow>();
  private readonly formerRows: PgTextRow[] = [];

  get outcome(): FormerRows {
    return { kind: 'former rows', changedKeys: [...this.changedKeys.values()], formerRows: this.formerRows };
  }

  /** Returns why the change cannot be undone, or null. */
  add({ kind, before, beforeIsWhole, after }: RowChange, { scanned, scannedKey }: Cells): string | null {
    if (scanned.includes(-1)) return 'some of its changes lack a column';
    const hasOldRow = beforeIsWhole && scanned.every((cell) => before?.start(cell) !== UNCHANGED_CELL);
    if (kind !== 'INSERT' && !hasOldRow) return 'some of its changes lack the old row';
    if (before && this.isFirstChange(texts(before, scannedKey))) {
      const row = texts(before, scanned);
      this.formerRows.push(row);
      this.bytes += sizeOf(row);
    }
    if (after) this.isFirstChange(texts(after, scannedKey));
    return null;
  }

  private isFirstChange(key: PgTextRow): boolean {
    const identity = key.join('\0');
    if (this.changedKeys.has(identity)) return false;
    this.changedKeys.set(identity, key);
    this.bytes += sizeOf(key);
    return true;
  }
}

class TableChanges {
  private former: FormerRowsCollector | string | null;
  private newKeys: Set<string> | null;
  private newKeyBytes = 0;
  /** Null once the table has had a change other than an insert. */
  private inserts: { count: number; readonly xids: Set<number> } | null = { count: 0, xids: new Set() };
  private readonly cells = new Map<number, Cells>();

  constructor(
    private readonly scan: TableScan,
    mayBeExact: boolean,
    private readonly firstXid: number,
  ) {
    this.former = mayBeExact ? new FormerRowsCollector() : null;
    this.newKeys = scan.table.key.length > 0 ? new Set() : null;
  }

  get bytes(): number {
    return this.newKeyBytes + (this.former instanceof FormerRowsCollector ? this.former.bytes : 0);
  }

  get outcome(): RewindOptions {
    const { former, newKeys, inserts, firstXid } = this;
    return {
      formerRows: former instanceof FormerRowsCollector ? former.outcome : former,
      newKeys: newKeys && { kind: 'new keys', keys: [...newKeys] },
      newRows: inserts && { kind: 'new rows', firstXid, xids: [...inserts.xids], count: inserts.count },
    };
  }

  /** Gives up the remaining way to rewind that takes the most memory. */
  freeMemory(): void {
    if (this.former instanceof FormerRowsCollector) {
      this.former = 'too many of its rows have changed to hold in memory';
    } else {
      this.newKeys = null;
      this.newKeyBytes = 0;
    }
  }

  describe({ oid, columns, identity }: Relation): void {
    const { table } = this.scan;
    const cellOf = (name: string): number => {
      const typeOid = table.columns.find((column) => column.name === name)?.type.oid;
      return columns.findIndex((column) => column.name === name && column.typeOid === typeOid);
    };
    const key = table.key.map(cellOf);
    this.cells.set(oid, {
      scanned: this.scan.columns.map(({ name }) => cellOf(name)),
      scannedKey: keyColumns(this.scan).map(({ name }) => cellOf(name)),
      key,
      isKeyInIdentity: identity === 'f' || key.every((cell) => columns[cell]?.inIdentity),
    });
  }

  /** `isVisible` tells whether this attempt sees the change. */
  change(change: RowChange, xid: number, isVisible: boolean): void {
    const { kind, before, after } = change;
    const cells = this.cells.get(change.oid) as Cells;
    if (before) after?.fillUnchanged(before);
    if (this.former instanceof FormerRowsCollector) this.former = this.former.add(change, cells) ?? this.former;
    if (!isVisible) return;
    if (kind !== 'INSERT') this.inserts = null;
    if (this.inserts) {
      this.inserts.count++;
      if (((xid - this.firstXid) | 0) < 0) this.inserts.xids.add(xid);
    }
    if (!this.newKeys || !after || cells.key.includes(-1)) return;
    const movesKey = before !== null && cells.isKeyInIdentity && !after.equalsIn(cells.key, before);
    if (kind !== 'INSERT' && !movesKey) return;
    const key = JSON.stringify(texts(after, cells.key));
    this.newKeys.add(key);
    this.newKeyBytes += BYTES_PER_VALUE + key.length;
  }
}

/** Hands the slot's messages to each table's `TableChanges`, within one memory limit. */
class SlotChanges {
  readonly byTable = new Map<TableProgress, TableChanges>();
  readonly byOid = new Map<number, TableChanges>();
  private readonly wasSeen: (transaction: Begin) => boolean;
  /** Null during a transaction that the first attempt saw. A slot that is older than the snapshot holds some. */
  private transaction: Begin | null = null;
  private bytes = 0;

  constructor(
    tables: readonly TableProgress[],
    { cutoff, firstXid }: ChangeWindow,
    private readonly visibility: TxidSnapshot,
  ) {
    for (const table of tables) {
      const changes = new TableChanges(table.scan, table.inexactReason === null, shortXid(firstXid));
      this.byTable.set(table, changes);
      for (const oid of streamedOids(table.scan.table)) this.byOid.set(oid, changes);
    }
    this.wasSeen = seenBy(cutoff);
  }

  handle(message: PgoutputMessage): void {
    if (message.kind === 'begin') this.transaction = this.wasSeen(message) ? null : message;
    else if (message.kind === 'relation') this.byOid.get(message.oid)?.describe(message);
    else if (this.transaction && 'after' in message) this.change(message, this.transaction.xid);
  }

  private change(change: RowChange, xid: number): void {
    const changes = this.byOid.get(change.oid) as TableChanges;
    this.account(changes, () => changes.change(change, xid, this.visibility.sees(xid)));
    while (this.bytes > MAX_BYTES) {
      const largest = [...this.byTable.values()].reduce((one, other) => (other.bytes > one.bytes ? other : one));
      this.account(largest, () => largest.freeMemory());
    }
  }

  private account(changes: TableChanges, work: () => void): void {
    this.bytes -= changes.bytes;
    work();
    this.bytes += changes.bytes;
  }
}

/** A message begins with its type, and one about a relation goes on with that relation's OID. */
const CHANGES = `
  SELECT data FROM pg_logical_slot_peek_binary_changes($1, $2, NULL, 'proto_version', '1', 'publication_names', $3)
  WHERE substr(data, 1, 1) = 'B' OR (substr(data, 1, 1) IN ('R', 'I', 'U', 'D')
    AND substr(data, 2, 4) IN (SELECT oidsend(oid) FROM unnest($4::oid[]) AS oid))`;

/** Peeks at the slot without consuming changes. The tables must not have been truncated or rewritten. */
export async function readRewindOptions(
  scope: Scope,
  tables: readonly TableProgress[],
  window: ChangeWindow,
  visibility: TxidSnapshot,
): Promise<Map<TableProgress, RewindOptions>> {
  const { settings, signal } = scope;
  if (tables.length === 0 || BigInt(window.until) - BigInt(parseLsn(window.cutoff.until)) > MAX_WAL_BYTES) {
    const formerRows = 'the slot holds too many changes to look through';
    return new Map(tables.map((table) => [table, { formerRows, newKeys: null, newRows: null }]));
  }
  const slotChanges = new SlotChanges(tables, window, visibility);
  const publication = pg.escapeIdentifier(settings['publication.name']);
  const values = [settings['slot.name'], formatLsn(window.until), publication, [...slotChanges.byOid.keys()]];
  await withConnection(scope, 'sql', async (connection) => {
    await awaitFlush(connection, window.until, signal);
    await connection.query('begin a transaction', 'BEGIN');
    const changed = new Condition();
    const query = { text: CHANGES, values };
    const rows = new QueryRows(connection, 'read the changes since the snapshot began', query, changed);
    try {
      while (!rows.isDrained()) {
        for (let row = rows.next(); row; row = rows.next()) {
          const message = Buffer.from(row.bytes.toString('latin1', row.start(0) + '\\x'.length, row.end(0)), 'hex');
          slotChanges.handle(parsePgoutput(message, 0, message.length));
        }
        await changed.until(() => rows.isDrained() || rows.hasRow, signal);
      }
    } finally {
      rows.abandon();
    }
  });
  return new Map([...slotChanges.byTable].map(([table, changes]) => [table, changes.outcome]));
}
