import {
  type Config,
  ConnectError,
  type ConnectRecord,
  type Converter,
  messageOf,
  NotReady,
  type Schema,
  type SourceConnector,
  type SourceTask,
  Struct,
  type Value,
} from '../../api/index.js';
import { connectorSettings } from '../../config/settings/connector-settings.js';
import { type ConnectorCall, connectorOf, runnableConfig } from '../../runtime/calls/connector-calls.js';
import { withBlankKey } from '../../runtime/pipeline/broadcast.js';
import { createConverters } from '../../runtime/pipeline/topic-encoders.js';
import { createTransformChain } from '../../runtime/pipeline/transform-chain.js';
import { withTimeout } from '../../support/waiting.js';
import { type SampleRecord, type ShownBytes, show } from '../sample-record.js';

/** A sorted snapshot sends nothing until the server has sorted. */
const FIRST_RECORD_TIMEOUT_MS = 20_000;
const NEXT_RECORD_TIMEOUT_MS = 500;

export interface Preview {
  readonly records: readonly SampleRecord[];
  readonly notes: readonly string[];
}

/** Hands each record to `take`, until that returns false or no more come. Nothing is stored or confirmed. */
async function readFirst(
  connector: SourceConnector,
  config: Config,
  { context }: ConnectorCall,
  take: (record: ConnectRecord) => boolean,
): Promise<'timed out' | 'done'> {
  const enough = new ConnectError('The preview is over');
  const stopper = new AbortController();
  const stop = (): void => stopper.abort(enough);
  const { signal } = stopper;
  const [taskConfig = config] = await connector.taskConfigs(config, 1, context);
  context.signal.throwIfAborted();
  context.signal.addEventListener('abort', stop);
  let task: SourceTask | undefined;
  let deadline = performance.now() + FIRST_RECORD_TIMEOUT_MS;
  try {
    const started = await connector.startTask(taskConfig, {
      ...context,
      log: { ...context.log, info: context.log.debug, warn: context.log.debug },
      signal,
      taskId: 0,
      retries: 0,
      exactlyOnce: false,
      storedOffset: async () => null,
      storedState: async () => new Map(),
      followTopic: () => ({ close: async () => {} }),
    });
    task = started;
    for (let seen = 0; started.report?.().phase !== 'finished'; ) {
      const { records } = await withTimeout(
        Math.max(0, deadline - performance.now()),
        () => enough,
        () => started.poll(),
        signal,
      );
      if (!records.every(take)) break;
      if (seen === 0 && records.length > 0) deadline = performance.now() + NEXT_RECORD_TIMEOUT_MS;
      seen += records.length;
      // A source that always has a batch ready would never let the timer fire.
      if (performance.now() >= deadline) return 'timed out';
    }
    return 'done';
  } catch (error) {
    if (error !== enough) throw error;
    return 'timed out';
  } finally {
    stop();
    await task?.stop();
  }
}

function plainJson(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Map) return [...value];
  if (!(value instanceof Struct)) return value;
  return Object.fromEntries(value.schema.fields.map(({ name }, index) => [name, value.at(index)]));
}

/** A source's first records, through its transforms and converters. It writes to neither Kafka nor the source. */
export async function preview(call: ConnectorCall, raw: Config, limit: number): Promise<Preview> {
  const { environment, secrets, context } = call;
  const config = await runnableConfig(environment, secrets, raw);
  const plugin = connectorOf(environment, config);
  const connector = plugin.kind === 'source' ? await plugin.load() : null;
  const harmless = connector?.previewConfig?.(config);
  if (!connector || !harmless) return { records: [], notes: ['This connector has no preview with this config.'] };

  const settings = connectorSettings.read(config);
  const transform = await createTransformChain(environment.catalog, config, settings.transforms, context.log);
  const converters = await createConverters(environment, config);
  const records: SampleRecord[] = [];
  const notes = new Set<string>();
  const encode = (converter: Converter, topic: string, schema: Schema | null, value: Value): ShownBytes | null => {
    try {
      return show(converter.encoder(topic, schema)(value));
    } catch (error) {
      if (!(error instanceof NotReady)) throw error;
      notes.add(
        'The converter would first register a schema, which a preview does not do. Its input is shown as JSON.',
      );
      return show(Buffer.from(JSON.stringify(value, plainJson)));
    }
  };
  const take = (original: ConnectRecord): boolean => {
    try {
      const { broadcast } = original;
      const record = transform(broadcast ? withBlankKey(original, broadcast) : original);
      if (record === null) return true;
      const { topic, partition, timestamp } = record;
      records.push({
        topic,
        partition: broadcast ? null : partition,
        timestamp,
        key: broadcast ? null : encode(converters.key, topic, record.keySchema, record.key),
        value: encode(converters.value, topic, record.valueSchema, record.value),
        headers: record.headers.map(({ key, schema, value }) => ({
          key,
          value: encode(converters.header, topic, schema, value),
        })),
      });
    } catch (error) {
      const problem = `A record for the topic ${original.topic} cannot be sent: ${messageOf(error)}`;
      if (settings['errors.tolerance'] !== 'all') throw new ConnectError(problem, { cause: error });
      if (notes.size < limit) notes.add(secrets.redact(`${problem} errors.tolerance=all skips it.`));
    }
    return records.length < limit;
  };
  const end = await readFirst(connector, harmless, call, take);
  if (records.length === 0) {
    notes.add(
      end === 'done' ? 'There are no records yet.' : 'No record came in time. The source may be empty, or slow.',
    );
  }
  return { records, notes: [...notes] };
}
