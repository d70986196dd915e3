import { type ConnectError, type ConnectRecord, messageOf } from 'penstock/api';
import pg from 'pg';
import { isRetriable } from '#src/support/error-codes.js';
import { malformed } from '../../postgres-client/message-queue.js';
import type { TaskParts } from '../capture/capture.js';
import { isSignalTable, passesFilter, qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import type { ReselectRule } from '../config/stream-settings.js';
import { postgresError } from '../errors/error-codes.js';
import type { SourceInfo } from '../events/source-block.js';
import { TableEvents } from '../events/table-events.js';
import { allowingNulls, mapTable, requiredCells, type TableMapping } from '../events/table-mapping.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Relation, RowChange } from '../protocol/pgoutput.js';
import { NULL_CELL, Tuple, type TupleCell, UNCHANGED_CELL } from '../protocol/tuple.js';
import { sqlName } from '../server/catalog.js';
import type { LazyConnection } from '../server/connection.js';
import type { EnumLabelWatch } from './enum-label-watch.js';
import { MissingValues } from './missing-values.js';
import type { RelationShape } from './relation-shape.js';
import type { RelationRoute } from './relations.js';

/** One reselect post-processor on one table: reads the values that a change lacks from the row as it is now. */
class Reselector {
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
      .filter(({ column }) => applies && passesFilter(`${qualifiedName(table)}:${column.name}`, include, exclude))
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
      throw postgresError.RESELECT_FAILED(
        `${fault} Set reselect.error.handling.mode=warn to send the change as it came.`,
      );
    }
    this.scope.log.warn(`${fault} The change is sent as it came.`);
    return undefined;
  }
}

interface Layout {
  readonly shape: RelationShape;
  readonly events: TableEvents;
  readonly requiredCells: readonly number[];
}

/** Decides which records the changes of one relation become. */
export class StreamedTable {
  /** Whether the table's inserts are signals. */
  readonly carriesSignals: boolean;
  readonly missingValues: MissingValues;
  /** Whether every change lacks a generated column. */
  readonly hasComputedColumns: boolean;
  private layout: Layout;
  /** The layouts for rows that lack some cells, by the names of those cells. */
  private readonly narrowLayouts = new Map<string, Layout>();
  private readonly cellNames: readonly string[];
  private readonly reselectors: readonly Reselector[];
  /** Key columns that the old row of a change leaves out. */
  private readonly keyOutsideIdentity: readonly string[];
  private isOutdated: boolean;
  private readonly skips: Readonly<Record<RowChange['kind'] | 'TRUNCATE' | 'UNCHANGED', boolean>>;

  constructor(
    private readonly parts: TaskParts,
    relation: Relation,
    readonly route: RelationRoute,
    readonly shape: RelationShape,
    readonly labels: EnumLabelWatch,
  ) {
    const { scope } = parts;
    const { settings } = scope;
    this.carriesSignals = settings['signal.enabled.channels'].includes('source') && isSignalTable(settings, shape);
    const skipped = settings['skipped.operations'];
    this.skips = {
      INSERT: skipped.has('c'),
      UPDATE: skipped.has('u'),
      DELETE: skipped.has('d'),
      TRUNCATE: skipped.has('t'),
      UNCHANGED: settings['skip.messages.without.change'],
    };
    const mapping = mapTable(scope, shape);
    this.cellNames = shape.cells.map(({ name }) => name);
    this.layout = this.layOut(shape, mapping);
    this.missingValues = new MissingValues(parts, relation, route.live, shape, mapping);
    this.hasComputedColumns = shape.cells.length > relation.columns.length;
    this.reselectors = settings.reselectRules.map((rule) => new Reselector(scope, rule, shape, mapping));
    this.keyOutsideIdentity = shape.recordKey.filter((name) => !shape.cells[this.cellNames.indexOf(name)]?.inIdentity);
    this.isOutdated = shape.resend !== null;
  }

  wantsReselect(change: RowChange): boolean {
    for (const reselector of this.reselectors) if (reselector.wants(change)) return true;
    return false;
  }

