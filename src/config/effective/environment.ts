import { type Config, type ConfigProblem, withPrefix } from '../../api/index.js';
import type { PluginCatalog } from '../plugins/plugin-catalog.js';
import type { WorkerSettings } from '../settings/worker-settings.js';

/** The worker's plugins and config, against which connectors' configs are read. */
export interface WorkerEnvironment {
  readonly catalog: PluginCatalog;
  /** The worker's properties, with placeholders resolved. */
  readonly config: Config;
  readonly settings: WorkerSettings;
}

const PRINCIPAL_KEYS = ['security.protocol', 'sasl.mechanism', 'sasl.jaas.config'];

/** As on the JVM, a task's producer takes only the brokers from the worker's top level. */
export function producerConfig(
  { config: worker }: Pick<WorkerEnvironment, 'config'>,
  connector: Config,
  clientId: string,
): Config {
  return {
    'bootstrap.servers': worker['bootstrap.servers'] ?? '',
    'client.id': clientId,
    ...withPrefix(worker, 'producer.'),
    ...withPrefix(connector, 'producer.override.'),
  };
}

export function consumerConfig({ config: worker }: WorkerEnvironment, connector: Config, clientId: string): Config {
  return {
    'bootstrap.servers': worker['bootstrap.servers'] ?? '',
    'client.id': clientId,
    'group.id': `connect-${connector.name}`,
    ...withPrefix(worker, 'consumer.'),
    ...withPrefix(connector, 'consumer.override.'),
  };
}

export function adminConfig({ config: worker }: WorkerEnvironment, connector: Config, clientId: string): Config {
  return {
    ...worker,
    'client.id': clientId,
    ...withPrefix(worker, 'admin.'),
    ...withPrefix(connector, 'admin.override.'),
  };
}

export function overridePolicyProblems({ settings }: WorkerEnvironment, connector: Config): ConfigProblem[] {
  const policy = settings['connector.client.config.override.policy'];
  if (policy === 'All') return [];
  const allowed = {
    None: [],
    Principal: PRINCIPAL_KEYS,
    Allowlist: settings['connector.client.config.override.allowlist'],
  }[policy];
  return Object.keys(connector).flatMap((key) => {
    const [, clientKey] = /^(?:producer|consumer|admin)\.override\.(.+)$/s.exec(key) ?? [];
    if (clientKey === undefined || allowed.some((name) => name === clientKey)) return [];
    const message =
      `The '${policy}' policy does not allow '${clientKey}' to be overridden in the connector configuration. ` +
      `Remove ${key}, or change the worker's connector.client.config.override.policy.`;
    return [{ key, message }];
  });
}

export const CONVERTER_ROLES = ['key', 'value', 'header'] as const;

export type ConverterRole = (typeof CONVERTER_ROLES)[number];

export interface ConverterChoice {
  readonly key: `${ConverterRole}.converter`;
  readonly kind: 'converter' | 'header_converter';
  readonly className: string;
  readonly config: Config;
}

/** The converter that a worker's or a connector's config names, with its settings from that same config. */
export function converterIn(config: Config, role: ConverterRole, fallbackClass = ''): ConverterChoice {
  const key = `${role}.converter` as const;
  return {
    key,
    kind: role === 'header' ? 'header_converter' : 'converter',
    className: config[key]?.trim() || fallbackClass,
    config: { ...withPrefix(config, `${key}.`), 'converter.type': role },
  };
}

/** Settings are not merged: they all come from whichever config names the class. */
export function chosenConverter(worker: WorkerEnvironment, connector: Config, role: ConverterRole): ConverterChoice {
  const own = converterIn(connector, role);
  return own.className ? own : converterIn(worker.config, role, worker.settings[own.key]);
}
