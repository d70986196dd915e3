import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  abortable,
  type Config,
  ConnectError,
  type Logger,
  messageOf,
  type Report,
  RetriableError,
  type SourceConnector,
  type SourceTask,
  type SourceTaskContext,
  sleep,
  withTimeout,
} from '../../api/index.js';
import { Producer, type TransactionSession } from '../../kafka/index.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import { connectorSettings } from '../config/connector-settings.js';
import type { Environment } from '../config/environment.js';
import { isExactlyOnce } from '../config/storage-topics.js';
import { Destination } from '../destination.js';
import { AtLeastOnce } from './at-least-once.js';
import type { Delivery, DeliveryOptions } from './delivery.js';
import { ExactlyOnce } from './exactly-once.js';
import { RecordWriter } from './record-writer.js';
import type { TaskControl } from './task-control.js';
import { TaskStorage, type WorkerOffsets } from './task-storage.js';
import { followTopic } from './topic-follower.js';

export interface SourceRunnerOptions {
  readonly environment: Environment;
  readonly id: TaskId;
  readonly connector: SourceConnector;
  readonly connectorConfig: Config;
  readonly taskConfig: Config;
  readonly workerOffsets: WorkerOffsets;
  readonly log: Logger;
  /** The task's share of the worker's byte budget. */
  byteLimit(): number;
  /** Has the leader shut out the tasks of the connector's earlier configs. */
  fenceOldTasks(): Promise<void>;
  /** Rejects unless this is still the task's current run. */
  confirmOwnership(): Promise<void>;
  onState(state: 'RUNNING' | 'PAUSED'): void;
  onTopic(topic: string): void;
}

/** What the runs of a task share. */
interface Outlet {
  readonly producer: Producer;
  readonly writer: RecordWriter;
  readonly transactions: TransactionSession | undefined;
}

/** Runs one source task: polls it, delivers its batches, and starts it again after a passing failure. */
export class SourceRunner {
  private readonly destination: Destination;
  private readonly storage: TaskStorage;
  private readonly log: Logger;
  private task: SourceTask | null = null;
  private reported: 'RUNNING' | 'PAUSED' | null = null;
  private retries = 0;
  private retryingAfter: string | null = null;
  private recordsPolled = 0;

  constructor(
    private readonly control: TaskControl,
    private readonly options: SourceRunnerOptions,
  ) {
    const { environment, connectorConfig, id, log } = options;
    this.log = log;
    this.destination = new Destination(environment, connectorConfig, formatTaskId(id), log);
    this.storage = new TaskStorage({ ...options, connectorName: id.connector, destination: this.destination });
  }

  report(): Report {
    return { recordsPolled: this.recordsPolled, retryingAfter: this.retryingAfter, ...this.task?.report?.() };
  }

  /** Resolves when the task has stopped as asked, and rejects when it has failed. */
  async run(): Promise<void> {
    const signal = this.control.stopping;
    let outlet: Outlet | undefined;
    // A pause shows at once, even while a poll is waiting for data.
    this.control.on('pauseChanged', () => this.announceState());
    if (this.control.paused) this.announceState();
    try {
      outlet = await this.openOutlet(signal);
      for (;;) {
        await this.control.untilResumed();
        await this.runOnce(outlet).catch((error: unknown) => this.awaitRetry(error, signal));
      }
    } catch (error) {
      if (!signal.aborted) throw error;
      if (error !== signal.reason) this.log.debug(`While stopping: ${messageOf(error)}`);
    } finally {
      this.control.removeAllListeners();
      outlet?.producer.close();
      await this.destination.close();
    }
  }

