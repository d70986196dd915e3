import {
  type Config,
  type ConnectorContext,
  type ConnectRecord,
  messageOf,
  NotReady,
  type Schema,
  type SourceConnector,
  type SourceTask,
  type TaskProgress,
  toPlainJson,
  type Value,
} from '../../api/index.js';
import type { ConverterRole } from '../../config/effective/environment.js';
import { connectorSettings } from '../../config/settings/connector-settings.js';
import { SERIALIZED } from '../../jvm/wire/format.js';
import { type ConnectorCall, connectorOf, runnableConfig } from '../../runtime/calls/connector-calls.js';
import { runtimeError } from '../../runtime/error-codes.js';
import { FailedRecord } from '../../runtime/pipeline/batch-steps.js';
import { withBlankKey } from '../../runtime/pipeline/broadcast.js';
import { PASS_THROUGH } from '../../runtime/pipeline/java-steps.js';
import { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import { DETACHED_TASK_CONTEXT, pollBatches } from '../../runtime/source/poll-loop.js';
import { reportedProblems } from '../../support/task-report.js';
import { type SampleRecord, type ShownBytes, show } from '../sample-record.js';

/** A sorted snapshot sends nothing until the server has sorted. */
const FIRST_RECORD_TIMEOUT_MS = 20_000;
const NEXT_RECORD_TIMEOUT_MS = 500;
const CAUGHT_UP_CHECK_INTERVAL_MS = 100;

export interface Preview {
  readonly records: readonly SampleRecord[];
  readonly notes: readonly string[];
}

/** Hands each record to `take`, until that returns false or no more come. Nothing is stored or confirmed. */
async function readFirst(
  connector: SourceConnector,
  config: Config,
  context: ConnectorContext,
  take: (record: ConnectRecord) => Promise<boolean>,
  notes: Set<string>,
): Promise<'timed out' | 'done'> {
  const [taskConfig = config] = await connector.taskConfigs(config, 1, context);
  const stopper = new AbortController();
  const stop = (): void => stopper.abort(runtimeError.TASK_STOPPED('The preview is over'));
  const { signal } = stopper;
  context.signal.throwIfAborted();
  context.signal.addEventListener('abort', stop);
  const log = { ...context.log, info: context.log.debug, warn: context.log.debug };
  const deadline = performance.now() + FIRST_RECORD_TIMEOUT_MS;
  let task: SourceTask | undefined;
  let timer: NodeJS.Timeout | undefined;
  const isFinished = (): boolean => task?.report?.().phase === 'finished';
  let isCaughtUp = false;
  const watch = setInterval(() => {
    const report: TaskProgress = task?.report?.() ?? {};
    if (report.isCaughtUp !== true) return;
    isCaughtUp = true;
    for (const { message } of reportedProblems(report)) notes.add(message);
    stop();
  }, CAUGHT_UP_CHECK_INTERVAL_MS);
  try {
    task = await connector.startTask(taskConfig, { ...context, ...DETACHED_TASK_CONTEXT, log, signal });
    if (isFinished()) return 'done';
    timer = setTimeout(stop, Math.max(0, deadline - performance.now()));
    let sawRecords = false;
    for await (const { records } of pollBatches(task, signal)) {
      for (const record of records) if (!(await take(record))) return 'done';
      if (isFinished()) break;
      if (sawRecords || records.length === 0) continue;
      sawRecords = true;
      clearTimeout(timer);
      timer = setTimeout(stop, NEXT_RECORD_TIMEOUT_MS);
    }
    return 'done';
  } catch (error) {
    if (error !== signal.reason) throw error;
    return isCaughtUp ? 'done' : 'timed out';
  } finally {
    clearInterval(watch);
    clearTimeout(timer);
    stop();
    await task?.stop();
  }
}

/** Of Java converters only Kafka's own are run, which are known to write nowhere. */
async function transformed(
  pipeline: RecordPipeline,
  signal: AbortSignal,
  record: ConnectRecord,
): Promise<ConnectRecord | null> {
  const { batched, stages } = pipeline;
  if (!batched) return pipeline.transform(record);
  const converters = batched.steps.slice(stages.length);
  const isHarmless = converters.every(({ java }) => java?.plugin.className.startsWith('org.apache.kafka.'));
  const result = await batched.one(record, signal, 0, isHarmless ? batched.steps.length : stages.length);
  if (result instanceof FailedRecord) throw result.error;
  return result;
}

/** Gives a source's first records, through its transforms and converters. Writes to neither Kafka nor the source. */
export async function preview(call: ConnectorCall, raw: Config, limit: number): Promise<Preview> {
  const { environment, secrets, context } = call;
  const config = await runnableConfig(environment, secrets, raw);
  const plugin = connectorOf(environment, config);
  const connector = plugin.kind === 'source' ? await plugin.load() : null;
  const previewConfig = connector?.previewConfig?.(config);
  if (!connector || !previewConfig) return { records: [], notes: ['This connector has no preview with this config.'] };

  const settings = connectorSettings.read(config);
  const pipeline = await RecordPipeline.create(environment, config, context.log);
  const records: SampleRecord[] = [];
  const notes = new Set<string>();
  const asJson = (value: Value, reason: string): ShownBytes | null => {
    notes.add(`${reason} Its input is shown as JSON.`);
    return show(Buffer.from(JSON.stringify(toPlainJson(value))));
  };
  const encode = (topic: string, role: ConverterRole, schema: Schema | null, value: Value): ShownBytes | null => {
    if (pipeline.converters[role] === PASS_THROUGH && schema !== SERIALIZED)
      return asJson(value, 'A Java converter may register a schema, so a preview does not run it.');
    try {
      return show(pipeline.encoders(topic)[role].encode(schema, value));
    } catch (error) {
      if (!(error instanceof NotReady)) throw error;
      return asJson(value, 'The converter would first register a schema, which a preview does not do.');
    }
  };
  const take = async (original: ConnectRecord): Promise<boolean> => {
    try {
      const { broadcast } = original;
      const record = await transformed(
        pipeline,
        context.signal,
        broadcast ? withBlankKey(original, broadcast) : original,
      );
      if (record === null) return true;
      const { topic, partition, timestamp } = record;
      records.push({
        topic,
        partition: broadcast ? null : partition,
        timestamp,
        key: broadcast ? null : encode(topic, 'key', record.keySchema, record.key),
        value: encode(topic, 'value', record.valueSchema, record.value),
        headers: record.headers.map(({ key, schema, value }) => ({
          key,
          value: encode(topic, 'header', schema, value),
        })),
      });
    } catch (error) {
      const problem = `A record for the topic ${original.topic} cannot be sent: ${messageOf(error)}`;
      if (settings['errors.tolerance'] !== 'all') throw runtimeError.RECORD_FAILED(problem, { cause: error });
      if (notes.size < limit) notes.add(`${problem} errors.tolerance=all skips it.`);
    }
    return records.length < limit;
  };
  const end = await readFirst(connector, previewConfig, context, take, notes).finally(() => pipeline.close());
  if (records.length === 0) {
    notes.add(
      end === 'done' ? 'There are no records yet.' : 'No record came in time. The source may be empty, or slow.',
    );
  }
  return { records, notes: [...notes].map((note) => secrets.redact(note)) };
}