  async reselect(change: RowChange): Promise<RowChange> {
    let completed = change;
    for (const reselector of this.reselectors) completed = await reselector.complete(this.parts.db, completed);
    return completed;
  }

  change(records: ConnectRecord[], change: RowChange, sourceInfo: SourceInfo, lsn: Lsn): void {
    const { before, after } = change;
    const { skips, keyOutsideIdentity } = this;
    const beforeIsWhole = change.beforeIsWhole || this.shape.hasWholeOldRows;
    if (this.isOutdated) this.askForResend();
    if (before) this.checkRow(before, beforeIsWhole);
    if (after) this.checkRow(after, true);
    if (after && before) after.fillUnchanged(before);
    const { events } = after?.mayLackValues ? this.layoutOf(after) : this.layout;
    const source = events.source(sourceInfo, lsn);
    const knowsOldKey = beforeIsWhole || keyOutsideIdentity.length === 0;
    if (after && before) {
      if (knowsOldKey && events.key && !after.equalsIn(events.key.cells, before)) {
        if (!skips.DELETE) events.delete(records, source, before, events.headersNaming('newkey', after));
        if (!skips.INSERT) events.insert(records, source, after, events.headersNaming('oldkey', before));
        return;
      }
      if (skips.UNCHANGED && beforeIsWhole && after.equalsIn(events.value.cells, before)) return;
    }
    if (skips[change.kind]) return;
    if (after && change.kind === 'INSERT') {
      events.insert(records, source, after);
    } else if (after) {
      events.update(records, source, before, after);
    } else if (before) {
      if (!knowsOldKey) throw this.deleteWithoutKey();
      events.delete(records, source, before);
    }
  }

  truncate(records: ConnectRecord[], sourceInfo: SourceInfo, lsn: Lsn): void {
    const { events } = this.layout;
    if (!this.skips.TRUNCATE) events.truncate(records, events.source(sourceInfo, lsn));
  }

  /** DDL that has been undone again leaves no trace in the catalog, only in the changes that were made meanwhile. */
  private askForResend(): void {
    const { live } = this.route;
    const { resend } = this.shape;
    this.isOutdated = false;
    if (live && resend)
      this.parts.capture.resend(live, resend, 'changes were sent with columns or a key that it no longer has');
  }

  private checkRow(row: Tuple, isWhole: boolean): void {
    const { shape, requiredCells } = this.layout;
    if (row.length !== shape.cells.length) throw malformed(`a row of ${qualifiedName(shape)} has the wrong width`);
    if (!isWhole || !row.hasNullIn(requiredCells)) return;
    this.layout = this.layOut(allowingNulls(shape, row, this.cellNames));
    this.narrowLayouts.clear();
  }

  /** A value that is not known is left out, since any stand-in would be taken for data. */
  private layoutOf(row: Tuple): Layout {
    const unknown = this.missingValues.unknownCells(row).map((cell) => this.cellNames[cell]);
    if (unknown.length === 0) return this.layout;
    const { shape } = this.layout;
    const layout =
      this.narrowLayouts.get(unknown.join()) ??
      this.layOut({ ...shape, columns: shape.columns.filter(({ name }) => !unknown.includes(name)) });
    this.narrowLayouts.set(unknown.join(), layout);
    return layout;
  }

  private layOut(shape: RelationShape, mapping = mapTable(this.parts.scope, shape)): Layout {
    const events = new TableEvents(this.parts.events, mapping, this.cellNames);
    return { shape, events, requiredCells: requiredCells(mapping, this.cellNames) };
  }

  private deleteWithoutKey(): ConnectError {
    return postgresError.DELETE_WITHOUT_KEY(
      `A delete from ${qualifiedName(this.shape)} came without the key column ` +
        `${this.keyOutsideIdentity.join(', ')}, which is outside the table's replica identity. Key the table ` +
        'by its identity with message.key.columns, or set REPLICA IDENTITY FULL and take a new snapshot.',
    );
  }
}
