import {
  type Config,
  ConfigError,
  type ConfigProblem,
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
import {
  adminSettings,
  clientSettings,
  consumerSettings,
  heartbeatProblems,
  producerSettings,
} from '../../kafka/index.js';
import {
  adminConfig,
  CONVERTER_ROLES,
  consumerConfig,
  converterIn,
  overridePolicyProblems,
  producerConfig,
  type WorkerEnvironment,
} from '../effective/environment.js';
import { requireVersion } from '../plugins/plugin-catalog.js';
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

  private constructor(
    private readonly environment: WorkerEnvironment,
    private readonly config: Config,
  ) {}

  static async ofConnector(environment: WorkerEnvironment, config: Config): Promise<ConfigInspection> {
    const inspection = new ConfigInspection(environment, config);
    const known = environment.catalog.findConnector(config['connector.class'] ?? '');
    inspection.add({ prefix: '', settings: commonSettings(known) });
    await inspection.addStages();
    const connector = inspection.findPlugin(known?.kind ?? 'source', 'connector.class', 'connector.plugin.version');
    if (connector) inspection.add({ prefix: '', settings: (await connector.load()).settings });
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
    inspection.addClients('.');
    await inspection.addConverters();
    return inspection;
  }

  private add(section: ConfigSection, config = withPrefix(this.config, section.prefix)): void {
    this.sections.push(section);
    const known = new Set(this.problems.map(({ message }) => message));
    this.problems.push(...section.settings.check(config, section.prefix).filter(({ message }) => !known.has(message)));
  }

  private findPlugin<Kind extends PluginKind>(kind: Kind, key: string, versionKey: string): PluginOf<Kind> | null {
    const { catalog } = this.environment;
    const name = this.config[key]?.trim();
    const isConnector = kind === 'source' || kind === 'sink';
    if (!isConnector) {
      const installed = catalog.ofKind(kind).map(({ className }) => className);
      this.recommended.set(key, installed.sort());
    }
    if (name === undefined) return null;
    let plugin: PluginOf<Kind>;
    try {
      plugin = isConnector ? (catalog.requireConnector(name) as PluginOf<Kind>) : catalog.require(kind, name);
    } catch (error) {
      this.problems.push(invalidValue(key, name, messageOf(error)));
      return null;
    }
    this.recordPlugin(plugin, key, versionKey);
    try {
      requireVersion(plugin, this.config[versionKey] ?? '');
    } catch (error) {
      this.problems.push({ key: versionKey, message: messageOf(error) });
    }
    return plugin;
  }

  private recordPlugin(plugin: PluginOf<PluginKind>, key: string, versionKey: string): void {
    if (key !== 'connector.class') this.effective.set(key, plugin.className);
    this.recommended.set(versionKey, [plugin.version]);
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
        this.add({ prefix, group, settings: (await plugin.load()).settings });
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
    const { catalog, settings } = this.environment;
    for (const role of CONVERTER_ROLES) {
      const { key, kind, config } = converterIn(this.config, role);
      const own = this.findPlugin(kind, key, `${key}.plugin.version`);
      const inherited = catalog.find(kind, settings[key]);
      if (inherited) this.defaults.set(key, inherited.className);
      if (own) this.add({ prefix: `${key}.`, settings: (await own.load()).settings }, config);
      else if (inherited && this.config[key] === undefined) this.recordPlugin(inherited, key, `${key}.plugin.version`);
    }
  }
}

/** Refuses a worker whose converters or client settings would fail every task. Loads the converters' code. */
export async function checkWorker(environment: WorkerEnvironment): Promise<void> {
  const { problems } = await ConfigInspection.ofWorker(environment);
  if (problems.length > 0) throw new ConfigError(problems);
}
