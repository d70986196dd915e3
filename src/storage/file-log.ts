import { open, readFile, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { messageOf } from '../api/index.js';
import { SerialQueue } from '../support/waiting.js';
import { storageError } from './error-codes.js';
import { type ByteEntry, parseJavaMap, serializeJavaMap } from './java-map-file.js';
import type { LogListener, LogRecord, RecordLog } from './record-log.js';

/** A standalone worker's offsets. Each write replaces the whole file atomically. */
export class FileLog implements RecordLog {
  private entries = new Map<string, string>();
  private listener: LogListener | null = null;
  private readonly writes = new SerialQueue();

  constructor(private readonly path: string) {}

  async start(listener: LogListener): Promise<void> {
    this.listener = listener;
    for (const [key, value] of await this.load()) {
      if (key && value) this.entries.set(key.toString(), value.toString());
    }
    // Writing now reveals a folder that cannot be written, before any record is sent.
    await this.write([...this.entries].map(([key, value]) => ({ key, value })));
  }

  write(records: readonly LogRecord[]): Promise<void> {
    return this.writes.run(async () => {
      const entries = new Map(this.entries);
      for (const { key, value } of records) {
        if (value === null) entries.delete(key);
        else entries.set(key, value);
      }
      await this.save(entries);
      this.entries = entries;
      for (const record of records) this.listener?.(record, 0n);
    });
  }

  readToEnd(): Promise<void> {
    return this.writes.idle();
  }

  stop(): Promise<void> {
    return this.writes.idle();
  }

  private async load(): Promise<ByteEntry[]> {
    try {
      const file = await readFile(this.path);
      return file.length === 0 ? [] : parseJavaMap(file);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
      throw storageError.OFFSET_FILE_UNUSABLE(
        `Cannot read the offsets in ${this.path}: ${messageOf(error)}. Restore the file, or point ` +
          'offset.storage.file.filename at a new one to start every connector afresh.',
      );
    }
  }

  private async save(entries: ReadonlyMap<string, string>): Promise<void> {
    const bytes = serializeJavaMap([...entries].map(([key, value]) => [Buffer.from(key), Buffer.from(value)]));
    const temporary = `${this.path}.tmp`;
    try {
      await syncFile(temporary, 'w', bytes);
      await rename(temporary, this.path);
      // The rename is durable only once its folder is synced. Windows cannot open a folder.
      if (process.platform !== 'win32') await syncFile(dirname(this.path), 'r');
    } catch (error) {
      throw storageError.OFFSET_FILE_UNUSABLE(
        `Cannot store offsets in ${this.path}: ${messageOf(error)}. Point offset.storage.file.filename into a ` +
          'folder that exists and that the worker may write to.',
      );
    }
  }
}

async function syncFile(path: string, flags: string, content?: Buffer): Promise<void> {
  const file = await open(path, flags);
  try {
    if (content) await file.writeFile(content);
    await file.sync();
  } finally {
    await file.close();
  }
}
