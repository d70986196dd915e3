import { Condition } from 'penstock/api';
import pg from 'pg';
import { formatLsn, type Lsn } from '../protocol/lsn.js';
import { type PgoutputMessage, parsePgoutput, type Relation, type RowChange } from '../protocol/pgoutput.js';
import { type Tuple, UNCHANGED_CELL } from '../protocol/tuple.js';
import type { Scope } from '../scope.js';
import { withConnection } from '../server/connection.js';
import { QueryRows } from './query-rows.js';
import type { TableScan } from './scan.js';
import { keyColumns, type Rewind, type TextRow } from './scan-query.js';
import { cellText } from './sort-value.js';
import { awaitFlush } from './view.js';

const MOST_BYTES = 32 << 20;
/** What a string costs beyond its characters. */
const BYTES_PER_VALUE = 32;
/** Postgres collects them all, on disk, before it sends the first. */
const MOST_MESSAGES = 2_000_000;

/** Collects the first before-image of each key of one table, which is the row as the snapshot first saw it. */
class TableHistory {
  /** Why its changes cannot be undone. */
  fault: string | null = null;
  bytes = 0;
  private changedKeys = new Map<string, TextRow>();
  private formerRows: TextRow[] = [];
  private cells: number[] = [];
  private keyCells: number[] = [];

  constructor(private readonly scan: TableScan) {}

  get outcome(): Rewind | string {
    return this.fault ?? { changedKeys: [...this.changedKeys.values()], formerRows: this.formerRows };
  }

  giveUp(fault: string): void {
    this.fault ??= fault;
    this.bytes = 0;
    this.changedKeys = new Map();
    this.formerRows = [];
  }

  describe({ columns }: Relation): void {
    const cellOf = ({ name }: { name: string }): number => {
      const typeOid = this.scan.table.columns.find((column) => column.name === name)?.type.oid;
      return columns.findIndex((column) => column.name === name && column.typeOid === typeOid);
    };
    this.cells = this.scan.columns.map(cellOf);
    this.keyCells = keyColumns(this.scan).map(cellOf);
  }

  change({ kind, before, beforeIsWhole, after }: RowChange): void {
    if (this.fault !== null) return;
    if (this.cells.includes(-1)) {
      this.giveUp('some of its changes lack a column');
    } else if (
      kind !== 'INSERT' &&
      !(beforeIsWhole && this.cells.every((cell) => before?.start(cell) !== UNCHANGED_CELL))
    ) {
      this.giveUp('some of its changes lack the old row');
    } else {
      if (before && this.isFirstChange(before)) this.formerRows.push(this.keep(texts(before, this.cells)));
      if (before) after?.fillUnchanged(before);
      if (after) this.isFirstChange(after);
    }
  }

  private isFirstChange(row: Tuple): boolean {
    const key = texts(row, this.keyCells);
    const identity = key.join('\0');
    if (this.changedKeys.has(identity)) return false;
    this.changedKeys.set(identity, this.keep(key));
    return true;
  }

  private keep(row: TextRow): TextRow {
    this.bytes += row.reduce((sum, value) => sum + BYTES_PER_VALUE + (value?.length ?? 0), BYTES_PER_VALUE);
    return row;
  }
}

const texts = (row: Tuple, cells: readonly number[]): TextRow => cells.map((cell) => cellText(row, cell));

/** Hands the slot's messages to the tables' histories, within one budget. */
class Histories {
  readonly byOid: ReadonlyMap<number, TableHistory>;
  private isAfterStart = false;
  private bytes = 0;

  constructor(
    scans: readonly TableScan[],
    private readonly start: Lsn,
  ) {
    this.byOid = new Map(scans.map((scan) => [scan.table.oid, new TableHistory(scan)]));
  }

  handle(message: PgoutputMessage): void {
    // A slot that is older than the snapshot also holds transactions that the snapshot saw.
    if (message.kind === 'begin') this.isAfterStart = message.commitLsn >= this.start;
    else if (message.kind === 'relation') this.byOid.get(message.oid)?.describe(message);
    else if (this.isAfterStart && 'after' in message) this.change(message);
  }

  private change(change: RowChange): void {
    const history = this.byOid.get(change.oid);
    if (!history) return;
    const before = history.bytes;
    history.change(change);
    this.bytes += history.bytes - before;
    while (this.bytes > MOST_BYTES) {
      const largest = [...this.byOid.values()].reduce((one, other) => (other.bytes > one.bytes ? other : one));
      this.bytes -= largest.bytes;
      largest.giveUp('too many of its rows have changed to hold in memory');
    }
  }
}

/**
 * Reads the changes from `start` to `end` without taking them from the slot. Gives, by OID, what undoes them or the
 * reason why nothing does. The tables must not have been truncated or rewritten.
 */
export async function readRewinds(
  scope: Scope,
  scans: readonly TableScan[],
  start: Lsn,
  end: Lsn,
): Promise<Map<number, Rewind | string>> {
  const { settings, signal } = scope;
  const histories = new Histories(scans, start);
  const query = {
    text: `SELECT data FROM pg_logical_slot_peek_binary_changes($1, $2, $3, 'proto_version', '1', 'publication_names', $4)`,
    values: [settings['slot.name'], formatLsn(end), MOST_MESSAGES, pg.escapeIdentifier(settings['publication.name'])],
  };
  let count = 0;
  await withConnection(scope, 'sql', async (connection) => {
    await awaitFlush(connection, end, signal);
    const changed = new Condition();
    const rows = new QueryRows(connection, 'read the changes since the snapshot began', query, changed);
    try {
      while (!rows.isDrained()) {
        for (let row = rows.next(); row; row = rows.next(), count++) {
          const message = Buffer.from(row.bytes.toString('latin1', row.start(0) + '\\x'.length, row.end(0)), 'hex');
          histories.handle(parsePgoutput(message, 0, message.length));
        }
        await changed.until(() => rows.isDrained() || rows.hasRow, signal);
      }
    } finally {
      rows.abandon();
    }
  });
  const tooMany = count >= MOST_MESSAGES ? 'the slot holds too many changes to look through' : null;
  return new Map([...histories.byOid].map(([oid, history]) => [oid, tooMany ?? history.outcome]));
}
