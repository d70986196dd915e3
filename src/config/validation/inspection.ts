import { dataPathProblems } from '../../api/allowed-paths.js';
import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  messageOf,
  type PluginKind,
  type PluginOf,
  Settings,
  type SettingsDefinition,
  setting,
  splitList,
  withPrefix,
} from '../../api/index.js';
import { invalidValue } from '../../api/settings.js';
import { javaOriginOf } from '../../jvm/plugins/java-plugin.js';
import { JavaSettings, type KeyValue } from '../../jvm/plugins/settings.js';
import {
  adminSettings,
  clientSettings,
  consumerSettings,
  heartbeatProblems,
  producerSettings,
} from '../../kafka/index.js';
import { javaErrorOf } from '../../support/trace.js';
import {
  adminConfig,
  CONVERTER_ROLES,
  consumerConfig,
  converterIn,
  overridePolicyProblems,
  producerConfig,
  type WorkerEnvironment,
} from '../effective/environment.js';
import { type PluginCatalog, PREFER_JAVA_KEY } from '../plugins/plugin-catalog.js';
import { requireVersion } from '../plugins/versions.js';
import { pluginVersion, sinkProblems, sinkSettings, sourceSettings } from '../settings/connector-settings.js';
import { defaultTopicSettings, topicGroupPrefixes, topicGroupSettings } from '../settings/topic-creation.js';
import { allowedStoreProblems } from './allowed-stores.js';

/** Settings that apply to the keys under one prefix of a config. */
export interface ConfigSection {
  readonly prefix: string;
  readonly settings: SettingsDefinition;
  readonly group?: string;
  /** Whether to describe only the keys that are set, because there are too many to list them all. */
  readonly sparse?: boolean;
}

/** Choosing the jar of these must not be a way around `penstock.file.allowed.paths`. */
const FILE_CONNECTORS = 'org.apache.kafka.connect.file.';

const STAGE_KINDS = [
  { kind: 'transformation', list: 'transforms', title: 'Transforms' },
  { kind: 'predicate', list: 'predicates', title: 'Predicates' },
] as const;

export const stageSettings = new Settings({
  type: setting.className({ importance: 'HIGH', doc: 'The Java class name, in full or without its package.' }),
  'plugin.version': pluginVersion({ importance: 'HIGH' }),
});

export const conditionSettings = new Settings({
  negate: setting.boolean({ default: false, doc: 'Applies the transform where the predicate does not hold.' }),
  predicate: setting.string({
    default: null,
    doc: 'The name of the predicate that decides where the transform applies.',
  }),
});

/** The keys that the worker itself reads from the config of such a connector. */
export function commonSettings(plugin: { readonly kind: PluginKind } | undefined): SettingsDefinition {
  return plugin?.kind === 'sink' ? sinkSettings : sourceSettings;
}

/** Everything that can be said of a config without connecting anywhere: its sections, plugins and problems. */
export class ConfigInspection {
  readonly sections: ConfigSection[] = [];
  readonly problems: ConfigProblem[] = [];
  /** The recommended values of the keys that name a plugin or its version. */
  readonly recommended = new Map<string, readonly string[]>();
  /** The canonical or inherited value of those keys. */
  readonly effective = new Map<string, string>();
  /** What those keys would be on this worker if they were not set. */
  readonly defaults = new Map<string, string>();
  /** What Java plugins say of their own keys. */
  readonly javaValues = new Map<string, KeyValue>();
  private readonly catalog: PluginCatalog;

  private constructor(
    private readonly environment: WorkerEnvironment,
    private readonly config: Config,
    private readonly mayConnect = false,
  ) {
    this.catalog = environment.catalog.forConfig(config);
  }

