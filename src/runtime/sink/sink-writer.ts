import {
  messageOf,
  type ReplayedRecord,
  type SinkAssignment,
  type SinkCommit,
  type SinkOffset,
  type SinkRecord,
  type SinkTask,
  sleep,
} from '../../api/index.js';
import type { ConsumerAssignment } from '../../kafka/index.js';
import { abortable, SerialQueue } from '../../support/waiting.js';
import type { Activity } from '../task/activity.js';
import type { TaskControl } from '../task/task-control.js';
import { retryDelayMs, type TaskRunnerOptions } from '../task/task-runner.js';
import type { SinkErrorHandler } from './sink-errors.js';

/** The arguments of a `put`. */
export interface Put {
  readonly records: readonly SinkRecord[];
  readonly ends: readonly SinkOffset[];
}

/** Makes the calls into the sink task, one at a time, and repeats those that fail retriably. */
export class SinkWriter {
  task: SinkTask | null = null;
  lastCall: Promise<unknown> | null = null;
  recordsWritten = 0;
  private recordsPut = 0;
  private readonly calls = new SerialQueue();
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

  async awaitTransactions(assignment: ConsumerAssignment): Promise<void> {
    this.activity.waitFor("the transactions that have its group's offsets to end");
    await assignment.committed(assignment.revoked).finally(() => this.activity.waitFor(null));
  }

  /** Resolves to whether the task takes its assignments. */
  async open(sinkAssignment: SinkAssignment, assignment: ConsumerAssignment): Promise<boolean> {
    const open = this.task?.open?.bind(this.task);
    if (open) await this.call('the sink to open its partitions', () => open(sinkAssignment), assignment);
    return open !== undefined;
  }

  /**
   * Puts a batch, and calls `onTaken` once its offsets may be committed, or offered to `preCommit`. `current` is asked at
   * each attempt, since a seek may have taken records out of the batch.
   */
  async write(current: () => Put, onTaken: () => void, assignment: ConsumerAssignment): Promise<void> {
    const task = this.task as SinkTask;
    const { records } = current();
    const put = (): Promise<void> => {
      const batch = current();
      return task.put(batch.records, batch.ends);
    };
    // A `preCommit` that waits for its turn must be offered this batch's offsets. It sees to the dead letters itself.
    const inTurn = task.preCommit ? onTaken : undefined;
    for (const { origin } of records) {
      if (this.topicsInUse.has(origin.topic)) continue;
      this.topicsInUse.add(origin.topic);
      this.options.onTopic(origin.topic);
    }
    // The task may store `ends`, which pass the records that failed before they reached it.
    if (task.open) await this.flushDeadLetters();
    if (records.length > 0) {
      await this.call('the sink to write a batch', put, assignment, inTurn);
      this.activity.sawRecords();
    } else if (task.open) await this.call(null, put, assignment, inTurn);
    else inTurn?.();
    if (inTurn) return this.errors.settleRejections();
    await this.settleRejections();
    onTaken();
  }

  /** Runs `work` while no other call into the task is under way, which may be between two attempts of a `put`. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.calls.run(work);
  }

  /** To be called in turn. Resolves once the records, and the dead letters of those that fail again, are durable. */
  async replay(batchId: string, letters: readonly ReplayedRecord[]): Promise<void> {
    const task = this.task as SinkTask;
    const write = (): Promise<void> => task.replay?.(batchId, letters) ?? task.put(letters.map(({ record }) => record));
    if (letters.length > 0) await this.enter(write);
    await this.flushDeadLetters();
  }

  /** To be called in turn. */
  async preCommit(offsets: readonly SinkOffset[]): Promise<readonly SinkCommit[]> {
    const task = this.task as Required<SinkTask>;
    this.activity.waitFor('the sink to flush');
    return this.enter(() => task.preCommit(offsets)).finally(() => this.activity.waitFor(null));
  }

  /** A task whose time is up may still be in its last call, so it is only stopped. */
  async close(): Promise<void> {
    const close = this.task?.close?.bind(this.task);
    if (close) await this.inTurn(async () => (this.control.halted.aborted ? undefined : this.enter(close)));
  }

  /** No offset may pass a record that the task has rejected in the background before this has resolved. */
  async settleRejections(): Promise<void> {
    await this.errors.settleRejections();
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
  private async call(
    what: string | null,
    work: () => Promise<void>,
    assignment: ConsumerAssignment,
    after?: () => void,
  ): Promise<void> {
    const attempt = async (): Promise<void> => {
      this.activity.waitFor(what);
      if (!assignment.isOwned()) throw assignment.revoked.reason;
      await this.enter(work);
      after?.();
    };
    await this.retrying(() => this.inTurn(attempt), assignment.revoked).finally(() => this.activity.waitFor(null));
  }

  private async enter<T>(work: () => Promise<T>): Promise<T> {
    const { control } = this;
    if (!control.holdsLease() || control.halted.aborted) throw control.halted.reason;
    const call = work();
    this.lastCall = call;
    return abortable(call, control.halted);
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
