import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type ConnectorContext,
  type ConnectorPlugin,
  messageOf,
  type SourceConnector,
  type SourceOffset,
} from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { isExactlyOnce } from '../../config/effective/storage-topics.js';
import type { Secrets } from '../../config/plugins/placeholders.js';
import { connectorSettings, sourceSettings } from '../../config/settings/connector-settings.js';
import { type ConfigValidation, describeValidation } from '../../config/validation/descriptions.js';
import { ConfigInspection } from '../../config/validation/inspection.js';
import { misspellingProblems } from '../../config/validation/misspelled-keys.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import { checkSinkOffsets, SinkOffsets } from '../sink/sink-offsets.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';

/** One call into a connector's code. */
export interface ConnectorCall {
  readonly environment: WorkerEnvironment;
  readonly secrets: Secrets;
  readonly context: ConnectorContext;
  destination(): Promise<ConnectorKafkaClients>;
}

export function connectorOf({ catalog }: WorkerEnvironment, config: Config): ConnectorPlugin {
  return catalog.requireConnector(config['connector.class'] ?? '');
}

/** Resolves a stored config, and refuses it if this worker cannot honour it: a JVM worker may have accepted it. */
export async function runnableConfig(environment: WorkerEnvironment, secrets: Secrets, raw: Config): Promise<Config> {
  connectorOf(environment, raw);
  const config = await secrets.resolve(raw);
  const { problems } = await ConfigInspection.ofConnector(environment, config);
  if (problems.length > 0) throw new ConfigError(problems);
  return config;
}

export function deliveryProblems(
  environment: WorkerEnvironment,
  connector: SourceConnector,
  config: Config,
): ConfigProblem[] {
  const settings = sourceSettings.read({ ...config, name: 'unnamed' });
  const problems: ConfigProblem[] = [];
  if (settings['exactly.once.support'] === 'required') {
    const key = 'exactly.once.support';
    if (!isExactlyOnce(environment)) {
      problems.push({ key, message: 'This worker does not have exactly-once source support enabled.' });
    } else if (!connector.resumesExactly?.(config)) {
      const reason = 'The connector does not support exactly-once delivery with this configuration.';
      problems.push({ key, message: `${reason} Set ${key} to requested.` });
    }
  }
  if (settings['transaction.boundary'] === 'connector' && !connector.definesTransactions) {
    const message = 'The connector does not define its own transactions. Set transaction.boundary to poll or interval.';
    problems.push({ key: 'transaction.boundary', message });
  }
  return problems;
}

export async function validateConnector(
  { environment, secrets, context }: ConnectorCall,
  raw: Config,
  nullKeys: readonly string[],
): Promise<ConfigValidation> {
  const problems: ConfigProblem[] = nullKeys.map((key) => ({
    key,
    message: `Null value can not be supplied as the configuration value. Remove ${key}, or give it a value.`,
  }));
  const config = await secrets.resolve(raw).catch((error: unknown) => {
    if (!(error instanceof ConfigError)) throw error;
    problems.push(...error.problems);
    return raw;
  });
  const inspection = await ConfigInspection.ofConnector(environment, config);
  // Only a request is held to this: a stored config with such a key runs on, as it did on the JVM.
  problems.push(...inspection.problems, ...misspellingProblems(inspection, config));
  // UIs and kcctl validate before a name is chosen, and still want to hear from the database.
  if (problems.every(({ key }) => key === 'name')) {
    const plugin = connectorOf(environment, config);
    const connector = await plugin.load();
    try {
      if (plugin.kind === 'source') problems.push(...deliveryProblems(environment, await plugin.load(), config));
      problems.push(...((await connector.validate?.(config, context)) ?? []));
    } catch (error) {
      if (!(error instanceof ConnectError)) throw error;
      problems.push(
        ...(error instanceof ConfigError ? error.problems : [{ key: 'connector.class', message: messageOf(error) }]),
      );
    }
  }
  const redacted = problems.map(({ key, message }) => ({ key, message: secrets.redact(message) }));
  return describeValidation(inspection, redacted, raw);
}

/** The task configs to store for a connector. */
export async function planTasks({ environment, secrets, context }: ConnectorCall, raw: Config): Promise<Config[]> {
  const config = await runnableConfig(environment, secrets, raw);
  const plugin = connectorOf(environment, config);
  const { 'tasks.max': maxTasks, 'tasks.max.enforce': enforce } = connectorSettings.read(config);
  const planned = await (await plugin.load()).taskConfigs(config, maxTasks, context);
  if (enforce && planned.length > maxTasks) {
    throw new ConnectError(
      `The connector planned ${planned.length} tasks, but tasks.max is ${maxTasks}. Raise tasks.max.`,
    );
  }
  const { topics, 'topics.regex': topicsRegex } = raw;
  return planned.map((task) => ({
    ...secrets.unresolve(task, raw),
    'task.class': plugin.taskClassName ?? plugin.className,
    ...(topics === undefined ? {} : { topics }),
    ...(topicsRegex === undefined ? {} : { 'topics.regex': topicsRegex }),
  }));
}

export async function checkOffsets(
  { environment, secrets }: ConnectorCall,
  raw: Config,
  offsets: readonly SourceOffset[],
): Promise<void> {
  const config = await secrets.resolve(raw);
  const plugin = connectorOf(environment, config);
  if (plugin.kind === 'sink') checkSinkOffsets(offsets);
  else (await plugin.load()).checkOffsets?.(config, offsets);
}

/** The offsets that a connector keeps outside the worker's topic: in a topic of its own, or in its consumer group. */
export async function readOwnOffsets(call: ConnectorCall, raw: Config): Promise<StoredOffset[]> {
  const { connectorName, signal } = call.context;
  const destination = await call.destination();
  if (isSink(call, raw)) return new SinkOffsets(destination).read(signal);
  return (await destination.ownOffsets(signal))?.readAll(connectorName, signal) ?? [];
}

export async function writeOwnOffsets(
  call: ConnectorCall,
  raw: Config,
  offsets: readonly StoredOffset[],
): Promise<void> {
  const { connectorName, signal } = call.context;
  const destination = await call.destination();
  if (isSink(call, raw)) return new SinkOffsets(destination).write(offsets, signal);
  const own = await destination.ownOffsets(signal);
  // Reading first finds the spellings of the keys that are there.
  await own?.partitions(connectorName, signal);
  await own?.write(connectorName, offsets, signal);
}

function isSink({ environment }: ConnectorCall, config: Config): boolean {
  return environment.catalog.findConnector(config['connector.class'] ?? '')?.kind === 'sink';
}
