import {
  RetriableError,
  type SinkConnector,
  type SinkRecord,
  type SinkTask,
  sleep,
  type TaskReport,
} from '../../api/index.js';
import { type SinkSettings, sinkSettings } from '../../config/settings/sink-settings.js';
import {
  Admin,
  type ConsumerAssignment,
  consumerSettings,
  type FetchedRecord,
  GroupConsumer,
  partitionName,
} from '../../kafka/index.js';
import { formatTaskId } from '../../storage/task-id.js';
import { abortable } from '../../support/waiting.js';
import { ErrorTolerance } from '../pipeline/error-tolerance.js';
import { ConnectorKafkaClients } from '../task/kafka-clients.js';
import { TaskRunner, type TaskRunnerOptions } from '../task/task-runner.js';
import { DeadLetters } from './dead-letters.js';
import { RecordReader } from './record-reader.js';
import { SinkBatcher } from './sink-batcher.js';
import { SinkErrors } from './sink-errors.js';

export interface SinkRunnerOptions extends TaskRunnerOptions {
  readonly connector: SinkConnector;
}

/** Runs one sink task as a member of its connector's consumer group. */
export class SinkRunner extends TaskRunner<SinkRunnerOptions> {
  private readonly settings: SinkSettings = sinkSettings.read(this.options.connectorConfig);
  private readonly policy = new ErrorTolerance(this.settings, this.log);
  private readonly topicsInUse = new Set<string>();
  private task: SinkTask | null = null;
  private pipeline: SinkBatcher | null = null;
  private recordsWritten = 0;

  report(): TaskReport {
    const { recordsWritten, pipeline } = this;
    return {
      recordsWritten,
      recordsSkipped: this.policy.skipped,
      ...this.activityReport(),
      partitions: pipeline?.tenure.partitions.map(partitionName) ?? [],
      missingTopics: pipeline?.tenure.missingTopics ?? [],
      lag: pipeline?.lag() ?? null,
      ...this.task?.report?.(),
    };
  }

  protected async work(stopping: AbortSignal): Promise<never> {
    const { environment, connectorConfig, id } = this.options;
    const { settings, log } = this;
    const destination = new ConnectorKafkaClients(environment, connectorConfig, formatTaskId(id), log);
    let deadLetters: DeadLetters | null = null;
    this.control.on('forgetTopics', () => this.topicsInUse.clear());
    try {
      await this.control.untilResumed();
      deadLetters = await DeadLetters.open({ ...this.options, settings, destination }, stopping);
      const errors = new SinkErrors(this.policy, deadLetters);
      const reader = await RecordReader.create({ ...this.options, settings, errors });
      this.activity.watch(reader);
      const task = await this.retrying(() => this.startTask(errors, destination), stopping);
      this.task = task;
      this.activity.started();
      this.announceState();
      const { consumerClient, consumerConfig } = destination;
      const maxRecords = consumerSettings.read(consumerConfig)['max.poll.records'];
      const consume = (tenure: ConsumerAssignment): Promise<void> => {
        this.pipeline = new SinkBatcher(tenure, {
          settings: environment.settings,
          maxRecords,
          log,
          untilResumed: (signal) => this.control.untilResumed(signal),
          read: async (fetched, signal) => {
            const records = await reader.read(fetched, signal);
            task.prepare?.(records);
            return records;
          },
          write: (records, revoked) => this.write(task, errors, records, revoked),
        });
        return this.pipeline.run();
      };
      const topics = settings['topics.regex'] ?? settings.topics;
      const consumer = new GroupConsumer(consumerClient, consumerConfig, topics);
      this.activity.watch(consumer.waitReason);
      return await consumer.run(consume, stopping);
    } finally {
      if (this.task) await this.release(this.task);
      deadLetters?.close();
      await destination.close();
    }
  }

  private startTask(errors: SinkErrors, destination: ConnectorKafkaClients): Promise<SinkTask> {
    const { connector, taskConfig, id } = this.options;
    const signal = this.control.halted;
    const className = taskConfig['task.class'] ?? '';
    return connector.startTask(taskConfig, {
      connectorName: id.connector,
      taskId: id.task,
      log: this.log,
      signal,
      reject: ({ origin }, error) =>
        errors.handle({ record: origin as FetchedRecord, stage: 'TASK_PUT', className, error }, signal),
      partitionCount: (topic) => new Admin(destination.consumerClient).partitionCount(topic, signal),
    });
  }

  private async write(
    task: SinkTask,
    errors: SinkErrors,
    records: readonly SinkRecord[],
    revoked: AbortSignal,
  ): Promise<void> {
    const { halted } = this.control;
    for (const { origin } of records) {
      if (this.topicsInUse.has(origin.topic)) continue;
      this.topicsInUse.add(origin.topic);
      this.options.onTopic(origin.topic);
    }
    if (records.length > 0) {
      this.activity.waitFor('the sink to write a batch');
      await this.retrying(() => abortable(task.put(records), halted), revoked).finally(() =>
        this.activity.waitFor(null),
      );
      this.activity.sawRecords();
    }
    this.activity.waitFor('Kafka to acknowledge dead letters');
    await errors.flush(halted);
    this.activity.waitFor(null);
    this.recordsWritten += records.length;
  }

  private async retrying<T>(attempt: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (;;) {
      try {
        const result = await attempt();
        this.activity.recovered();
        return result;
      } catch (error) {
        if (!(error instanceof RetriableError)) throw error;
        this.log.warn(`${error.message} Trying again in ${error.retryAfterMs} ms.`);
        this.activity.retry(error.message);
        this.announceState();
        // A batch that is revoked meanwhile is another task's trouble.
        await sleep(error.retryAfterMs, signal).finally(() => signal.aborted && this.activity.recovered());
      }
    }
  }
}
