import type { Stats } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import {
  allowedPath,
  ConnectError,
  type ConnectRecord,
  type Header,
  messageOf,
  type SourceBatch,
  type SourceTask,
  type SourceTaskContext,
  schemas,
  sleep,
} from 'penstock/api';
import { LineReader } from './line-reader.js';
import { offsetAt } from './offsets.js';
import type { FileSettings } from './settings.js';

const LINE_SCHEMA = schemas.primitive('string');
const NO_HEADERS: readonly Header[] = [];
const IDLE_MS = 200;

interface OpenFile {
  readonly handle: FileHandle;
  readonly status: Stats;
  readonly reader: LineReader;
}

/** Follows a file by its name, as `tail -F` does. */
export class FileTask implements SourceTask {
  private file: OpenFile | null = null;

  constructor(
    private readonly settings: FileSettings,
    private readonly context: SourceTaskContext,
    private startPosition: number,
  ) {}

  async poll(): Promise<SourceBatch> {
    const { signal } = this.context;
    const { status, reader } = this.file ?? (await this.open());
    if (status.size < this.startPosition) return this.startOver('is shorter than its stored offset');
    let isReplaced = false;
    for (;;) {
      signal.throwIfAborted();
      const lines = reader.takeLines(this.settings['batch.size']);
      if (lines.length > 0) return this.batch(lines, reader.position);
      const outcome = await reader.readMore();
      if (outcome === 'truncated') return this.startOver('was truncated');
      if (outcome === 'more') continue;
      // The old file is read to its end once more after the new one is seen, so that its last lines are not missed.
      if (isReplaced) return this.startOver('was replaced');
      isReplaced = await this.hasSuccessor(status);
      if (!isReplaced) await sleep(IDLE_MS, signal);
    }
  }

  async stop(): Promise<void> {
    const { file } = this;
    this.file = null;
    await file?.handle.close();
  }

  private async open(): Promise<OpenFile> {
    const { file: path } = this.settings;
    const handle = await this.waitForFile();
    try {
      const file = { handle, status: await handle.stat(), reader: new LineReader(handle, path) };
      if (file.status.size >= this.startPosition) await this.resume(file.reader);
      this.file = file;
      return file;
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  /** The JVM's connector counts characters, so after non-ASCII text its offset falls short, inside some line. */
  private async resume(reader: LineReader): Promise<void> {
    await reader.seek(this.startPosition);
    if (reader.position === this.startPosition) return;
    this.context.log.warn(
      `The stored offset ${this.startPosition} is inside a line of ${this.settings.file}. ` +
        `Reading from the start of that line, at ${reader.position}.`,
    );
  }

  private async waitForFile(): Promise<FileHandle> {
    const { file: path } = this.settings;
    for (let attempt = 0; ; attempt++) {
      const real = allowedPath(path);
      try {
        // Opening a pipe would block, and neither it nor a device has positions.
        if (!(await stat(real)).isFile()) throw new Error('it is not a regular file');
        return await open(real);
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ENOENT') {
          throw new ConnectError(
            `Cannot read ${path}: ${messageOf(error)}. Set file to a text file that the worker may read.`,
          );
        }
      }
      if (attempt === 0) this.context.log.warn(`${path} does not exist. Waiting for it to be created.`);
      await sleep(IDLE_MS, this.context.signal);
    }
  }

  /** While the new file is empty, the writer may still be using the old one. */
  private async hasSuccessor(opened: Stats): Promise<boolean> {
    const named = await stat(this.settings.file).catch(() => null);
    return named !== null && named.size > 0 && (named.ino !== opened.ino || named.dev !== opened.dev);
  }

  /** The old offset would skip lines of the new content after a crash, so it is overwritten at once. */
  private async startOver(reason: string): Promise<SourceBatch> {
    const unfinished = this.file?.reader.pendingBytes ?? 0;
    const note = unfinished > 0 ? ` An unfinished last line of ${unfinished} bytes was not sent.` : '';
    this.context.log.warn(`${this.settings.file} ${reason}. Reading it from the start.${note}`);
    await this.stop();
    this.startPosition = 0;
    return { ...this.batch([], 0), storeNow: true };
  }

  private batch(lines: readonly string[], position: number): SourceBatch {
    const { topic, file } = this.settings;
    const timestamp = Date.now();
    const records = lines.map(
      (value): ConnectRecord => ({
        topic,
        partition: null,
        timestamp,
        keySchema: null,
        key: null,
        valueSchema: LINE_SCHEMA,
        value,
        headers: NO_HEADERS,
      }),
    );
    return { records, offsets: [offsetAt(file, position)] };
  }
}
