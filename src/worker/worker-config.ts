import { closest, distance } from 'fastest-levenshtein';
import { type Config, ConfigError, type ConfigProblem, type SettingsDefinition } from '../api/index.js';
import { invalidValue } from '../api/settings.js';
import { loadProviders, Secrets } from '../config/plugins/placeholders.js';
import type { PluginCatalog } from '../config/plugins/plugin-catalog.js';
import { distributedSettings, standaloneSettings, workerSettings } from '../config/settings/worker-settings.js';
import { foldKey } from '../config/validation/key-index.js';
import { visibleKey } from '../config/validation/misspelled-keys.js';
import { quoteWarnings } from '../java/properties.js';
import { clientSettings } from '../kafka/index.js';
import { restProblems } from '../rest/security/config.js';

export type WorkerMode = 'distributed' | 'standalone';

const STORAGE_KEYS = ['config.storage.topic', 'offset.storage.topic', 'status.storage.topic'];
const NEAR_MISS_DISTANCE = 2;

/** The JVM's images know these keys, but they do nothing there or here. */
const KEYS_WITHOUT_EFFECT = ['rest.port', 'rest.host.name'];

function definitionsFor(mode: WorkerMode): SettingsDefinition[] {
  return [workerSettings, mode === 'distributed' ? distributedSettings : standaloneSettings, clientSettings];
}

function distributedProblems(config: Config): ConfigProblem[] {
  const settings = distributedSettings.read(config);
  const topics = STORAGE_KEYS.map((key) => config[key]?.trim() ?? '');
  const problems = STORAGE_KEYS.flatMap((key, index) => {
    const first = topics.indexOf(topics[index] ?? '');
    return first < index ? [invalidValue(key, topics[index] ?? '', `It must differ from ${STORAGE_KEYS[first]}`)] : [];
  });
  const interval = settings['heartbeat.interval.ms'];
  if (interval * 2 > settings['session.timeout.ms']) {
    problems.push(
      invalidValue('heartbeat.interval.ms', String(interval), 'It must be at most half of session.timeout.ms'),
    );
  }
  if (
    workerSettings.read(config)['exactly.once.source.support'] !== 'disabled' &&
    settings['connect.protocol'] !== 'sessioned'
  ) {
    problems.push(invalidValue('connect.protocol', settings['connect.protocol'], 'Exactly-once needs sessioned'));
  }
  return problems;
}

function standaloneProblems(config: Config): ConfigProblem[] {
  const key = 'exactly.once.source.support';
  const support = workerSettings.read(config)[key];
  return support === 'disabled' ? [] : [invalidValue(key, support, 'Only a distributed worker delivers exactly once')];
}

/** Keys that are set, and look like a typo for one that is not. */
function nearMisses(config: Config, mode: WorkerMode): [given: string, meant: string][] {
  const known = definitionsFor(mode).flatMap(({ declarations }) => Object.keys(declarations));
  return Object.keys(config).flatMap((given): [string, string][] => {
    if (known.includes(given)) return [];
    const plain = foldKey(given).replace(/[_-]/g, '.');
    const meant = closest(plain, known);
    const isTypo = config[meant] === undefined && distance(plain, meant) <= NEAR_MISS_DISTANCE;
    return isTypo ? [[given, meant]] : [];
  });
}

/** The keys of clients and converters are not the worker's own, but are all in lower case. */
function nestedMisspellings(config: Config): [given: string, meant: string][] {
  return Object.keys(config)
    .map((given): [string, string] => [given, foldKey(given)])
    .filter(([, meant]) => /^(producer|consumer|admin|\w+\.converter)\./.test(meant) && config[meant] === undefined);
}

const shown = (key: string): string => (/^[!-~]+$/.test(key) ? key : visibleKey(key));

/** A misspelt key is otherwise ignored, which for these would leave the worker open, or its guarantees weaker. */
function securityMisspellings(config: Config, mode: WorkerMode): ConfigProblem[] {
  const guards =
    /^(penstock\.(rest|file)\.|rest\.extension\.classes$|ssl\.client\.auth$|listeners$|security\.protocol$|exactly\.once\.source\.support$)/;
  const misspellings = new Map(nearMisses(config, mode));
  const isKnown = (key: string): boolean =>
    definitionsFor(mode).some(({ declarations }) => Object.hasOwn(declarations, key));
  return Object.keys(config)
    .filter((key) => !isKnown(key) && guards.test(misspellings.get(key) ?? key))
    .map((key) => ({
      key,
      message: `${key} is not a setting. Correct it${misspellings.has(key) ? ` to ${misspellings.get(key)}` : ''}, or remove it.`,
    }));
}

export function workerProblems(config: Config, mode: WorkerMode): ConfigProblem[] {
  const all = definitionsFor(mode).flatMap((definition) => definition.check(config));
  const problems = all.filter(({ key }, index) => all.findIndex((other) => other.key === key) === index);
  problems.push(...securityMisspellings(config, mode));
  if (problems.length === 0) {
    return [
      ...(mode === 'distributed' ? distributedProblems(config) : standaloneProblems(config)),
      ...restProblems(config),
    ];
  }
  const misspellings = nearMisses(config, mode);
  return problems.map(({ key, message }) => {
    const [given] = misspellings.find(([, meant]) => meant === key) ?? [];
    const hint = given
      ? ` There is a key ${shown(given)}: correct its spelling.`
      : " Add it to the worker's configuration.";
    return { key, message: config[key] === undefined ? message + hint : message };
  });
}

function clientWarnings(config: Config, client: 'producer' | 'consumer'): string[] {
  const warnings: string[] = [];
  if (/SSL|SASL/i.test(config['security.protocol'] ?? '') && !config[`${client}.security.protocol`]) {
    warnings.push(
      `${client}.security.protocol is not set, so connectors' ${client}s use PLAINTEXT, as on the JVM. ` +
        `Repeat the security settings under "${client}.".`,
    );
  }
  if (/^\s*io\.confluent\.monitoring\./.test(config[`${client}.interceptor.classes`] ?? '')) {
    warnings.push(`${client}.interceptor.classes has no effect: Penstock does not report to Control Center.`);
  }
  return warnings;
}

export function workerWarnings(config: Config, mode: WorkerMode): string[] {
  const ineffective = KEYS_WITHOUT_EFFECT.filter((key) => config[key]);
  return [
    ...quoteWarnings(config),
    ...ineffective.map((key) => `${key} has no effect: as since Kafka 3.0. Use listeners.`),
    ...clientWarnings(config, 'producer'),
    ...clientWarnings(config, 'consumer'),
    ...[...new Map([...nearMisses(config, mode), ...nestedMisspellings(config)])].map(
      ([given, meant]) => `${shown(given)} is not a setting, and is ignored. Did you mean ${meant}?`,
    ),
  ];
}

/** Resolves placeholders, and throws a `ConfigError` with everything that is wrong. */
export async function resolveWorkerConfig(
  raw: Config,
  mode: WorkerMode,
  catalog: PluginCatalog,
  onSecret?: (value: string, placeholder: string) => void,
): Promise<{ config: Config; secrets: Secrets }> {
  const secrets = new Secrets(await loadProviders(raw, catalog), onSecret);
  const config = await secrets.resolve(raw);
  const problems = workerProblems(config, mode).map(({ key, message }) => ({ key, message: secrets.redact(message) }));
  if (problems.length > 0) throw new ConfigError(problems);
  return { config, secrets };
}
