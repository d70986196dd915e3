import type { ConnectRecord, LiveRow, SampleRow } from 'penstock/api';
import pg from 'pg';
import { Condition } from '#src/support/waiting.js';
import { fromSql, rowConditions, whereSql } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import { BATCH_BYTES, BATCH_RECORDS } from '../events/batch.js';
import { EventContext } from '../events/event-context.js';
import type { SourceInfo } from '../events/source-block.js';
import { TableEvents } from '../events/table-events.js';
import { sentColumns } from '../events/table-mapping.js';
import { Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import { QueryRows } from '../server/query-rows.js';
import type { PlannedTable } from '../snapshot/plan.js';
import type { PgTextRow } from '../snapshot/scan-query.js';
import { rowBytes } from '../snapshot/sort-value.js';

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

const quoted = (name: string): string => `t.${pg.escapeIdentifier(name)}`;

export function selectAll({ table, mapping }: PlannedTable): string {
  return `SELECT ${sentColumns(mapping).map(quoted).join(', ')} FROM ${fromSql(table)} AS t${whereSql(rowConditions(table))}`;
}

/** Postgres does the sorting, so that every type and collation is ranked as the snapshot had it. */
function orderBy({ settings }: Scope, { table, order }: PlannedTable): string {
  if (order.length === 0) return '';
  const nullsFirst = settings['snapshot.scan.order.nulls'] === 'first';
  const terms = [...order.map(({ name }) => name), ...table.key].map((name) => {
    const isNullable = table.columns.some((column) => column.name === name && column.nullable);
    return quoted(name) + (nullsFirst && isNullable ? ' NULLS FIRST' : '');
  });
  return ` ORDER BY ${terms.join(', ')}`;
}

/** A whole table, whatever select override it has. */
export async function* liveRows(tx: Connection, scope: Scope, planned: PlannedTable): AsyncGenerator<LiveRow[]> {
  const read = readsOf(scope, planned);
  const orderCells = planned.order.map(({ name }) => sentColumns(planned.mapping).indexOf(name));
  const changed = new Condition();
  const query = { text: selectAll(planned) + orderBy(scope, planned), values: [] };
  const result = new QueryRows(tx, `read ${qualifiedName(planned.table)}`, query, changed);
  let previous: Tuple | null = null;
  let rank = 0;
  try {
    while (!result.isDrained()) {
      await changed.until(() => result.hasRow || result.isDrained(), scope.signal);
      const rows: LiveRow[] = [];
      for (let bytes = 0; bytes < BATCH_BYTES && rows.length < BATCH_RECORDS; ) {
        const row = result.next();
        if (!row) break;
        if (previous && !row.equalsIn(orderCells, previous)) rank++;
        previous = row;
        bytes += rowBytes(row);
        rows.push({ record: read(row), rank, cells: row });
      }
      yield rows;
    }
  } finally {
    result.abandon();
  }
}
