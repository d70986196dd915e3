// The JSON in the offsets table. Offsets are decimal text, since they may not fit a double.
import { commonError } from '#src/support/error-codes.js';
import type { SendOrder, Sequence } from '../records/source-order.js';
import type { FieldType } from '../values/types.js';

const FORMAT = 1;

/** The latest change that a partition has brought, by which a source's repeats are known. */
export interface LatestChange {
  readonly sequence: Sequence;
  readonly commitTime: number;
  readonly runId: string;
  /** The rows of a COPY share a sequence. These are how many have come, and a checksum of the first. */
  readonly rows: number;
  readonly firstRow: number;
  /** How many of those rows are still to be repeated. */
  readonly repeatsLeft: number;
}

/** What one partition has done to one table. */
export interface TableProgress {
  /** The id of the last truncate that the partition has allowed for. */
  truncate?: string;
  /** Whether the partition's records are still from before that truncate, and so are skipped. */
  awaitsTruncate?: boolean;
  /** The last truncate event that the partition itself had. */
  ownTruncate?: SendOrder;
  /** Reading from this offset gives all of the partition's rows that the table should have. */
  since: string;
  /** The last event that was applied after `since`. */
  latest?: SendOrder | undefined;
  /** While the partition is read again, the table's records are applied from here and not only from `replayUntil`. */
  replayFrom?: string | undefined;
  latestChange?: LatestChange | undefined;
}

export interface PartitionState {
  /** Also stored with the offset in Kafka. If the two differ, something else has moved that offset, and it counts. */
  tag?: string;
  leaderEpoch?: number | undefined;
  /** When a task last had the partition, in milliseconds, to within an hour. */
  ownedAt?: number;
  /** Whether its records have been inserted, and so would be doubled if they were read again. */
  hasInserts?: boolean;
  /** Whether another program may have written the rows before the offset, as a JVM task may. */
  isTakenOver?: boolean;
  /** Set while the partition is read again for a truncated table: the offset that it had reached. */
  replayUntil?: string | undefined;
  /** The last dead letter that a replay has applied, so that a batch which comes again is not applied twice. */
  replayed?: { readonly batchId: string; readonly position: number };
  tables: Record<string, TableProgress>;
}

export interface SourceColumn {
  readonly name: string;
  /** Null for a record with no schema. */
  readonly type: FieldType | null;
}

/** The source table's columns, as of the latest change event that had new ones. */
export interface SourceSchema {
  readonly columns: readonly SourceColumn[];
  readonly keys: readonly string[];
  readonly order: SendOrder;
  readonly commitTime: number;
  /** Digests of the schemas before it. */
  readonly earlier: readonly string[];
}

export interface Truncate {
  readonly id: string;
  readonly topic: string;
  readonly order: SendOrder;
}

export interface TableState {
  /** The topic or source table that the table is named after. */
  readonly namesake?: string;
  /** The table's name before it was folded. */
  readonly spelling?: string;
  /** What is written to the table. Two are enough to know that it is shared. */
  readonly sources: readonly string[];
  readonly hasChangeEvents?: boolean;
  readonly schema?: SourceSchema;
  readonly truncate?: Truncate;
}

export const encodeState = (state: PartitionState | TableState): string => JSON.stringify({ format: FORMAT, ...state });

export function decodeState<State>(text: string): State {
  const { format, ...state } = JSON.parse(text) as { format: number };
  if (format <= FORMAT) return state as State;
  throw commonError.LATER_VERSION(
    `The sink's offsets table is from a later version of Penstock (format ${format}, and this one reads ${FORMAT}).`,
  );
}
