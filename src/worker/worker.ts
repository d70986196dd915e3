import { once, setMaxListeners } from 'node:events';
import { type Config, type Logger, messageOf, withPrefix } from '../api/index.js';
import type { Stores } from '../cluster/context.js';
import { RequestError } from '../cluster/error-codes.js';
import { HealthMonitor } from '../cluster/health/cluster-health.js';
import { OwnHealth } from '../cluster/health/own-health.js';
import { Herder } from '../cluster/herder/herder.js';
import { PeerClient } from '../cluster/peer-client.js';
import { internalTopic } from '../config/effective/storage-topics.js';
import type { PluginCatalog } from '../config/plugins/plugin-catalog.js';
import { wantsLogin } from '../config/settings/listeners.js';
import {
  type DistributedSettings,
  distributedSettings,
  standaloneSettings,
  workerSettings,
} from '../config/settings/worker-settings.js';
import { checkWorker } from '../config/validation/inspection.js';
import { Admin, adoptKeytab, clientSettings, KafkaClient } from '../kafka/index.js';
import type { CreateRequest } from '../rest/bodies.js';
import { httpsOf } from '../rest/security/config.js';
import { createApp } from '../rest/server/app.js';
import { Listeners } from '../rest/server/listeners.js';
import { externalPluginsOf } from '../runtime/plugins/plugin-module.js';
import { Lease } from '../runtime/task/lease.js';
import { type JavaRuntime, PluginRuntime } from '../runtime/threads/plugin-runtime.js';
import { ConfigStore } from '../storage/config-store.js';
import { FencedWriter } from '../storage/fenced-writer.js';
import { FileLog } from '../storage/file-log.js';
import { OffsetStore } from '../storage/offset-store.js';
import { MemoryLog } from '../storage/record-log.js';
import { StatusStore } from '../storage/status-store.js';
import { TopicLog } from '../storage/topic-log.js';
import { Backoff } from '../support/backoff.js';
import { isRetriable } from '../support/error-codes.js';
import type { Logging } from '../support/logging.js';
import { VERSION } from '../support/versions.js';
import { withTimeout } from '../support/waiting.js';
import { workerError } from './error-codes.js';
import type { WorkerMode } from './worker-config.js';

const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 500;

export interface WorkerOptions {
  readonly mode: WorkerMode;
  /** Checked, and with placeholders resolved. */
  readonly config: Config;
  readonly catalog: PluginCatalog;
  readonly java: JavaRuntime;
  readonly logging: Logging;
  /** Connectors to create once the worker has started. */
  readonly connectors: readonly CreateRequest[];
  /** Asks for a clean stop. */
  readonly stopRequested: AbortSignal;
}

function standaloneStores(config: Config, log: Logger): Stores {
  return {
    configs: new ConfigStore(new MemoryLog(), log),
    offsets: new OffsetStore(new FileLog(standaloneSettings.read(config)['offset.storage.file.filename']), log),
    statuses: new StatusStore(new MemoryLog(), log),
  };
}

function topicStores(
  { client, settings }: { client: KafkaClient; settings: DistributedSettings },
  config: Config,
  log: Logger,
  onFailure: (error: Error) => void,
): Stores {
  const open = (store: 'config' | 'offset' | 'status'): TopicLog =>
    new TopicLog(client, internalTopic(config, store), log, onFailure);
  const leaderWriter =
    workerSettings.read(config)['exactly.once.source.support'] === 'disabled'
      ? null
      : new FencedWriter(client, settings['config.storage.topic'], `connect-cluster-${settings['group.id']}`, log);
  return {
    configs: new ConfigStore(open('config'), log, leaderWriter),
    offsets: new OffsetStore(open('offset'), log),
    statuses: new StatusStore(open('status'), log),
  };
}

/** Brokers may start after the worker does, so the worker waits for them, and logs the first failure. */
async function reachKafka(client: KafkaClient, timeoutMs: number, log: Logger, parent: AbortSignal): Promise<string> {
  let lastFailure: string | null = null;
  const gaveUp = (): Error =>
    workerError.KAFKA_DOWN_AT_START(
      `${lastFailure ?? 'No broker in bootstrap.servers answered. Check the addresses, and that Kafka is running.'} ` +
        `Gave up after ${timeoutMs} ms (default.api.timeout.ms).`,
    );
  const keepTrying = async (signal: AbortSignal): Promise<string> => {
    const backoff = new Backoff(FIRST_RETRY_MS, MAX_RETRY_MS);
    for (;;) {
      try {
        return await new Admin(client).clusterId(signal);
      } catch (error) {
        if (signal.aborted || !isRetriable(error)) throw error;
        if (lastFailure === null) log.warn(`${messageOf(error)} Trying for ${timeoutMs} ms.`);
        lastFailure = messageOf(error);
        await backoff.wait(signal);
      }
    }
  };
  return withTimeout(timeoutMs, gaveUp, keepTrying, parent);
}

