import type { RowKey } from '../../api/index.js';
import type { ComparedCell } from './change.js';
import type { Fold } from './spill.js';

const BYTES_PER_KEY = 400;
const BYTES_PER_CELL = 64;

/**
 * A record, with null cells for a delete. A record is `late` if it was read after the tables were. Its `scope` numbers one
 * table's records in one partition of one topic, which is what a truncate clears.
 */
export type RecordEntry = [
  kind: 'snapshot' | 'write',
  late: boolean,
  cells: ComparedCell[] | null,
  partition: number,
  offset: number,
  timestamp: number,
  scope: number,
];

/** A key's entries come in this order: early records, its live row, and then late records and later versions of the row. */
export type KeyEntry =
  | RecordEntry
  | [kind: 'live', cells: ComparedCell[], table: number, rank: number, sourceKey: RowKey | null]
  | [kind: 'version', cells: ComparedCell[] | null, table: number, sourceKey: RowKey]
  | [kind: 'truncate', late: boolean, scope: number];

export const groupOf = (topic: number, key: string | null): string => `${topic} ${key}`;

export function partsOf(group: string): { topic: number; key: string } {
  const space = group.indexOf(' ');
  return { topic: Number(group.slice(0, space)), key: group.slice(space + 1) };
}

/** All that is known of one key. */
export class KeyHistory {
  /** What replaying the records so far gives. */
  replayed: ComparedCell[] | null = null;
  live: {
    readonly cells: ComparedCell[];
    readonly table: number;
    readonly rank: number;
    readonly sourceKey: RowKey | null;
  } | null = null;
  liveRows = 0;
  /** The first snapshot record, unless the row has been written too, and so may have moved. */
  snapshotPosition: { readonly partition: number; readonly offset: number } | null = null;
  snapshotRecords = 0;
  /** The scope of the record that gave `replayed`, until a truncate clears it. */
  scope: number | null = null;
  hasLateRecord = false;
  /** The states that the row was seen in before `live`. */
  private earlierVersions: Set<string> | null = null;
  private isWritten = false;
  private hasAgreed = false;
  private partition = -1;
  private timestamp = Number.NEGATIVE_INFINITY;
  /** A record of the same millisecond in another partition. It is the last after all if a truncate clears the present one. */
  private tied: { readonly cells: ComparedCell[] | null; readonly partition: number; readonly scope: number } | null =
    null;

  /**
   * The tables were read at a moment between the early records and the last of the late ones. So a sound topic
   * passes through the live row, while one that lost or garbled a change before that moment does not.
   */
  get agrees(): boolean {
    const { replayed, live } = this;
    if (this.hasAgreed || this.earlierVersions?.has(JSON.stringify(replayed))) return true;
    return replayed && live ? replayed.every((cell, at) => cell === live.cells[at]) : !replayed && !live;
  }

  apply(
    [kind, late, cells, partition, offset, timestamp, scope]: RecordEntry,
    placeholders: readonly ComparedCell[],
  ): void {
    this.isWritten ||= kind === 'write';
    this.hasLateRecord ||= late;
    if (kind === 'snapshot') this.snapshotRecords++;
    this.snapshotPosition = this.isWritten ? null : (this.snapshotPosition ?? { partition, offset });
    // A key moves when partitions are added, and only time then tells which of its records is the last.
    if (partition !== this.partition && timestamp < this.timestamp) return;
    if (timestamp > this.timestamp) this.tied = null;
    else if (partition !== this.partition && this.scope !== null) {
      this.tied = { cells: this.replayed, partition: this.partition, scope: this.scope };
    }
    [this.partition, this.timestamp, this.scope] = [partition, timestamp, scope];
    const before = this.replayed;
    const keepsOld = (cell: ComparedCell, at: number): boolean => cell !== null && cell === placeholders[at];
    this.setReplayed(
      before && cells ? cells.map((cell, at) => (keepsOld(cell, at) ? (before[at] ?? null) : cell)) : cells,
      late,
    );
  }

  /** The row has been looked up again. Null cells mean that it was not there. */
  takeVersion(cells: ComparedCell[] | null, table: number, sourceKey: RowKey): void {
    this.earlierVersions = (this.earlierVersions ?? new Set<string>()).add(JSON.stringify(this.live?.cells ?? null));
    this.live = cells && { cells, table, rank: this.live?.rank ?? 0, sourceKey };
    this.hasLateRecord = false;
  }

  truncate(late: boolean, scope: number): void {
    if (scope === this.tied?.scope) this.tied = null;
    if (scope !== this.scope) return;
    const { tied } = this;
    this.setReplayed(tied?.cells ?? null, late);
    [this.scope, this.partition, this.tied] = [tied?.scope ?? null, tied?.partition ?? this.partition, null];
    // A snapshot that follows is no repeat, and has an order of its own. The live rows cannot rank a late snapshot.
    [this.snapshotPosition, this.snapshotRecords, this.isWritten] = [null, 0, late];
  }

  private setReplayed(cells: ComparedCell[] | null, late: boolean): void {
    if (late) this.hasAgreed = this.agrees;
    this.replayed = cells;
  }
}

export class KeyFold implements Fold<KeyEntry> {
  readonly histories = new Map<string, KeyHistory>();
  bytes = 0;
  /** Every partition has a copy of each truncate, and this index saves each copy a pass over all the keys. */
  private readonly byScope = new Map<number | null, Set<KeyHistory>>();

  /** `placeholders` has one for each field of each topic, or null. */
  constructor(private readonly placeholders: readonly (readonly ComparedCell[])[]) {}

  get groups(): number {
    return this.histories.size;
  }

  take(group: string | null, entry: KeyEntry): void {
    if (entry[0] === 'truncate') {
      const [, late, scope] = entry;
      for (const history of this.byScope.get(scope) ?? []) history.truncate(late, scope);
      this.byScope.delete(scope);
    } else if (group !== null) {
      const placeholders = this.placeholders[partsOf(group).topic] ?? [];
      const history = this.histories.get(group) ?? this.begin(group, placeholders.length);
      if (entry[0] === 'live') {
        const [, cells, table, rank, sourceKey] = entry;
        history.live = { cells, table, rank, sourceKey };
        history.liveRows++;
      } else if (entry[0] === 'version') history.takeVersion(entry[1], entry[2], entry[3]);
      else this.apply(history, entry, placeholders);
    }
  }

  private apply(history: KeyHistory, entry: RecordEntry, placeholders: readonly ComparedCell[]): void {
    const before = history.scope;
    history.apply(entry, placeholders);
    const { scope } = history;
    if (scope === before) return;
    this.byScope.set(scope, (this.byScope.get(scope) ?? new Set<KeyHistory>()).add(history));
  }

  private begin(group: string, width: number): KeyHistory {
    const history = new KeyHistory();
    this.histories.set(group, history);
    this.bytes += BYTES_PER_KEY + 2 * group.length + 2 * width * BYTES_PER_CELL;
    return history;
  }
}
