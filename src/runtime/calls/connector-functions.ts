import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type Holding,
  messageOf,
  type SourceOffset,
} from '../../api/index.js';
import { type ConfigValidation, describeValidation } from '../../config/validation/descriptions.js';
import { ConfigInspection } from '../../config/validation/inspection.js';
import { misspellingProblems } from '../../config/validation/misspelled-keys.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import { checkSinkOffsets, readSinkOffsets, writeSinkOffsets } from '../sink/sink-offsets.js';
import { type ConnectorCall, connectorOf, deliveryProblems, runnableConfig } from './connector-calls.js';
import { storableTaskConfigs } from './task-configs.js';

async function validate(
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
  const inspection = await ConfigInspection.ofConnector(environment, config, { mayConnect: true });
  // Only a request is refused for a misspelled key. A stored config with one runs on, as it did on the JVM.
  problems.push(...inspection.problems, ...misspellingProblems(inspection, config));
  // UIs and kcctl validate before a name is chosen, and still want to hear from the database.
  if (problems.every(({ key }) => key === 'name')) {
    const plugin = connectorOf(environment, config);
    const connector = await plugin.load();
    try {
      if (plugin.kind === 'source')
        problems.push(...(await deliveryProblems(environment, await plugin.load(), config)));
      problems.push(...((await connector.validate?.(config, context)) ?? []));
    } catch (error) {
      if (!(error instanceof ConnectError)) throw error;
      problems.push(
        ...(error instanceof ConfigError ? error.problems : [{ key: 'connector.class', message: messageOf(error) }]),
      );
    }
  }
  const redacted = problems.map(({ key, message }) => ({ key, message: secrets.redact(message) }));
  return describeValidation(inspection, redacted, raw, (text) => secrets.redact(text));
}

/** The task configs to store for a connector. Null if it has an instance, which plans them as it runs. */
async function planTasks({ environment, secrets, context }: ConnectorCall, raw: Config): Promise<Config[] | null> {
  const config = await runnableConfig(environment, secrets, raw);
  const plugin = connectorOf(environment, config);
  const connector = await plugin.load();
  if (connector.startInstance) return null;
  return storableTaskConfigs({ plugin, secrets, raw, config }, (maxTasks) =>
    connector.taskConfigs(config, maxTasks, context),
  );
}

/** Rejects if the connector cannot run on this worker. */
async function handBackRisks({ environment, secrets }: ConnectorCall, raw: Config): Promise<string[]> {
  const config = await runnableConfig(environment, secrets, raw);
  const risks = (await connectorOf(environment, config).load()).handBackRisks?.(config, []) ?? [];
  return risks.filter((risk) => typeof risk === 'string').map((risk) => secrets.redact(risk));
}

async function holdings({ environment, secrets, context }: ConnectorCall, raw: Config): Promise<Holding[]> {
  const plugin = connectorOf(environment, raw);
  if (plugin.kind === 'sink') return [];
  const found = (await (await plugin.load()).holdings?.(await secrets.resolve(raw), context)) ?? [];
  return found.map((one) => ({ ...one, name: secrets.redact(one.name), description: secrets.redact(one.description) }));
}

/** `others` are the configs of all the connectors that remain. */
async function releaseHoldings(call: ConnectorCall, raw: Config, others: readonly Config[]): Promise<void> {
  const { environment, secrets, context } = call;
  const plugin = connectorOf(environment, raw);
  const peers = others.filter((other) => environment.catalog.findConnector(other['connector.class'] ?? '')?.className === plugin.className);
  const resolved = await Promise.all(peers.map((peer) => secrets.resolve(peer)));
  if (plugin.kind === 'sink') return;
  await (await plugin.load()).releaseHoldings?.(await secrets.resolve(raw), resolved, context);
}

async function fenceTasks(call: ConnectorCall, _raw: Config, count: number): Promise<void> {
  const kafka = await call.kafka();
  await Promise.all(Array.from({ length: count }, (_, task) => kafka.claimTransactions(task, call.context.signal)));
}

const isSink = ({ environment }: ConnectorCall, config: Config): boolean =>
  environment.catalog.findConnector(config['connector.class'] ?? '')?.kind === 'sink';

async function checkOffsets(call: ConnectorCall, raw: Config, offsets: readonly SourceOffset[]): Promise<void> {
  const config = await call.secrets.resolve(raw);
  const plugin = connectorOf(call.environment, config);
  if (plugin.kind === 'sink') checkSinkOffsets(offsets);
  else (await plugin.load()).checkOffsets?.(config, offsets);
}

/** Resolves to whether the connector has seen to all that it keeps outside Kafka. */
async function alterOffsets(call: ConnectorCall, raw: Config, offsets: readonly SourceOffset[]): Promise<boolean> {
  const config = await call.secrets.resolve(raw);
  const connector = await connectorOf(call.environment, config).load();
  return (await connector.alterOffsets?.(config, offsets, call.context)) ?? false;
}

/** A connector's own offsets are in a topic of its own, or in a sink's consumer group. */
async function readOwnOffsets(call: ConnectorCall, raw: Config): Promise<StoredOffset[]> {
  const { connectorName, signal } = call.context;
  const kafka = await call.kafka();
  if (isSink(call, raw)) return readSinkOffsets(kafka, signal);
  return (await kafka.ownOffsets(signal))?.readAll(connectorName, signal) ?? [];
}

async function writeOwnOffsets(call: ConnectorCall, raw: Config, offsets: readonly StoredOffset[]): Promise<void> {
  const { connectorName, signal } = call.context;
  const kafka = await call.kafka();
  if (isSink(call, raw)) return writeSinkOffsets(kafka, offsets, signal);
  const own = await kafka.ownOffsets(signal);
  // The store must read first, to learn how the keys in the topic are spelled.
  await own?.partitions(connectorName, signal);
  await own?.write(connectorName, offsets, signal);
}

/** What the main thread can ask a plugin thread to do for one connector, through `ConnectorHost.call`. */
export const CONNECTOR_FUNCTIONS = {
  validate,
  planTasks,
  handBackRisks,
  holdings,
  releaseHoldings,
  checkOffsets,
  alterOffsets,
  readOwnOffsets,
  writeOwnOffsets,
  fenceTasks,
};
