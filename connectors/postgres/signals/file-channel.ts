import { readFile, stat, truncate } from 'node:fs/promises';
import { ConnectError, messageOf } from 'penstock/api';
import type { Scope } from '../scope.js';
import { parseSignal, type Signal } from './signal.js';

const LARGEST_FILE = 1 << 20;

/** Signals from `signal.file`, a line each. */
export class FileChannel {
  private readAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly scope: Scope) {}

  get isDue(): boolean {
    return performance.now() - this.readAt >= this.scope.settings['signal.poll.interval.ms'];
  }

  async take(): Promise<Signal[]> {
    const { settings, log } = this.scope;
    const path = settings['signal.file'];
    this.readAt = performance.now();
    try {
      const file = await stat(path);
      if (!file.isFile() || file.size > LARGEST_FILE) throw new ConnectError('it is not a plain file of up to 1 MB');
      const signals = (await readFile(path, 'utf8')).split('\n').flatMap((line, index) => this.parse(line, index + 1));
      // A file with no signal in it may be something else, named by mistake.
      if (signals.length > 0) await truncate(path);
      return signals;
    } catch (error) {
      const isAbsent = (error as NodeJS.ErrnoException).code === 'ENOENT';
      if (!isAbsent) log.warn(`Signals cannot be taken from ${path} (signal.file): ${messageOf(error)}.`);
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
