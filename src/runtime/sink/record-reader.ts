import {
  type Config,
  ConnectError,
  type ConnectRecord,
  type Converter,
  type Header,
  type Logger,
  type SinkRecord,
  type Transformation,
} from '../../api/index.js';
import { CONVERTER_ROLES, type ConverterRole, chosenConverter } from '../../config/effective/converter-choice.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import type { SinkSettings } from '../../config/settings/sink-settings.js';
import type { FetchedRecord } from '../../kafka/index.js';
import { convertWhenReady } from '../pipeline/converter-readiness.js';
import { type Converters, createConverters } from '../pipeline/topic-encoders.js';
import { createTransformChain, TransformError } from '../pipeline/transform-chain.js';
import type { WaitState } from '../task/activity.js';
import type { RecordFailure } from './dead-letters.js';
import type { SinkErrors } from './sink-errors.js';

type Decoders = Readonly<Record<ConverterRole, Required<Converter>>>;

export interface RecordReaderOptions {
  readonly environment: WorkerEnvironment;
  readonly connectorConfig: Config;
  readonly settings: SinkSettings;
  readonly errors: SinkErrors;
  readonly log: Logger;
}

/** A record's way from the broker to a sink: converters, then transforms. */
export class RecordReader {
  /** Set while a converter waits out an outage, as of a schema registry. */
  wait: WaitState | null = null;
  private role: ConverterRole = 'key';
  private lastRaw: FetchedRecord['headers'] = [];
  private lastHeaders: readonly Header[] = [];

  static async create(options: RecordReaderOptions): Promise<RecordReader> {
    const { environment, connectorConfig, settings, log } = options;
    const converters: Converters = await createConverters(environment, connectorConfig);
    for (const role of CONVERTER_ROLES) {
      const { className, key } = chosenConverter(environment, connectorConfig, role);
      if (!converters[role].decode) throw new ConnectError(`${className} cannot read records. Choose another ${key}.`);
    }
    const transform = await createTransformChain(environment.catalog, connectorConfig, settings.transforms, log);
    return new RecordReader(options, converters as Decoders, transform);
  }

  private constructor(
    private readonly options: RecordReaderOptions,
    private readonly decoders: Decoders,
    private readonly transform: Transformation,
  ) {}

  /** Leaves out records that a transform drops, or whose failure is tolerated. */
  async read(fetched: readonly FetchedRecord[], signal: AbortSignal): Promise<SinkRecord[]> {
    const records: SinkRecord[] = [];
    for (const origin of fetched) {
      let record: SinkRecord | null;
      try {
        record = this.convert(origin);
      } catch (error) {
        record = await this.recover(origin, error, signal);
      }
      if (record) records.push(record);
    }
    return records;
  }

  private convert(origin: FetchedRecord): SinkRecord | null {
    const { topic, partition, timestamp } = origin;
    this.role = 'key';
    const key = this.decoders.key.decode(topic, origin.key);
    this.role = 'value';
    const value = this.decoders.value.decode(topic, origin.value);
    this.role = 'header';
    const record: SinkRecord = {
      topic,
      partition,
      timestamp: timestamp < 0 ? null : timestamp,
      keySchema: key.schema,
      key: key.value,
      valueSchema: value.schema,
      value: value.value,
      headers: this.headersOf(origin),
      origin,
    };
    const result: ConnectRecord | null = this.transform(record);
    if (result === null || (result as SinkRecord).origin === origin) return result as SinkRecord | null;
    return { ...result, origin };
  }

  private headersOf({ topic, headers }: FetchedRecord): readonly Header[] {
    if (headers !== this.lastRaw) {
      this.lastHeaders = headers.map(({ key, value }) => ({ key, ...this.decoders.header.decode(topic, value) }));
      this.lastRaw = headers;
    }
    return this.lastHeaders;
  }

  private async recover(record: FetchedRecord, first: unknown, signal: AbortSignal): Promise<SinkRecord | null> {
    const { settings, log, errors } = this.options;
    const since = Date.now();
    const onOutage = ({ message }: Error): void => {
      this.wait = { what: `its ${this.role} converter, after: ${message}`, since };
    };
    const readiness = { longestDelayMs: settings['errors.retry.delay.max.ms'], log, onOutage };
    const outcome = await convertWhenReady(first, () => this.convert(record), readiness, signal).finally(() => {
      this.wait = null;
    });
    if ('result' in outcome) return outcome.result;
    const { error } = outcome;
    await errors.handle({ record, error, ...this.culprit(error) }, signal);
    return null;
  }

  private culprit(error: unknown): Pick<RecordFailure, 'stage' | 'className'> {
    if (error instanceof TransformError) return { stage: 'TRANSFORMATION', className: error.className };
    const { className } = chosenConverter(this.options.environment, this.options.connectorConfig, this.role);
    return { stage: `${this.role.toUpperCase() as Uppercase<ConverterRole>}_CONVERTER`, className };
  }
}