async function createConnectors(
  herder: Herder,
  requests: readonly CreateRequest[],
  signal: AbortSignal,
): Promise<void> {
  for (const { name, config, initialState } of requests) {
    await herder.connectors.create(name, config, initialState, signal).catch((error: unknown) => {
      throw workerError.CONNECTOR_NOT_CREATED(`Cannot create the connector ${name}. ${messageOf(error)}`, {
        cause: error,
      });
    });
  }
}

/** Wires a worker together and runs it. Resolves after a clean stop, and rejects with whatever forced one. */
export async function runUntilStopped(options: WorkerOptions): Promise<void> {
  const { mode, config, catalog, java, logging, connectors, stopRequested } = options;
  const settings = workerSettings.read(config);
  const log = logging.logger('penstock');
  const lease = Lease.create();
  const client = new KafkaClient(config, logging.logger('penstock.kafka'), () => lease.holds());
  const clients = ['', 'producer.', 'consumer.'].map((prefix) => ({
    ...withPrefix(config, prefix),
    'bootstrap.servers': config['bootstrap.servers'] ?? '',
  }));
  adoptKeytab(
    clients.filter((keys) => clientSettings.check(keys).length === 0).map((keys) => clientSettings.read(keys)),
  );
  const guard = wantsLogin(settings) ? new (await import('../rest/security/guard.js')).Guard(settings) : null;
  const listeners = await Listeners.open(config, settings, log);

  let failure: unknown;
  const stopper = new AbortController();
  const { signal } = stopper;
  setMaxListeners(0, signal);
  const stop = (): void => stopper.abort(new RequestError(503, 'The worker is stopping'));
  const onFailure = (error: unknown): void => {
    if (!signal.aborted) failure = error;
    stop();
  };
  if (stopRequested.aborted) stop();
  stopRequested.addEventListener('abort', stop);

  const group = mode === 'distributed' ? { client, lease, settings: distributedSettings.read(config) } : null;
  const storageLog = logging.logger('penstock.storage');
  const stores = group ? topicStores(group, config, storageLog, onFailure) : standaloneStores(config, storageLog);
  const entry = new URL('./plugin-thread-entry.js', import.meta.url);
  const externalPlugins = externalPluginsOf(catalog.all);
  const runtime = new PluginRuntime({
    entry,
    config,
    settings,
    catalog,
    isDistributed: group !== null,
    externalPlugins,
    java,
    offsets: stores.offsets,
    lease,
    logging,
  });
  const url = listeners.advertisedUrl;
  const peers = new PeerClient(async () =>
    (await import('../rest/security/https.js')).peerTls(httpsOf(config, 'listeners')),
  );
  const herder = new Herder({ stores, runtime, catalog, config, settings, logging, url, peers, group, onFailure });

  const start = async (): Promise<string> => {
    const reaching = reachKafka(client, settings['default.api.timeout.ms'], log, signal);
    // Starting a thread would be a third of the start-up, and only outside code needs one.
    const checking =
      externalPlugins.length > 0 ? runtime.connectors.checkWorker(signal) : checkWorker({ catalog, config, settings });
    const [clusterId] = await Promise.all([reaching, checking]);
    await herder.start(signal);
    await createConnectors(herder, connectors, signal);
    log.info(`Penstock ${VERSION} is running at ${url}`);
    return clusterId;
  };
  const started = start();
  const health = new HealthMonitor(new OwnHealth(herder, client, signal), herder.context, url, signal);
  const context = { ...herder.context, herder, health, logging, version: VERSION, url, started };
  listeners.serve((listener) => createApp(context, listener, guard, signal));
  await started.catch(onFailure);

  if (!signal.aborted) await once(signal, 'abort');
  if (!failure) log.info('Stopping');
  await herder.stop();
  listeners.close();
  await Promise.all([runtime.stop(), java.hosts.stop(), client.close()]);
  if (failure) throw failure;
  log.info('Stopped');
}
