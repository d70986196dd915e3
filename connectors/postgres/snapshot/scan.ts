import { createHash } from 'node:crypto';
import { qualifiedName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { CatalogTable, Column, PgType } from '../server/catalog.js';
import { rootType } from '../types/mapping.js';
import { type PlannedTable, sentColumns } from './plan.js';
import type { TableFacts } from './table-facts.js';

/** A column of a scan's result, with what it takes to compare it as ORDER BY does. */
export interface ScanColumn {
  readonly name: string;
  /** As SQL, with domains resolved. */
  readonly type: string;
  readonly operatorSchema: string;
  readonly nulls: 'first' | 'last' | null;
}

/** How one table is read. */
export interface TableScan extends PlannedTable {
  readonly name: string;
  readonly facts: TableFacts;
  /** Empty for an override, whose result says what it has. */
  readonly columns: readonly ScanColumn[];
  /** What the rows come in order of. */
  readonly terms: readonly ScanColumn[];
  /** That order is the heap's, and takes no ORDER BY. */
  readonly followsHeap: boolean;
  /** Why an interrupted scan must start again, if it must. */
  readonly restartReason: string | null;
  /** Why the table cannot be put back as the first attempt saw it, if it cannot. */
  readonly inexactReason: string | null;
  /** Digests of the table's structure, and of how it is read. */
  readonly shape: string;
  readonly method: string;
}

export interface ScanConditions {
  readonly settings: PostgresSettings;
  readonly operatorSchemas: ReadonlyMap<number, string>;
  readonly exactlyOnce: boolean;
}

const CTID: ScanColumn = { name: 'ctid', type: 'tid', operatorSchema: 'pg_catalog', nulls: null };

const digest = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 8);

function typeIdentity(type: PgType | null): unknown {
  return type && [type.oid, type.labels, typeIdentity(type.base ?? type.element)];
}

/** The index that keeps the table's key unique, provided that no part of the key can be NULL or hidden. */
function keyIndex(table: CatalogTable, facts: TableFacts): TableFacts['indexes'][number] | undefined {
  const columns = table.columns.filter((column) => table.key.includes(column.name));
  if (facts.hasHeirs || columns.length === 0 || columns.some((column) => column.nullable || !column.readable)) {
    return undefined;
  }
  return facts.indexes.find((index) => index.isUnique && index.columns.every((name) => table.key.includes(name)));
}

function restartReason(settings: PostgresSettings, planned: PlannedTable, facts: TableFacts): string | null {
  if (planned.override !== null || planned.selection !== null) return 'it is read by a SELECT of its own';
  if (!settings.snapshotPolicy.streams) return 'changes are not streamed';
  if (['c', 'u', 'd'].some((operation) => settings['skipped.operations'].has(operation))) {
    return 'skipped.operations leaves out some of its changes';
  }
  if (settings['slot.stream.params'].some((option) => /'none'/i.test(option)))
    return 'slot.stream.params leaves out some changes';
  if (facts.hasHeirs) return 'other tables inherit from it';
  const lacks = (name: string): boolean =>
    facts.publishedColumns?.includes(name) === false && !facts.generatedColumns.includes(name);
  if (!facts.isPublished || sentColumns(planned.mapping).some(lacks)) {
    return 'the publication leaves out some of its changes';
  }
  return null;
}

function inexactReason({ table, mapping }: PlannedTable, facts: TableFacts): string | null {
  const index = keyIndex(table, facts);
  if (!index) return 'it has no primary key';
  if (!facts.hasFullIdentity) return 'its replica identity is not FULL';
  if (index.isDeferrable) return 'its key is deferrable';
  if (table.hasRowSecurity) return 'row-level security applies to it';
  const isGenerated = (name: string): boolean => facts.generatedColumns.includes(name);
  return [...sentColumns(mapping), ...table.key].some(isGenerated) ? 'it has a generated column' : null;
}

export function describeScan(conditions: ScanConditions, planned: PlannedTable, facts: TableFacts): TableScan {
  const { settings, operatorSchemas, exactlyOnce } = conditions;
  const { table, order } = planned;
  const scanColumn = ({ name, type, nullable }: Column): ScanColumn => ({
    name,
    type: rootType(type).sql,
    operatorSchema: operatorSchemas.get(rootType(type).oid) ?? 'pg_catalog',
    nulls: nullable ? settings['snapshot.scan.order.nulls'] : null,
  });
  const named = (names: readonly string[]): ScanColumn[] =>
    [...new Set(names)].flatMap((name) => table.columns.filter((column) => column.name === name).map(scanColumn));

  const restart = restartReason(settings, planned, facts);
  const inexact = inexactReason(planned, facts);
  const hasKey = keyIndex(table, facts) !== undefined;
  // A row that moves across the cursor is only made up for by an event, so it must not be able to move without one.
  const dropsSomeUpdates = settings['skip.messages.without.change'];
  const usesCtid = facts.hasCtid && restart === null && !dropsSomeUpdates;
  // A policy's condition could lead the planner to an index, and so out of the heap's order.
  const mayFollowHeap = usesCtid && !table.hasRowSecurity;

  let terms: ScanColumn[] = [];
  if (order.length > 0) {
    terms = named([...order.map((column) => column.name), ...table.key]);
    if (!hasKey && usesCtid) terms.push(CTID);
  } else if (restart === null) {
    // The heap's order is free, and is Debezium's. But an updated row's old place in it cannot be known.
    if (mayFollowHeap && !(exactlyOnce && inexact === null)) terms = [CTID];
    else if (hasKey) terms = named(table.key);
  }
  const followsHeap = terms[0] === CTID;
  const sent = planned.override === null ? named(sentColumns(planned.mapping)) : [];
  const unsent = terms.filter((term) => !sent.some(({ name }) => name === term.name));
  const columns = [...sent, ...unsent];
  const isTotalOrder = terms.includes(CTID) || (hasKey && terms.length > 0 && !(dropsSomeUpdates && unsent.length > 0));
  const structure = table.columns.map(({ name, type, modifier }) => [name, typeIdentity(type), modifier]);
  return {
    ...planned,
    name: qualifiedName(table),
    facts,
    columns,
    terms,
    followsHeap,
    restartReason: restart ?? (isTotalOrder ? null : 'it has no key to go on from'),
    inexactReason: inexact ?? (followsHeap ? 'it is read in the order in which it is stored' : null),
    shape: digest([table.schema, table.name, table.key, structure, facts.incarnation]),
    method: digest([columns.map(({ name }) => name), terms.map(({ name, nulls }) => [name, nulls])]),
  };
}
