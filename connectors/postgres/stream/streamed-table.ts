import { ConnectError, type ConnectRecord } from 'penstock/api';
import { isSignalTable, qualifiedName } from '../config/filters.js';
import { ALL_TOAST, type ReselectRule } from '../config/reselect-settings.js';
import type { EventContext } from '../events/event-context.js';
import type { Provenance } from '../events/source-block.js';
import { TableEvents } from '../events/table-events.js';
import { mapTable, type TableShape } from '../events/table-mapping.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Relation, RowChange } from '../protocol/pgoutput.js';
import { malformed, NULL_CELL, type Tuple } from '../protocol/tuple.js';
import type { Scope } from '../scope.js';
import type { LazyConnection } from '../server/connection.js';
import { LabelWatch } from '../types/label-watch.js';
import { Reselector } from './reselect.js';

interface Layout {
  readonly shape: TableShape;
  readonly events: TableEvents;
  readonly reselectors: readonly Reselector[];
  readonly toastReselector: Reselector;
  readonly requiredCells: readonly number[];
  /** Key columns that the old row of a change leaves out. */
  readonly keyOutsideIdentity: readonly string[];
}

/** Decides which records a captured table's changes become. */
export class StreamedTable {
  /** Whether its inserts are signals. */
  readonly carriesSignals: boolean;
  private layout: Layout;
  private readonly skips: Readonly<Record<RowChange['kind'] | 'TRUNCATE' | 'UNCHANGED', boolean>>;

  constructor(
    private readonly scope: Scope,
    private readonly context: EventContext,
    readonly relation: Relation,
    shape: TableShape,
    readonly labels = new LabelWatch(shape.columns),
  ) {
    this.carriesSignals =
      scope.settings['signal.enabled.channels'].includes('source') && isSignalTable(scope.settings, relation);
    const skipped = scope.settings['skipped.operations'];
    this.skips = {
      INSERT: skipped.has('c'),
      UPDATE: skipped.has('u'),
      DELETE: skipped.has('d'),
      TRUNCATE: skipped.has('t'),
      UNCHANGED: scope.settings['skip.messages.without.change'],
    };
    this.layout = this.layOut(shape);
  }

  /** With `allToast`, every unchanged large value is wanted, whatever the post-processors say. */
  wantsReselect(change: RowChange, allToast: boolean): boolean {
    for (const reselector of this.layout.reselectors) if (reselector.wants(change)) return true;
    return allToast && this.layout.toastReselector.wants(change);
  }

  async reselect(db: LazyConnection, change: RowChange, allToast: boolean): Promise<RowChange> {
    const { reselectors, toastReselector } = this.layout;
    let completed = change;
    for (const reselector of reselectors) completed = await reselector.complete(db, completed);
    return allToast ? toastReselector.complete(db, completed) : completed;
  }

  change(records: ConnectRecord[], change: RowChange, provenance: Provenance, lsn: Lsn): void {
    const { before, after, beforeIsWhole } = change;
    const { skips } = this;
    if (before) this.admit(before, beforeIsWhole);
    if (after) this.admit(after, true);
    const { events, keyOutsideIdentity } = this.layout;
    const source = events.source(provenance, lsn);
    const knowsOldKey = beforeIsWhole || keyOutsideIdentity.length === 0;
    if (after && before) {
      after.fillUnchanged(before);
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

  truncate(records: ConnectRecord[], provenance: Provenance, lsn: Lsn): void {
    const { events } = this.layout;
    if (!this.skips.TRUNCATE) events.truncate(records, events.source(provenance, lsn));
  }

  /** A row from before its column became NOT NULL keeps its NULL, under a schema that allows it. */
  private admit(row: Tuple, isWhole: boolean): void {
    const { shape, requiredCells } = this.layout;
    if (row.length !== shape.columns.length) throw malformed(`a row of ${qualifiedName(shape)} has the wrong width`);
    if (!isWhole || !row.hasNullIn(requiredCells)) return;
    const columns = shape.columns.map((column, cell) =>
      row.start(cell) === NULL_CELL ? { ...column, nullable: true } : column,
    );
    this.layout = this.layOut({ ...shape, columns });
  }

  private layOut(shape: TableShape): Layout {
    const mapping = mapTable(this.scope, shape);
    const cellNames = shape.columns.map((column) => column.name);
    const keyNames = mapping.key.map(({ column }) => column.name);
    const reselector = (rule: ReselectRule) => new Reselector(this.scope, rule, this.relation, mapping, shape.key);
    return {
      shape,
      events: new TableEvents(this.context, mapping, cellNames),
      reselectors: this.scope.settings.reselectRules.map(reselector),
      toastReselector: reselector(ALL_TOAST),
      requiredCells: shape.columns.flatMap((column, cell) => (column.nullable ? [] : [cell])),
      keyOutsideIdentity: keyNames.filter((name) => !this.relation.columns[cellNames.indexOf(name)]?.inIdentity),
    };
  }

  private deleteWithoutKey(): ConnectError {
    return new ConnectError(
      `A delete from ${qualifiedName(this.relation)} came without the key column ` +
        `${this.layout.keyOutsideIdentity.join(', ')}, which is outside the table's replica identity. Key the table ` +
        'by its identity with message.key.columns, or set REPLICA IDENTITY FULL and take a new snapshot.',
    );
  }
}
