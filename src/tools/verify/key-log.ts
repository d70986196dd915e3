// Stores the topics' records and the tables' rows, and reads them back as one history for each key.
import type { RowKey } from '../../api/index.js';
import type { ComparedCell } from './change.js';
import { KeyHistory, type Placeholders, type TableRow, type TopicRecord } from './key-history.js';
import { type GroupReader, Spill, type SpillEntry, SpillKey } from './spill.js';
import { Truncates } from './truncates.js';

const KINDS = ['snapshot', 'write', 'delete', 'row', 'version', 'noVersion'] as const;
type EntryKind = (typeof KINDS)[number];

// The numbers of an entry, after which come its cells. `TRUNCATES` counts those that were read before a record.
const [KIND, TOPIC] = [0, 1];
const [IS_LATE, PARTITION, OFFSET, TIMESTAMP, SCOPE, TRUNCATES, RECORD_CELLS] = [2, 3, 4, 5, 6, 7, 8];
const [TABLE, RANK, ROW_CELLS] = [2, 3, 4];

/** A key's text, as `textOf` gives it, and its row's cells, in the form that the log keeps. It is filled again for each row. */
export class KeyedCells {
  readonly key: SpillKey;
  readonly cells: Float64Array;
  /** Two views that end with the cells, so that those need not be copied into an entry's numbers. */
  readonly ofRecord: Float64Array;
  readonly ofRow: Float64Array;

  constructor(
    readonly topic: number,
    width: number,
  ) {
    this.key = new SpillKey(`${topic} `);
    this.ofRecord = new Float64Array(RECORD_CELLS + width);
    this.ofRow = this.ofRecord.subarray(RECORD_CELLS - ROW_CELLS);
    this.cells = this.ofRecord.subarray(RECORD_CELLS);
  }
}

export interface HistoryReader {
  /** `keyText` may be called only during this call. */
  take(history: KeyHistory, keyText: () => string): void;
  /** Awaited every few thousand keys, and at the end. */
  pause?(): Promise<void> | void;
}

function cellsIn(entry: SpillEntry, first: number): ComparedCell[] {
  const cells = new Array<ComparedCell>(entry.numberCount - first);
  for (let at = 0; at < cells.length; at++) cells[at] = entry.number(first + at);
  return cells;
}

function rowIn(entry: SpillEntry): TableRow {
  const text = entry.text();
  const sourceKey: RowKey | null = text === '' ? null : JSON.parse(text);
  return { cells: cellsIn(entry, ROW_CELLS), table: entry.number(TABLE), rank: entry.number(RANK), sourceKey };
}

class HistoryBuilder implements GroupReader {
  private history: KeyHistory | null = null;
  private appliedTruncates = 0;
  private lastEntry: SpillEntry | null = null;

  constructor(
    private readonly placeholders: readonly Placeholders[],
    private readonly truncates: Truncates,
    private readonly reader: HistoryReader,
  ) {}

  take(entry: SpillEntry): void {
    const history = this.history ?? this.begin(entry.number(TOPIC));
    const kind = KINDS[entry.number(KIND)] as EntryKind;
    if (kind === 'row') history.takeRow(rowIn(entry));
    else if (kind === 'version') history.takeVersion(rowIn(entry));
    else if (kind === 'noVersion') history.takeVersion(null);
    else {
      this.truncateUpTo(history, entry.number(TRUNCATES));
      const record = {
        kind,
        isLate: entry.number(IS_LATE) === 1,
        partition: entry.number(PARTITION),
        offset: entry.number(OFFSET),
        timestamp: entry.number(TIMESTAMP),
        scope: entry.number(SCOPE),
      };
      history.apply(record, kind === 'delete' ? null : cellsIn(entry, RECORD_CELLS));
    }
  }

  finish(entry: SpillEntry): void {
    const history = this.history as KeyHistory;
    this.truncateUpTo(history, this.truncates.count);
    this.history = null;
    this.lastEntry = entry;
    this.reader.take(history, this.keyText);
  }

  pause(): Promise<void> | void {
    return this.reader.pause?.();
  }

  private readonly keyText = (): string => {
    const text = (this.lastEntry as SpillEntry).key();
    return text.slice(text.indexOf(' ') + 1);
  };

  private begin(topic: number): KeyHistory {
    this.history = new KeyHistory(topic, this.placeholders[topic] ?? []);
    this.appliedTruncates = 0;
    return this.history;
  }

  private truncateUpTo(history: KeyHistory, count: number): void {
    this.truncates.apply(history, this.appliedTruncates, count);
    this.appliedTruncates = count;
  }
}

/** A topic is known by its index. Add the tables' rows before any late record, and their later versions after them. */
export class KeyLog {
  private readonly spill: Spill;
  private readonly truncates = new Truncates();

  /** `placeholders` has those of each topic. */
  constructor(
    private readonly placeholders: readonly Placeholders[],
    limitBytes?: number,
  ) {
    this.spill = new Spill(limitBytes);
  }

  addRecord({ topic, key, ofRecord: numbers }: KeyedCells, record: TopicRecord): void {
    numbers[KIND] = KINDS.indexOf(record.kind);
    numbers[TOPIC] = topic;
    numbers[IS_LATE] = record.isLate ? 1 : 0;
    numbers[PARTITION] = record.partition;
    numbers[OFFSET] = record.offset;
    numbers[TIMESTAMP] = record.timestamp;
    numbers[SCOPE] = record.scope;
    numbers[TRUNCATES] = this.truncates.count;
    this.spill.add(key, numbers);
  }

  addTruncate(scope: number, isLate: boolean): void {
    this.truncates.add(scope, isLate);
  }

  addRow(row: KeyedCells, table: number, rank: number, sourceKey: RowKey | null): void {
    this.addFromTable('row', row, table, rank, sourceKey);
  }

  /** What a later lookup found. Null cells mean that the table had no row for the key. */
  addVersion(
    topic: number,
    key: string,
    cells: readonly ComparedCell[] | null,
    table: number,
    sourceKey: RowKey,
  ): void {
    const row = new KeyedCells(topic, cells?.length ?? 0);
    row.key.addText(key);
    row.cells.set(cells ?? []);
    this.addFromTable(cells ? 'version' : 'noVersion', row, table, 0, sourceKey);
  }

  read(reader: HistoryReader): Promise<void> {
    return this.spill.read(new HistoryBuilder(this.placeholders, this.truncates, reader));
  }

  close(): void {
    this.spill.close();
    this.truncates.close();
  }

  private addFromTable(kind: EntryKind, row: KeyedCells, table: number, rank: number, sourceKey: RowKey | null): void {
    const { topic, key, ofRow: numbers } = row;
    numbers[KIND] = KINDS.indexOf(kind);
    numbers[TOPIC] = topic;
    numbers[TABLE] = table;
    numbers[RANK] = rank;
    this.spill.add(key, numbers, sourceKey ? JSON.stringify(sourceKey) : '');
  }
}
