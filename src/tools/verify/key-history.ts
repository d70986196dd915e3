import type { RowKey } from '../../api/index.js';
import { type ComparedCell, cellsMatch } from './change.js';

export interface TopicRecord {
  readonly kind: 'snapshot' | 'write' | 'delete';
  /** Whether it lies beyond the end offsets that were taken before the tables were read. */
  readonly isLate: boolean;
  readonly partition: number;
  readonly offset: number;
  readonly timestamp: number;
  /** Numbers one table's records in one partition of one topic, which is what a truncate clears. */
  readonly scope: number;
}

export interface TableRow {
  readonly cells: readonly ComparedCell[];
  readonly table: number;
  readonly rank: number;
  readonly sourceKey: RowKey | null;
}

type Cells = readonly ComparedCell[];

/** For each field, what an update may send in place of a value that it leaves out. Tables of one topic may differ in it. */
export type Placeholders = readonly Cells[];

function rowsMatch(inTable: Cells | null, inTopic: Cells | null): boolean {
  if (!inTable || !inTopic) return inTable === inTopic;
  for (let at = 0; at < inTopic.length; at++) if (!cellsMatch(inTable[at], inTopic[at])) return false;
  return true;
}

/** All that is known of one key. Its table's row must be taken before the first late record. */
export class KeyHistory {
  /** What replaying the records so far gives. */
  replayed: Cells | null = null;
  live: TableRow | null = null;
  liveRows = 0;
  /** The first snapshot record, unless the row has been written too, and so may have moved. */
  snapshotPosition: Pick<TopicRecord, 'partition' | 'offset'> | null = null;
  snapshotRecords = 0;
  /** The scope of the record that gave `replayed`, until a truncate clears it. */
  scope: number | null = null;
  /** A record of the same millisecond in another partition. It is the last after all if a truncate clears the present one. */
  tied: { readonly cells: Cells | null; readonly partition: number; readonly scope: number } | null = null;
  /** Since the row was last read. */
  hasLateRecord = false;
  /** The states that the row was seen in before `live`. */
  private earlierVersions: (Cells | null)[] | null = null;
  private isWritten = false;
  private hasAgreed = false;
  private partition = -1;
  private timestamp = Number.NEGATIVE_INFINITY;

  constructor(
    readonly topic: number,
    private readonly placeholders: Placeholders,
  ) {}

  /**
   * The tables were read at a moment between the early records and the last of the late ones. So a sound topic
   * passes through the live row, while one that lost or garbled a change before that moment does not.
   */
  get agrees(): boolean {
    const { replayed, live } = this;
    if (this.hasAgreed || this.earlierVersions?.some((version) => rowsMatch(version, replayed))) return true;
    return rowsMatch(live?.cells ?? null, replayed);
  }

  takeRow(row: TableRow): void {
    this.live = row;
    this.liveRows++;
  }

  /** The row has been looked up again. Null means that it was not there. */
  takeVersion(row: TableRow | null): void {
    this.earlierVersions ??= [];
    this.earlierVersions.push(this.live?.cells ?? null);
    this.live = row && { ...row, rank: this.live?.rank ?? 0 };
    this.hasLateRecord = false;
  }

  /** `cells` is null for a delete. */
  apply(record: TopicRecord, cells: Cells | null): void {
    const { kind, isLate, partition, timestamp, scope } = record;
    this.isWritten ||= kind !== 'snapshot';
    this.hasLateRecord ||= isLate;
    if (kind === 'snapshot') this.snapshotRecords++;
    this.snapshotPosition = this.isWritten ? null : (this.snapshotPosition ?? record);
    // A key moves when partitions are added, and only time then tells which of its records is the last.
    if (partition !== this.partition && timestamp < this.timestamp) return;
    if (timestamp > this.timestamp) this.tied = null;
    else if (partition !== this.partition && this.scope !== null) {
      this.tied = { cells: this.replayed, partition: this.partition, scope: this.scope };
    }
    this.partition = partition;
    this.timestamp = timestamp;
    this.scope = scope;
    this.setReplayed(this.replayed && cells ? this.withKeptValues(cells, this.replayed) : cells, isLate);
  }

  truncate(isLate: boolean, scope: number): void {
    if (scope === this.tied?.scope) this.tied = null;
    if (scope !== this.scope) return;
    const { tied } = this;
    this.setReplayed(tied?.cells ?? null, isLate);
    [this.scope, this.partition, this.tied] = [tied?.scope ?? null, tied?.partition ?? this.partition, null];
    // A snapshot that follows is no repeat, and has an order of its own. The live rows cannot rank a late snapshot.
    [this.snapshotPosition, this.snapshotRecords, this.isWritten] = [null, 0, isLate];
  }

  private withKeptValues(cells: Cells, before: Cells): Cells {
    const { placeholders } = this;
    return cells.map((cell, at) => (placeholders[at]?.includes(cell) ? (before[at] as number) : cell));
  }

  private setReplayed(cells: Cells | null, isLate: boolean): void {
    if (isLate) this.hasAgreed = this.agrees;
    this.replayed = cells;
  }
}
