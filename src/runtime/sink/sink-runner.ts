import type { RecordOrigin, SinkConnector, SinkTaskContext, TaskReport } from '../../api/index.js';
import { sinkSettings } from '../../config/settings/connector-settings.js';
import type { SinkServices } from '../../jvm/connectors/task-services.js';
import {
  Admin,
  consumerSettings,
  type FetchedRecord,
  fetchRecord,
  GroupConsumer,
  listOffsets,
  partitionName,
  partitionsOf,
} from '../../kafka/index.js';
import { formatTaskId } from '../../storage/task-id.js';
import { commonError } from '../../support/error-codes.js';
import { runtimeError } from '../error-codes.js';
import { RecordPipeline } from '../pipeline/record-pipeline.js';
import type { WaitState } from '../task/activity.js';
import type { TaskRequest } from '../task/task-requests.js';
import { TaskRunner, type TaskRunnerOptions } from '../task/task-runner.js';
import { LetterReplays } from './letter-replays.js';
import { RecordReader } from './record-reader.js';
import { SinkBatcher, type SinkBatcherOptions } from './sink-batcher.js';
import { SinkErrorHandler } from './sink-errors.js';
import { SinkWriter } from './sink-writer.js';

/** The default of Java's consumer. Java sinks that send each put as one request are sized for it. */
const JAVA_MAX_POLL_RECORDS = 500;

export interface SinkRunnerOptions extends TaskRunnerOptions {
  readonly connector: SinkConnector;
}

/** Runs one sink task in its connector's consumer group: consumer, batcher, reader, writer, and then the task. */
export class SinkRunner extends TaskRunner<SinkRunnerOptions> {
  private readonly settings = sinkSettings.read(this.options.connectorConfig);
  private readonly errors = new SinkErrorHandler(this.settings, this.options);
  private readonly writer = new SinkWriter(this.options, this.control, this.activity, this.errors);
  private batcher: SinkBatcher | null = null;
  private replays: LetterReplays | null = null;

  report(): TaskReport {
    const { writer, batcher } = this;
    return {
      recordsWritten: writer.recordsWritten,
      recordsSkipped: this.errors.tolerance.skipped,
      skips: this.errors.tolerance.skips,
      ...this.activityReport(),
      subscription: batcher && { topics: batcher.assignment.topicCount, since: batcher.assignedAt },
      partitions: batcher?.assignment.partitions.map(partitionName) ?? [],
      gaps: batcher?.assignment.gaps() ?? [],
      missingTopics: batcher?.assignment.missingTopics ?? [],
      lag: batcher?.progress.lag() ?? null,
      heldTopics: batcher?.held.report() ?? [],
      ...writer.task?.report?.(),
    };
  }

  async serve(request: TaskRequest, signal: AbortSignal): Promise<unknown> {
    const { batcher, replays } = this;
    if (request.kind === 'release') return replays?.release(request.hold);
    if (request.kind === 'flush') return batcher?.commitNow();
    if (!replays || this.control.paused) throw commonError.TASK_NOT_READY('The task is starting, or is paused.');
    if (request.kind === 'hold') return replays.hold(request.hold, batcher, signal);
    if (request.kind === 'replay') return replays.replay(request.hold, request.batchId, request.letters, signal);
    throw runtimeError.REQUEST_UNSUPPORTED('A sink sends no rows.');
  }

  get wait(): WaitState | null {
    return this.batcher?.held.wait ?? null;
  }

