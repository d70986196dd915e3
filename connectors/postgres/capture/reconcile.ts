// Compares a capture plan with what the topics have been given, and says what must be sent to make up the difference.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  capturesTable,
  isSignalTable,
  qualifiedName,
  snapshotsTable,
  type TableName,
  tableId,
} from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { formatLsn } from '../protocol/lsn.js';
import type { Scope } from '../scope.js';
import type { Column, PgType } from '../server/catalog.js';
import type { PublicationOptions } from '../server/publication.js';
import type { ColumnRule } from '../types/column-rules.js';
import { numericModifier } from '../types/decimals.js';
import { rootType } from '../types/mapping.js';
import type { Catalog } from './catalog.js';
import { isHidden, rememberHidden } from './columns.js';
import type { CapturedColumn } from './keys.js';
import type { CapturedTable, CapturePlan, Leaf } from './plan.js';
import {
  type CaptureState,
  type ColumnState,
  EMPTY_STATE,
  type FormerTable,
  type LeafState,
  type Resend,
  type RetiredLeaf,
  stronger,
  type TableState,
} from './state.js';
import { usualTopic } from './topics.js';

const MAX_FORMER_TABLES = 1000;

/** The same for two types under which the same stored value is sent alike, such as varchar(10) and text. */
export function typeForm({ type, modifier }: Pick<Column, 'type' | 'modifier'>): string {
  if (type.base) return typeForm({ type: type.base, modifier: modifier < 0 ? type.baseModifier : modifier });
  if (type.element) return `${typeForm({ type: type.element, modifier })}[]`;
  if (!type.builtIn) return `${type.oid}/${type.attributes}`;
  if (type.name === 'text' || type.name === 'varchar') return 'text';
  return `${type.name}(${type.name === 'numeric' && modifier >= 0 ? numericModifier(modifier)[1] : modifier})`;
}

const digestOf = (text: string): string => createHash('sha256').update(text).digest('base64url');

/** So little of the salt's digest is kept that it does not help to guess the salt. */
const ruleForm = (rule: ColumnRule): string =>
  rule.kind === 'hash' ? rule.algorithm + rule.version + digestOf(rule.salt).slice(0, 3) : rule.kind + rule.length;

function formOf(column: CapturedColumn): string {
  if (column.isExcluded) return '';
  const expression = column.generation ? digestOf(column.generation.expression).slice(0, 8) : '';
  return typeForm(column) + column.modes + column.rules.map(ruleForm).join() + expression;
}

function labelsOf(type: PgType): [oid: number, label: string][] {
  const { labels, labelOids } = rootType(rootType(type).element ?? type);
  return labels?.map((label, index) => [labelOids[index] as number, label]) ?? [];
}

function leafState({ oid, attachedBy, movedBy, fileNode, toastOid, coverage }: Leaf, isWaiting: boolean): LeafState {
  return { oid, attachedBy, movedBy, fileNode, toastOid, entry: coverage?.entries[0] ?? null, isWaiting };
}

function tableState(
  table: CapturedTable,
  leaves: LeafState[],
  resend: Resend | null,
  earlier?: FormerTable,
): TableState {
  const { schema, name, topic, key, recordKey, oid, lastColumn } = table;
  const columns = table.columns.map(
    (column): ColumnState => [column.number, column.name, formOf(column), column.alteredBy],
  );
  const labels = table.columns.flatMap((column) => (isHidden(column) ? [] : labelsOf(column.type)));
  const hadHiddenColumns = earlier?.hadHiddenColumns === true || table.columns.some(isHidden);
  return {
    schema,
    name,
    topic,
    key,
    recordKey,
    hadHiddenColumns,
    oid,
    columns,
    lastColumn,
    labels: Object.fromEntries(labels),
    leaves,
    resend,
  };
}

/** Whether the topic is meant to have the table's rows, as opposed to its changes alone. */
function wantsHistory(settings: PostgresSettings, table: TableName): boolean {
  return settings.snapshotPolicy.reads !== 'never' && snapshotsTable(settings, table);
}

const sendsTruncates = (settings: PostgresSettings): boolean => !settings['skipped.operations'].has('t');

