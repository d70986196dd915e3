import type { LiveRow, RowCells } from '../../api/index.js';
import { Digest, viewOf } from '../verify/digest.js';
import type { PlainEnd } from '../verify/plain-forms.js';
import { type ColumnPair, textAt } from './column-pair.js';

/** Sums up a row's plain forms, from the bytes that the database sent wherever those need no other spelling. */
export class RowDigest {
  /** The size of the last row. */
  bytes = 0;
  private readonly digest = new Digest();
  /** Many rows lie in one buffer, so the view of the last one is kept. */
  private viewed: Uint8Array = new Uint8Array(0);
  private view = viewOf(this.viewed);

  /**
   * With `takesJsonVerbatim`, JSON that is stored as it comes is not parsed. Equal rows may then get different digests,
   * though seldom, which is good enough for finding suspects.
   */
  constructor(
    private readonly pairs: readonly ColumnPair[],
    private readonly takesJsonVerbatim = false,
  ) {}

  /** From 1 up, so that a sign can be put on it. */
  ofSource(row: LiveRow): number {
    const cells = row.cells as RowCells;
    this.bytes = 0;
    for (const pair of this.pairs) {
      const isAdded = pair.isByText && this.addCell(pair, cells, pair.source.cell, pair.sourceEnd);
      if (!isAdded) this.addText(pair.ofSource(row));
    }
    return this.digest.finish();
  }

  /** The row has a cell for each pair whose column the copy has. */
  ofCopy(row: RowCells): number {
    let cell = -1;
    this.bytes = 0;
    for (const pair of this.pairs) {
      if (!pair.copy) this.addText(null);
      else if (!this.addCell(pair, row, ++cell, pair.copyEnd)) this.addText(pair.ofCopy(textAt(row, cell)));
    }
    return this.digest.finish();
  }

  /** False if the cell's text must be spelt anew. */
  private addCell(pair: ColumnPair, row: RowCells, cell: number, plainEnd: PlainEnd): boolean {
    const start = row.start(cell);
    if (start < 0) {
      this.digest.addNull();
      return true;
    }
    const isWhole = pair.isVerbatim || (this.takesJsonVerbatim && pair.isMostlyVerbatim);
    const end = isWhole ? row.end(cell) : plainEnd(row.bytes, start, row.end(cell));
    if (end < 0) return false;
    if (row.bytes !== this.viewed) [this.viewed, this.view] = [row.bytes, viewOf(row.bytes)];
    this.digest.addBytes(this.view, start, end);
    this.bytes += end - start;
    return true;
  }

  private addText(text: string | null): void {
    if (text === null) this.digest.addNull();
    else this.digest.addText(text);
    this.bytes += text?.length ?? 0;
  }
}
