import { int32At, malformed } from '../../postgres-client/message-queue.js';

/** In place of a cell's start: SQL NULL, and a TOASTed value that an update left alone. */
export const NULL_CELL = -1;
export const UNCHANGED_CELL = -2;

/** A column's text; null for NULL, and undefined for a value that an update left alone. */
export type TupleCell = string | null | undefined;

const SLAB_LENGTH = 8192;
let slab = new Int32Array(SLAB_LENGTH);
let slabUsed = 0;

/** The column texts of one row, as ranges of the message that brought them. */
export class Tuple {
  /** False only if no cell is `UNCHANGED_CELL`. */
  mayLackValues = false;
  /** Starts and ends lie in a slab that many rows share, since an array for each would cost more than the parsing. */
  private readonly bounds: Int32Array;
  private readonly base: number;

  constructor(
    readonly bytes: Buffer,
    readonly length: number,
  ) {
    if (slabUsed + 2 * length > slab.length) {
      slab = new Int32Array(Math.max(SLAB_LENGTH, 2 * length));
      slabUsed = 0;
    }
    this.bounds = slab;
    this.base = slabUsed;
    slabUsed += 2 * length;
  }

  /** For rows that do not come straight off the wire. */
  static of(cells: readonly TupleCell[]): Tuple {
    const tuple = new Tuple(Buffer.from(cells.join('')), cells.length);
    tuple.mayLackValues = cells.includes(undefined);
    let at = 0;
    for (const [cell, text] of cells.entries()) {
      const start = at;
      at += Buffer.byteLength(text ?? '');
      tuple.set(cell, text === null ? NULL_CELL : text === undefined ? UNCHANGED_CELL : start, at);
    }
    return tuple;
  }

  text(cell: number): TupleCell {
    const start = this.start(cell);
    if (start >= 0) return this.bytes.toString('utf8', start, this.end(cell));
    return start === NULL_CELL ? null : undefined;
  }

  cells(): TupleCell[] {
    return Array.from({ length: this.length }, (_, cell) => this.text(cell));
  }

  start(cell: number): number {
    return this.bounds[this.base + 2 * cell] as number;
  }

  end(cell: number): number {
    return this.bounds[this.base + 2 * cell + 1] as number;
  }

  set(cell: number, start: number, end: number): void {
    this.bounds[this.base + 2 * cell] = start;
    this.bounds[this.base + 2 * cell + 1] = end;
  }

  setUnchanged(cell: number): void {
    this.set(cell, UNCHANGED_CELL, 0);
    this.mayLackValues = true;
  }

  /** Takes unchanged values from the old row of the same message, where that has them. */
  fillUnchanged(old: Tuple): void {
    if (!this.mayLackValues || old.bytes !== this.bytes) return;
    for (let cell = 0; cell < this.length; cell++) {
      if (this.start(cell) === UNCHANGED_CELL && old.start(cell) >= 0) this.set(cell, old.start(cell), old.end(cell));
    }
  }

  equalsIn(cells: readonly number[], other: Tuple): boolean {
    for (const cell of cells) {
      const start = this.start(cell);
      const otherStart = other.start(cell);
      if (start < 0 || otherStart < 0) {
        if (start !== otherStart) return false;
      } else if (this.bytes.compare(other.bytes, otherStart, other.end(cell), start, this.end(cell)) !== 0) {
        return false;
      }
    }
    return true;
  }

  hasNullIn(cells: readonly number[]): boolean {
    for (const cell of cells) if (this.start(cell) === NULL_CELL) return true;
    return false;
  }
}

/** Reads the body of a DataRow message. */
export function readDataRow(bytes: Buffer, start: number, end: number): Tuple {
  const tuple = new Tuple(bytes, bytes.readUInt16BE(start));
  let at = start + 2;
  for (let cell = 0; cell < tuple.length; cell++) {
    const length = int32At(bytes, at);
    at += 4;
    if (length < 0) {
      tuple.set(cell, NULL_CELL, 0);
    } else {
      tuple.set(cell, at, at + length);
      at += length;
    }
  }
  if (at !== end) throw malformed('a row does not fill its message');
  return tuple;
}
