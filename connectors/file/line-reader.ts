import type { FileHandle } from 'node:fs/promises';
import type { ConnectError } from 'penstock/api';
import { fileError } from './error-codes.js';

const LF = 0x0a;
const CR = 0x0d;
const CHUNK_BYTES = 256 * 1024;
const MAX_LINE_BYTES = 16 * 1024 * 1024;
/** So many bytes are read twice, to notice a file that was emptied and has since grown to the same length. */
const OVERLAP_BYTES = 256;

/** Reads whole lines of an open file. As in Java, a line ends with LF, CRLF or a lone CR. */
export class LineReader {
  /** Bytes that were read and not yet returned. They start at `position`. */
  private pending = Buffer.alloc(0);
  private lastRead = Buffer.alloc(0);
  /** Where the next line starts. */
  position = 0;

  constructor(
    private readonly handle: FileHandle,
    private readonly path: string,
  ) {}

  get pendingBytes(): number {
    return this.pending.length;
  }

  /** Moves to the start of the line that holds the position, which must lie within the file. */
  async seek(position: number): Promise<void> {
    this.position = await this.lineStart(position);
    const overlap = Math.min(this.position, OVERLAP_BYTES);
    this.lastRead = await this.read(this.position - overlap, overlap);
    this.pending = Buffer.alloc(0);
  }

  /** The complete lines among the bytes read so far. */
  takeLines(maxLines: number): string[] {
    const { pending } = this;
    const lines: string[] = [];
    let start = 0;
    for (let at = 0; at < pending.length && lines.length < maxLines; at++) {
      const byte = pending[at];
      if (byte !== LF && byte !== CR) continue;
      // The LF after this CR may not have been read yet.
      if (byte === CR && at + 1 === pending.length) break;
      lines.push(pending.toString('utf8', start, at));
      if (byte === CR && pending[at + 1] === LF) at++;
      start = at + 1;
    }
    this.pending = pending.subarray(start);
    this.position += start;
    return lines;
  }

  /** Call this once no complete line is left. */
  async readMore(): Promise<'more' | 'end' | 'truncated'> {
    const { pending, lastRead } = this;
    if (pending.length > MAX_LINE_BYTES) throw this.tooLong(this.position);
    // Doubling keeps the copying and searching of a long line in proportion to its length.
    const wanted = Math.min(Math.max(CHUNK_BYTES, pending.length), MAX_LINE_BYTES + 2 - pending.length);
    const bytes = await this.read(this.position + pending.length - lastRead.length, lastRead.length + wanted);
    if (!bytes.subarray(0, lastRead.length).equals(lastRead)) return 'truncated';
    if (bytes.length === lastRead.length) return 'end';
    this.pending = Buffer.concat([pending, bytes.subarray(lastRead.length)]);
    this.lastRead = Buffer.from(bytes.subarray(-OVERLAP_BYTES));
    return 'more';
  }

  private async lineStart(position: number): Promise<number> {
    for (let end = position; end > 0; end -= CHUNK_BYTES) {
      if (position - end > MAX_LINE_BYTES) throw this.tooLong(position);
      const start = Math.max(end - CHUNK_BYTES, 0);
      const bytes = await this.read(start, end - start + 1);
      for (let at = end - start - 1; at >= 0; at--) {
        if (bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF)) return start + at + 1;
      }
    }
    return 0;
  }

  private async read(position: number, length: number): Promise<Buffer<ArrayBuffer>> {
    const buffer = Buffer.allocUnsafe(length);
    const { bytesRead } = await this.handle.read(buffer, 0, length, position);
    return buffer.subarray(0, bytesRead);
  }

  private tooLong(position: number): ConnectError {
    return fileError.FILE_LINE_TOO_LONG(
      `The line at byte ${position} of ${this.path} is longer than ${MAX_LINE_BYTES} bytes. ` +
        "Check that this is a text file, or set the connector's offset to the start of a later line.",
    );
  }
}
