import { type Config, type ConnectRecord, type Converter, type Logger, Settings, type Value } from '../../api/index.js';
import { chosenConverter, type WorkerEnvironment } from '../../config/effective/environment.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import { jsonConverter } from '../../converters/json/converter.js';
import { javaOriginOf } from '../../jvm/plugins/java-plugin.js';
import { runtimeError } from '../../runtime/error-codes.js';
import { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import type { Step } from '../../runtime/pipeline/steps.js';
import { changeOf, type TopicChange } from './change.js';
import { JavaTransforms } from './java-transforms.js';
import { type JsonFormat, TemplateBudget } from './json-reader.js';

const MAX_RETRY_DELAY_MS = 5000;
const ROLES = ['key', 'value'] as const;

/** The connector's config, except that its converters leave a schema registry as it is. */
function readOnlyConfig(environment: WorkerEnvironment, connector: Config): Config {
  const config: Record<string, string> = { ...connector, 'errors.retry.delay.max.ms': String(MAX_RETRY_DELAY_MS) };
  for (const role of ROLES) {
    const choice = chosenConverter(environment, connector, role);
    for (const key of Object.keys(config)) if (key.startsWith(`${choice.key}.`)) delete config[key];
    config[choice.key] = choice.className;
    const settings = { ...choice.config, 'auto.register.schemas': 'false' };
    for (const [key, value] of Object.entries(settings)) config[`${choice.key}.${key}`] = value;
  }
  return config;
}

/** Null unless the converter is the built-in JsonConverter, and reads what it writes. */
async function jsonFormatOf(
  catalog: PluginCatalog,
  { choices, converters }: RecordPipeline,
  role: (typeof ROLES)[number],
  budget: TemplateBudget,
): Promise<JsonFormat | null> {
  const { className, config } = choices[role];
  const entry = catalog.require('converter', className, config['plugin.version']);
  if (javaOriginOf(entry) || (await entry.load()) !== jsonConverter) return null;
  const settings = new Settings(jsonConverter.settings.declarations).read(config);
  if (settings['schema.content'] !== null) return null;
  return {
    budget,
    converter: converters[role] as Required<Converter>,
    withSchemas: settings['schemas.enable'] === true,
    useDefaults: settings['replace.null.with.default'] === true,
  };
}

/** Takes a record through the connector's pipeline and back out of its bytes, as a consumer would, without Kafka. */
export class RoundTrip {
  readonly java = new JavaTransforms();
  readonly stages: readonly Step[];

  private constructor(
    readonly pipeline: RecordPipeline,
    readonly jsonFormats: Readonly<Record<(typeof ROLES)[number], JsonFormat | null>>,
    private readonly signal: AbortSignal,
  ) {
    this.stages = this.java.stagesOf(pipeline);
    for (const role of ROLES) {
      if (pipeline.converters[role].decode) continue;
      const converter = `The ${role} converter ${pipeline.choices[role].className}`;
      throw runtimeError.CONVERTER_CANNOT_READ(`${converter} makes comparison impossible: it cannot read records.`);
    }
  }

  /** The caller closes its pipeline. */
  static async create(
    environment: WorkerEnvironment,
    config: Config,
    log: Logger,
    signal: AbortSignal,
  ): Promise<RoundTrip> {
    const pipeline = await RecordPipeline.create(environment, readOnlyConfig(environment, config), log);
    try {
      const catalog = environment.catalog.forConfig(config);
      const budget = new TemplateBudget();
      const [key, value] = await Promise.all([
        jsonFormatOf(catalog, pipeline, 'key', budget),
        jsonFormatOf(catalog, pipeline, 'value', budget),
      ]);
      return new RoundTrip(pipeline, { key, value }, signal);
    } catch (error) {
      pipeline.close();
      throw error;
    }
  }

  /** Null if one of the transforms drops the record. */
  send(original: ConnectRecord, stages = this.stages): TopicChange | null {
    const record = this.pipeline.transform(original, stages);
    return record && this.convert(record);
  }

  /** A transformed record as a consumer reads it. */
  convert(record: ConnectRecord): TopicChange {
    const encoders = this.pipeline.encoders(record.topic);
    const key = encoders.key.encode(record.keySchema, record.key);
    return this.receive(record.topic, key, encoders.value.encode(record.valueSchema, record.value));
  }

  receive(topic: string, key: Uint8Array | null, value: Uint8Array | null): TopicChange {
    const decode = (role: 'key' | 'value', bytes: Uint8Array | null): Value =>
      bytes && (this.pipeline.converters[role].decode?.(topic, bytes).value ?? null);
    return changeOf(topic, decode('key', key), decode('value', value));
  }

  /** Calls `work` for each item, and again for one that had to wait for a converter or for Java. */
  async forEach<Item>(items: readonly Item[], work: (item: Item) => void): Promise<void> {
    for (const item of items) {
      const inJava = this.pipeline.batched && this.java.repeatable(() => work(item));
      try {
        if (inJava) inJava();
        else work(item);
      } catch (error) {
        const outcome = await this.pipeline.convertWhenReady(error, inJava ?? work.bind(null, item), this.signal);
        if ('error' in outcome) throw outcome.error;
      }
    }
  }
}
