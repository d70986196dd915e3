// Builds the capture state from a plan. Where there is an earlier state, it marks what must be sent to catch up with it.
import { isDeepStrictEqual } from 'node:util';
import { capturesTable, isSignalTable, qualifiedName, tableId } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { formatLsn } from '../protocol/lsn.js';
import type { PublicationOptions } from '../server/publication.js';
import type { CapturedTable, LeafTable } from './captured-table.js';
import type { Catalog } from './catalog.js';
import { alteredColumns, columnSignature, labelsOf } from './column-changes.js';
import { isHidden, rememberHidden } from './columns.js';
import type { CapturePlan } from './plan.js';
import {
  allowedResend,
  type CaptureState,
  type ColumnState,
  EMPTY_STATE,
  type FormerTable,
  type LeafState,
  type Resend,
  type RetiredLeaf,
  sendsTruncates,
  strongerResend,
  type TopicState,
  wantsSnapshot,
} from './state.js';
import { defaultTopic } from './topics.js';
import { hasBeenNamed } from './unlogged.js';

const MAX_FORMER_TABLES = 1000;

function leafState(leaf: LeafTable, isWaiting: boolean): LeafState {
  const { oid, attachedBy, movedBy, fileNode, toastOid, coverage } = leaf;
  const entry = coverage?.entries[0] ?? null;
  const state = { oid, attachedBy, movedBy, fileNode, toastOid, entry, isWaiting };
  return coverage?.ownEntry && coverage.ownEntry !== entry ? { ...state, ownEntry: coverage.ownEntry } : state;
}

function tableState(
  table: CapturedTable,
  leaves: LeafState[],
  resend: Resend | null,
  earlier?: FormerTable,
): TopicState {
  const { oid, lastColumn } = table;
  const columns = table.columns.map(
    (column): ColumnState => [column.number, column.name, columnSignature(column), column.alteredBy],
  );
  const labels = table.columns.flatMap((column) => (isHidden(column) ? [] : labelsOf(column.type)));
  const hadHiddenColumns = earlier?.hadHiddenColumns === true || table.columns.some(isHidden);
  const former = formerTable({ ...table, hadHiddenColumns });
  return { ...former, oid, columns, lastColumn, labels: Object.fromEntries(labels), leaves, resend };
}