  /** With `mayConnect`, a Java connector's own `validate` runs too, since it is where such a connector checks its keys. */
  static async ofConnector(
    environment: WorkerEnvironment,
    config: Config,
    { mayConnect = false } = {},
  ): Promise<ConfigInspection> {
    const inspection = new ConfigInspection(environment, config, mayConnect);
    const known = environment.catalog.connectorFor(config);
    inspection.add({ prefix: '', settings: commonSettings(known) });
    await inspection.addStages();
    const connector = inspection.findPlugin(known?.kind ?? 'source', 'connector.class', 'connector.plugin.version');
    if (connector) await inspection.addPlugin(connector, 'connector.class', { prefix: '' }, config);
    inspection.addJavaPreference();
    if (known && javaOriginOf(known) && known.className.startsWith(FILE_CONNECTORS))
      inspection.problems.push(...dataPathProblems('file', config.file ?? ''));
    if (known?.kind === 'sink') inspection.addSinkChecks();
    else inspection.addTopicCreation();
    inspection.addClients('.override.');
    inspection.problems.push(
      ...overridePolicyProblems(environment, config),
      ...allowedStoreProblems(environment, config),
    );
    await inspection.addConverters();
    return inspection;
  }

  /** The parts of a worker's own config that connectors inherit. */
  static async ofWorker(environment: WorkerEnvironment): Promise<ConfigInspection> {
    const inspection = new ConfigInspection(environment, environment.config);
    inspection.addJavaPreference();
    inspection.addClients('.');
    await inspection.addConverters();
    return inspection;
  }

  private add(section: ConfigSection, config = withPrefix(this.config, section.prefix)): void {
    this.sections.push(section);
    const known = new Set(this.problems.map(({ message }) => message));
    this.problems.push(...section.settings.check(config, section.prefix).filter(({ message }) => !known.has(message)));
  }

  /** `key` names the plugin, and has the problem if a Java plugin throws instead of answering. */
  private async addPlugin(
    plugin: PluginOf<PluginKind>,
    key: string,
    { prefix, group }: Omit<ConfigSection, 'settings'>,
    config = withPrefix(this.config, prefix),
  ): Promise<void> {
    try {
      const { settings } = await plugin.load();
      this.add({ prefix, group, settings }, config);
      if (!(settings instanceof JavaSettings)) return;
      for (const value of await settings.validate(config, this.config.name ?? '', this.mayConnect)) {
        const name = prefix + value.name;
        this.javaValues.set(name, value);
        this.problems.push(...value.errors.map((message) => ({ key: name, message })));
      }
    } catch (error) {
      if (!(error instanceof ConnectError && javaErrorOf(error))) throw error;
      this.problems.push({ key, message: `${plugin.className} failed with ${error.name}: ${error.message}` });
    }
  }

  private addJavaPreference(): void {
    const text = this.config[PREFER_JAVA_KEY] ?? '';
    try {
      this.catalog.requireJars(text);
    } catch (error) {
      this.problems.push(invalidValue(PREFER_JAVA_KEY, text, messageOf(error)));
    }
  }

  private findPlugin<Kind extends PluginKind>(kind: Kind, key: string, versionKey: string): PluginOf<Kind> | null {
    const { catalog } = this;
    const version = this.config[versionKey] ?? '';
    const name = this.config[key]?.trim();
    const isConnector = kind === 'source' || kind === 'sink';
    if (!isConnector) this.recommended.set(key, catalog.classNames([kind]).sort());
    if (name === undefined) return null;
    let plugin: PluginOf<Kind>;
    try {
      plugin = isConnector
        ? (catalog.requireConnector(this.config) as PluginOf<Kind>)
        : catalog.require(kind, name, version);
    } catch (error) {
      this.problems.push(invalidValue(key, name, messageOf(error)));
      return null;
    }
    this.recordPlugin(plugin, key, versionKey);
    try {
      requireVersion(plugin, version, catalog.versionsOf(plugin));
    } catch (error) {
      this.problems.push({ key: versionKey, message: messageOf(error) });
    }
    return plugin;
  }

