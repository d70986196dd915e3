import type { Begin, RowChange } from '../protocol/pgoutput.js';
import type { TupleCell } from '../protocol/tuple.js';
import type { RelationShape } from '../relations/relation-shape.js';
import type { Chunk } from './chunk-reader.js';

/** The rows of a chunk by their replica identity, which is how a change names its row. */
class RowIndex {
  /** For each cell of the chunk, its place in the relation's rows, or -1. */
  readonly streamedCells: readonly number[];
  private readonly identityCells: readonly number[];
  private readonly rows = new Map<string, TupleCell[][]>();

  constructor(
    readonly relation: RelationShape,
    cellNames: readonly string[],
    rows: Iterable<TupleCell[]>,
  ) {
    this.streamedCells = cellNames.map((name) => relation.cells.findIndex((column) => column.name === name));
    this.identityCells = this.streamedCells.flatMap((streamed, cell) =>
      relation.cells[streamed]?.inIdentity ? [cell] : [],
    );
    for (const row of rows) this.add(row);
  }

  add(row: TupleCell[]): void {
    const identity = this.identityOf(row);
    const alike = this.rows.get(identity);
    if (alike) alike.push(row);
    else this.rows.set(identity, [row]);
  }

  remove(like: readonly TupleCell[]): TupleCell[] | undefined {
    return this.rows.get(this.identityOf(like))?.pop();
  }

  private identityOf(row: readonly TupleCell[]): string {
    return JSON.stringify(this.identityCells.map((cell) => row[cell]));
  }
}

/**
 * A chunk that waits for the stream to pass the moment of its query. Meanwhile it takes on the changes that the query
 * did not see, so that its rows are neither older nor newer than the stream at the point where they are sent.
 */
export class HeldChunk<Read extends Chunk = Chunk> {
  readonly rows: Set<TupleCell[]>;
  private index: RowIndex | null = null;

  constructor(readonly chunk: Read) {
    this.rows = new Set(chunk.rows);
  }

  /** Whether the query missed what this transaction does to this table. */
  misses(oid: number, transaction: Begin | null): boolean {
    const { table, visibility, replayedLsn } = this.chunk;
    if (oid !== table.oid || !transaction || !visibility) return false;
    return replayedLsn === null ? !visibility.sees(transaction.xid) : transaction.commitLsn >= replayedLsn;
  }

  apply(relation: RelationShape, { kind, before, after }: RowChange): void {
    const old = before ?? after;
    if (kind === 'INSERT' || !old) return;
    if (this.index?.relation !== relation) this.index = new RowIndex(relation, this.chunk.cellNames, this.rows);
    const { index } = this;
    const row = index.remove(index.streamedCells.map((cell) => (cell < 0 ? null : old.text(cell))));
    if (!row) return;
    // A column that the change lacks may be out of date now. The change stands for the row.
    if (!after || index.streamedCells.includes(-1)) {
      this.rows.delete(row);
      return;
    }
    for (const [cell, streamed] of index.streamedCells.entries()) {
      const text = after.text(streamed);
      if (text !== undefined) row[cell] = text;
    }
    index.add(row);
  }
}
