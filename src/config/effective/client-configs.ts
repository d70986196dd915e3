import { type Config, type ConfigProblem, withPrefix } from '../../api/index.js';
import type { WorkerEnvironment } from './environment.js';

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
