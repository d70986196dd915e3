import pg from 'pg';
import { sqlName } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import { fullIdentitySql } from '../server/replica-identity.js';
import type { TableScan } from './scan.js';
import { scanQuery } from './scan-query.js';

interface ScanEstimate {
  readonly rows: number;
  readonly bytes: number;
}

const LARGE_SORT: ScanEstimate = { rows: 100_000, bytes: 64 << 20 };

/** The planner's estimate, which exists even for a table that was never analysed. Null for a select override. */
export async function estimateScan(db: Queryable, scan: TableScan): Promise<ScanEstimate | null> {
  if (scan.override !== null) return null;
  type Row = { 'QUERY PLAN': [{ Plan: { 'Plan Rows': number; 'Plan Width': number } }] };
  const sql = `EXPLAIN (FORMAT JSON) ${scanQuery(scan, null, null).text}`;
  const [row] = await db.query<Row>(`plan the scan of ${scan.name}`, sql);
  const { 'Plan Rows': rows, 'Plan Width': width } = (row as Row)['QUERY PLAN'][0].Plan;
  return { rows, bytes: rows * width };
}

function sortAdvice({ name, table, terms, storage }: TableScan, estimate: ScanEstimate | null): string[] {
  if (!estimate || (estimate.rows < LARGE_SORT.rows && estimate.bytes < LARGE_SORT.bytes)) return [];
  const [first] = terms;
  const isServed = storage.indexes.some(
    ({ firstColumn, nullsFirst }) => firstColumn === first?.name && nullsFirst === (first?.nulls === 'first'),
  );
  if (isServed) return [];
  const columns = terms
    .filter((term) => term.name !== 'ctid')
    .map((term) => pg.escapeIdentifier(term.name) + (term.nulls === 'first' ? ' NULLS FIRST' : ''));
  return [
    `No index serves the order of ${name}, so Postgres sorts its ${estimate.rows} or so rows, on disk if need be, ` +
      'before it sends the first, and again after an interruption. To spare it that, run: ' +
      `CREATE INDEX ${table.kind === 'p' ? '' : 'CONCURRENTLY '}ON ${sqlName(table)} (${columns.join(', ')});`,
  ];
}

function nullAdvice({ name, terms: [first] }: TableScan): string[] {
  if (!first?.nulls) return [];
  const effect =
    first.nulls === 'last'
      ? 'last, where a job that gives them an early time drops them as late. See snapshot.scan.order.nulls'
      : 'first, and a job must give them a time of its own';
  return [`The order column "${first.name}" of ${name} may be NULL. Such rows are sent ${effect}.`];
}

function identityAdvice({ name, table }: TableScan): string[] {
  if (table.identity === null) return [];
  return [
    `${name} lacks REPLICA IDENTITY FULL, so its updates have no "before", which fails Flink's debezium-json format, ` +
      `and an interrupted snapshot of it cannot resume exactly. Run${table.kind === 'p' ? ', for each partition too' : ''}: ` +
      `${fullIdentitySql(table)};`,
  ];
}

/** Warnings about a sorted table, each with its remedy. */
export function adviseOn(scan: TableScan, estimate: ScanEstimate | null, streams: boolean): string[] {
  if (scan.order.length === 0) return [];
  return [...sortAdvice(scan, estimate), ...nullAdvice(scan), ...(streams ? identityAdvice(scan) : [])];
}
