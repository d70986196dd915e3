import {
  type Config,
  ConnectError,
  type ConnectRecord,
  type Logger,
  NotReady,
  type Transformation,
  type Value,
} from '../../api/index.js';
import { chosenConverter } from '../../config/effective/converter-choice.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { connectorSettings } from '../../config/settings/connector-settings.js';
import { untilReady } from '../../runtime/pipeline/converter-readiness.js';
import { type Converters, createConverters, TopicEncoders } from '../../runtime/pipeline/topic-encoders.js';
import { createTransformChain } from '../../runtime/pipeline/transform-chain.js';
import { type Change, changeOf } from './change.js';

const LONGEST_RETRY_DELAY_MS = 5000;
const ROLES = ['key', 'value'] as const;

export interface Stage {
  /** For people. */
  readonly title: string;
  readonly transform: Transformation;
}

/** The connector's converters, except that they leave a schema registry as it is. */
function readOnlyConverters(environment: WorkerEnvironment, connector: Config): Promise<Converters> {
  const config = { ...connector };
  for (const role of ROLES) {
    const choice = chosenConverter(environment, connector, role);
    for (const key of Object.keys(config)) if (key.startsWith(`${choice.key}.`)) delete config[key];
    config[choice.key] = choice.className;
    const settings = { ...choice.config, 'auto.register.schemas': 'false' };
    for (const [key, value] of Object.entries(settings)) config[`${choice.key}.${key}`] = value;
  }
  return createConverters(environment, config);
}

/** A record's way through transforms and converters to a consumer, without Kafka. */
export class RoundTrip {
  private readonly encoders = new Map<string, TopicEncoders>();

  private constructor(
    readonly stages: readonly Stage[],
    private readonly converters: Converters,
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {}

  static async create(
    environment: WorkerEnvironment,
    config: Config,
    log: Logger,
    signal: AbortSignal,
  ): Promise<RoundTrip> {
    const stages: Stage[] = [];
    for (const name of connectorSettings.read(config).transforms) {
      const transform = await createTransformChain(environment.catalog, config, [name], log);
      stages.push({ title: `transform ${name} (${config[`transforms.${name}.type`]})`, transform });
    }
    const converters = await readOnlyConverters(environment, config);
    for (const role of ROLES) {
      if (converters[role].decode) continue;
      const { className } = chosenConverter(environment, config, role);
      throw new ConnectError(`The ${role} converter ${className} makes comparison impossible: it cannot read records.`);
    }
    return new RoundTrip(stages, converters, log, signal);
  }

  /** Null if one of the first `stageCount` transforms drops the record. */
  transform(original: ConnectRecord, stageCount = this.stages.length): ConnectRecord | null {
    let record: ConnectRecord | null = original;
    for (let at = 0; record && at < stageCount; at++) record = (this.stages[at] as Stage).transform(record);
    return record;
  }

  /** What a consumer would get. */
  send(original: ConnectRecord, stageCount?: number): Change | null {
    const record = this.transform(original, stageCount);
    if (!record) return null;
    const { topic } = record;
    const encoders = this.encoders.get(topic) ?? new TopicEncoders(this.converters, topic);
    this.encoders.set(topic, encoders);
    const key = encoders.key.encode(record.keySchema, record.key);
    return this.receive(topic, key, encoders.value.encode(record.valueSchema, record.value));
  }

  receive(topic: string, key: Uint8Array | null, value: Uint8Array | null): Change {
    const decode = (role: 'key' | 'value', bytes: Uint8Array | null): Value =>
      bytes && (this.converters[role].decode?.(topic, bytes).value ?? null);
    return changeOf(topic, decode('key', key), decode('value', value));
  }

  /** Calls `work` for each item, and again for one that had to wait for a converter. */
  async forEach<Item>(items: readonly Item[], work: (item: Item) => void): Promise<void> {
    for (let at = 0; at < items.length; ) {
      try {
        work(items[at] as Item);
        at++;
      } catch (error) {
        if (!(error instanceof NotReady)) throw error;
        await untilReady(error, { longestDelayMs: LONGEST_RETRY_DELAY_MS, log: this.log }, this.signal);
      }
    }
  }
}
