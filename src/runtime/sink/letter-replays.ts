import type { ReplayedRecord, SinkTask } from '../../api/index.js';
import type { FetchedRecord } from '../../kafka/index.js';
import { commonError } from '../../support/error-codes.js';
import { runtimeError } from '../error-codes.js';
import type { HeldPosition, LetterToReplay } from '../task/task-requests.js';
import type { RecordReader } from './record-reader.js';
import type { SinkBatcher } from './sink-batcher.js';
import type { SinkErrorHandler } from './sink-errors.js';
import type { SinkWriter } from './sink-writer.js';

/** A task goes on by itself if whoever holds it has been silent for this long. */
const HOLD_TIMEOUT_MS = 15_000;

interface Hold {
  readonly id: string;
  readonly batcher: SinkBatcher;
  readonly timer: NodeJS.Timeout;
  isWriting: boolean;
  isReleased: boolean;
  end(): void;
}

const bytesOf = (base64: string | null): Buffer | null => (base64 === null ? null : Buffer.from(base64, 'base64'));

function recordOf({ topic, partition, offset, timestamp, key, value, headers }: LetterToReplay): FetchedRecord {
  const decoded = headers.map(([name, bytes]) => ({ key: name, value: bytesOf(bytes) }));
  return {
    topic,
    partition,
    offset: BigInt(offset),
    timestamp,
    key: bytesOf(key),
    value: bytesOf(value),
    headers: decoded,
  };
}

/**
 * A task's part in a replay of dead letters. While the task is held, it writes none of its topics' records, so a letter
 * that no record in them supersedes is the latest word on its row.
 */
export class LetterReplays {
  private current: Hold | null = null;

  constructor(
    private readonly reader: RecordReader,
    private readonly writer: SinkWriter,
    private readonly errors: SinkErrorHandler,
  ) {}

  /** Resolves once no call into the task is under way. A task that is between assignments has no partitions. */
  hold(id: string, batcher: SinkBatcher | null, signal: AbortSignal): Promise<HeldPosition[]> {
    const task = this.writer.task as SinkTask;
    if (!task.replay && (task.open || task.preCommit)) {
      throw runtimeError.REQUEST_UNSUPPORTED(
        "The sink's plugin keeps track of offsets itself, and cannot take old records.",
      );
    }
    const revoked = batcher?.assignment.revoked;
    if (!batcher || !revoked || revoked.aborted) throw commonError.TASK_NOT_READY('The task is joining its group.');
    if (this.current) this.release(this.current.id);
    return new Promise((resolve, reject) => {
      const keepTurn = (end: () => void): void => {
        const release = (): void => this.release(id);
        const timer = setTimeout(release, HOLD_TIMEOUT_MS);
        const endHold = (): void => {
          revoked.removeEventListener('abort', release);
          end();
        };
        this.current = { id, batcher, timer, isWriting: false, isReleased: false, end: endHold };
        revoked.addEventListener('abort', release);
        if (signal.aborted || revoked.aborted) {
          release();
          reject(commonError.TASK_NOT_READY('The task is busy with a batch, or is joining its group.'));
        }
        resolve(
          batcher.progress.positions.map(({ topic, partition, offset }) => ({
            topic,
            partition,
            offset: String(offset),
          })),
        );
      };
      void this.writer.inTurn(() => new Promise<void>(keepTurn));
    });
  }

  /** Resolves to how many letters failed again, once those are in the dead-letter topic anew. */
  async replay(id: string, batchId: string, letters: readonly LetterToReplay[], signal: AbortSignal): Promise<number> {
    const hold = this.current;
    if (hold?.id !== id || hold.isWriting || !hold.batcher.assignment.isOwned()) {
      throw commonError.TASK_NOT_READY('The task has gone on with its topics.');
    }
    const byOrigin = new Map<object, LetterToReplay>(letters.map((letter) => [recordOf(letter), letter]));
    const origins = [...byOrigin.keys()] as FetchedRecord[];
    hold.isWriting = true;
    try {
      return await this.errors.whileReplaying(origins, async () => {
        const records = (await this.reader.read(origins, signal, () => false)).map((record): ReplayedRecord => {
          const { position, fields } = byOrigin.get(record.origin) as LetterToReplay;
          return { record, position, fields };
        });
        await this.writer.replay(batchId, records);
      });
    } finally {
      hold.isWriting = false;
      if (hold.isReleased) this.release(id);
      else hold.timer.refresh();
    }
  }

  /** A write that is under way ends first. */
  release(id: string): void {
    const hold = this.current;
    if (hold?.id !== id) return;
    hold.isReleased = true;
    if (hold.isWriting) return;
    clearTimeout(hold.timer);
    this.current = null;
    hold.end();
  }
}
