import { type Config, ConfigError, type ConfigProblem, Settings, type ValuesOf } from 'penstock/api';
import { invalidValue } from '#src/api/settings.js';
import { type ColumnRule, columnRuleProblems, readColumnRules } from '../types/column-rules.js';
import { typeSettings } from '../types/settings.js';
import { eventSettings, filterSettings } from './capture-settings.js';
import { keyFamilies } from './key-families.js';
import { inertSettings, REFUSED_KEY_PATTERNS, refusedSettings } from './other-settings.js';
import { connectionSettings, replicationSettings } from './server-settings.js';
import {
  type DerivedSnapshotSettings,
  deriveSnapshotSettings,
  snapshotSettingProblems,
  snapshotSettings,
} from './snapshot-settings.js';
import { readStreamFamilies, type StreamFamilies, streamProblems, streamSettings } from './stream-settings.js';

const declarations = {
  ...connectionSettings,
  ...replicationSettings,
  ...filterSettings,
  ...snapshotSettings,
  ...eventSettings,
  ...refusedSettings,
  ...inertSettings,
  ...streamSettings,
  ...typeSettings,
};

export type PostgresSettings = ValuesOf<typeof declarations> &
  DerivedSnapshotSettings &
  StreamFamilies & { readonly columnRules: readonly ColumnRule[] };

const RENAMED_KEYS = new Map([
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

/** The keys that count here, and that the present Debezium has dropped. */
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

const NOT_IMPLEMENTED = 'Penstock does not implement this setting, and will not ignore it';

function refusedKeys(config: Config): ConfigProblem[] {
  return Object.keys(config).flatMap((key) => {
    const family = REFUSED_KEY_PATTERNS.find(({ pattern }) => pattern.test(key));
    // A hash mask has its salt in the key.
    const shown = key.replace(/(\.with\.salt\.).+/s, '$1[hidden]');
    return family
      ? [{ key: shown, message: `Invalid configuration ${shown}: ${NOT_IMPLEMENTED}. ${family.remedy}` }]
      : [];
  });
}

function rivalFilters(config: Config): ConfigProblem[] {
  return ['schema', 'table', 'column', 'message.prefix'].flatMap((kind) => {
    const [include, exclude] = [`${kind}.include.list`, `${kind}.exclude.list`];
    const excluded = config[exclude]?.trim();
    if (!excluded || !config[include]?.trim()) return [];
    return [invalidValue(exclude, excluded, `${include} is set as well. Keep one of them`)];
  });
}

class PostgresSettingsDefinition extends Settings<typeof declarations> {
  readonly keyFamilies = keyFamilies;

  override check(original: Config, prefix = ''): ConfigProblem[] {
    const { config } = modernize(original);
    return [
      ...super.check(config, prefix),
      ...refusedKeys(config),
      ...rivalFilters(config),
      ...snapshotSettingProblems(config),
      ...columnRuleProblems(config),
      ...streamProblems(config),
    ];
  }

  override read(original: Config, prefix = ''): PostgresSettings {
    const problems = this.check(original, prefix);
    if (problems.length > 0) throw new ConfigError(problems);
    const { config } = modernize(original);
    const values = super.read(config, prefix);
    return {
      ...values,
      ...deriveSnapshotSettings(config, values),
      ...readStreamFamilies(config),
      columnRules: readColumnRules(config),
    };
  }
}

export const settings = new PostgresSettingsDefinition(declarations);

export function refusal(key: string, message: string): ConfigError {
  return new ConfigError([{ key, message }]);
}

export function throwProblems(problems: readonly ConfigProblem[]): void {
  if (problems.length > 0) throw new ConfigError(problems);
}
