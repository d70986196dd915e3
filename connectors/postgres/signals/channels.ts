import { access, constants, readFile, stat, writeFile } from 'node:fs/promises';
import { allowedPath, type FollowedRecord, messageOf, type SourceTaskContext } from 'penstock/api';
import { commonError } from '#src/support/error-codes.js';
import type { Scope } from '../config/scope.js';
import { parseSignal, type Signal } from './signal.js';

const MAX_FILE_BYTES = 1 << 20;

/** Signals from `signal.file`, a line each. */
export class FileChannel {
  private readAt = Number.NEGATIVE_INFINITY;
  /** The text of the signals last taken. It stays in the file until an offset remembers them. */
  private taken = '';

  constructor(private readonly scope: Scope) {}

  get isDue(): boolean {
    return this.taken !== '' || performance.now() - this.readAt >= this.scope.settings['signal.poll.interval.ms'];
  }

  /** If this returns any signals, an offset must be stored before the next call. */
  async take(): Promise<Signal[]> {
    const { settings, log } = this.scope;
    const path = settings['signal.file'];
    const { taken } = this;
    this.taken = '';
    this.readAt = performance.now();
    try {
      const real = allowedPath(path);
      const file = await stat(real);
      if (!file.isFile() || file.size > MAX_FILE_BYTES)
        throw commonError.UNREADABLE_FILE('it is not a plain file of up to 1 MB');
      // Signals that could not be removed would be carried out again and again.
      await access(real, constants.W_OK);
      let text = await readFile(real, 'utf8');
      if (taken !== '' && text.startsWith(taken)) {
        text = text.slice(taken.length);
        await writeFile(real, text);
      }
      const signals = text.split('\n').flatMap((line, index) => this.parse(line, index + 1));
      // A file with no signal in it may be something else, named by mistake, and is left as it is.
      if (signals.length > 0) this.taken = text;
      return signals;
    } catch (error) {
      const isAbsent = (error as NodeJS.ErrnoException).code === 'ENOENT';
      if (!isAbsent)
        log.warn(`Signals cannot be taken from ${path} (signal.file): ${messageOf(error).replace(/\.$/, '')}.`);
      return [];
    }
  }

  private parse(line: string, number: number): Signal[] {
    const { settings, log } = this.scope;
    try {
      return line.trim() === '' ? [] : [parseSignal(line)];
    } catch (error) {
      log.warn(`Line ${number} of ${settings['signal.file']} is not a signal: ${messageOf(error)}.`);
      return [];
    }
  }
}

const MAX_WAITING_BYTES = 1 << 20;

const textOf = (bytes: Uint8Array | null): string => (bytes ? Buffer.from(bytes).toString() : '');

/** Signals from the records of `signal.kafka.topic` whose key is the topic prefix. */
export class KafkaChannel {
  private readonly topic: string;
  private follower: { close(): Promise<void> };
  private waiting: Signal[] = [];
  private waitingBytes = 0;

  /** `nextOffset` follows the last of this connector's signals that has arrived. */
  constructor(
    private readonly scope: Scope,
    private readonly context: SourceTaskContext,
    private nextOffset: bigint | null,
  ) {
    this.topic = scope.settings['signal.kafka.topic'] || `${scope.settings['topic.prefix']}-signal`;
    this.follower = this.follow();
  }

  get isDue(): boolean {
    return this.waiting.length > 0;
  }

  /** The signals that have arrived, and the offset from which to read once they have taken effect. */
  async take(): Promise<{ signals: Signal[]; nextOffset: bigint | null }> {
    const hasOverflowed = this.waitingBytes >= MAX_WAITING_BYTES;
    if (hasOverflowed) await this.follower.close();
    const taken = { signals: this.waiting, nextOffset: this.nextOffset };
    this.waiting = [];
    this.waitingBytes = 0;
    if (hasOverflowed) this.follower = this.follow();
    return taken;
  }

  close(): Promise<void> {
    return this.follower.close();
  }

  private follow(): { close(): Promise<void> } {
    const { settings } = this.scope;
    const servers = settings['signal.kafka.bootstrap.servers'] ?? '';
    const options = {
      topic: this.topic,
      clientConfig: { 'bootstrap.servers': servers, ...settings.signalConsumer },
      groupId: settings.signalConsumer['group.id'] ?? settings['signal.kafka.groupId'],
      fromOffset: this.nextOffset,
    };
    return this.context.followTopic(options, (record) => this.arrived(record));
  }

  private arrived({ offset, key, value }: FollowedRecord): void {
    const { settings, log } = this.scope;
    // What does not fit is read again after the next `take`.
    if (this.waitingBytes >= MAX_WAITING_BYTES || !value || textOf(key) !== settings['topic.prefix']) return;
    this.nextOffset = offset + 1n;
    try {
      this.waiting.push(parseSignal(textOf(value)));
      this.waitingBytes += value.length;
    } catch (error) {
      log.warn(`The record at offset ${offset} of ${this.topic} is not a signal: ${messageOf(error)}.`);
    }
  }
}
