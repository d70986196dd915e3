import {
  messageOf,
  type SourceBatch,
  type SourceConnector,
  type SourceTask,
  type SourceTaskContext,
  sleep,
  type TaskReport,
} from '../../api/index.js';
import { isExactlyOnce } from '../../config/effective/storage-topics.js';
import { sourceSettings } from '../../config/settings/connector-settings.js';
import { topicCreationRules } from '../../config/settings/topic-creation.js';
import type { SourceServices } from '../../jvm/connectors/task-services.js';
import { type EnsureTopics, Producer, producerSettings, type TransactionSession } from '../../kafka/index.js';
import { formatTaskId } from '../../storage/task-id.js';
import { commonError } from '../../support/error-codes.js';
import { abortable } from '../../support/waiting.js';
import { ErrorTolerance } from '../pipeline/error-tolerance.js';
import { RecordPipeline } from '../pipeline/record-pipeline.js';
import { taskEnded } from '../task/task-control.js';
import type { TaskRequest } from '../task/task-requests.js';
import { retryDelayMs, TaskRunner, type TaskRunnerOptions } from '../task/task-runner.js';
import { AtLeastOnce } from './at-least-once.js';
import type { Delivery, DeliveryOptions } from './delivery.js';
import { ExactlyOnce, isTransactionLost, TransactionTimeout } from './exactly-once.js';
import { pollBatches } from './poll-loop.js';
import { cannotSend, type Receipts, RecordWriter } from './record-writer.js';
import { serveSourceRequest } from './source-requests.js';
import { TaskStorage, type WorkerOffsets } from './task-storage.js';
import { followTopic } from './topic-follower.js';

/** Losing more in a row, with no commit between, shows a lasting cause, such as a short `transaction.timeout.ms`. */
const MAX_LOST_TRANSACTIONS = 3;

export interface SourceRunnerOptions extends TaskRunnerOptions {
  readonly connector: SourceConnector;
  readonly workerOffsets: WorkerOffsets;
  /** Asks the leader to fence the tasks of the connector's earlier configs. */
  fenceOldTasks(): Promise<void>;
  /** Rejects unless this is still the task's current run. */
  confirmOwnership(): Promise<void>;
}

/** The producer and what goes with it. A task keeps them when it starts again, unless it has lost a transaction. */
interface TaskOutput {
  readonly producer: Producer;
  readonly pipeline: RecordPipeline;
  readonly writer: RecordWriter;
  readonly transactions: TransactionSession | undefined;
}

/** Runs one source task: polls it, delivers its batches, and starts it again after a retriable failure. */
export class SourceRunner extends TaskRunner<SourceRunnerOptions> {
  private readonly settings = sourceSettings.read(this.options.connectorConfig);
  private readonly storage = new TaskStorage({
    ...this.options,
    connectorName: this.options.id.connector,
    kafka: this.kafka,
  });
  private task: SourceTask | null = null;
  private lastPoll: Promise<SourceBatch> | null = null;
  private retries = 0;
  private lostTransactions = 0;
  private transactionTimeout: TransactionTimeout | null = null;
  private producer: Producer | null = null;
  private recordsPolled = 0;
  private writer: RecordWriter | null = null;

  report(): TaskReport {
    const { skipped = 0, skips = null } = this.writer?.tolerance ?? {};
    const counts = { recordsPolled: this.recordsPolled, recordsSkipped: skipped, skips };
    const gaps = this.producer?.gaps ?? [];
    return { ...counts, ...(gaps.length > 0 && { gaps }), ...this.activityReport(), ...this.task?.report?.() };
  }

  async serve(request: TaskRequest, signal: AbortSignal): Promise<void> {
    if (!this.task || this.control.paused) throw commonError.TASK_NOT_READY('The task is starting, or is paused.');
    await serveSourceRequest(this.task, request, signal);
  }

  protected async work(stopping: AbortSignal): Promise<never> {
    let output: TaskOutput | undefined;
    this.control.on('forgetTopics', () => output?.writer.forgetTopics());
    try {
      for (;;) {
        output ??= await this.openOutput(stopping);
        [this.writer, this.producer] = [output.writer, output.producer];
        await this.control.untilResumed();
        try {
          await this.runOnce(output);
        } catch (error) {
          if (this.isStuck) throw error;
          if (output.transactions && isTransactionLost(error) && !stopping.aborted) {
            this.discardOutput(output, error);
            output = undefined;
          } else await this.awaitRetry(error, stopping);
        }
      }
    } finally {
      output?.producer.close();
      output?.pipeline.close();
    }
  }

