import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type Holding,
  messageOf,
  type SourceOffset,
  type TableList,
} from '../../api/index.js';
import type { SinkLag } from '../../api/report.js';
import { digestOf } from '../../config/plugins/placeholders.js';
import { sinkSettings } from '../../config/settings/connector-settings.js';
import { type ConfigValidation, describeValidation } from '../../config/validation/descriptions.js';
import { ConfigInspection } from '../../config/validation/inspection.js';
import { misspellingProblems } from '../../config/validation/misspelled-keys.js';
import type { TopicSelection } from '../../kafka/index.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import {
  checkSinkOffsets,
  type OffsetMove,
  planSinkRewind,
  type RewindRequest,
  readSinkOffsets,
  writeSinkOffsets,
} from '../sink/sink-offsets.js';
import { readStoredLag } from '../sink/stored-lag.js';
import { type ConnectorCall, connectorOf, deliveryProblems, runnableConfig } from './connector-calls.js';
import { storableTaskConfigs } from './task-configs.js';

/** The resolved configs of those of `others` that have the plugin's class. */
function ofSameClass(
  { environment, secrets }: ConnectorCall,
  raw: Config,
  others: readonly Config[],
): Promise<Config>[] {
  const plugin = connectorOf(environment, raw);
  return others
    .filter(
      (other) => environment.catalog.findConnector(other['connector.class'] ?? '')?.className === plugin.className,
    )
    .map((other) => secrets.resolve(other));
}

/** Null for a connector that lists none. */
async function listTables({ environment, secrets, context }: ConnectorCall, raw: Config): Promise<TableList | null> {
  const plugin = connectorOf(environment, raw);
  if (plugin.kind === 'sink') return null;
  const list = await (await plugin.load()).listTables?.(await secrets.resolve(raw), context);
  const redacted = (texts: readonly string[]): string[] => texts.map((text) => secrets.redact(text));
  return list ? { ...list, tables: list.tables.map((table) => ({ ...table, needs: redacted(table.needs) })) } : null;
}

/** `others` are the configs of the cluster's other connectors. What the connector logs as a warning is returned too. */
async function validate(
  call: ConnectorCall,
  raw: Config,
  nullKeys: readonly string[],
  others: readonly Config[],
): Promise<{ validation: ConfigValidation; warnings: string[] }> {
  const { environment, secrets } = call;
  const warnings = new Set<string>();
  const warn = (message: string): void => {
    warnings.add(secrets.redact(message));
    call.context.log.warn(message);
  };
  const context = { ...call.context, log: { ...call.context.log, warn } };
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
      if (plugin.kind === 'source') {
        const settled = await Promise.allSettled(ofSameClass(call, config, others));
        const peers = settled.flatMap((peer) => (peer.status === 'fulfilled' ? [peer.value] : []));
        problems.push(...((await (await plugin.load()).holdingConflicts?.(config, peers, context)) ?? []));
      }
    } catch (error) {
      if (!(error instanceof ConnectError)) throw error;
      problems.push(
        ...(error instanceof ConfigError ? error.problems : [{ key: 'connector.class', message: messageOf(error) }]),
      );
    }
  }
  const redacted = problems.map(({ key, message }) => ({ key, message: secrets.redact(message) }));
  return {
    validation: describeValidation(inspection, redacted, raw, (text) => secrets.redact(text)),
    warnings: [...warnings],
  };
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
  const resolved = await Promise.all(ofSameClass(call, raw, others));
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
  if (plugin.kind === 'sink') await checkSinkOffsets(await call.kafka(), offsets, call.context.signal);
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

async function topicsOf({ secrets }: ConnectorCall, raw: Config): Promise<TopicSelection> {
  const settings = sinkSettings.read(await secrets.resolve(raw));
  return settings['topics.regex'] ?? settings.topics;
}

async function storedSinkLag(call: ConnectorCall, raw: Config): Promise<SinkLag> {
  return readStoredLag(await call.kafka(), await topicsOf(call, raw), call.context.signal);
}

async function planRewind(call: ConnectorCall, raw: Config, request: RewindRequest): Promise<OffsetMove[]> {
  return planSinkRewind(await call.kafka(), await topicsOf(call, raw), request, call.context.signal);
}

async function secretsDigest({ secrets }: ConnectorCall, raw: Config): Promise<string> {
  return digestOf(await secrets.resolve(raw));
}

/** What the main thread can ask a plugin thread to do for one connector, through `ConnectorHost.call`. */
export const CONNECTOR_FUNCTIONS = {
  validate,
  planTasks,
  handBackRisks,
  holdings,
  releaseHoldings,
  listTables,
  checkOffsets,
  alterOffsets,
  readOwnOffsets,
  writeOwnOffsets,
  fenceTasks,
  storedSinkLag,
  planRewind,
  secretsDigest,
};
