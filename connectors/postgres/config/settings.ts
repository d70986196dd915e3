import {
  type Config,
  ConfigError,
  type ConfigProblem,
  type KeyFamily,
  Settings,
  type ValuesOf,
  withPrefix,
} from 'penstock/api';
import { invalidValue } from '#src/api/settings.js';
import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import { eventSettings, filterSettings } from './capture-settings.js';
import { type ColumnRule, columnRuleProblems, readColumnRules, redactRule } from './column-rules.js';
import { ignoredSettings, refusedSettings } from './other-settings.js';
import { connectionSettings, replicationSettings } from './server-settings.js';
import {
  type DerivedSnapshotSettings,
  deriveSnapshotSettings,
  OVERRIDES,
  snapshotSettingProblems,
  snapshotSettings,
} from './snapshot-settings.js';
import {
  type ReselectRule,
  readReselectRules,
  reselectFamilies,
  reselectProblems,
  signalProblems,
  streamSettings,
} from './stream-settings.js';
import { typeSettings } from './type-settings.js';

const declarations = {
  ...connectionSettings,
  ...replicationSettings,
  ...filterSettings,
  ...snapshotSettings,
  ...eventSettings,
  ...refusedSettings,
  ...ignoredSettings,
  ...streamSettings,
  ...typeSettings,
};

export type PostgresSettings = ValuesOf<typeof declarations> &
  DerivedSnapshotSettings & {
    readonly columnRules: readonly ColumnRule[];
    readonly reselectRules: readonly ReselectRule[];
    /** Whether every update gets the large values that it left alone. A config that deals with them itself turns it off. */
    readonly readsUnchangedValues: boolean;
    /** The keys under `signal.consumer.` */
    readonly signalConsumer: Config;
  };

export const RENAMED_KEYS = new Map([
  ['database.server.name', 'topic.prefix'],
  ...['schema', 'table', 'column'].flatMap((kind): [string, string][] => [
    [`${kind}.whitelist`, `${kind}.include.list`],
    [`${kind}.blacklist`, `${kind}.exclude.list`],
  ]),
]);

const RENAMED_SNAPSHOT_MODES = new Map([
  ['never', 'no_data'],
  ['schema_only', 'no_data'],
  ['exported', 'initial'],
]);

const oldMode = (config: Config): string => config['snapshot.mode']?.trim().toLowerCase() ?? '';

/** The old keys that take effect here, and that the present Debezium ignores. */
export function ignoredOldKeys(config: Config): string[] {
  return [...RENAMED_KEYS].filter(([old, present]) => old in config && !(present in config)).map(([old]) => old);
}

/** What the present Debezium makes of the spellings that `modernize` rewrites. */
export function oldSpellingRisks(config: Config): string[] {
  const risks = ignoredOldKeys(config).map((old) => `Debezium ignores ${old}. Rename it to ${RENAMED_KEYS.get(old)}.`);
  const mode = RENAMED_SNAPSHOT_MODES.get(oldMode(config));
  if (mode) risks.push(`Debezium refuses snapshot.mode=${oldMode(config)}. Set it to ${mode}.`);
  if (!('plugin.name' in config))
    risks.push('Debezium would use decoderbufs, not this slot. Set plugin.name=pgoutput.');
  return risks;
}

/** Rewrites the spellings of Debezium 1 and 2. Where a config has both, the present one counts, as it does there. */
export function modernize(original: Config): { config: Config; warnings: string[] } {
  const config = { ...original };
  const warnings: string[] = [];
  for (const [old, present] of RENAMED_KEYS) {
    const value = config[old];
    if (value === undefined) continue;
    warnings.push(
      present in config
        ? `${old} is ignored, because ${present} is set. Remove it.`
        : `${old} is an old spelling, and is read as ${present}. Rename it.`,
    );
    config[present] ??= value;
    delete config[old];
  }
  const mode = RENAMED_SNAPSHOT_MODES.get(oldMode(original));
  if (mode) {
    config['snapshot.mode'] = mode;
    warnings.push(`snapshot.mode=${oldMode(original)} is an old spelling, and is read as ${mode}. Rename it.`);
  }
  if (!('plugin.name' in config)) {
    warnings.push('plugin.name is not set, and is read as pgoutput. Set it, for Debezium would read decoderbufs.');
  }
  return { config, warnings };
}

/** Debezium hands other keys under `database.`, and all under `driver.`, to its driver. These bear on data or safety. */
const DRIVER_KEYS = [
  /^database\.(ssl|options|currentSchema|targetServerType|channel_binding|require_auth)$/,
  /^database\.(sslhostnameverifier|socketFactory|authenticationPluginClassName)$/,
  /^driver\.(ssl\w*|options|currentSchema|targetServerType|channelBinding|requireAuth|gssEncMode|socketFactory)$/,
];

function jdbcDriverKeyProblems(config: Config): ConfigProblem[] {
  const reason =
    'Penstock does not implement this setting, and will not ignore it. It is meant for the JDBC driver. ' +
    'Use database.sslmode, database.channelBinding, database.requireAuth or database.initial.statements';
  return Object.keys(config)
    .filter((key) => DRIVER_KEYS.some((pattern) => pattern.test(key)))
    .map((key) => ({ key, message: `Invalid configuration ${key}: ${reason}` }));
}

function conflictingFilters(config: Config): ConfigProblem[] {
  return ['schema', 'table', 'column', 'message.prefix'].flatMap((kind) => {
    const [include, exclude] = [`${kind}.include.list`, `${kind}.exclude.list`];
    const excluded = config[exclude]?.trim();
    if (!excluded || !config[include]?.trim()) return [];
    return [invalidValue(exclude, excluded, `${include} is set as well. Keep one of them`)];
  });
}

function keyFamilies(config: Config): KeyFamily[] {
  return [
    ...['column.mask.', 'column.truncate.'].map((prefix) => ({ prefix, redact: redactRule })),
    ...[ORDER_COLUMNS, `debezium.${ORDER_COLUMNS}`, OVERRIDES, 'signal.consumer', 'post.processors'].map((key) => ({
      prefix: `${key}.`,
    })),
    ...reselectFamilies(config),
  ];
}

class PostgresSettingsDefinition extends Settings<typeof declarations> {
  readonly keyFamilies = keyFamilies;

  override check(original: Config, prefix = ''): ConfigProblem[] {
    const { config } = modernize(original);
    return [
      ...super.check(config, prefix),
      ...jdbcDriverKeyProblems(config),
      ...conflictingFilters(config),
      ...snapshotSettingProblems(config),
      ...columnRuleProblems(config),
      ...reselectProblems(config),
      ...signalProblems(config),
    ];
  }

  override read(original: Config, prefix = ''): PostgresSettings {
    throwProblems(this.check(original, prefix));
    const { config } = modernize(original);
    const values = super.read(config, prefix);
    const reselectRules = readReselectRules(config);
    return {
      ...values,
      ...deriveSnapshotSettings(config, values),
      reselectRules,
      readsUnchangedValues: reselectRules.length === 0 && !('unavailable.value.placeholder' in config),
      signalConsumer: withPrefix(config, 'signal.consumer.'),
      columnRules: readColumnRules(config),
    };
  }
}

export const settings = new PostgresSettingsDefinition(declarations);

export function configError(key: string, message: string): ConfigError {
  return new ConfigError([{ key, message }]);
}

export function throwProblems(problems: readonly ConfigProblem[]): void {
  if (problems.length > 0) throw new ConfigError(problems);
}
