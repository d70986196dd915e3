import type { TaskParts } from '../capture/capture.js';
import { type CapturedTable, sharesStream } from '../capture/captured-table.js';
import { digestOf } from '../capture/column-changes.js';
import { isHidden } from '../capture/columns.js';
import { qualifiedName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { sentColumns } from '../events/table-mapping.js';
import type { PgColumn, PgType } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import type { Publication } from '../server/publication.js';
import { rootType } from '../types/mapping.js';
import type { PlannedTable } from './plan.js';

interface Index {
  /** Null if the index begins with an expression. */
  readonly firstColumn: string | null;
  /** Where the first column's NULLs are when the index is read in ascending order. */
  readonly nullsFirst: boolean;
}

/** What decides how a table is best read, and whether an interrupted reading can go on. */
export interface TableStorage {
  /** Whether the rows lie in one heap, and the role may read their ctid. */
  readonly hasCtid: boolean;
  /** The B-trees that cover every row. */
  readonly indexes: readonly Index[];
  /** The OID of each column's collation, by the column's number. */
  readonly collations: Readonly<Record<number, string>>;
}

const STORAGE = `
  SELECT c.oid,
    c.relkind = 'r' AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
      AND has_table_privilege(c.oid, 'SELECT') AS "hasCtid",
    (SELECT coalesce(json_agg(json_build_object(
        'nullsFirst', i.indoption[0] IN (1, 2),
        'firstColumn', (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = i.indkey[0]))), '[]')
      FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
      WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree') AS indexes,
    (SELECT json_object_agg(attnum, attcollation) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS collations
  FROM pg_class c WHERE c.oid = ANY ($1::oid[])`;

export async function readTableStorage(db: Queryable, oids: readonly number[]): Promise<Map<number, TableStorage>> {
  const rows = await db.query<TableStorage & { oid: number }>('describe how tables are stored', STORAGE, [oids]);
  return new Map(rows.map((row) => [row.oid, row]));
}

/** A column of a scan's result, with what it takes to compare it as ORDER BY does. */
export interface ScanColumn {
  readonly name: string;
  /** The type as SQL, with domains resolved. */
  readonly type: string;
  readonly operatorSchema: string;
  readonly nulls: 'first' | 'last' | null;
}

/** How one table is read. */
export interface TableScan extends PlannedTable {
  readonly name: string;
  readonly storage: TableStorage;
  /** Empty for a select override, whose result describes its own columns. */
  readonly columns: readonly ScanColumn[];
  /** The columns by which the rows are ordered. */
  readonly terms: readonly ScanColumn[];
  /** Whether the rows come in heap order, which needs no ORDER BY. */
  readonly followsHeap: boolean;
  /** Whether the slot holds every change to the scanned rows, and no others. */
  readonly isFullyStreamed: boolean;
  /** Why an interrupted scan must start again, if it must. */
  readonly restartReason: string | null;
  /** Why the table cannot be put back as the first attempt saw it, if it cannot. */
  readonly inexactReason: string | null;
  /** Digests of the table's structure, and of how it is read. */
  readonly shape: string;
  readonly method: string;
}

const CTID: ScanColumn = { name: 'ctid', type: 'tid', operatorSchema: 'pg_catalog', nulls: null };

const digest = (value: unknown): string => digestOf(JSON.stringify(value), 8);

function typeIdentity(type: PgType | null): unknown {
  return type && [type.oid, type.labels, typeIdentity(type.base ?? type.element)];
}

/** A digest that changes with the table's structure, a truncate, a rewrite, a collation or a gap in its publication. */
export function shapeOf(table: CapturedTable, storage: TableStorage, publication: Publication | null): string {
  const structure = table.columns.map(({ name, type, modifier }) => [name, typeIdentity(type), modifier]);
  const files = (table.kind === 'p' ? [table, ...table.leaves] : [table]).toSorted((one, other) => one.oid - other.oid);
  const storageIdentity = [
    files.map(({ fileNode }) => fileNode).join(),
    table.columns.map(({ number }) => `${number}:${storage.collations[number]}`).join(),
    publication?.oid ?? [],
    publication?.tables.find(({ oid }) => oid === table.oid)?.entryOid ?? [],
  ];
  return digest([table.schema, table.name, table.key, structure, storageIdentity.flat().join(';')]);
}

export function scanColumn(
  { name, type }: Pick<PgColumn, 'name' | 'type'>,
  nulls: ScanColumn['nulls'] = null,
): ScanColumn {
  const { sql, operatorSchema } = rootType(type);
  return { name, type: sql, operatorSchema, nulls };
}

/** The table's key, if a stored position may hold it. */
function orderingKey({ key, columns }: CapturedTable): readonly string[] {
  return columns.some((column) => key.includes(column.name) && (isHidden(column) || !column.readable)) ? [] : key;
}

function restartReason(settings: PostgresSettings, planned: PlannedTable): string | null {
  if (planned.override !== null || planned.selection !== null) return 'it is read by a SELECT of its own';
  if (!settings.snapshotPolicy.streams) return 'changes are not streamed';
  if (['c', 'u', 'd'].some((operation) => settings['skipped.operations'].has(operation))) {
    return 'skipped.operations leaves out some of its changes';
  }
  if (settings['slot.stream.params'].some((option) => /'none'/i.test(option)))
    return 'slot.stream.params leaves out some changes';
  return null;
}

function inexactReason({ table }: PlannedTable): string | null {
  if (table.key.length === 0) return 'it has no primary key';
  if (table.identity !== null) return 'its replica identity is not FULL';
  if (orderingKey(table).length === 0) return 'its key is masked';
  if (sharesStream(table)) return 'its changes are mixed with those of other partitions';
  return table.columns.some((column) => column.generation && !column.isExcluded) ? 'it has a generated column' : null;
}

export function describeScan(
  { scope, capture, context }: TaskParts,
  planned: PlannedTable,
  storage: TableStorage,
): TableScan {
  const { settings } = scope;
  const { table, order } = planned;
  const byName = new Map(table.columns.map((column) => [column.name, column]));
  const named = (names: readonly string[]): ScanColumn[] =>
    [...new Set(names)].flatMap((name) => {
      const column = byName.get(name);
      return column ? scanColumn(column, column.nullable ? settings['snapshot.scan.order.nulls'] : null) : [];
    });

  const restart = restartReason(settings, planned);
  const inexact = inexactReason(planned);
  const key = orderingKey(table);
  const hasKey = key.length > 0;
  // Only an event makes up for a row that moves behind the scan's position, so ctid is unsafe if updates are dropped.
  const dropsSomeUpdates = settings['skip.messages.without.change'];
  const usesCtid = storage.hasCtid && restart === null && !dropsSomeUpdates;
  // A row filter could lead the planner to an index, and so out of the heap's order.
  const mayFollowHeap = usesCtid && !table.leaves.some(({ coverage }) => coverage?.rowFilter);

  let terms: ScanColumn[] = [];
  if (order.length > 0) {
    terms = named([...order.map((column) => column.name), ...key]);
    if (!hasKey && usesCtid) terms.push(CTID);
  } else if (restart === null) {
    // The heap's order is free, and is Debezium's. But an updated row's old place in it cannot be known.
    if (mayFollowHeap && !(context.exactlyOnce && inexact === null)) terms = [CTID];
    else if (hasKey) terms = named(key);
  }
  const followsHeap = terms[0] === CTID;
  const sent = planned.override === null ? named(sentColumns(planned.mapping)) : [];
  const unsent = terms.filter((term) => !sent.some(({ name }) => name === term.name));
  const columns = [...sent, ...unsent];
  const isTotalOrder = terms.includes(CTID) || (hasKey && terms.length > 0 && !(dropsSomeUpdates && unsent.length > 0));
  return {
    ...planned,
    name: qualifiedName(table),
    storage,
    columns,
    terms,
    followsHeap,
    isFullyStreamed: restart === null && !sharesStream(table),
    restartReason: restart ?? (isTotalOrder ? null : 'it has no key to go on from'),
    inexactReason: inexact ?? (followsHeap ? 'it is read in the order in which it is stored' : null),
    shape: shapeOf(table, storage, capture.catalog.publication),
    method: digest([columns.map(({ name }) => name), terms.map(({ name, nulls }) => [name, nulls])]),
  };
}
