import type { Socket } from 'node:net';
import { Condition } from '#src/support/waiting.js';
import type { JdbcColumn } from './dialect.js';

const BATCH_BYTES = 1024 * 1024;
const QUEUE_BYTES = 4 * BATCH_BYTES;
/** What a row costs beyond its text: its object, and two positions for each cell. */
const ROW_OVERHEAD = 64;
const CELL_OVERHEAD = 8;
const MAX_ROWS_PER_SLAB = 1024;

/** Cell `i` of the row is `bytes` from `cells[base + 2 * i]` to the next entry. A start of -1 is NULL. */
export type RowMaker<Row> = (bytes: Buffer, cells: Int32Array, base: number, width: number) => Row;

/** Finds the cells of one row in a protocol's message, whose body begins at `start`. */
export type CellFinder = (bytes: Buffer, start: number, cells: Int32Array, base: number, width: number) => void;

/** The rows of one statement, as views of the socket's bytes. The socket is paused while too many are waiting. */
export class ResultStream<Row> {
  columns: readonly JdbcColumn[] = [];
  ended = false;
  private failure: unknown;
  private readonly batches: { rows: Row[]; bytes: number }[] = [];
  private filling: Row[] = [];
  private fillingBytes = 0;
  private queuedBytes = 0;
  private cells = new Int32Array(0);
  private base = 0;
  private slabRows = 2;
  private readonly changed = new Condition();

  constructor(
    private readonly makeRow: RowMaker<Row>,
    private readonly batchRows: number,
    private readonly socket: Socket,
  ) {}

  add(bytes: Buffer, start: number, end: number, findCells: CellFinder): void {
    const width = this.columns.length;
    if (this.base === this.cells.length) {
      this.slabRows = Math.min(4 * this.slabRows, MAX_ROWS_PER_SLAB);
      this.cells = new Int32Array(2 * width * this.slabRows);
      this.base = 0;
    }
    findCells(bytes, start, this.cells, this.base, width);
    this.filling.push(this.makeRow(bytes, this.cells, this.base, width));
    this.base += 2 * width;
    this.fillingBytes += end - start + ROW_OVERHEAD + CELL_OVERHEAD * width;
    if (this.filling.length < this.batchRows && this.fillingBytes < BATCH_BYTES) return;
    this.seal();
    if (this.queuedBytes >= QUEUE_BYTES) this.socket.pause();
  }

  end(failure?: unknown): void {
    if (this.ended) return;
    this.ended = true;
    this.failure = failure;
    this.socket.resume();
    this.seal();
  }

  /** The next batch, or null after the last. */
  async next(signal: AbortSignal): Promise<Row[] | null> {
    await this.changed.until(() => this.batches.length > 0 || this.ended, signal);
    if (this.failure) throw this.failure;
    const batch = this.batches.shift();
    this.queuedBytes -= batch?.bytes ?? 0;
    if (this.queuedBytes < QUEUE_BYTES) this.socket.resume();
    return batch?.rows ?? null;
  }

  private seal(): void {
    if (this.filling.length > 0) this.batches.push({ rows: this.filling, bytes: this.fillingBytes });
    this.queuedBytes += this.fillingBytes;
    this.filling = [];
    this.fillingBytes = 0;
    this.changed.notify();
  }
}
