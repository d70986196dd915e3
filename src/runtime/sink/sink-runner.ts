import type { SinkConnector, SinkTaskContext, TaskReport } from '../../api/index.js';
import { sinkSettings } from '../../config/settings/connector-settings.js';
import { Admin, consumerSettings, type FetchedRecord, GroupConsumer, partitionName } from '../../kafka/index.js';
import { RecordPipeline } from '../pipeline/record-pipeline.js';
import { TaskRunner, type TaskRunnerOptions } from '../task/task-runner.js';
import { RecordReader } from './record-reader.js';
import { SinkBatcher } from './sink-batcher.js';
import { SinkErrorHandler } from './sink-errors.js';
import { SinkWriter } from './sink-writer.js';

export interface SinkRunnerOptions extends TaskRunnerOptions {
  readonly connector: SinkConnector;
}

/** Runs one sink task in its connector's consumer group: consumer, batcher, reader, writer, and then the task. */
export class SinkRunner extends TaskRunner<SinkRunnerOptions> {
  private readonly settings = sinkSettings.read(this.options.connectorConfig);
  private readonly errors = new SinkErrorHandler(this.settings, this.options);
  private readonly writer = new SinkWriter(this.options, this.control, this.activity, this.errors);
  private batcher: SinkBatcher | null = null;

  report(): TaskReport {
    const { writer, batcher } = this;
    return {
      recordsWritten: writer.recordsWritten,
      recordsSkipped: this.errors.tolerance.skipped,
      ...this.activityReport(),
      partitions: batcher?.assignment.partitions.map(partitionName) ?? [],
      missingTopics: batcher?.assignment.missingTopics ?? [],
      lag: batcher?.lag() ?? null,
      ...writer.task?.report?.(),
    };
  }

  protected async work(stopping: AbortSignal): Promise<never> {
    const { environment, connector, connectorConfig, taskConfig } = this.options;
    const { settings, kafka, control, errors, writer, log } = this;
    try {
      await control.untilResumed();
      await errors.openDeadLetterTopic(kafka, stopping);
      const reader = new RecordReader(await RecordPipeline.create(environment, connectorConfig, log), errors);
      this.activity.watch(reader);
      await writer.start(() => connector.startTask(taskConfig, this.taskContext()));
      const maxRecords = consumerSettings.read(kafka.consumerConfig)['max.poll.records'];
      const batcherOptions = { settings: environment.settings, maxRecords, log, control, reader, writer };
      const topics = settings['topics.regex'] ?? settings.topics;
      const consumer = new GroupConsumer(kafka.consumerClient, kafka.consumerConfig, topics);
      this.activity.watch(consumer.waitReason);
      return await consumer.run((assignment) => {
        this.batcher = new SinkBatcher(assignment, batcherOptions);
        return this.batcher.run();
      }, stopping);
    } finally {
      if (writer.task) await this.stopTask(writer.task, () => control.end(), writer.lastPut);
      errors.close();
    }
  }

  private taskContext(): SinkTaskContext {
    const { taskConfig, id } = this.options;
    const signal = this.control.halted;
    const className = taskConfig['task.class'] ?? '';
    return {
      connectorName: id.connector,
      taskId: id.task,
      log: this.log,
      signal,
      reject: ({ origin }, error) =>
        this.errors.handle({ record: origin as FetchedRecord, stage: 'TASK_PUT', className, error }, signal),
      partitionCount: (topic) => new Admin(this.kafka.consumerClient).partitionCount(topic, signal),
    };
  }
}
