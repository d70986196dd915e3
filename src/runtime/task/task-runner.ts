import { type Config, ConnectError, type Logger, messageOf, type TaskReport } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import { withTimeout } from '../../support/waiting.js';
import { Activity } from './activity.js';
import { ConnectorKafkaClients } from './kafka-clients.js';
import type { TaskControl } from './task-control.js';

export interface TaskRunnerOptions {
  readonly environment: WorkerEnvironment;
  readonly id: TaskId;
  readonly connectorConfig: Config;
  readonly taskConfig: Config;
  readonly log: Logger;
  /** The task's share of the worker's byte budget. */
  byteLimit(): number;
  onState(state: 'RUNNING' | 'PAUSED'): void;
  onTopic(topic: string): void;
}

/** What running a source task and a sink task have in common. */
export abstract class TaskRunner<Options extends TaskRunnerOptions> {
  protected readonly log: Logger;
  protected readonly activity: Activity;
  private announced: 'RUNNING' | 'PAUSED' | null = null;

  constructor(
    protected readonly control: TaskControl,
    protected readonly options: Options,
  ) {
    this.log = options.log;
    this.activity = new Activity(options.environment.settings['penstock.task.stalled.after.ms']);
  }

  abstract report(): TaskReport;

  /** Rejects when the task fails, or is asked to stop. */
  protected abstract work(stopping: AbortSignal): Promise<never>;

  /** Resolves when the task has stopped as asked, and rejects when it has failed. */
  async run(): Promise<void> {
    const { stopping } = this.control;
    // A pause shows at once, even while the task is waiting for data.
    this.control.on('pauseChanged', () => this.announceState());
    if (this.control.paused) this.announceState();
    try {
      await this.work(stopping);
    } catch (error) {
      if (!stopping.aborted) throw error;
      if (error !== stopping.reason) this.log.debug(`While stopping: ${messageOf(error)}`);
    } finally {
      this.control.removeAllListeners();
    }
  }

  protected activityReport(): TaskReport {
    const { environment, connectorConfig, id, log } = this.options;
    return {
      activity: this.activity.report(this.control.paused),
      retryingAfter: this.activity.retryingAfter,
      clients: new ConnectorKafkaClients(environment, connectorConfig, formatTaskId(id), log).traffic(),
    };
  }

  protected async release(task: { stop(): Promise<void> }): Promise<void> {
    const timeoutMs = this.options.environment.settings['task.shutdown.graceful.timeout.ms'];
    const tooSlow = (): Error => new ConnectError('it took longer than task.shutdown.graceful.timeout.ms');
    await withTimeout(timeoutMs, tooSlow, () => task.stop()).catch((error: unknown) => {
      this.log.warn(`The task did not stop cleanly: ${messageOf(error)}`);
    });
  }

  protected announceState(): void {
    const state = this.control.paused ? 'PAUSED' : 'RUNNING';
    if (state !== this.announced) this.options.onState(state);
    this.announced = state;
  }
}
