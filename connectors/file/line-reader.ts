import { isAscii } from 'node:buffer';
import type { FileHandle } from 'node:fs/promises';
import type { ConnectError } from 'penstock/api';
import { type Charset, charsetOf, HEAD_BYTES } from './charset.js';
import { fileError } from './error-codes.js';

const LF = 0x0a;
const CR = 0x0d;
const CHUNK_BYTES = 256 * 1024;
const MAX_LINE_BYTES = 16 * 1024 * 1024;
/** So many bytes are read twice, to notice a file that was emptied or replaced and has since grown to the same length. */
const OVERLAP_BYTES = 1024;

/** Reads whole lines of an open file. As in Java, a line ends with LF, CRLF or a lone CR. */
export class LineReader {
  /** Bytes that were read and not yet returned. They start at `position`. */
  private pending = Buffer.alloc(0);
  private lastRead = Buffer.alloc(0);
  private passed = Buffer.alloc(0);
  private charset: Charset;
  /** Where the next line starts. */
  position = 0;

  constructor(
    private readonly handle: FileHandle,
    private readonly path: string,
    private readonly charsetName: string,
  ) {
    this.charset = charsetOf(charsetName, Buffer.alloc(0));
  }

  /** The last bytes before `position`, by which a later task can tell whether it has the same file. */
  get precedingBytes(): Buffer {
    return this.passed;
  }

  /** Moves to the start of the line that holds the position, which must lie within the file. */
  async seek(position: number): Promise<void> {
    await this.readHead();
    this.position = await this.lineStart(position - (position % this.charset.unitBytes));
    const overlap = Math.min(this.position, OVERLAP_BYTES);
    this.lastRead = await this.read(this.position - overlap, overlap);
    this.passed = this.lastRead;
    this.pending = Buffer.alloc(0);
  }

  async isAsciiBefore(end: number): Promise<boolean> {
    for (let start = 0; start < end; start += CHUNK_BYTES) {
      if (!isAscii(await this.read(start, Math.min(CHUNK_BYTES, end - start)))) return false;
    }
    return true;
  }

  /** The complete lines among the bytes read so far. A line that does not fit the charset fails once it is the first. */
  async takeLines(maxLines: number): Promise<string[]> {
    const lines: string[] = [];
    let start = 0;
    while (lines.length < maxLines) {
      const line = this.lineAt(start);
      if (line === null) break;
      const text = this.decode(start, line.end);
      if (text === null && lines.length > 0) break;
      lines.push(text ?? (await this.throwMisfit(line.next)));
      start = line.next;
    }
    this.advance(start);
    return lines;
  }

  /** What is left of a file that nothing more will be written to. */
  async takeLastLine(): Promise<string[]> {
    const { length } = this.pending;
    if (this.position + length <= Math.max(this.position, this.charset.markBytes)) return [];
    const text = this.decode(0, length) ?? (await this.throwMisfit(length));
    this.advance(length);
    return [text.replace(/\r$/, '')];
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
    if (this.position + pending.length < HEAD_BYTES) await this.readHead();
    this.pending = Buffer.concat([pending, bytes.subarray(lastRead.length)]);
    this.lastRead = Buffer.from(bytes.subarray(-OVERLAP_BYTES));
    return 'more';
  }

  private async readHead(): Promise<void> {
    this.charset = charsetOf(this.charsetName, await this.read(0, HEAD_BYTES));
    if (this.charset.mismatch === null) return;
    throw fileError.FILE_WRONG_CHARSET(
      `Line 1 of ${this.path} is not ${this.charsetName.toUpperCase()}: ${this.charset.mismatch}. Set file.charset to the file's charset.`,
    );
  }

  /** Where the pending line that begins at `start` ends, and where the one after it begins. */
  private lineAt(start: number): { end: number; next: number } | null {
    const { pending } = this;
    const { unitAt, unitBytes } = this.charset;
    for (let end = start; end < pending.length; end += unitBytes) {
      const unit = unitAt(pending, end);
      if (unit === LF) return { end, next: end + unitBytes };
      if (unit !== CR) continue;
      // The LF after this CR may not have been read yet.
      const following = unitAt(pending, end + unitBytes);
      return following === undefined ? null : { end, next: end + unitBytes * (following === LF ? 2 : 1) };
    }
    return null;
  }

  private advance(bytes: number): void {
    const last = this.pending.subarray(Math.max(bytes - OVERLAP_BYTES, 0), bytes);
    this.passed = Buffer.concat([this.passed, last]).subarray(-OVERLAP_BYTES);
    this.pending = this.pending.subarray(bytes);
    this.position += bytes;
  }

  /** Null if the bytes do not fit the charset. */
  private decode(start: number, end: number): string | null {
    try {
      return this.charset.decode(
        this.pending.subarray(this.position + start === 0 ? this.charset.markBytes : start, end),
      );
    } catch {
      return null;
    }
  }

  private async throwMisfit(length: number): Promise<never> {
    throw fileError.FILE_WRONG_CHARSET(
      `Line ${await this.lineNumber()} of ${this.path}, at byte ${this.position}, is not ${this.charsetName.toUpperCase()}. ` +
        `Set file.charset to the file's charset. To skip the line, set the connector's offset to ${this.position + length}.`,
    );
  }

  /** An offset holds no line number, so the lines before the position are counted anew. */
  private async lineNumber(): Promise<number> {
    const counter = new LineReader(this.handle, this.path, this.charsetName);
    let number = 1;
    while (counter.position < this.position) {
      const line = counter.lineAt(0);
      if (line) {
        counter.advance(line.next);
        number++;
      } else if ((await counter.readMore()) !== 'more') break;
    }
    return number;
  }

  private async lineStart(position: number): Promise<number> {
    const { unitAt, unitBytes } = this.charset;
    for (let end = position; end > 0; end -= CHUNK_BYTES) {
      if (position - end > MAX_LINE_BYTES) throw this.tooLong(position);
      const start = Math.max(end - CHUNK_BYTES, 0);
      const bytes = await this.read(start, end - start + unitBytes);
      for (let at = end - start - unitBytes; at >= 0; at -= unitBytes) {
        const unit = unitAt(bytes, at);
        if (unit === LF || (unit === CR && unitAt(bytes, at + unitBytes) !== LF)) return start + at + unitBytes;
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
