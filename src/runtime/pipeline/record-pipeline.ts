import {
  type Config,
  type ConnectRecord,
  type Converter,
  DataError,
  type Header,
  type Logger,
  messageOf,
  NotReady,
  type SinkRecord,
  type Transformation,
  withPrefix,
} from '../../api/index.js';
import {
  type ConverterChoice,
  type ConverterRole,
  chosenConverter,
  type WorkerEnvironment,
} from '../../config/effective/environment.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import { connectorSettings } from '../../config/settings/connector-settings.js';
import { conditionSettings } from '../../config/validation/inspection.js';
import type { FetchedRecord } from '../../kafka/index.js';
import { Backoff } from '../../support/backoff.js';
import { isRetriable } from '../../support/error-codes.js';
import { runtimeError } from '../error-codes.js';
import { TopicEncoders } from './topic-encoders.js';

/** One entry of a connector's `transforms`, together with its predicate. */
export interface TransformStage {
  readonly alias: string;
  readonly className: string;
  readonly apply: Transformation;
}

export class TransformError extends DataError {
  constructor(
    alias: string,
    readonly className: string,
    cause: unknown,
  ) {
    const message = `The transform ${alias} (${className}) failed: ${messageOf(cause)}`;
    super(message, { ...runtimeError.codes.TRANSFORM_FAILED, cause });
  }
}

async function createStage(
  catalog: PluginCatalog,
  connector: Config,
  alias: string,
  log: Logger,
): Promise<TransformStage> {
  const config = withPrefix(connector, `transforms.${alias}.`);
  const className = config.type ?? '';
  const transform = (await catalog.require('transformation', className).load()).create(config, { log });
  const { predicate, negate } = conditionSettings.read(config);
  const predicateConfig = withPrefix(connector, `predicates.${predicate}.`);
  const holds = predicate
    ? (await catalog.require('predicate', predicateConfig.type ?? '').load()).create(predicateConfig)
    : null;
  const apply: Transformation = (record) => {
    try {
      return holds === null || holds(record) !== negate ? transform(record) : record;
    } catch (error) {
      throw isRetriable(error) ? error : new TransformError(alias, className, error);
    }
  };
  return { alias, className, apply };
}

const FIRST_RETRY_DELAY_MS = 300;

type ByRole<T> = Readonly<Record<ConverterRole, T>>;

/**
 * A connector's transforms and converters. A source's records go through `transform` and then `encoders`, and a sink's
 * through `decode` and then `transform`.
 */
export class RecordPipeline {
  /** The converter that `decode` called last, which is the one at fault if it threw. */
  decodingRole: ConverterRole = 'key';
  private readonly encodersByTopic = new Map<string, TopicEncoders>();
  private lastRawHeaders: FetchedRecord['headers'] = [];
  private lastHeaders: readonly Header[] = [];

  static async create(environment: WorkerEnvironment, config: Config, log: Logger): Promise<RecordPipeline> {
    const { catalog } = environment;
    const { transforms, 'errors.retry.delay.max.ms': maxRetryDelayMs } = connectorSettings.read(config);
    const stages = await Promise.all(transforms.map((alias) => createStage(catalog, config, alias, log)));
    const choose = (role: ConverterRole): ConverterChoice => chosenConverter(environment, config, role);
    const choices = { key: choose('key'), value: choose('value'), header: choose('header') };
    const create = async (role: ConverterRole): Promise<Converter> =>
      (await catalog.require(choices[role].kind, choices[role].className).load()).create(choices[role].config, role);
    const converters = { key: await create('key'), value: await create('value'), header: await create('header') };
    return new RecordPipeline(stages, converters, choices, maxRetryDelayMs, log);
  }

  private constructor(
    readonly stages: readonly TransformStage[],
    readonly converters: ByRole<Converter>,
    readonly choices: ByRole<ConverterChoice>,
    private readonly maxRetryDelayMs: number,
    private readonly log: Logger,
  ) {}

  /** Null if a transform drops the record. */
  transform(original: ConnectRecord, stages = this.stages): ConnectRecord | null {
    let record: ConnectRecord | null = original;
    for (const stage of stages) {
      record = stage.apply(record);
      if (record === null) return null;
      // Sent on, it would be taken for a tombstone. Dropped, it would leave its readers with rows that are gone.
      if (record.value === null && original.broadcast) {
        throw runtimeError.BROADCAST_EMPTIED(
          `The transform ${stage.alias} leaves nothing of a record that is about all the rows of its topic.`,
        );
      }
    }
    return record;
  }

  encoders(topic: string): TopicEncoders {
    const encoders = this.encodersByTopic.get(topic) ?? new TopicEncoders(this.converters, topic);
    this.encodersByTopic.set(topic, encoders);
    return encoders;
  }

  /** The caller must have checked that all three converters can decode. */
  decode(origin: FetchedRecord): SinkRecord {
    const decoders = this.converters as ByRole<Required<Converter>>;
    const { topic, partition, timestamp, headers } = origin;
    this.decodingRole = 'key';
    const key = decoders.key.decode(topic, origin.key);
    this.decodingRole = 'value';
    const value = decoders.value.decode(topic, origin.value);
    this.decodingRole = 'header';
    if (headers !== this.lastRawHeaders) this.decodeHeaders(decoders.header, origin);
    return {
      topic,
      partition,
      timestamp: timestamp < 0 ? null : timestamp,
      keySchema: key.schema,
      key: key.value,
      valueSchema: value.schema,
      value: value.value,
      headers: this.lastHeaders,
      origin,
    };
  }

  /**
   * Repeats a conversion that threw `firstError`, while a converter only has to fetch something or a plugin reports an
   * outage. An outage is no fault of the record, so it is waited out and never tolerated. Gives the result, or else the
   * error that the record is to blame for. Rejects only when the signal aborts.
   */
  async convertWhenReady<T>(
    firstError: unknown,
    convert: () => T,
    signal: AbortSignal,
    onOutage?: (error: Error) => void,
  ): Promise<{ readonly result: T } | { readonly error: unknown }> {
    const backoff = new Backoff(FIRST_RETRY_DELAY_MS, this.maxRetryDelayMs);
    let error = firstError;
    let pending: NotReady | null = null;
    for (;;) {
      if (error instanceof NotReady) pending = error;
      else if (isRetriable(error)) {
        this.log.warn(`${error.message} Trying again.`);
        onOutage?.(error);
        await backoff.wait(signal);
      } else return { error };
      try {
        await pending?.prepare(signal);
        pending = null;
        return { result: convert() };
      } catch (next) {
        signal.throwIfAborted();
        error = next;
      }
    }
  }

  private decodeHeaders(decoder: Required<Converter>, { topic, headers }: FetchedRecord): void {
    this.lastHeaders = headers.map(({ key, value }) => ({ key, ...decoder.decode(topic, value) }));
    this.lastRawHeaders = headers;
  }
}