/** What the settings allow of `resend`. Those who skip truncates do not want what other statements do to a whole table. */
export function allowedResend(settings: PostgresSettings, table: CapturedTable, resend: Resend): Resend | null {
  if (!sendsTruncates(settings) || !wantsHistory(settings, table)) return null;
  // An incremental snapshot heeds no select override, needs a key for a row to replace its earlier self, and finds its
  // table by `schema.table`, which a further dot makes ambiguous.
  const name = qualifiedName(table);
  const isIncremental =
    !settings.selectOverrides.has(name) && table.recordKey.length > 0 && name.split('.').length === 2;
  return isIncremental ? resend : 'truncate';
}

/** Whether the rows that were there before a column was added have a value in it. */
export function fillsOldRows(table: CapturedTable, { name, generation }: CapturedColumn): boolean {
  const hasMissingValue = (leaf: Leaf): boolean =>
    leaf.columns.some((each) => each.name === name && each.hasMissingValue);
  return generation !== null || table.leaves.some(hasMissingValue);
}

/** Tells the new columns whose names records may have had for a column that has been dropped, perhaps after a rename. */
function nameReuse(table: CapturedTable, earlier: TableState): (column: CapturedColumn) => boolean {
  const numbers = new Set(table.columns.map(({ number }) => number));
  const added = table.columns.filter(({ number }) => number > earlier.lastColumn);
  const someCameAndWent = added.length < table.lastColumn - earlier.lastColumn;
  const dropped = earlier.columns.filter(([number]) => !numbers.has(number));
  return (column) =>
    someCameAndWent || dropped.some(([, name, form]) => name === column.name || form === formOf(column));
}

/** The columns that no longer hold what their records say. */
function alteredColumns(table: CapturedTable, earlier: TableState, isRewritten: boolean): CapturedColumn[] {
  const byNumber = new Map(earlier.columns.map((column) => [column[0], column]));
  const mayReuseName = nameReuse(table, earlier);
  return table.columns.filter((column) => {
    if (column.isExcluded) return false;
    const was = byNumber.get(column.number);
    if (!was) return isRewritten || fillsOldRows(table, column) || mayReuseName(column);
    const [, name, form, alteredBy] = was;
    const isRelabelled = labelsOf(column.type).some(([oid, label]) => (earlier.labels[oid] ?? label) !== label);
    return (
      name !== column.name || form !== formOf(column) || isRelabelled || (isRewritten && alteredBy !== column.alteredBy)
    );
  });
}

function optionsOf({ publication }: Catalog): PublicationOptions | null {
  if (!publication) return null;
  const { alteredBy, owner, viaRoot, publishesStoredColumns, publishes } = publication;
  return { alteredBy, owner, viaRoot, publishesStoredColumns, publishes };
}

/**
 * Whether an ALTER PUBLICATION may have kept changes of the leaf out of the stream. If the publication has been altered and
 * looks the same, an option has been changed and changed back.
 */
