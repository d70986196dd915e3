import type { ConnectRecord, SampleRow } from 'penstock/api';
import type { Scope } from '../config/scope.js';
import { ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import { EventContext } from '../events/event-context.js';
import type { SourceInfo } from '../events/source-block.js';
import { TableEvents } from '../events/table-events.js';
import { sentColumns } from '../events/table-mapping.js';
import { Tuple } from '../protocol/tuple.js';
import type { PlannedTable } from '../snapshot/plan.js';
import type { PgTextRow } from '../snapshot/scan-query.js';

/** This is over a year, so that every part of a date differs between two events. */
const MICROS_BETWEEN_EVENTS = 400.123 * 86_400_000_000;

/** The source info of the nth sample event. The samples have nothing in common but their row. */
function sampleSourceInfo(nth: number): SourceInfo {
  const origin = nth % 2 === 0 ? null : { name: 'origin', lsn: nth };
  return { micros: Math.round((40 + nth) * MICROS_BETWEEN_EVENTS), xid: nth, previousCommit: nth, xmin: nth, origin };
}

function eventsAt(scope: Scope, nth: number, { mapping }: Pick<PlannedTable, 'mapping'>, cells: string[]): TableEvents {
  const context = new EventContext(scope.settings, 0);
  context.micros = sampleSourceInfo(nth).micros;
  return new TableEvents(context, mapping, cells);
}

/** Builds snapshot records from rows of the table's `sentColumns`. */
export function readsOf(scope: Scope, planned: PlannedTable): (row: Tuple) => ConnectRecord {
  const read = eventsAt(scope, 0, planned, sentColumns(planned.mapping)).reads('true', sampleSourceInfo(0), 0);
  const timestamp = scope.settings[ORDER_TIMESTAMP] && planned.order.length > 0 ? 0 : null;
  return (row) => read(row, timestamp);
}

/** `row` has the table's `sentColumns`. */
export function sampleOf(scope: Scope, planned: PlannedTable, row: PgTextRow): SampleRow {
  const { table, mapping } = planned;
  const names = sentColumns(mapping);
  const isKey = (name: string): boolean => mapping.key.some(({ column }) => column.name === name);
  const hasPlaceholder = (name: string): boolean =>
    !isKey(name) && mapping.value.some(({ column, codec }) => column.name === name && codec.unavailable !== undefined);
  const isInIdentity = (name: string): boolean => isKey(name) || (table.identity?.includes(name) ?? true);

  const whole = Tuple.of(row);
  const partial = Tuple.of(names.map((name, cell) => (hasPlaceholder(name) ? undefined : row[cell])));
  const old = Tuple.of(names.map((name, cell) => (isInIdentity(name) ? row[cell] : null)));
  const [first, second] = [1, 2].map((nth) => eventsAt(scope, nth, planned, names)) as [TableEvents, TableEvents];
  const source = second.source(sampleSourceInfo(2), 2);
  const writes: ConnectRecord[] = [];
  const removal: ConnectRecord[] = [];
  first.insert(writes, first.source(sampleSourceInfo(1), 1), whole);
  second.update(writes, source, old, whole);
  second.update(writes, source, old, partial);
  second.delete(removal, source, old);
  const partialUpdate = writes.pop() as ConnectRecord;
  return { read: readsOf(scope, planned)(whole), writes, partialUpdate, removal };
}
