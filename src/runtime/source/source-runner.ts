import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  abortable,
  type Config,
  ConnectError,
  LONGEST_TIMER_MS,
  type Logger,
  messageOf,
  type OffsetMap,
  RetriableError,
  type SourceConnector,
  type SourceOffset,
  type SourceTask,
  sleep,
  withTimeout,
} from '../../api/index.js';
import { OffsetCommitter } from './offset-committer.js';
import { RecordWriter, type RecordWriterOptions } from './record-writer.js';
import type { TaskControl } from './task-control.js';

export interface SourceRunnerOptions extends RecordWriterOptions {
  readonly connector: SourceConnector;
  readonly taskConfig: Config;
  readOffset(partition: OffsetMap): Promise<OffsetMap | null>;
  storeOffsets(offsets: readonly SourceOffset[]): Promise<void>;
  onState(state: 'RUNNING' | 'PAUSED'): void;
}

/** Runs one source task: polls it, sends its records, and stores its offsets once they are safe. */
export class SourceRunner {
  private reported: 'RUNNING' | 'PAUSED' | null = null;
  private retries = 0;
  private readonly log: Logger;

  constructor(
    private readonly control: TaskControl,
    private readonly options: SourceRunnerOptions,
  ) {
    this.log = options.log;
  }

  /** Resolves when the task has stopped as asked, and rejects when it has failed. */
  async run(): Promise<void> {
    const signal = this.control.stopping;
    const writer = await RecordWriter.create(this.options);
    this.control.on('forgetTopics', () => writer.forgetTopics());
    // A pause shows at once, even while a poll is waiting for data.
    this.control.on('pauseChanged', () => this.report());
    if (this.control.paused) this.report();
    try {
      for (;;) {
        await this.control.untilResumed();
        await this.runOnce(writer).catch(async (error: unknown) => {
          if (signal.aborted || !(error instanceof RetriableError)) throw error;
          this.log.warn(`${error.message} The task starts again in ${error.retryAfterMs} ms.`);
          this.report();
          this.retries++;
          await sleep(error.retryAfterMs, signal);
        });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
      if (error !== signal.reason) this.log.debug(`While stopping: ${messageOf(error)}`);
    } finally {
      this.control.removeAllListeners();
      await writer.close();
    }
  }

  private async runOnce(writer: RecordWriter): Promise<void> {
    const { connector, taskConfig, id, environment } = this.options;
    const { stopping, halted } = this.control;
    const task = await connector.startTask(taskConfig, {
      connectorName: id.connector,
      taskId: id.task,
      retries: this.retries,
      log: this.log,
      signal: stopping,
      storedOffset: (partition) => abortable(this.options.readOffset(partition), stopping),
    });
    this.report();

    const interrupted = new AbortController();
    const halt = (): void => interrupted.abort(halted.reason);
    halted.addEventListener('abort', halt);
    const committer = new OffsetCommitter({
      acknowledged: () => writer.producer.acknowledged(),
      store: this.options.storeOffsets,
      stored: (offsets) => task.committed?.(offsets),
      onFailure: (error) => interrupted.abort(error),
      log: this.log,
    });
    const interval = Math.min(environment.settings['offset.flush.interval.ms'], LONGEST_TIMER_MS);
    const timer = setInterval(() => committer.commitInBackground(), interval);
    try {
      await this.pump(task, writer, committer, interrupted.signal);
    } finally {
      clearInterval(timer);
      if (!this.control.abandoned) await this.drain(writer, committer, interrupted.signal);
      halted.removeEventListener('abort', halt);
      await this.release(task);
    }
  }

  private async pump(
    task: SourceTask,
    writer: RecordWriter,
    committer: OffsetCommitter,
    signal: AbortSignal,
  ): Promise<never> {
    for (;;) {
      await this.control.untilResumed();
      const batch = await abortable(task.poll(), signal);
      if (batch.records.length > 0) {
        this.retries = 0;
        // The poll may have begun before the pause.
        if (this.control.paused) await this.control.untilResumed();
        await writer.write(batch.records, signal);
      }
      await committer.track(batch.offsets, signal);
      if (batch.storeNow) {
        await writer.producer.flush(signal);
        await committer.allAcknowledged(signal);
        await committer.commitUntilStored(signal);
      }
      // A source that always has data ready must not starve the sockets.
      await nextTurn();
    }
  }

  private async drain(writer: RecordWriter, committer: OffsetCommitter, interrupted: AbortSignal): Promise<void> {
    const timeoutMs = this.options.environment.settings['offset.flush.timeout.ms'];
    const tooSlow = (): Error => new ConnectError('Kafka took longer than offset.flush.timeout.ms');
    const flush = async (signal: AbortSignal): Promise<void> => {
      await writer.producer.flush(signal);
      await committer.allAcknowledged(signal);
    };
    await withTimeout(timeoutMs, tooSlow, flush, interrupted).catch((error: unknown) => {
      this.log.warn(
        `Some records were not acknowledged, and will be sent again at the next start: ${messageOf(error)}`,
      );
    });
    if (!this.control.abandoned) await committer.commit();
  }

  private async release(task: SourceTask): Promise<void> {
    const timeoutMs = this.options.environment.settings['task.shutdown.graceful.timeout.ms'];
    const tooSlow = (): Error => new ConnectError('it took longer than task.shutdown.graceful.timeout.ms');
    await withTimeout(timeoutMs, tooSlow, () => task.stop()).catch((error: unknown) => {
      this.log.warn(`The task did not stop cleanly: ${messageOf(error)}`);
    });
  }

  private report(): void {
    const state = this.control.paused ? 'PAUSED' : 'RUNNING';
    if (state !== this.reported) this.options.onState(state);
    this.reported = state;
  }
}