  private async openOutlet(signal: AbortSignal): Promise<Outlet> {
    const { destination, options, log } = this;
    let transactions: TransactionSession | undefined;
    if (isExactlyOnce(options.environment)) {
      await abortable(options.fenceOldTasks(), signal);
      transactions = await destination.claimTransactions(options.id.task, signal);
      await abortable(options.confirmOwnership(), signal);
    }
    const producerOptions = { log, byteLimit: options.byteLimit, transactions };
    const producer = new Producer(destination.producerClient, destination.producerConfig, producerOptions);
    const writer = await RecordWriter.create({
      ...options,
      producer,
      destination,
      reserved: this.storage.offsetsTopic,
    });
    this.control.on('forgetTopics', () => writer.forgetTopics());
    return { producer, writer, transactions };
  }

  private async runOnce({ producer, writer, transactions }: Outlet): Promise<void> {
    const { connector, taskConfig, connectorConfig, environment } = this.options;
    const { halted } = this.control;
    const task = await connector.startTask(taskConfig, this.taskContext());
    this.task = task;
    this.retryingAfter = null;
    this.announceState();

    const interrupted = new AbortController();
    const halt = (): void => interrupted.abort(halted.reason);
    if (halted.aborted) halt();
    halted.addEventListener('abort', halt);
    const options: DeliveryOptions = {
      producer,
      storage: this.storage,
      settings: environment.settings,
      log: this.log,
      signal: interrupted.signal,
      onStored: (offsets) => task.committed?.(offsets),
      onFailure: (error) => interrupted.abort(error),
    };
    const delivery = transactions
      ? new ExactlyOnce(options, transactions, connectorSettings.read(connectorConfig))
      : new AtLeastOnce(options);
    try {
      await this.pump(task, writer, delivery, interrupted.signal).finally(async () => {
        if (!this.control.abandoned) await delivery.finish();
      });
    } finally {
      delivery.close();
      halted.removeEventListener('abort', halt);
      this.task = null;
      await this.release(task);
    }
  }

  private async pump(task: SourceTask, writer: RecordWriter, delivery: Delivery, signal: AbortSignal): Promise<never> {
    for (;;) {
      await this.control.untilResumed();
      const batch = await abortable(task.poll(), signal);
      if (batch.records.length > 0) {
        this.retries = 0;
        this.recordsPolled += batch.records.length;
        // The poll may have begun before the pause.
        if (this.control.paused) await this.control.untilResumed();
      }
      await delivery.deliver(batch, () => writer.write(batch.records, signal));
      // A source that always has data ready must not starve the sockets.
      await nextTurn();
    }
  }

  private taskContext(): SourceTaskContext {
    const { id, environment } = this.options;
    const signal = this.control.stopping;
    return {
      connectorName: id.connector,
      taskId: id.task,
      retries: this.retries,
      exactlyOnce: isExactlyOnce(environment),
      log: this.log,
      signal,
      storedOffset: (partition) => this.storage.readOffset(partition, signal),
      storedState: () => this.storage.readState(signal),
      topicConfig: (topic) => this.destination.topicConfig(topic, signal),
      followTopic: (options, onRecord) => followTopic(options, onRecord, this.log),
    };
  }

  private async awaitRetry(error: unknown, signal: AbortSignal): Promise<void> {
    if (signal.aborted || !(error instanceof RetriableError)) throw error;
    this.log.warn(`${error.message} The task starts again in ${error.retryAfterMs} ms.`);
    this.announceState();
    this.retries++;
    this.retryingAfter = error.message;
    await sleep(error.retryAfterMs, signal);
  }

  private async release(task: SourceTask): Promise<void> {
    const timeoutMs = this.options.environment.settings['task.shutdown.graceful.timeout.ms'];
    const tooSlow = (): Error => new ConnectError('it took longer than task.shutdown.graceful.timeout.ms');
    await withTimeout(timeoutMs, tooSlow, () => task.stop()).catch((error: unknown) => {
      this.log.warn(`The task did not stop cleanly: ${messageOf(error)}`);
    });
  }

  private announceState(): void {
    const state = this.control.paused ? 'PAUSED' : 'RUNNING';
    if (state !== this.reported) this.options.onState(state);
    this.reported = state;
  }
}
