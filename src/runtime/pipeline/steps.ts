// Turns a connector's config into the steps of its pipeline, each of which runs here or in the Java host.
import {
  type Config,
  type ConnectRecord,
  type Converter,
  DataError,
  type Logger,
  messageOf,
  type PluginKind,
  type PluginOf,
  type Predicate,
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
import { conditionSettings } from '../../config/validation/inspection.js';
import type { JavaAccess } from '../../jvm/host/session.js';
import type { JavaStep } from '../../jvm/plugins/chain.js';
import { javaOriginOf } from '../../jvm/plugins/java-plugin.js';
import { isRetriable } from '../../support/error-codes.js';
import { runtimeError } from '../error-codes.js';
import { besideJava, inJava, PASS_THROUGH } from './java-steps.js';

export type ByRole<T> = Readonly<Record<ConverterRole, T>>;

export type Stage = 'TRANSFORMATION' | `${Uppercase<ConverterRole>}_CONVERTER`;

/** One entry of a connector's `transforms`, together with its predicate, or a converter that is in Java. */
export interface Step {
  readonly stage: Stage;
  /** A transform's name, or the key that names a converter. */
  readonly alias: string;
  readonly className: string;
  /** What runs in Java. If it is a `filter`, it picks the records for `apply`, unless `negate` picks the others. */
  readonly java?: JavaStep;
  readonly negate?: boolean;
  /** What runs here. Beside a Java transform it is the predicate, and drops the records that the transform must not get. */
  readonly apply?: Transformation;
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

export const stageOf = (role: ConverterRole): Stage => `${role.toUpperCase() as Uppercase<ConverterRole>}_CONVERTER`;

export class StepBuilder {
  /** Set once a Java plugin has been chosen. */
  access: JavaAccess | undefined;
  private readonly catalog: PluginCatalog;

  constructor(
    private readonly environment: WorkerEnvironment,
    private readonly config: Config,
    private readonly log: Logger,
  ) {
    this.catalog = environment.catalog.forConfig(config);
  }

  async transform(alias: string): Promise<Step> {
    const config = withPrefix(this.config, `transforms.${alias}.`);
    const { predicate: predicateName, negate } = conditionSettings.read(config);
    const predicateConfig = withPrefix(this.config, `predicates.${predicateName}.`);
    const entry = this.choose('transformation', config.type, config['plugin.version']);
    const predicate = predicateName
      ? this.choose('predicate', predicateConfig.type, predicateConfig['plugin.version'])
      : null;
    const className = config.type ?? '';
    const step = { stage: 'TRANSFORMATION', alias, className } as const;
    const guarded =
      (transform: Transformation, holds: Predicate | null, otherwise: Transformation): Transformation =>
      (record) => {
        try {
          return holds === null || holds(record) !== negate ? transform(record) : otherwise(record);
        } catch (error) {
          throw isRetriable(error) ? error : new TransformError(alias, className, error);
        }
      };
    const createPredicate = async (): Promise<Predicate | null> =>
      predicate && (await predicate.load()).create(predicateConfig);

    const plugin = inJava(entry, config);
    if (plugin) {
      const javaPredicate = predicate && besideJava(predicate, predicateConfig);
      if (predicate && !javaPredicate)
        return {
          ...step,
          java: { action: 'transform', plugin },
          apply: guarded(unchanged, await createPredicate(), () => null),
        };
      return { ...step, java: { action: 'transform', plugin, predicate: javaPredicate ?? undefined, negate } };
    }
    const transform = (await entry.load()).create(config, { log: this.log });
    const filter = predicate && inJava(predicate, predicateConfig);
    if (filter)
      return {
        ...step,
        java: { action: 'filter', plugin: filter },
        negate,
        apply: guarded(transform, null, unchanged),
      };
    return { ...step, apply: guarded(transform, await createPredicate(), unchanged) };
  }

  /** `steps` are the converters that are in Java, in the order in which Connect calls them. */
  async converters(
    isSink: boolean,
  ): Promise<{ choices: ByRole<ConverterChoice>; converters: ByRole<Converter>; steps: Step[] }> {
    const choice = (role: ConverterRole): ConverterChoice => chosenConverter(this.environment, this.config, role);
    const choices = { key: choice('key'), value: choice('value'), header: choice('header') };
    const entryOf = ({ kind, className, config }: ConverterChoice): PluginOf<'converter' | 'header_converter'> =>
      this.choose(kind, className, config['plugin.version']);
    // A Java key or value converter reads and adds serialized headers, so those are converted on its side.
    const needsHeaders = [choices.key, choices.value].some((each) => javaOriginOf(entryOf(each)));
    const converters = { key: PASS_THROUGH, value: PASS_THROUGH, header: PASS_THROUGH } as Record<
      ConverterRole,
      Converter
    >;
    const steps: Step[] = [];
    for (const role of isSink ? (['key', 'value', 'header'] as const) : (['header', 'key', 'value'] as const)) {
      const { key: alias, className, config } = choices[role];
      const entry = entryOf(choices[role]);
      const plugin = role === 'header' && needsHeaders ? besideJava(entry, config) : inJava(entry, config);
      const action = isSink ? 'deserialize' : 'serialize';
      if (plugin) steps.push({ stage: stageOf(role), alias, className, java: { action, plugin, role } });
      else converters[role] = (await entry.load()).create(config, role);
    }
    return { choices, converters, steps };
  }

  private choose<Kind extends PluginKind>(kind: Kind, name = '', version?: string): PluginOf<Kind> {
    const entry = this.catalog.require(kind, name, version);
    this.access ??= javaOriginOf(entry)?.access;
    return entry;
  }
}

const unchanged = (record: ConnectRecord): ConnectRecord => record;
