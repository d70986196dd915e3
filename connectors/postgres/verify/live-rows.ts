import type { LiveRow } from 'penstock/api';
import pg from 'pg';
import { Condition } from '#src/support/waiting.js';
import { fromSql, rowConditions, whereSql } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { BATCH_BYTES, BATCH_RECORDS } from '../events/batch.js';
import { sentColumns } from '../events/table-mapping.js';
import type { Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import { QueryRows } from '../server/query-rows.js';
import type { PlannedTable } from '../snapshot/plan.js';
import { rowBytes } from '../snapshot/sort-value.js';
import { readsOf } from './samples.js';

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
        rows.push({ record: read(row), rank });
      }
      yield rows;
    }
  } finally {
    result.abandon();
  }
}
