import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import {
  type Config,
  type ConfigProblem,
  type ConnectRecord,
  type Header,
  messageOf,
  type OffsetMap,
  type ReadSettings,
  Settings,
  type SourceBatch,
  type SourceConnector,
  type SourceOffset,
  type SourceTask,
  type SourceTaskContext,
  schemas,
  setting,
  sleep,
  type TaskProgress,
} from 'penstock/api';
import { allowedDataPath, dataPathProblems } from '#src/api/allowed-paths.js';
import { invalidValue } from '#src/api/settings.js';
import { commonError } from '#src/support/error-codes.js';
import { problemOf } from '#src/support/task-report.js';
import { isTopicName, TOPIC_NAME_RULE } from '#src/support/topic-name.js';
import { charsetName } from './charset.js';
import { fileError } from './error-codes.js';
import { LineReader } from './line-reader.js';

function required(reason: string): (text: string) => string {
  return (text) => {
    if (text === '') throw commonError.INVALID_SETTING(reason);
    return text;
  };
}

const settings = new Settings({
  file: setting
    .string({
      default: '',
      importance: 'HIGH',
      doc: 'The text file to follow, one record a line. It need not exist yet, but must be named: standard input is not read.',
    })
    .map(required('Penstock does not read standard input. Name a file')),
  topic: setting
    .string({ importance: 'HIGH', doc: 'The topic that receives the lines.' })
    .map(required('String must be non-empty')),
  'file.charset': setting
    .string({
      default: 'UTF-8',
      importance: 'LOW',
      doc: "The file's charset. A line with bytes that do not fit it fails the task.",
    })
    .map(charsetName),
  'batch.size': setting.int({ default: 2000, min: 1, importance: 'LOW', doc: 'The most lines to read at a time.' }),
});

type FileSettings = ReadSettings<typeof settings>;

function partitionOf(file: string): OffsetMap {
  return { filename: file };
}

function offsetAt(file: string, position: number): SourceOffset {
  return { partition: partitionOf(file), offset: { position: BigInt(position) } };
}

function positionOf(offset: OffsetMap): number {
  const { position } = offset;
  if (typeof position === 'bigint' && position >= 0n) return Number(position);
  throw fileError.FILE_INVALID_OFFSET(
    'An offset of a file must be {"position":n}, where n is a whole number of bytes, 0 or more',
  );
}

/** Any partition may be removed, so that a mistaken one can be cleared away. */
function checkOffsets(offsets: readonly SourceOffset[]): void {
  for (const { partition, offset } of offsets) {
    if (offset === null) continue;
    if (typeof partition.filename !== 'string') {
      throw fileError.FILE_INVALID_OFFSET(
        'A partition of a file must be {"filename":"…"}, with the path as the file setting has it',
      );
    }
    positionOf(offset);
  }
}

/** A transform may still turn the name into one that Kafka takes. */
function topicProblems({ topic = '', transforms = '' }: Config): ConfigProblem[] {
  return isTopicName(topic.trim()) || transforms.trim() !== '' ? [] : [invalidValue('topic', topic, TOPIC_NAME_RULE)];
}

const LINE_SCHEMA = schemas.primitive('string');
const NO_HEADERS: readonly Header[] = [];
const IDLE_MS = 200;
const FINGERPRINT_KEY = 'fingerprint-v1';

/** Ties an offset to a file's content. It is kept as state, so that the offset stays as the JVM's connector has it. */
function fingerprint(file: string, position: number, precedingBytes: Uint8Array): { place: string; text: string } {
  const place = `${position} ${file} `;
  return { place, text: place + createHash('sha256').update(precedingBytes).digest('hex') };
}

interface OpenFile {
  readonly handle: FileHandle;
  readonly status: Stats;
  readonly reader: LineReader;
  /** Whether the file has been replaced since the stored offset was taken. */
  readonly isAnother: boolean;
}

/** Follows a file by its name, as `tail -F` does. */
class FileTask implements SourceTask {
  private file: OpenFile | null = null;
  private missingSince: number | null = null;
  private isCaughtUp = false;

  constructor(
    private readonly settings: FileSettings,
    private readonly context: SourceTaskContext,
    private startPosition: number,
    private readonly storedFingerprint: string,
  ) {}

  async poll(): Promise<SourceBatch> {
    const { signal } = this.context;
    const { status, reader, isAnother } = this.file ?? (await this.open());
    if (status.size < this.startPosition) return this.startOver('is shorter than its stored offset');
    if (isAnother) return this.startOver('is not the file that its stored offset was taken in');
    let isReplaced = false;
    for (;;) {
      signal.throwIfAborted();
      const lines = await reader.takeLines(this.settings['batch.size']);
      if (lines.length > 0) this.isCaughtUp = false;
      if (lines.length > 0) return this.batch(lines, reader.position, reader.precedingBytes);
      const outcome = await reader.readMore();
      if (outcome === 'truncated') return this.startOver('was truncated', await reader.takeLastLine());
      if (outcome === 'more') continue;
      // The old file is read to its end once more after the new one is seen, so that its last lines are not missed.
      if (isReplaced) return this.startOver('was replaced', await reader.takeLastLine());
      isReplaced = await this.hasSuccessor(status);
      this.isCaughtUp = !isReplaced;
      if (!isReplaced) await sleep(IDLE_MS, signal);
    }
  }

