import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  messageOf,
  RetriableError,
  type SourceConnector,
  type SourceTask,
  type SourceTaskContext,
  sleep,
  type TaskReport,
} from '../../api/index.js';
import { isExactlyOnce } from '../../config/effective/storage-topics.js';
import { sourceSettings } from '../../config/settings/connector-settings.js';
import { Producer, type TransactionSession } from '../../kafka/index.js';
import { formatTaskId } from '../../storage/task-id.js';
import { abortable } from '../../support/waiting.js';
import { ConnectorKafkaClients } from '../task/kafka-clients.js';
import type { TaskControl } from '../task/task-control.js';
import { TaskRunner, type TaskRunnerOptions } from '../task/task-runner.js';
import { AtLeastOnce } from './at-least-once.js';
import type { Delivery, DeliveryOptions } from './delivery.js';
import { ExactlyOnce, isTransactionLost } from './exactly-once.js';
import { RecordWriter } from './record-writer.js';
import { TaskStorage, type WorkerOffsets } from './task-storage.js';
import { followTopic } from './topic-follower.js';

/** More in a row, with no commit between, show a lasting cause, such as too short a `transaction.timeout.ms`. */
const MAX_LOST_TRANSACTIONS = 3;

export interface SourceRunnerOptions extends TaskRunnerOptions {
  readonly connector: SourceConnector;
  readonly workerOffsets: WorkerOffsets;
  /** Has the leader shut out the tasks of the connector's earlier configs. */
  fenceOldTasks(): Promise<void>;
  /** Rejects unless this is still the task's current run. */
  confirmOwnership(): Promise<void>;
}

/** What the runs of a task share. */
interface Outlet {
  readonly producer: Producer;
  readonly writer: RecordWriter;
  readonly transactions: TransactionSession | undefined;
}

/** Runs one source task: polls it, delivers its batches, and starts it again after a passing failure. */
export class SourceRunner extends TaskRunner<SourceRunnerOptions> {
  private readonly destination: ConnectorKafkaClients;
  private readonly storage: TaskStorage;
  private task: SourceTask | null = null;
  private retries = 0;
  private lostTransactions = 0;
  private recordsPolled = 0;
  private writer: RecordWriter | null = null;

  constructor(control: TaskControl, options: SourceRunnerOptions) {
    super(control, options);
    const { environment, connectorConfig, id, log } = options;
    this.destination = new ConnectorKafkaClients(environment, connectorConfig, formatTaskId(id), log);
    this.storage = new TaskStorage({ ...options, connectorName: id.connector, destination: this.destination });
  }

  report(): TaskReport {
    const counts = { recordsPolled: this.recordsPolled, recordsSkipped: this.writer?.skipped ?? 0 };
    return { ...counts, ...this.activityReport(), ...this.task?.report?.() };
  }

  protected async work(stopping: AbortSignal): Promise<never> {
    let outlet: Outlet | undefined;
    this.control.on('forgetTopics', () => outlet?.writer.forgetTopics());
    try {
      for (;;) {
        outlet ??= await this.openOutlet(stopping);
        this.writer = outlet.writer;
        await this.control.untilResumed();
        try {
          await this.runOnce(outlet);
        } catch (error) {
          if (outlet.transactions && isTransactionLost(error) && !stopping.aborted) {
            this.giveUpOutlet(outlet, error);
            outlet = undefined;
          } else await this.awaitRetry(error, stopping);
        }
      }
    } finally {
      outlet?.producer.close();
      await this.destination.close();
    }
  }

  private async openOutlet(signal: AbortSignal): Promise<Outlet> {
    const { destination, options, log } = this;
    let transactions: TransactionSession | undefined;
    if (isExactlyOnce(options.environment)) {
      this.activity.waitFor('earlier runs of the task to be fenced');
      await abortable(options.fenceOldTasks(), signal);
      // Before the claim too, so that a worker that has lost the task does not fence its new owner.
      await abortable(options.confirmOwnership(), signal);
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
    return { producer, writer, transactions };
  }

  private giveUpOutlet({ producer, transactions }: Outlet, error: unknown): void {
    producer.close();
    transactions?.disconnect();
    if (++this.lostTransactions > MAX_LOST_TRANSACTIONS) throw error;
    this.log.warn(`A transaction was lost, so the task starts again from its stored offsets: ${messageOf(error)}`);
  }

  private async runOnce(outlet: Outlet): Promise<void> {
    const { producer, transactions } = outlet;
    const { connector, taskConfig, connectorConfig, environment } = this.options;
    const { halted } = this.control;
    this.activity.waitFor('its start to finish');
    const task = await connector.startTask(taskConfig, this.taskContext());
    this.task = task;
    this.activity.started();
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
      onStored: (offsets) => {
        this.lostTransactions = 0;
        return task.committed?.(offsets);
      },
      onFailure: (error) => interrupted.abort(error),
    };
    const delivery = transactions
      ? new ExactlyOnce(options, transactions, sourceSettings.read(connectorConfig))
      : new AtLeastOnce(options);
    try {
      await this.pump(task, outlet, delivery, interrupted.signal).finally(async () => {
        if (!this.control.abandoned) await delivery.finish();
      });
    } finally {
      delivery.close();
      halted.removeEventListener('abort', halt);
      this.task = null;
      await this.release(task);
    }
  }

  private async pump(
    task: SourceTask,
    { writer, producer }: Outlet,
    delivery: Delivery,
    signal: AbortSignal,
  ): Promise<never> {
    const { activity } = this;
    for (;;) {
      await this.control.untilResumed();
      const batch = await abortable(task.poll(), signal);
      if (batch.records.length > 0) {
        this.retries = 0;
        this.recordsPolled += batch.records.length;
        activity.sawRecords();
        // The poll may have begun before the pause.
        if (this.control.paused) await this.control.untilResumed();
      }
      activity.waitFor('Kafka, or the schema registry, to take a batch');
      await delivery.deliver(batch, () => writer.write(batch.records, signal));
      activity.waitFor(null);
      if (batch.records.length > 0) activity.sent(producer);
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
      reportWait: (what) => this.activity.explain(what),
    };
  }

  private async awaitRetry(error: unknown, signal: AbortSignal): Promise<void> {
    if (signal.aborted || !(error instanceof RetriableError)) throw error;
    this.log.warn(`${error.message} The task starts again in ${error.retryAfterMs} ms.`);
    this.announceState();
    this.retries++;
    this.activity.retry(error.message);
    await sleep(error.retryAfterMs, signal);
  }
}
