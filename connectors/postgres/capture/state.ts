// What each topic has been given, and whether and how the settings allow its table to be sent again.
import { qualifiedName, snapshotsTable, type TableName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { PublicationOptions } from '../server/publication.js';
import type { SnapshotCutoff } from '../server/txid-snapshot.js';
import type { CapturedTable } from './captured-table.js';

/** A column as its records have had it. `form` is empty for one that is excluded or has been dropped. */
export type ColumnState = readonly [number: number, name: string, form: string, alteredBy: string];

export interface LeafState {
  readonly oid: number;
  readonly attachedBy: string | null;
  readonly movedBy: string;
  readonly fileNode: number;
  readonly toastOid: number | null;
  /** One of the leaf's `PublicationCoverage.entries`, or null while it is not published. */
  readonly entry: number | null;
  /** The leaf's `PublicationCoverage.ownEntry`, if it has one and that is not `entry`. */
  readonly ownEntry?: number;
  /** Whether the leaf's rows have yet to be sent. Its changes are skipped until then. */
  readonly isWaiting: boolean;
}

export interface FormerTable extends TableName {
  readonly topic: string;
  readonly key: readonly string[];
  readonly recordKey: readonly string[];
  /** Whether any of the table's columns has ever been masked or excluded. */
  readonly hadHiddenColumns: boolean;
}

export interface TopicState extends FormerTable {
  readonly oid: number;
  readonly columns: readonly ColumnState[];
  readonly lastColumn: number;
  /** The labels of the table's enums by their OIDs, so that a renamed label is noticed. */
  readonly labels: Readonly<Record<number, string>>;
  readonly leaves: readonly LeafState[];
  readonly resend: Resend | null;
}

/** A table or partition that was dropped, renamed or detached. Its changes before `until` still belong to `table`. */
export interface RetiredLeaf {
  readonly oid: number;
  readonly table: TableName;
  readonly isPartition: boolean;
  readonly until: string;
}

/** A backfill is a snapshot of some tables, taken while the stream waits. */
export interface BackfillState {
  /** Where the stream stands meanwhile. */
  readonly lsn: string;
  readonly xid: string;
  readonly micros: number;
  readonly cutoff: SnapshotCutoff;
  readonly leaves: readonly number[];
}

/**
 * By table OID and column number, the `schema.table.column` names by which masks and exclusions have matched a column.
 * They go on matching after it has been renamed, or its partition has been detached.
 */
export type HiddenColumns = Readonly<Record<number, Readonly<Record<number, readonly string[]>>>>;

export interface CaptureState {
  readonly byPartition: boolean;
  /** The highest OID of any table, so a table with a higher one has been created since. */
  readonly lastOid: number;
  /** Null while there is no publication. */
  readonly publication: PublicationOptions | null;
  readonly tables: readonly TopicState[];
  /** Tables that are no longer captured, but whose topics still hold their rows. The latest come last. */
  readonly formerTables: readonly FormerTable[];
  readonly hiddenColumns: HiddenColumns;
  readonly retired: readonly RetiredLeaf[];
  /** For each backfill that the stream has yet to pass, which changes of its leaves it has already sent as rows. */
  readonly cutoffs: readonly (SnapshotCutoff & { readonly leaves: readonly number[] })[];
  readonly backfill: BackfillState | null;
}

export const EMPTY_STATE: CaptureState = {
  byPartition: false,
  lastOid: 0,
  publication: null,
  tables: [],
  formerTables: [],
  hiddenColumns: {},
  retired: [],
  cutoffs: [],
  backfill: null,
};

export const isPending = (table: TopicState): boolean => table.resend !== null || hasWaitingLeaves(table);

export function waitingOids(table: TopicState | undefined): Set<number> {
  return new Set(table?.leaves.flatMap(({ oid, isWaiting }) => (isWaiting ? [oid] : [])));
}

export const hasWaitingLeaves = (table: TopicState): boolean => table.leaves.some((leaf) => leaf.isWaiting);

/**
 * How a table whose rows changed without events is put right. `rows` sends them again beside the stream, which is enough
 * where every key stays. `truncate` empties the topic first.
 */
export type Resend = 'rows' | 'truncate';

export function strongerResend(one: Resend | null, other: Resend | null): Resend | null {
  return one === 'truncate' || other === 'truncate' ? 'truncate' : (one ?? other);
}

/** Whether the topic is meant to have the table's rows, as opposed to its changes alone. */
export function wantsSnapshot(settings: PostgresSettings, table: TableName): boolean {
  return settings.snapshotPolicy.reads !== 'never' && snapshotsTable(settings, table);
}

export const sendsTruncates = (settings: PostgresSettings): boolean => !settings['skipped.operations'].has('t');

/** The kind of resend that the settings allow, or null. Skipping truncates also opts out of resends after DDL. */
export function allowedResend(settings: PostgresSettings, table: CapturedTable, resend: Resend): Resend | null {
  if (!sendsTruncates(settings) || !wantsSnapshot(settings, table)) return null;
  // An incremental snapshot heeds no select override, needs a key for a row to replace its earlier self, and finds its
  // table by `schema.table`, which a further dot makes ambiguous.
  const name = qualifiedName(table);
  const isIncremental =
    !settings.selectOverrides.has(name) && table.recordKey.length > 0 && name.split('.').length === 2;
  return isIncremental ? resend : 'truncate';
}
