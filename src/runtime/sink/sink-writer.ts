import { messageOf, type SinkRecord, type SinkTask, sleep } from '../../api/index.js';
import { abortable } from '../../support/waiting.js';
import type { Activity } from '../task/activity.js';
import type { TaskControl } from '../task/task-control.js';
import { retryDelayMs, type TaskRunnerOptions } from '../task/task-runner.js';
import type { SinkErrorHandler } from './sink-errors.js';

/** Makes the calls into the sink task, and repeats those that fail retriably. */
export class SinkWriter {
  task: SinkTask | null = null;
  lastPut: Promise<void> | null = null;
  recordsWritten = 0;
  private readonly topicsInUse = new Set<string>();

  constructor(
    private readonly options: TaskRunnerOptions,
    private readonly control: TaskControl,
    private readonly activity: Activity,
    private readonly errors: SinkErrorHandler,
  ) {
    control.on('forgetTopics', () => this.topicsInUse.clear());
  }

  async start(startTask: () => Promise<SinkTask>): Promise<void> {
    this.task = await this.retrying(startTask, this.control.stopping);
    this.activity.started();
  }

  prepare(records: readonly SinkRecord[]): void {
    this.task?.prepare?.(records);
  }

  /** Resolves once the records, and the dead letters of those that were left out, are durable. */
  async write(records: readonly SinkRecord[], revoked: AbortSignal): Promise<void> {
    const { activity } = this;
    const { halted } = this.control;
    for (const { origin } of records) {
      if (this.topicsInUse.has(origin.topic)) continue;
      this.topicsInUse.add(origin.topic);
      this.options.onTopic(origin.topic);
    }
    if (records.length > 0) {
      const put = (): Promise<void> => {
        if (!this.control.holdsLease()) throw halted.reason;
        this.lastPut = (this.task as SinkTask).put(records);
        return abortable(this.lastPut, halted);
      };
      activity.waitFor('the sink to write a batch');
      await this.retrying(put, revoked).finally(() => activity.waitFor(null));
      activity.sawRecords();
    }
    activity.waitFor('Kafka to acknowledge dead letters');
    await this.errors.flush(halted);
    activity.waitFor(null);
    this.recordsWritten += records.length;
  }

  private async retrying<T>(attempt: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (;;) {
      try {
        const result = await attempt();
        this.activity.recovered();
        return result;
      } catch (error) {
        const delayMs = retryDelayMs(error);
        if (delayMs === null) throw error;
        this.options.log.warn(`${messageOf(error)} Trying again in ${delayMs} ms.`);
        this.activity.retry(messageOf(error));
        // A batch that is revoked meanwhile goes to another task, so this one is no longer stalled.
        await sleep(delayMs, signal).finally(() => signal.aborted && this.activity.recovered());
      }
    }
  }
}
