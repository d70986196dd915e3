// The first reading of a table and its copy, which keeps only each row's key and digest.
import type { LiveRow, RowCells, RowKey } from '../../api/index.js';
import { sourceKeyOf } from '../verify/row-keys.js';
import { type GroupReader, Spill, type SpillEntry, SpillKey } from '../verify/spill.js';
import { textAt } from './column-pair.js';
import type { CopiedTable } from './plan.js';
import { RowDigest } from './row-digest.js';

// The numbers of an entry. The digest is negative for the copy's row. Its text is the row's own key, if its side spells
// that otherwise than the group.
const [DIGEST, ROW_BYTES] = [0, 1];
const SINGLE = '=';
const SINGLE_BYTES = Buffer.from(SINGLE);

/** A key as one text, from the plain forms of its parts. */
export const groupOf = (parts: RowKey): string =>
  parts.length === 1 && parts[0] !== null ? SINGLE + parts[0] : JSON.stringify(parts);
export const partsOf = (group: string): RowKey => (group.startsWith(SINGLE) ? [group.slice(1)] : JSON.parse(group));

export interface UnmatchedKey {
  readonly key: string;
  /** As each side spells it. Null if the side has no such row. */
  readonly sourceKey: RowKey | null;
  readonly copyKey: RowKey | null;
  /** The size of its largest row. */
  readonly bytes: number;
}

class UnmatchedReader implements GroupReader {
  private keys = 0;
  private rows = 0;
  private sum = 0;
  private bytes = 0;
  /** The text of each side's first entry. */
  private inSource: string | null = null;
  private inCopy: string | null = null;

  constructor(
    private readonly onUnmatched: (unmatched: UnmatchedKey) => void,
    private readonly onProgress: (keys: number) => void,
  ) {}

  take(entry: SpillEntry): void {
    const digest = entry.number(DIGEST);
    this.rows++;
    this.sum += digest;
    this.bytes = Math.max(this.bytes, entry.number(ROW_BYTES));
    if (digest > 0) this.inSource ??= entry.text();
    else this.inCopy ??= entry.text();
  }

  finish(entry: SpillEntry): void {
    if (this.rows !== 2 || this.sum !== 0) this.report(entry.key());
    this.keys++;
    this.rows = this.sum = this.bytes = 0;
    this.inSource = this.inCopy = null;
  }

  pause(): void {
    this.onProgress(this.keys);
    this.keys = 0;
  }

  private report(key: string): void {
    const ownKey = (text: string | null): RowKey | null =>
      text === null ? null : text ? JSON.parse(text) : partsOf(key);
    this.onUnmatched({ key, sourceKey: ownKey(this.inSource), copyKey: ownKey(this.inCopy), bytes: this.bytes });
  }
}

export class RowMatcher {
  private readonly spill = new Spill();
  private readonly key = new SpillKey();
  private readonly numbers = new Float64Array(2);

  copyTaker({ pairs, keyCount }: CopiedTable): (row: RowCells) => void {
    const [keyPairs, digest] = [pairs.slice(0, keyCount), new RowDigest(pairs, true)];
    const isVerbatim = keyCount === 1 && keyPairs[0]?.isVerbatim;
    return (row) => {
      let ownKey = '';
      if (!isVerbatim || !this.takeKeyCell(row, 0)) {
        const own = keyPairs.map((_, cell) => textAt(row, cell));
        ownKey = this.takeKey(
          keyPairs.map((pair, cell) => pair.ofCopy(own[cell] ?? null)),
          own,
        );
      }
      this.add(-digest.ofCopy(row), digest.bytes, ownKey);
    };
  }

  sourceTaker({ pairs, keyCount, layout }: CopiedTable): (row: LiveRow) => void {
    const [keyPairs, digest] = [pairs.slice(0, keyCount), new RowDigest(pairs, true)];
    const isVerbatim = keyPairs.every((pair) => pair.isVerbatim);
    const onlyCell = isVerbatim && keyCount === 1 ? keyPairs[0]?.source.cell : undefined;
    return (row) => {
      let ownKey = '';
      if (onlyCell === undefined || !this.takeKeyCell(row.cells as RowCells, onlyCell)) {
        const plain = keyPairs.map((pair) => pair.ofSource(row));
        ownKey = this.takeKey(plain, isVerbatim ? plain : sourceKeyOf(layout, row));
      }
      this.add(digest.ofSource(row), digest.bytes, ownKey);
    };
  }

  /** Reports each key that does not have exactly one row on each side with the same digest. */
  findUnmatched(onUnmatched: (unmatched: UnmatchedKey) => void, onProgress: (keys: number) => void): Promise<void> {
    return this.spill.read(new UnmatchedReader(onUnmatched, onProgress));
  }

  close(): void {
    this.spill.close();
  }

  /** Does what `takeKey` does for one cell that is its own plain form, without decoding it. False for a NULL. */
  private takeKeyCell(row: RowCells, cell: number): boolean {
    const start = row.start(cell);
    if (start >= 0) this.key.clear().addBytes(SINGLE_BYTES).addBytes(row.bytes, start, row.end(cell));
    return start >= 0;
  }

  /** Gives the text of the entry. */
  private takeKey(plain: RowKey, own: RowKey): string {
    this.key.clear().addText(groupOf(plain));
    return own.every((text, at) => text === plain[at]) ? '' : JSON.stringify(own);
  }

  private add(digest: number, rowBytes: number, ownKey: string): void {
    this.numbers[DIGEST] = digest;
    this.numbers[ROW_BYTES] = rowBytes;
    this.spill.add(this.key, this.numbers, ownKey);
  }
}
