import {
  messageOf,
  type SinkAssignment,
  type SinkOffset,
  type SinkRecord,
  type SinkTask,
  sleep,
} from '../../api/index.js';
import type { ConsumerAssignment } from '../../kafka/index.js';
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
  private recordsPut = 0;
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

  /** Resolves to whether the task takes its assignments. */
  async open(sinkAssignment: SinkAssignment, assignment: ConsumerAssignment): Promise<boolean> {
    const open = this.task?.open?.bind(this.task);
    if (open) await this.call('the sink to open its partitions', () => open(sinkAssignment), assignment);
    return open !== undefined;
  }

  /** Resolves once the records, and the dead letters of those that were left out, are durable. */
  async write(
    records: readonly SinkRecord[],
    ends: readonly SinkOffset[],
    assignment: ConsumerAssignment,
  ): Promise<void> {
    const task = this.task as SinkTask;
    for (const { origin } of records) {
      if (this.topicsInUse.has(origin.topic)) continue;
      this.topicsInUse.add(origin.topic);
      this.options.onTopic(origin.topic);
    }
    // The task may store `ends`, which pass the records that failed before they reached it.
    if (task.open) await this.flushDeadLetters();
    if (records.length > 0) {
      await this.call('the sink to write a batch', () => task.put(records, ends), assignment);
      this.activity.sawRecords();
    } else if (task.open) {
      await this.call(null, () => task.put(records, ends), assignment);
    }
    await this.flushDeadLetters();
  }

  /** A record may be rejected after its `put`, and the count must not fall. */
  countPut(records: number): void {
    this.recordsPut += records;
    this.recordsWritten = Math.max(this.recordsWritten, this.recordsPut - this.errors.rejected);
  }

  async flushDeadLetters(): Promise<void> {
    if (!this.errors.hasUnflushed) return;
    this.activity.waitFor('Kafka to acknowledge dead letters');
    await this.errors.flush(this.control.halted);
    this.activity.waitFor(null);
  }

  /** A task that may have lost its partitions is not called, since another may have written newer records. */
  private async call(what: string | null, work: () => Promise<void>, assignment: ConsumerAssignment): Promise<void> {
    const attempt = (): Promise<void> => {
      const { control } = this;
      if (!control.holdsLease()) throw control.halted.reason;
      if (!assignment.isOwned()) throw assignment.revoked.reason;
      this.lastPut = work();
      return abortable(this.lastPut, control.halted);
    };
    this.activity.waitFor(what);
    await this.retrying(attempt, assignment.revoked).finally(() => this.activity.waitFor(null));
  }

  private async retrying<T>(attempt: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (;;) {
      try {
        const result = await attempt();
        this.activity.recovered();
        return result;
      } catch (error) {
        const delayMs = retryDelayMs(error);
        if (delayMs === null || error === signal.reason) throw error;
        this.options.log.warn(`${messageOf(error)} Trying again in ${delayMs} ms.`);
        this.activity.retry(messageOf(error));
        // A batch that is revoked meanwhile goes to another task, so this one is no longer stalled.
        await sleep(delayMs, signal).finally(() => signal.aborted && this.activity.recovered());
      }
    }
  }
}