  private recordPlugin(plugin: PluginOf<PluginKind>, key: string, versionKey: string): void {
    if (key !== 'connector.class') this.effective.set(key, plugin.className);
    this.recommended.set(versionKey, this.catalog.versionsOf(plugin));
    this.defaults.set(versionKey, plugin.version);
    if (!this.config[versionKey]) this.effective.set(versionKey, plugin.version);
  }

  private async addStages(): Promise<void> {
    const names = (list: string): string[] => [...new Set(splitList(this.config[list] ?? ''))].filter(Boolean);
    for (const { kind, list, title } of STAGE_KINDS) {
      for (const name of names(list)) {
        const [prefix, group] = [`${list}.${name}.`, `${title}: ${name}`];
        this.add({ prefix, group, settings: stageSettings });
        const plugin = this.findPlugin(kind, `${prefix}type`, `${prefix}plugin.version`);
        if (!plugin) continue;
        await this.addPlugin(plugin, `${prefix}type`, { prefix, group });
        if (kind === 'transformation') this.addCondition(prefix, group, names('predicates'));
      }
    }
  }

  private addCondition(prefix: string, group: string, predicates: readonly string[]): void {
    this.add({ prefix, group, settings: conditionSettings });
    const predicate = this.config[`${prefix}predicate`]?.trim();
    if (predicate && !predicates.includes(predicate)) {
      this.problems.push(invalidValue(`${prefix}predicate`, predicate, 'No such name is listed in predicates'));
    } else if (!predicate && this.config[`${prefix}negate`] !== undefined) {
      // The JVM refuses even `false`, so a config that had it could not go back.
      const message = `Config '${prefix}negate' was provided but there is no config '${prefix}predicate' defining a predicate to be negated.`;
      this.problems.push({ key: `${prefix}type`, message });
    }
  }

  private addSinkChecks(): void {
    const group = consumerConfig(this.environment, this.config, 'check')['group.id']?.trim();
    this.problems.push(...sinkProblems(this.config));
    if (group !== this.environment.config['group.id']?.trim()) return;
    const key = this.config['consumer.override.group.id'] === undefined ? 'name' : 'consumer.override.group.id';
    this.problems.push({ key, message: `The consumer group ${group} would be the workers' own. Change ${key}.` });
  }

  private addTopicCreation(): void {
    if (!this.environment.settings['topic.creation.enable']) return;
    for (const [index, prefix] of topicGroupPrefixes(this.config).entries()) {
      this.add({ prefix, settings: index === 0 ? defaultTopicSettings : topicGroupSettings });
    }
  }

  /** Checks the clients as they will be configured, since one setting may rule out another. */
  private addClients(infix: '.' | '.override.'): void {
    const clients = [
      ['producer', producerConfig, [clientSettings, producerSettings]],
      ['consumer', consumerConfig, [clientSettings, consumerSettings]],
      ['admin', adminConfig, [clientSettings, adminSettings]],
    ] as const;
    for (const [role, configOf, definitions] of clients) {
      const config = configOf(this.environment, this.config, 'check');
      for (const settings of definitions) this.add({ prefix: role + infix, settings, sparse: true }, config);
      if (role === 'consumer') this.problems.push(...heartbeatProblems(config, role + infix));
    }
  }

  private async addConverters(): Promise<void> {
    const { settings } = this.environment;
    for (const role of CONVERTER_ROLES) {
      const { key, kind, config } = converterIn(this.config, role);
      const own = this.findPlugin(kind, key, `${key}.plugin.version`);
      const inherited = this.catalog.find(kind, settings[key]);
      if (inherited) this.defaults.set(key, inherited.className);
      if (own) await this.addPlugin(own, key, { prefix: `${key}.` }, config);
      else if (inherited && this.config[key] === undefined) this.recordPlugin(inherited, key, `${key}.plugin.version`);
    }
  }
}

/** Refuses a worker whose converters or client settings would fail every task. Loads the converters' code. */
export async function checkWorker(environment: WorkerEnvironment): Promise<void> {
  const { problems } = await ConfigInspection.ofWorker(environment);
  if (problems.length > 0) throw new ConfigError(problems);
}
