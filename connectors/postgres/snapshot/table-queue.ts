import { Condition } from '#src/support/waiting.js';
import type { Scope } from '../config/scope.js';
import type { Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import type { TableProgress } from './progress.js';
import type { OpenTable, RowSource } from './snapshot-reader.js';
import { TableCursor } from './table-cursor.js';

/** Reads tables in the order given, as many at once as it has connections. */
export class TableQueue implements RowSource {
  private readonly changed = new Condition();
  private readonly waiting: TableProgress[];
  private readonly cursors = new Map<Connection, TableCursor>();
  private current: TableCursor | null = null;

  constructor(
    private readonly scope: Scope,
    private readonly connections: readonly Connection[],
    tables: readonly TableProgress[],
  ) {
    this.waiting = [...tables];
  }

  get table(): OpenTable {
    return this.current as TableCursor;
  }

  async ready(): Promise<boolean> {
    for (;;) {
      await this.startIdleConnections();
      if (this.cursors.size === 0) return false;
      const open = [...this.cursors];
      const isReady = ([, cursor]: [Connection, TableCursor]): boolean => cursor.hasRow() || cursor.isDrained;
      await this.changed.until(() => open.some(isReady), this.scope.signal);
      const turn = open.find(([, cursor]) => cursor.hasRow());
      if (!turn) continue;
      // To the back of the line, so that a quick table does not starve the others.
      this.cursors.delete(turn[0]);
      this.cursors.set(...turn);
      this.current = turn[1];
      return true;
    }
  }

  next(): Tuple | null {
    return this.current?.hasRow() ? this.current.next() : null;
  }

  abandon(): void {
    for (const cursor of this.cursors.values()) cursor.abandon();
  }

  private async startIdleConnections(): Promise<void> {
    for (const connection of this.connections) {
      if (this.cursors.get(connection)?.isDrained === false) continue;
      this.cursors.delete(connection);
      const progress = this.waiting.shift();
      if (!progress) continue;
      this.scope.log.info(`Reading ${progress.scan.name}`);
      this.cursors.set(connection, await TableCursor.open(connection, progress, this.changed));
    }
  }
}