function mayHaveWithheld(earlier: PublicationOptions | null, now: PublicationOptions | null, leaf: Leaf): boolean {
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
  ) {}

  /** `former` is an earlier table of this name, whose rows are still in the topic. */
  added(table: CapturedTable, former: FormerTable | undefined, isSwapped: boolean): TableState {
    const { settings } = this.scope;
    // Like other DDL, a rename sends nothing to those who skip truncates.
    const isRenameSkipped = !sendsTruncates(settings) && this.state.tables.some(({ oid }) => oid === table.oid);
    const waits = (leaf: Leaf): boolean =>
      isSwapped
        ? !isSignalTable(settings, table)
        : !(isRenameSkipped && leaf.coverage) && this.needsRows(table, leaf, !former);
    const leaves = table.leaves.map((leaf) => leafState(leaf, waits(leaf)));
    const replacesRows = former !== undefined && sendsTruncates(settings) && leaves.every((leaf) => leaf.isWaiting);
    return tableState(table, leaves, replacesRows && !isSignalTable(settings, table) ? 'truncate' : null, former);
  }

  kept(table: CapturedTable, earlier: TableState): TableState {
    const { settings, log } = this.scope;
    const earlierLeaves = new Map(earlier.leaves.map((leaf) => [leaf.oid, leaf]));
    let { resend } = earlier;
    const note = (cause: string, wanted: Resend, allowed = allowedResend(settings, table, wanted)): void => {
      const name = qualifiedName(table);
      if (!allowed) log.debug(`${name} is not sent again, as the settings ask, although ${cause}`);
      else if (stronger(resend, allowed) !== resend) log.info(`${name} will be sent again, because ${cause}`);
      resend = stronger(resend, allowed);
    };
    const { publication } = this.catalog;
    const isNamed = (leaf: Leaf): boolean => publication?.tables.some(({ oid }) => oid === leaf.oid) ?? false;
    let isRewritten = false;
    let mayHaveBeenUnlogged = false;
    const leaves = table.leaves.map((leaf) => {
      const was = earlierLeaves.get(leaf.oid);
      const now = leafState(leaf, was?.isWaiting ?? false);
      if (was?.attachedBy !== now.attachedBy) return { ...now, isWaiting: this.needsRows(table, leaf, true) };
      earlierLeaves.delete(leaf.oid);
      if (was.isWaiting || isSignalTable(settings, table)) return now;
      const hasLeftSchema = was.movedBy !== now.movedBy && Boolean(publication?.schemas.length) && !isNamed(leaf);
      if (was.entry !== null && (hasLeftSchema || !leaf.coverage?.entries.includes(was.entry))) {
        note('it left the publication for a while', 'truncate', sendsTruncates(settings) ? 'truncate' : null);
        return { ...now, isWaiting: true };
      }
      if (mayHaveWithheld(this.state.publication, optionsOf(this.catalog), leaf)) {
        note("the publication's options have been altered", 'truncate');
      }
      if (was.fileNode === now.fileNode) return now;
      isRewritten = true;
      // Postgres refuses SET UNLOGGED only for a table that a publication names.
      mayHaveBeenUnlogged ||= now.toastOid !== null && now.toastOid !== was.toastOid && !isNamed(leaf);
      const isTruncateSent = leaf.coverage?.streamedAs === leaf.oid && publication?.publishes.t;
      if (!isTruncateSent) note('it may have been truncated, which the publication would not send', 'truncate');
      return now;
    });
    if ([...earlierLeaves.values()].some((leaf) => !leaf.isWaiting)) note('a partition has gone', 'truncate');
    const now = tableState(table, leaves, null, earlier);
    if (earlier.leaves.every((leaf) => leaf.isWaiting)) return { ...now, resend };
    const altered = alteredColumns(table, earlier, isRewritten).map(({ name }) => name);
    if (
      !isDeepStrictEqual(earlier.recordKey, table.recordKey) ||
      altered.some((name) => table.recordKey.includes(name))
    ) {
      note('its key has changed', 'truncate');
    } else if (altered.length > 0) {
      note(`the column ${altered.join(', ')} has changed`, 'rows');
    } else if (mayHaveBeenUnlogged) {
      note('it may have been unlogged for a while', 'truncate');
    }
    // A new column of the same name must not take on the values of a dropped one.
    const dropped = earlier.columns
      .filter(([number, name]) => !table.columns.some((column) => column.number === number || column.name === name))
      .map(([number, name]): ColumnState => [number, name, '', '']);
    return { ...now, columns: [...now.columns, ...dropped], resend };
  }

  /** Of a leaf that is new to the topic. `mayStream` is false where a truncate has to come first. */
  private needsRows(table: CapturedTable, leaf: Leaf, mayStream: boolean): boolean {
    const { settings } = this.scope;
    if (isSignalTable(settings, table)) return false;
    const isCreated = leaf.oid > this.state.lastOid;
    if (!isCreated) return wantsHistory(settings, table);
    const isAsCreated =
      leaf.fileNode === leaf.oid &&
      leaf.columns.every((column, index) => column.number === index + 1 && !column.hasMissingValue);
    const isWholeInStream =
      this.catalog.publication?.allTables && leaf.coverage?.streamedAs === leaf.oid && isAsCreated;
    return !(isWholeInStream && mayStream);
  }
}

