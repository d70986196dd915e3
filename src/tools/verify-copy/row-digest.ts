import { randomInt } from 'node:crypto';
import type { LiveRow, RowCells } from '../../api/index.js';
import { type ColumnPair, textAt } from './column-pair.js';

/** Units that no byte or character is, so that a value cannot run into the next. */
const [END, NULL] = [0x10000, 0x10001];

/** Each run has seeds of its own, so that two rows which collide once do not collide again. */
const SEEDS = [randomInt(2 ** 31), randomInt(2 ** 31)] as const;

/** Sums up a row in 52 bits, from the bytes that the database sent wherever those need no other spelling. */
export class RowDigest {
  /** The size of the last row. */
  bytes = 0;
  private low = 0;
  private high = 0;

  constructor(private readonly pairs: readonly ColumnPair[]) {}

  ofSource(row: LiveRow): number {
    this.begin();
    for (const pair of this.pairs) {
      if (pair.isVerbatim) this.addBytes(row.cells as RowCells, pair.source.cell);
      else this.addText(pair.ofSource(row));
    }
    return this.value;
  }

  /** The row has a cell for each pair whose column the copy has. */
  ofCopy(row: RowCells): number {
    let cell = 0;
    this.begin();
    for (const pair of this.pairs) {
      if (!pair.copy) this.addText(null);
      else if (pair.isVerbatim) this.addBytes(row, cell++);
      else this.addText(pair.ofCopy(textAt(row, cell++)));
    }
    return this.value;
  }

  /** From 1 up, so that a sign can be put on it. */
  private get value(): number {
    return (this.high >>> 12) * 2 ** 32 + (this.low >>> 0) + 1;
  }

  private begin(): void {
    [this.low, this.high] = SEEDS;
    this.bytes = 0;
  }

  private addBytes(row: RowCells, cell: number): void {
    const { bytes } = row;
    const start = row.start(cell);
    const end = start < 0 ? start : row.end(cell);
    for (let at = start; at < end; at++) this.add(bytes[at] as number);
    this.add(start < 0 ? NULL : END);
    this.bytes += end - start;
  }

  private addText(text: string | null): void {
    const length = text?.length ?? 0;
    for (let at = 0; at < length; at++) this.add((text as string).charCodeAt(at));
    this.add(text === null ? NULL : END);
    this.bytes += length;
  }

  private add(unit: number): void {
    const low = Math.imul(this.low ^ unit, 0x9e3779b1);
    this.low = low ^ (low >>> 15);
    const high = (Math.imul(this.high ^ unit, 0x85ebca6b) + this.low) | 0;
    this.high = high ^ (high >>> 13);
  }
}