  private async openOutput(signal: AbortSignal): Promise<TaskOutput> {
    const { kafka, options, log } = this;
    let transactions: TransactionSession | undefined;
    if (isExactlyOnce(options.environment)) {
      this.activity.waitFor('earlier runs of the task to be fenced');
      await abortable(options.fenceOldTasks(), signal);
      // Ownership is also confirmed before the claim, so that a worker that has lost the task cannot fence its new owner.
      await abortable(options.confirmOwnership(), signal);
      this.transactionTimeout ??= new TransactionTimeout(
        producerSettings.read(kafka.producerConfig)['transaction.timeout.ms'],
      );
      transactions = await this.transactionTimeout.claim((ms) => kafka.claimTransactions(options.id.task, signal, ms));
      await abortable(options.confirmOwnership(), signal);
    }
    const producerOptions = { log, byteLimit: options.byteLimit, transactions, ensureTopics: this.topicCreation() };
    const producer = new Producer(kafka.producerClient, kafka.producerConfig, producerOptions);
    const pipeline = await RecordPipeline.create(options.environment, options.connectorConfig, log, {
      label: formatTaskId(options.id),
      handsOver: options.isJava,
    });
    const writerOptions = { ...options, producer, kafka, offsetsTopic: this.storage.offsetsTopic };
    const writer = new RecordWriter(writerOptions, pipeline, new ErrorTolerance(this.settings, log));
    return { producer, pipeline, writer, transactions };
  }

  /** What creates the records' topics by `topic.creation.*`, if the connector has such rules. */
  private topicCreation(): EnsureTopics | undefined {
    const { environment, connectorConfig } = this.options;
    const specOf = environment.settings['topic.creation.enable'] ? topicCreationRules(connectorConfig) : null;
    if (!specOf) return undefined;
    return async (topics, signal) => {
      const names = topics.filter((topic) => topic !== this.storage.offsetsTopic);
      if (names.length > 0) await this.kafka.ensureTopics(names, specOf, 'topic.creation.*', signal);
    };
  }

  private discardOutput({ producer, pipeline, transactions }: TaskOutput, error: unknown): void {
    producer.close();
    pipeline.close();
    transactions?.disconnect();
    if (producer.wasThrottled && this.transactionTimeout?.lengthen()) {
      this.log.warn('A quota holds the task back, so its transactions get a longer timeout.');
    } else if (++this.lostTransactions > MAX_LOST_TRANSACTIONS) throw error;
    this.log.warn(`A transaction was lost, so the task starts again from its stored offsets: ${messageOf(error)}`);
  }

  /** Each start of the task has a signal of its own, which aborts however that run ends. */
  private async runOnce(output: TaskOutput): Promise<void> {
    const { connector, taskConfig } = this.options;
    const { stopping } = this.control;
    const run = new AbortController();
    const onStopping = (): void => run.abort(stopping.reason);
    const endWaits = (): void => run.abort(taskEnded());
    stopping.throwIfAborted();
    stopping.addEventListener('abort', onStopping);
    try {
      this.activity.waitFor('its start to finish');
      const java = this.options.isJava && { java: this.javaServices(output, run.signal) };
      const task = await connector.startTask(taskConfig, { ...this.taskContext(run.signal), ...java });
      this.task = task;
      this.activity.started();
      await this.drive(task, output).finally(() => {
        const { lastPoll } = this;
        this.task = this.lastPoll = null;
        return this.stopTask(task, endWaits, lastPoll);
      });
    } finally {
      stopping.removeEventListener('abort', onStopping);
      endWaits();
    }
  }