  report(): TaskProgress {
    const { missingSince: since, isCaughtUp } = this;
    if (since === null) return { isCaughtUp };
    const message = `The file ${this.settings.file} does not exist.`;
    return { isCaughtUp: true, problems: [problemOf(fileError.codes.FILE_MISSING, message, since)] };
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
      const [status, reader] = [await handle.stat(), new LineReader(handle, path, this.settings['file.charset'])];
      const isAnother = status.size >= this.startPosition && !(await this.resume(reader));
      this.file = { handle, status, reader, isAnother };
      return this.file;
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  /**
   * False if the offset is another file's. One that the JVM or a user has stored has no fingerprint. The JVM's connector
   * counts characters, so after non-ASCII text its offset falls short, inside some line. Without such text it cannot.
   */
  private async resume(reader: LineReader): Promise<boolean> {
    await reader.seek(this.startPosition);
    const { place, text } = fingerprint(this.settings.file, this.startPosition, reader.precedingBytes);
    if (this.storedFingerprint.startsWith(place)) return this.storedFingerprint === text;
    if (reader.position === this.startPosition) return true;
    if (await reader.isAsciiBefore(this.startPosition)) return false;
    this.context.log.warn(
      `The stored offset ${this.startPosition} is inside a line of ${this.settings.file}. ` +
        `Reading from the start of that line, at ${reader.position}.`,
    );
    return true;
  }

  private async waitForFile(): Promise<FileHandle> {
    const { file: path } = this.settings;
    for (let attempt = 0; ; attempt++) {
      const real = allowedDataPath(path);
      try {
        // Opening a pipe would block, and neither it nor a device has positions.
        if (!(await stat(real)).isFile()) throw new Error('it is not a regular file');
        const handle = await open(real);
        this.missingSince = null;
        return handle;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ENOENT') {
          throw commonError.UNREADABLE_FILE(
            `Cannot read ${path}: ${messageOf(error)}. Set file to a text file that the worker may read.`,
          );
        }
      }
      this.missingSince ??= Date.now();
      if (attempt === 0) this.context.log.warn(`${path} does not exist. Waiting for it to be created.`);
      await sleep(IDLE_MS, this.context.signal);
    }
  }

  /** While the new file is empty, the writer may still be using the old one. */
  private async hasSuccessor(opened: Stats): Promise<boolean> {
    const named = await stat(this.settings.file).catch(() => null);
    this.missingSince = named ? null : (this.missingSince ?? Date.now());
    return named !== null && named.size > 0 && (named.ino !== opened.ino || named.dev !== opened.dev);
  }

  /** The old offset would skip lines of the new content after a crash, so it is overwritten at once. */
  private async startOver(reason: string, lastLines: readonly string[] = []): Promise<SourceBatch> {
    this.context.log.warn(`${this.settings.file} ${reason}. Reading it from the start.`);
    await this.stop();
    this.startPosition = 0;
    return { ...this.batch(lastLines, 0, Buffer.alloc(0)), storeNow: true };
  }

  private batch(lines: readonly string[], position: number, precedingBytes: Uint8Array): SourceBatch {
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
    const value = (): Uint8Array => Buffer.from(fingerprint(file, position, precedingBytes).text);
    return { records, offsets: [offsetAt(file, position)], state: [{ key: FINGERPRINT_KEY, value }] };
  }
}

export const fileSource: SourceConnector = {
  settings,
  validate: async (config) => [...dataPathProblems('file', config.file), ...topicProblems(config)],

  async taskConfigs(config) {
    return [config];
  },

  async startTask(config, context) {
    const values = settings.read(config);
    const stored = await context.storedOffset(partitionOf(values.file));
    if (!stored) return new FileTask(values, context, 0, '');
    const state = await context.storedState();
    return new FileTask(values, context, positionOf(stored), Buffer.from(state.get(FINGERPRINT_KEY) ?? []).toString());
  },

  checkOffsets: (_config, offsets) => checkOffsets(offsets),

  takeoverRisks(config) {
    const message =
      'Bytes that are not UTF-8 fail the task instead of becoming U+FFFD, and a byte order mark is dropped.';
    return 'file.charset' in config ? [] : [{ key: 'file.charset', value: null, message }];
  },

  handBackRisks(config) {
    const isUtf8 = charsetName(config['file.charset']?.trim() ?? 'utf-8') === 'utf-8';
    return isUtf8 ? [] : ['The JVM ignores file.charset, and reads the file as UTF-8.'];
  },

  previewConfig: (config) => config,

  resumesExactly: () => true,
};
