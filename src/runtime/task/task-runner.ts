import { type Config, type Logger, messageOf, RetriableError, type TaskReport } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import type { RunsInHost } from '../../jvm/connectors/task-services.js';
import { KafkaError } from '../../kafka/index.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import { backoffMs } from '../../support/backoff.js';
import { isRetriable } from '../../support/error-codes.js';
import { withTimeout } from '../../support/waiting.js';
import { runtimeError } from '../error-codes.js';
import { Activity, type RunningState } from './activity.js';
import { ConnectorKafkaClients } from './kafka-clients.js';
import type { TaskControl } from './task-control.js';

const RETRY_DELAY_MS = 1000;

export interface TaskRunnerOptions {
  readonly environment: WorkerEnvironment;
  readonly id: TaskId;
  readonly connectorConfig: Config;
  readonly taskConfig: Config;
  /** Whether the connector is a Java plugin, whose tasks run the Java steps next to them. */
  readonly isJava?: boolean;
  readonly log: Logger;
  /** The task's share of the worker's byte budget. */
  byteLimit(): number;
  onState(state: RunningState): void;
  onTopic(topic: string): void;
  /** The task's code is still running after its time for stopping. */
  onStuck(): void;
}

/** How long to wait before calling a task again after this error, or null if the error fails the task. */
export function retryDelayMs(error: unknown): number | null {
  // The Kafka client has retried already, and a producer that has given up sends nothing more.
  if (!isRetriable(error) || error instanceof KafkaError) return null;
  return error instanceof RetriableError ? error.retryAfterMs : backoffMs(0, RETRY_DELAY_MS, RETRY_DELAY_MS);
}

/** What running a source task and a sink task have in common. */
export abstract class TaskRunner<Options extends TaskRunnerOptions> {
  protected readonly log: Logger;
  protected readonly activity: Activity;
  protected readonly kafka: ConnectorKafkaClients;
  /** The thread is about to be ended, so the task must not start again on it. */
  protected isStuck = false;

  constructor(
    protected readonly control: TaskControl,
    protected readonly options: Options,
  ) {
    const { environment, connectorConfig, id, log, onState } = options;
    this.log = log;
    this.activity = new Activity(environment.settings['penstock.task.stalled.after.ms'], control, onState);
    this.kafka = new ConnectorKafkaClients(environment, connectorConfig, formatTaskId(id), log, () =>
      control.holdsLease(),
    );
    control.once('abandoned', () => this.kafka.cutOffProducers());
  }

  abstract report(): TaskReport;

  /** Rejects when the task fails, or is asked to stop. */
  protected abstract work(stopping: AbortSignal): Promise<never>;

  /** Resolves when the task has stopped as asked, and rejects when it has failed. */
  async run(): Promise<void> {
    const { stopping } = this.control;
    // A pause shows at once, even while the task is waiting for data.
    this.control.on('pauseChanged', () => this.activity.announceState());
    if (this.control.paused) this.activity.announceState();
    try {
      await this.work(stopping).finally(() => this.kafka.close());
    } catch (error) {
      if (!this.control.wasAskedToStop) throw error;
      if (error !== stopping.reason) this.log.debug(`While stopping: ${messageOf(error)}`);
    } finally {
      this.control.removeAllListeners();
    }
  }

  protected activityReport(): TaskReport {
    const { activity, kafka } = this;
    return { activity: activity.report(), retryingAfter: activity.retryingAfter, clients: kafka.traffic() };
  }

  /**
   * `endWaits` aborts the task's signal. It comes after `stop`, in which the signal tells a task whether it was asked to
   * stop. `lastCall` is the poll or put that may still be pending.
   */
  protected async stopTask(
    task: { stop(): Promise<void> } & Partial<RunsInHost>,
    endWaits: () => void,
    lastCall: Promise<unknown> | null,
  ): Promise<void> {
    const timeoutMs = this.options.environment.settings['task.shutdown.graceful.timeout.ms'];
    const tooSlow = (): Error =>
      runtimeError.TASK_STOP_TIMEOUT(
        `it took longer than task.shutdown.graceful.timeout.ms, so its thread is ${task.cutOff ? 'interrupted' : 'ended'}`,
      );
    const warn = (error: unknown): void => void this.log.warn(`The task did not stop cleanly: ${messageOf(error)}`);
    const stop = async (): Promise<void> => {
      await Promise.resolve()
        .then(() => task.stop())
        .catch(warn);
      endWaits();
      await Promise.allSettled([lastCall]);
    };
    await withTimeout(timeoutMs, tooSlow, stop).catch((error: unknown) => {
      warn(error);
      endWaits();
      if (task.cutOff) return task.cutOff();
      this.isStuck = true;
      this.options.onStuck();
    });
  }
}