  protected async work(stopping: AbortSignal): Promise<never> {
    const { environment, connector, connectorConfig, taskConfig } = this.options;
    const { settings, kafka, control, errors, writer, log } = this;
    let pipeline: RecordPipeline | undefined;
    try {
      await control.untilResumed();
      await errors.openDeadLetterTopic(kafka, stopping);
      pipeline = await RecordPipeline.create(environment, connectorConfig, log, {
        isSink: true,
        label: formatTaskId(this.options.id),
        handsOver: this.options.isJava,
      });
      const reader = new RecordReader(pipeline, errors);
      this.activity.watch(reader);
      const java = this.options.isJava && { java: this.javaServices(pipeline, reader) };
      await writer.start(() => connector.startTask(taskConfig, { ...this.taskContext(), ...java }));
      this.replays = new LetterReplays(reader, writer, errors);
      const batcherOptions = await this.batcherOptions(reader, stopping);
      const topics = settings['topics.regex'] ?? settings.topics;
      const consumer = new GroupConsumer(kafka.consumerClient, kafka.memberConfig(this.options.id.task), topics);
      this.activity.watch(consumer.waitReason);
      this.activity.watch(this);
      return await consumer.run((assignment) => {
        this.batcher = new SinkBatcher(assignment, batcherOptions);
        return this.batcher.run();
      }, stopping);
    } finally {
      if (writer.task) await this.stopTask(writer.task, () => control.end(), writer.lastCall);
      pipeline?.close();
      errors.close();
    }
  }

  private async batcherOptions(reader: RecordReader, signal: AbortSignal): Promise<SinkBatcherOptions> {
    const { settings, control, writer, log } = this;
    const { consumerClient: client, consumerConfig } = this.kafka;
    const consumer = consumerSettings.read(consumerConfig);
    const isJavaDefault = this.options.isJava && consumerConfig['max.poll.records'] === undefined;
    const admin = new Admin(client);
    const clusterId = writer.task?.open ? await client.retrying(() => admin.clusterId(signal), signal) : '';
    return {
      settings: this.options.environment.settings,
      maxRecords: isJavaDefault ? JAVA_MAX_POLL_RECORDS : consumer['max.poll.records'],
      log,
      control,
      reader,
      writer,
      hasSeveralTopics: settings['topics.regex'] !== null || settings.topics.length > 1,
      shared: {
        consumerGroup: `${clusterId}/${consumer['group.id']}`,
        toleratesErrors: this.errors.tolerance.tolerates,
        flushDeadLetters: () => writer.flushDeadLetters(),
      },
      async logBounds(topic, revoked) {
        const partitions = partitionsOf(topic, (await admin.partitionCount(topic, revoked)) ?? 0);
        const starts = await listOffsets(client, partitions, 'earliest', revoked);
        const ends = await listOffsets(client, partitions, 'latest', revoked, consumer['isolation.level']);
        return partitions
          .map(partitionName)
          .map((name) => ({ start: starts.get(name) ?? 0n, end: ends.get(name) ?? 0n }));
      },
    };
  }

  /** A task that has kept only the place of a record has its bytes read again for the dead letter. */
  private async reject(origin: RecordOrigin | FetchedRecord, error: unknown): Promise<void> {
    const signal = this.control.halted;
    const record = 'headers' in origin ? origin : await fetchRecord(this.kafka.consumerClient, origin, signal);
    const className = this.options.taskConfig['task.class'] ?? '';
    await this.errors.handle({ record, stage: 'TASK_PUT', className, error }, signal);
  }

  private javaServices({ handedOver }: RecordPipeline, reader: RecordReader): SinkServices {
    const { settings, errors } = this;
    const { halted } = this.control;
    return {
      steps: handedOver.steps,
      awaitRetry: async (attempt, error) => {
        this.activity.explain(`a Java plugin, after: ${error.message}`);
        await handedOver.awaitRetry(attempt, error, halted).finally(() => {
          reader.wait = null;
        });
      },
      reportsErrors: settings['errors.deadletterqueue.topic.name'] !== null || settings['errors.log.enable'],
      skip: (failure, { origin }) =>
        errors.handle({ record: origin as FetchedRecord, ...handedOver.failureOf(failure) }, halted),
    };
  }

  private taskContext(): SinkTaskContext {
    const { id } = this.options;
    const signal = this.control.halted;
    return {
      connectorName: id.connector,
      taskId: id.task,
      log: this.log,
      signal,
      reject: ({ origin }, error) => this.errors.track(origin, this.reject(origin, error)),
      partitionCount: (topic) => new Admin(this.kafka.consumerClient).partitionCount(topic, signal),
    };
  }
}
