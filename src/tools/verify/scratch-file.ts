import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync, readSync, unlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ConnectError, messageOf } from '../../api/index.js';
import { toolError } from '../error-codes.js';

export class SpillError extends ConnectError {}

/** The file has no name, so that nothing is left of it however the process ends. */
function openUnlinked(): number {
  const path = join(tmpdir(), `penstock-verify-${randomUUID()}`);
  const file = openSync(path, 'ax+', 0o600);
  unlinkSync(path);
  return file;
}

/** Blocks of bytes in a temporary file, which is opened for the first. */
export class ScratchFile {
  size = 0;
  private file: number | null = null;
  private readonly lengths: number[] = [];

  append(block: Uint8Array): void {
    try {
      this.file ??= openUnlinked();
      appendFileSync(this.file, block);
    } catch (error) {
      throw new SpillError(
        `Cannot write to ${tmpdir()}: ${messageOf(error)}. Set TMPDIR to a folder with room.`,
        toolError.codes.VERIFY_SPILL_FAILED,
      );
    }
    this.lengths.push(block.length);
    this.size += block.length;
  }

  /** Each has memory of its own. */
  *blocks(): Generator<Buffer> {
    let position = 0;
    for (const length of this.lengths) {
      const block = Buffer.allocUnsafeSlow(length);
      this.read(block, position, length);
      position += length;
      yield block;
    }
  }

  readAll(target: Buffer): void {
    this.read(target, 0, this.size);
  }

  close(): void {
    if (this.file !== null) closeSync(this.file);
    this.file = null;
  }

  read(target: Buffer, position: number, length: number): void {
    for (let done = 0; done < length; ) {
      const count = readSync(this.file as number, target, done, length - done, position + done);
      if (count === 0)
        throw new SpillError(
          `A file in ${tmpdir()} lost its end. Check the disk.`,
          toolError.codes.VERIFY_SPILL_FAILED,
        );
      done += count;
    }
  }
}