const lastOidOf = ({ tree }: Catalog): number => tree.tables.reduce((last, { oid }) => Math.max(last, oid), 0);

export function withFormerTables(
  state: CaptureState,
  added: readonly FormerTable[],
  live: ReadonlySet<string>,
): FormerTable[] {
  const brief = added.map(({ schema, name, topic, key, recordKey, hadHiddenColumns }) => ({
    schema,
    name,
    topic,
    key,
    recordKey,
    hadHiddenColumns,
  }));
  return [...state.formerTables.filter((table) => !live.has(tableId(table))), ...brief].slice(-MAX_FORMER_TABLES);
}

/** The state of a table that is as it was stays the same object. */
export function reconcile(scope: Scope, catalog: Catalog, plan: CapturePlan, state: CaptureState): CaptureState {
  const reconciler = new Reconciler(scope, catalog, state);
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
  const next = {
    ...state,
    byPartition: plan.byPartition,
    lastOid: Math.max(state.lastOid, lastOidOf(catalog)),
    publication: optionsOf(catalog),
    tables,
    formerTables: withFormerTables(state, gone, new Set(leavesOf.keys())),
    hiddenColumns: rememberHidden(state.hiddenColumns, catalog, plan.tables),
    retired: [...state.retired, ...retired],
  };
  return isDeepStrictEqual(next, state) ? state : next;
}

/** The state when a snapshot of all tables begins, or the stream begins without one. */
export function freshState(
  { settings }: Scope,
  catalog: Catalog,
  plan: CapturePlan,
  earlier: CaptureState,
): CaptureState {
  const tables = plan.tables.map((table) => {
    const waits = (leaf: Leaf): boolean =>
      plan.publication !== null && !leaf.coverage && !isSignalTable(settings, table);
    return tableState(
      table,
      table.leaves.map((leaf) => leafState(leaf, waits(leaf))),
      null,
    );
  });
  const formerTables = withFormerTables(earlier, [], new Set(tables.map(tableId)));
  return {
    ...EMPTY_STATE,
    byPartition: plan.byPartition,
    lastOid: lastOidOf(catalog),
    publication: optionsOf(catalog),
    tables,
    formerTables,
    hiddenColumns: rememberHidden(earlier.hiddenColumns, catalog, plan.tables),
  };
}

/**
 * The state of a connector that has run without keeping one, under Debezium or Penstock 0.1. Its topics are taken to be up
 * to date, apart from those that cannot be: of a table that is not published, had to share a topic, or gets another key,
 * and of a partitioned table whose changes were dropped, since they came under names that the filters lack.
 */
export function inheritedState(scope: Scope, catalog: Catalog, plan: CapturePlan): CaptureState {
  const { settings } = scope;
  const fresh = freshState(scope, catalog, plan, EMPTY_STATE);
  const moved = plan.tables.filter((table) => table.topic !== usualTopic(settings, table));
  const sharedTopics = new Set(moved.map((table) => usualTopic(settings, table)));
  const tables = plan.tables.map((table, index): TableState => {
    const state = fresh.tables[index] as TableState;
    if (moved.includes(table)) {
      return { ...state, leaves: state.leaves.map((leaf) => ({ ...leaf, isWaiting: wantsHistory(settings, table) })) };
    }
    const leaves = state.leaves.map((leaf) => ({
      ...leaf,
      isWaiting: leaf.isWaiting && wantsHistory(settings, table),
    }));
    const keyThen = table.key === table.recordKey ? (table.uniqueIndexes[0]?.columns ?? []) : table.recordKey;
    const hasSameKey =
      isDeepStrictEqual(keyThen, table.recordKey) &&
      !table.columns.some((column) => keyThen.includes(column.name) && isHidden(column));
    const lacksChanges = leaves.some((leaf) => leaf.isWaiting) || (plan.byPartition && table.kind === 'p');
    const isStale = !hasSameKey || lacksChanges || sharedTopics.has(table.topic);
    return { ...state, leaves, resend: isStale ? allowedResend(settings, table, 'truncate') : null };
  });
  return { ...fresh, tables };
}
