// Builds the capture state from a plan: for one table, for a new connector, and for one that has run without a state.

import { isDeepStrictEqual } from 'node:util';
import { isSignalTable, tableId } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import type { PublicationOptions } from '../server/publication.js';
import type { CapturedTable, LeafTable } from './captured-table.js';
import type { Catalog } from './catalog.js';
import { formOf, labelsOf } from './column-changes.js';
import { isHidden, rememberHidden } from './columns.js';
import type { CapturePlan } from './plan.js';
import { allowedResend, type Resend, wantsHistory } from './resend.js';
import {
  type CaptureState,
  type ColumnState,
  EMPTY_STATE,
  type FormerTable,
  type LeafState,
  type TopicState,
} from './state.js';
import { usualTopic } from './topics.js';

const MAX_FORMER_TABLES = 1000;

export function leafState(leaf: LeafTable, isWaiting: boolean): LeafState {
  const { oid, attachedBy, movedBy, fileNode, toastOid, coverage } = leaf;
  return { oid, attachedBy, movedBy, fileNode, toastOid, entry: coverage?.entries[0] ?? null, isWaiting };
}

export function tableState(
  table: CapturedTable,
  leaves: LeafState[],
  resend: Resend | null,
  earlier?: FormerTable,
): TopicState {
  const { oid, lastColumn } = table;
  const columns = table.columns.map(
    (column): ColumnState => [column.number, column.name, formOf(column), column.alteredBy],
  );
  const labels = table.columns.flatMap((column) => (isHidden(column) ? [] : labelsOf(column.type)));
  const hadHiddenColumns = earlier?.hadHiddenColumns === true || table.columns.some(isHidden);
  const former = formerTable({ ...table, hadHiddenColumns });
  return { ...former, oid, columns, lastColumn, labels: Object.fromEntries(labels), leaves, resend };
}

export function optionsOf({ publication }: Catalog): PublicationOptions | null {
  if (!publication) return null;
  const { alteredBy, owner, viaRoot, publishesStoredColumns, publishes } = publication;
  return { alteredBy, owner, viaRoot, publishesStoredColumns, publishes };
}

function formerTable({ schema, name, topic, key, recordKey, hadHiddenColumns }: FormerTable): FormerTable {
  return { schema, name, topic, key, recordKey, hadHiddenColumns };
}

export function withFormerTables(
  state: CaptureState,
  added: readonly FormerTable[],
  live: ReadonlySet<string>,
): FormerTable[] {
  const stillFormer = state.formerTables.filter((table) => !live.has(tableId(table)));
  return [...stillFormer, ...added.map(formerTable)].slice(-MAX_FORMER_TABLES);
}

/** `state` brought up to the plan, with these states of its tables. `gone` are the tables that it no longer has. */
export function withTables(
  state: CaptureState,
  catalog: Catalog,
  plan: CapturePlan,
  tables: readonly TopicState[],
  gone: readonly FormerTable[] = [],
): CaptureState {
  return {
    ...state,
    byPartition: plan.byPartition,
    lastOid: catalog.tree.tables.reduce((last, { oid }) => Math.max(last, oid), state.lastOid),
    publication: optionsOf(catalog),
    tables,
    formerTables: withFormerTables(state, gone, new Set(tables.map(tableId))),
    hiddenColumns: rememberHidden(state.hiddenColumns, catalog, plan.tables),
  };
}

/** The state when a snapshot of all tables begins, or the stream begins without one. */
export function freshState(
  { settings }: Scope,
  catalog: Catalog,
  plan: CapturePlan,
  earlier: CaptureState,
): CaptureState {
  const tables = plan.tables.map((table) => {
    const waits = (leaf: LeafTable): boolean =>
      plan.publication !== null && !leaf.coverage && !isSignalTable(settings, table);
    const leaves = table.leaves.map((leaf) => leafState(leaf, waits(leaf)));
    return tableState(table, leaves, null);
  });
  const { formerTables, hiddenColumns } = earlier;
  return withTables({ ...EMPTY_STATE, formerTables, hiddenColumns }, catalog, plan, tables);
}

/**
 * The state of a connector that has run without keeping one, under Debezium or Penstock 0.1. Its topics are taken to be
 * up to date, except for a table that is not published, that had to share a topic, or that gets another key, and for a
 * partitioned table whose changes were dropped because the filters lack its partitions' names.
 */
export function inheritedState(scope: Scope, catalog: Catalog, plan: CapturePlan): CaptureState {
  const { settings } = scope;
  const fresh = freshState(scope, catalog, plan, EMPTY_STATE);
  const moved = plan.tables.filter((table) => table.topic !== usualTopic(settings, table));
  const sharedTopics = new Set(moved.map((table) => usualTopic(settings, table)));
  const tables = plan.tables.map((table, index): TopicState => {
    const state = fresh.tables[index] as TopicState;
    const isMoved = moved.includes(table);
    const needsRows = wantsHistory(settings, table);
    const leaves = state.leaves.map((leaf) => ({ ...leaf, isWaiting: needsRows && (isMoved || leaf.isWaiting) }));
    if (isMoved) return { ...state, leaves };
    const keyAtTheTime = table.key === table.recordKey ? (table.uniqueIndexes[0]?.columns ?? []) : table.recordKey;
    const hasSameKey =
      isDeepStrictEqual(keyAtTheTime, table.recordKey) &&
      !table.columns.some((column) => keyAtTheTime.includes(column.name) && isHidden(column));
    const lacksChanges = leaves.some((leaf) => leaf.isWaiting) || (plan.byPartition && table.kind === 'p');
    const isStale = !hasSameKey || lacksChanges || sharedTopics.has(table.topic);
    return { ...state, leaves, resend: isStale ? allowedResend(settings, table, 'truncate') : null };
  });
  return { ...fresh, tables };
}