function optionsOf({ publication }: Catalog): PublicationOptions | null {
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
function withTables(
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
  const moved = plan.tables.filter((table) => table.topic !== defaultTopic(settings, table));
  const sharedTopics = new Set(moved.map((table) => defaultTopic(settings, table)));
  const tables = plan.tables.map((table, index): TopicState => {
    const state = fresh.tables[index] as TopicState;
    const isMoved = moved.includes(table);
    const needsRows = wantsSnapshot(settings, table);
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

/**
 * Whether an ALTER PUBLICATION may have kept changes of the leaf out of the stream. If the publication has been altered and
 * looks the same, an option has been changed and changed back.
 */
function mayHaveWithheld(earlier: PublicationOptions | null, now: PublicationOptions | null, leaf: LeafTable): boolean {
  if (!earlier || !now || earlier.alteredBy === now.alteredBy) return false;
  return (
    isDeepStrictEqual({ ...earlier, alteredBy: now.alteredBy }, now) ||
    Object.entries(earlier.publishes).some(([code, wasPublished]) => wasPublished && !now.publishes[code]) ||
    (leaf.isPartition && earlier.viaRoot !== now.viaRoot)
  );
}

class Reconciler {
  constructor(
    private readonly scope: Scope,
    private readonly catalog: Catalog,
    private readonly state: CaptureState,
    private readonly possiblyUnlogged: ReadonlySet<number>,
  ) {}

  /** `former` is an earlier table of this name, whose rows are still in the topic. */
  added(table: CapturedTable, former: FormerTable | undefined, isSwapped: boolean): TopicState {
    const { settings } = this.scope;
    // Like other DDL, a rename sends nothing to those who skip truncates.
    const isRenameSkipped = !sendsTruncates(settings) && this.state.tables.some(({ oid }) => oid === table.oid);
    const waits = (leaf: LeafTable): boolean =>
      isSwapped
        ? !isSignalTable(settings, table)
        : !(isRenameSkipped && leaf.coverage) && this.needsRows(table, leaf, !former);
    const leaves = table.leaves.map((leaf) => leafState(leaf, waits(leaf)));
    const replacesRows = former !== undefined && sendsTruncates(settings) && leaves.every((leaf) => leaf.isWaiting);
    return tableState(table, leaves, replacesRows && !isSignalTable(settings, table) ? 'truncate' : null, former);
  }

  kept(table: CapturedTable, earlier: TopicState): TopicState {
    const { settings, log } = this.scope;
    const earlierLeaves = new Map(earlier.leaves.map((leaf) => [leaf.oid, leaf]));
    let { resend } = earlier;
    const note = (cause: string, wanted: Resend, allowed = allowedResend(settings, table, wanted)): void => {
      const name = qualifiedName(table);
      if (!allowed) log.debug(`${name} is not sent again, as the settings ask, although ${cause}`);
      else if (strongerResend(resend, allowed) !== resend) log.info(`${name} will be sent again, because ${cause}`);
      resend = strongerResend(resend, allowed);
    };
    const { publication } = this.catalog;
    let isRewritten = false;
    const leaves = table.leaves.map((leaf) => {
      const was = earlierLeaves.get(leaf.oid);
      const now = leafState(leaf, was?.isWaiting ?? false);
      if (was?.attachedBy !== now.attachedBy) return { ...now, isWaiting: this.needsRows(table, leaf, true) };
      earlierLeaves.delete(leaf.oid);
      if (was.isWaiting || isSignalTable(settings, table)) return now;
      const hasLeftSchema =
        was.movedBy !== now.movedBy &&
        Boolean(publication?.schemas.length) &&
        !hasBeenNamed(leaf.coverage?.ownEntry, was);
      if (was.entry !== null && (hasLeftSchema || !leaf.coverage?.entries.includes(was.entry))) {
        note('it left the publication for a while', 'truncate', sendsTruncates(settings) ? 'truncate' : null);
        return { ...now, isWaiting: true };
      }
      if (mayHaveWithheld(this.state.publication, optionsOf(this.catalog), leaf)) {
        note("the publication's options have been altered", 'truncate');
      }
      if (was.fileNode === now.fileNode) return now;
      isRewritten = true;
      if (this.possiblyUnlogged.has(leaf.oid)) note('it has been rewritten, and may have been unlogged', 'truncate');
      const isTruncateSent = leaf.coverage?.streamedAs === leaf.oid && publication?.publishes.t;
      if (!isTruncateSent) note('it may have been truncated, which the publication would not send', 'truncate');
      return now;
    });
    if ([...earlierLeaves.values()].some((leaf) => !leaf.isWaiting)) note('a partition has gone', 'truncate');
    const now = tableState(table, leaves, null, earlier);
    if (earlier.leaves.every((leaf) => leaf.isWaiting)) return { ...now, resend };
    const altered = alteredColumns(table, earlier, isRewritten).map(({ name }) => name);
    const isKeyAltered = altered.some((name) => table.recordKey.includes(name));
    if (isKeyAltered || !isDeepStrictEqual(earlier.recordKey, table.recordKey)) {
      note('its key has changed', 'truncate');
    } else if (altered.length > 0) {
      note(`the column ${altered.join(', ')} has changed`, 'rows');
    }
    // A new column of the same name must not take on the values of a dropped one.
    const dropped = earlier.columns
      .filter(([number, name]) => !table.columns.some((column) => column.number === number || column.name === name))
      .map(([number, name]): ColumnState => [number, name, '', '']);
    return { ...now, columns: [...now.columns, ...dropped], resend };
  }

  /** Whether a leaf that is new to the topic needs a backfill. `mayStream` is false if a truncate must come first. */
  private needsRows(table: CapturedTable, leaf: LeafTable, mayStream: boolean): boolean {
    const { settings } = this.scope;
    if (isSignalTable(settings, table)) return false;
    const isCreated = leaf.oid > this.state.lastOid;
    if (!isCreated) return wantsSnapshot(settings, table);
    const isAsCreated =
      leaf.fileNode === leaf.oid &&
      leaf.columns.every((column, index) => column.number === index + 1 && !column.hasMissingValue);
    const isWholeInStream =
      this.catalog.publication?.allTables && leaf.coverage?.streamedAs === leaf.oid && isAsCreated;
    return !(isWholeInStream && mayStream);
  }
}

/** Returns the state for the new plan. An unchanged table keeps its state object, which callers rely on. */
export function reconcile(
  scope: Scope,
  catalog: Catalog,
  plan: CapturePlan,
  state: CaptureState,
  possiblyUnlogged: ReadonlySet<number>,
): CaptureState {
  const reconciler = new Reconciler(scope, catalog, state, possiblyUnlogged);
  const earlier = new Map(state.tables.map((table) => [tableId(table), table]));
  const former = new Map(state.formerTables.map((table) => [tableId(table), table]));
  const tables = plan.tables.map((table) => {
    const was = earlier.get(tableId(table));
    if (was?.oid !== table.oid) return reconciler.added(table, was ?? former.get(tableId(table)), was !== undefined);
    const now = reconciler.kept(table, was);
    return isDeepStrictEqual(now, was) ? was : now;
  });

  const leavesOf = new Map(tables.map((table) => [tableId(table), new Set(table.leaves.map(({ oid }) => oid))]));
  const until = formatLsn(catalog.server.walEnd);
  const retired = state.tables
    .filter((table) => capturesTable(scope.settings, table))
    .flatMap(({ schema, name, oid: tableOid, leaves }) =>
      leaves
        .filter(({ oid, isWaiting }) => !isWaiting && !leavesOf.get(tableId({ schema, name }))?.has(oid))
        .map(({ oid }): RetiredLeaf => ({ oid, table: { schema, name }, isPartition: oid !== tableOid, until })),
    );
  const gone = state.tables.filter(
    (table) => !leavesOf.has(tableId(table)) && (table.resend !== null || table.leaves.some((leaf) => !leaf.isWaiting)),
  );
  const next = { ...withTables(state, catalog, plan, tables, gone), retired: [...state.retired, ...retired] };
  return isDeepStrictEqual(next, state) ? state : next;
}
