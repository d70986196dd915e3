import { messageOf } from 'penstock/api';
import pg from 'pg';
import { isRetriable } from '#src/support/error-codes.js';
import { isSignalTable, passes, qualifiedName } from '../config/filters.js';
import type { ReselectRule } from '../config/reselect-settings.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';
import type { TableMapping } from '../events/table-mapping.js';
import type { RowChange } from '../protocol/pgoutput.js';
import { NULL_CELL, Tuple, type TupleCell, UNCHANGED_CELL } from '../protocol/tuple.js';
import { sqlName } from '../server/catalog.js';
import type { LazyConnection } from '../server/connection.js';
import type { RelationShape } from './relation-shape.js';

/** One reselect post-processor on one table: reads the values that a change lacks from the row as it is now. */
export class Reselector {
  private readonly names: readonly string[];
  private readonly cells: readonly number[];
  private readonly keyCells: readonly number[];

  constructor(
    private readonly scope: Scope,
    private readonly rule: ReselectRule,
    private readonly table: RelationShape,
    mapping: TableMapping,
  ) {
    const names = table.cells.map((column) => column.name);
    const eventKey = mapping.key.map(({ column }) => column.name);
    const key = rule['reselect.use.event.key'] || table.key.length === 0 ? eventKey : table.key;
    const [include, exclude] = [rule['reselect.columns.include.list'], rule['reselect.columns.exclude.list']];
    this.names = names;
    this.keyCells = key.map((name) => names.indexOf(name));
    const applies = key.length > 0 && !this.keyCells.includes(-1) && !isSignalTable(scope.settings, table);
    this.cells = mapping.value
      .filter(({ column }) => applies && passes(`${qualifiedName(table)}:${column.name}`, include, exclude))
      .map(({ column }) => names.indexOf(column.name));
  }

  wants({ before, after }: RowChange): boolean {
    if (!after) return false;
    if (before) after.fillUnchanged(before);
    for (const cell of this.cells) if (this.lacks(after, cell)) return true;
    return false;
  }

  async complete(db: LazyConnection, change: RowChange): Promise<RowChange> {
    const { after } = change;
    if (!after || !this.wants(change)) return change;
    const wanted = this.cells.filter((cell) => this.lacks(after, cell));
    const found = await this.select(db, after, wanted);
    if (!found) return change;
    const cells = after.cells();
    for (const [index, cell] of wanted.entries()) cells[cell] = found[index] ?? null;
    return { ...change, after: Tuple.of(cells) };
  }

  private lacks(row: Tuple, cell: number): boolean {
    const start = row.start(cell);
    if (start === UNCHANGED_CELL) return this.rule['reselect.unavailable.values'];
    return start === NULL_CELL && this.rule['reselect.null.values'];
  }

  private async select(db: LazyConnection, row: Tuple, wanted: readonly number[]): Promise<TupleCell[] | undefined> {
    const table = qualifiedName(this.table);
    const column = (cell: number): string => pg.escapeIdentifier(this.names[cell] ?? '');
    const match = this.keyCells.map((cell, index) => `${column(cell)} = $${index + 1}`).join(' AND ');
    const sql = `SELECT ${wanted.map(column).join(', ')} FROM ${sqlName(this.table)} WHERE ${match} LIMIT 2`;
    const key = this.keyCells.map((cell) => row.text(cell));
    const rows: TupleCell[][] = [];
    let fault: string;
    try {
      await db.use((connection) => connection.eachRow(`reselect from ${table}`, sql, key, (cells) => rows.push(cells)));
      if (rows.length === 1) return rows[0];
      fault = `A changed row of ${table} cannot be reselected: ${rows.length > 0 ? 'its key is not unique' : 'it is gone'}.`;
    } catch (error) {
      if (isRetriable(error) || this.scope.signal.aborted) throw error;
      fault = messageOf(error);
    }
    if (this.rule['reselect.error.handling.mode'] === 'fail') {
      throw postgresError(
        'RESELECT_FAILED',
        `${fault} Set reselect.error.handling.mode=warn to send the change as it came.`,
      );
    }
    this.scope.log.warn(`${fault} The change is sent as it came.`);
    return undefined;
  }
}