  private async drive(task: SourceTask, { writer, producer, transactions }: TaskOutput): Promise<void> {
    const { halted } = this.control;
    const interrupted = new AbortController();
    const halt = (): void => interrupted.abort(halted.reason);
    if (halted.aborted) halt();
    halted.addEventListener('abort', halt);
    const options: DeliveryOptions = {
      writer,
      producer,
      storage: this.storage,
      settings: this.options.environment.settings,
      log: this.log,
      signal: interrupted.signal,
      onStored: (offsets) => {
        this.lostTransactions = 0;
        return this.control.holdsLease() ? task.committed?.(offsets) : undefined;
      },
      onAcknowledged: task.acknowledged ? (records, receipts) => this.acknowledge(task, records, receipts) : null,
      wantsEmptyCommits: task.wantsEmptyCommits ?? false,
      markCleanStop: (offsets) => task.markCleanStop?.(offsets) ?? [],
      onFailure: (error) => interrupted.abort(error),
    };
    const delivery = transactions ? new ExactlyOnce(options, transactions, this.settings) : new AtLeastOnce(options);
    try {
      await this.deliverBatches(task, producer, delivery, interrupted.signal).finally(async () => {
        if (this.control.holdsLease()) await delivery.finish();
      });
    } finally {
      delivery.close();
      halted.removeEventListener('abort', halt);
    }
  }

  /** As with `committed`, a failure is only logged: the records are safe. */
  private acknowledge(task: SourceTask, records: SourceBatch['records'], receipts: Receipts): void {
    try {
      if (this.control.holdsLease()) task.acknowledged?.(records, receipts);
    } catch (error) {
      this.log.warn(`Records are acknowledged, but the source could not be told: ${messageOf(error)}`);
    }
  }

  private async deliverBatches(
    task: SourceTask,
    producer: Producer,
    delivery: Delivery,
    signal: AbortSignal,
  ): Promise<void> {
    const { activity, control } = this;
    const poll = (): Promise<SourceBatch> => {
      this.lastPoll = task.poll();
      return this.lastPoll;
    };
    const isDraining = (): boolean =>
      control.stopping.aborted && !control.paused && !signal.aborted && (task.hasReadAhead?.() ?? false);
    for await (const batch of pollBatches({ poll }, signal, async () =>
      isDraining() ? undefined : control.untilResumed(),
    )) {
      if (batch.records.length > 0) {
        this.retries = 0;
        this.recordsPolled += batch.records.length;
        activity.sawRecords();
        // The poll may have begun before the pause.
        if (control.paused) await control.untilResumed();
      }
      activity.waitFor('Kafka, or the schema registry, to take a batch');
      await delivery.deliver(batch);
      activity.waitFor(null);
      if (batch.records.length > 0) activity.sent(producer);
    }
  }

  private taskContext(signal: AbortSignal): SourceTaskContext {
    const { id, environment } = this.options;
    return {
      connectorName: id.connector,
      taskId: id.task,
      retries: this.retries,
      exactlyOnce: isExactlyOnce(environment),
      log: this.log,
      signal,
      storedOffset: (partition) => this.storage.readOffset(partition, signal),
      storedState: () => this.storage.readState(signal),
      topicConfig: (topic) => this.kafka.topicConfig(topic, signal),
      followTopic: (options, onRecord) => followTopic(options, onRecord, this.log, signal),
      holdsLease: () => this.control.holdsLease(),
      reportWait: (what) => this.activity.explain(what),
    };
  }

  private javaServices(
    { pipeline: { handedOver }, writer, transactions }: TaskOutput,
    signal: AbortSignal,
  ): SourceServices {
    return {
      steps: handedOver.steps,
      awaitRetry: (attempt, error) => {
        this.activity.explain(`a Java plugin, after: ${error.message}`);
        return handedOver.awaitRetry(attempt, error, signal);
      },
      definesTransactions: transactions !== undefined && this.settings['transaction.boundary'] === 'connector',
      drainTimeoutMs: this.options.environment.settings['offset.flush.timeout.ms'],
      skip: (failure, topic, content) => {
        const { error } = handedOver.failureOf(failure);
        writer.tolerance.apply(cannotSend(topic, error), () => content, error);
      },
      onLeftOut: (count) => {
        this.recordsPolled += count;
      },
    };
  }

  private async awaitRetry(error: unknown, signal: AbortSignal): Promise<void> {
    const delayMs = retryDelayMs(error);
    if (signal.aborted || delayMs === null) throw error;
    this.log.warn(`${messageOf(error)} The task starts again in ${delayMs} ms.`);
    this.retries++;
    this.activity.retry(messageOf(error));
    await sleep(delayMs, signal);
  }
}
