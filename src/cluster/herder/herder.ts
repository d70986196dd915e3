import { type Config, type Holding, type Logger, type Metric, messageOf, type TaskReport } from '../../api/index.js';
import { isExactlyOnce, ownOffsetsTopic } from '../../config/effective/storage-topics.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import type { DistributedSettings, WorkerSettings } from '../../config/settings/worker-settings.js';
import type { KafkaClient } from '../../kafka/index.js';
import type { ConnectorHost } from '../../runtime/threads/connector-host.js';
import type { PluginRuntime } from '../../runtime/threads/plugin-runtime.js';
import type { ConfigStore } from '../../storage/config-store.js';
import type { OffsetStore } from '../../storage/offset-store.js';
import type { StatusStore } from '../../storage/status-store.js';
import type { TaskId } from '../../storage/task-id.js';
import { type Logging, parseLevel } from '../../support/logging.js';
import { withTimeout } from '../../support/waiting.js';
import { type Coordination, type GroupView, StandaloneCoordination } from '../coordination.js';
import { GroupMember } from '../group/group-member.js';
import { Signatures } from '../group/signatures.js';
import { configuredJobs, jobId, parseJobId } from '../job-id.js';
import { Supervisor } from '../jobs/supervisor.js';
import { TaskJob } from '../jobs/task-job.js';
import { type PeerClient, workerIdOf } from '../peer-client.js';
import { ConnectorAdmin } from './connector-admin.js';
import { Fencing } from './fencing.js';
import { Leadership } from './leadership.js';
import { MixedGroup } from './mixed-group.js';
import { OffsetAdmin } from './offset-admin.js';

const KEY_CHECK_INTERVAL_MS = 60_000;
const LAST_STATUS_TIMEOUT_MS = 2000;

export interface Stores {
  readonly configs: ConfigStore;
  readonly offsets: OffsetStore;
  readonly statuses: StatusStore;
}

interface HerderOptions {
  readonly stores: Stores;
  readonly runtime: PluginRuntime;
  readonly catalog: PluginCatalog;
  readonly config: Config;
  readonly settings: WorkerSettings;
  readonly logging: Logging;
  /** Where other workers reach this one. */
  readonly url: URL;
  readonly peers: PeerClient;
  /** Null for a standalone worker. */
  readonly group: { readonly client: KafkaClient; readonly settings: DistributedSettings } | null;
  onFailure(error: Error): void;
}

/** Turns stored configs into running connectors and tasks, and is the REST API's way to both. */
export class Herder {
  readonly stores: Stores;
  readonly host: ConnectorHost;
  readonly peers: PeerClient;
  readonly coordination: Coordination;
  readonly leadership: Leadership;
  readonly fencing: Fencing;
  readonly connectors: ConnectorAdmin;
  readonly offsets: OffsetAdmin;
  private readonly runtime: PluginRuntime;
  private readonly supervisor: Supervisor;
  private readonly log: Logger;
  private readonly stopped = new AbortController();
  private lastLedGeneration = -1;
  private keyTimer: NodeJS.Timeout | undefined;

  constructor({ stores, runtime, catalog, config, settings, logging, url, peers, group, onFailure }: HerderOptions) {
    const { configs, offsets, statuses } = stores;
    const log = logging.logger('penstock.cluster');
    const host = runtime.connectors;
    const onLeaderElected = (view: GroupView, signal: AbortSignal): Promise<void> => this.doLeaderDuties(view, signal);
    const mixedGroup = new MixedGroup({ configs, catalog, host, peers, log, signal: this.stopped.signal });
    const onSettled = ({ peerUrls }: GroupView): void => {
      mixedGroup.review(peerUrls);
      const inheritable = peerUrls.length > 0 ? [...configs.connectors.values()] : [];
      runtime.tasks.standBy([...new Set(inheritable.flatMap(({ config }) => config['connector.class'] ?? []))]);
    };
    // An offset write that is still being retried could overwrite the new owner's.
    const onDropped = (): void => offsets.discardUnsent();
    const coordination = group
      ? new GroupMember({ ...group, configs, url: url.href, log, onLeaderElected, onSettled, onDropped, onFailure })
      : new StandaloneCoordination(configs, url.href);
    if (coordination instanceof GroupMember) statuses.on('unassigned', () => coordination.expectRebalance());
    const leadership = new Leadership(configs, coordination, peers, group && new Signatures(configs, group.settings));
    const fencing = new Fencing(configs, leadership, host);
    const supervisor = new Supervisor({
      configs,
      statuses,
      catalog,
      host,
      log,
      settings,
      pool: runtime.tasks,
      workerId: workerIdOf(url),
      trackTopics: settings['topic.tracking.enable'],
      generation: () => coordination.generation,
      checkLease: () => coordination.checkLease(),
      fenceOldTasks: (name, signal) => fencing.request(name, signal),
      replanTasks: (connector, signal) => runtime.replanTasks(connector, signal),
      publishTasks: (name, tasks, signal) => leadership.publishTasks(name, tasks, signal),
    });
    configs.on('connector', (_name, workChanged) => workChanged && coordination.requestRebalance());
    configs.on('logger', (namespace, text) => {
      const level = parseLevel(text);
      if (level) logging.setLevel(namespace, level);
    });

    this.stores = stores;
    this.host = host;
    this.peers = peers;
    this.runtime = runtime;
    this.log = log;
    this.coordination = coordination;
    this.leadership = leadership;
    this.fencing = fencing;
    this.supervisor = supervisor;
    this.connectors = new ConnectorAdmin({ configs, catalog, host, coordination, leadership, supervisor });
    this.offsets = new OffsetAdmin({
      configs,
      offsets,
      host,
      leadership,
      fencing: isExactlyOnce({ config, settings }) ? fencing : null,
      isSink: (connector) => catalog.findConnector(connector['connector.class'] ?? '')?.kind === 'sink',
      hasOwnTopic: (connector) => ownOffsetsTopic({ config, settings }, connector) !== null,
    });
  }

  async start(signal: AbortSignal): Promise<void> {
    const { configs, offsets, statuses } = this.stores;
    await Promise.all([offsets.start(signal), statuses.start(signal), configs.start(signal)]);
    await this.coordination.start(this.supervisor, signal);
    if (this.leadership.signatures) this.keyTimer = setInterval(() => void this.rotateKey(), KEY_CHECK_INTERVAL_MS);
  }

  /** Null unless the task is running on this worker. */
  async taskReport(id: TaskId): Promise<TaskReport | null> {
    const job = this.supervisor.find(jobId(id));
    return job instanceof TaskJob ? job.taskReport() : null;
  }

  taskMetrics(id: TaskId): Promise<readonly Metric[]> {
    return this.runtime.tasks.metrics(id);
  }

  /** The connector instances and tasks of this worker, and how often each has been restarted by itself. */
  ownJobs(): { id: TaskId; restarts: number }[] {
    const { supervisor } = this;
    return [...supervisor.held].map((job) => ({
      id: parseJobId(job),
      restarts: supervisor.find(job)?.restarts.total ?? 0,
    }));
  }

  holdings(config: Config, signal: AbortSignal): Promise<Holding[]> {
    return this.runtime.holdings(config, signal);
  }

  async stop(): Promise<void> {
    const { configs, offsets, statuses } = this.stores;
    this.stopped.abort();
    clearInterval(this.keyTimer);
    await this.coordination.stop();
    const timedOut = (): Error => new Error('Kafka did not answer');
    await withTimeout(LAST_STATUS_TIMEOUT_MS, timedOut, (signal) => statuses.flush(signal)).catch((error) => {
      this.log.warn(`Could not store the last statuses: ${messageOf(error)}`);
    });
    await Promise.all([configs.stop(), offsets.stop(), statuses.stop()]);
  }

  private async doLeaderDuties({ signed }: GroupView, signal: AbortSignal): Promise<void> {
    const { leaderWriter } = this.stores.configs;
    const { generation } = this.coordination;
    // Another worker may have led, and claimed, in a generation that this one did not lead.
    const hasClaim = leaderWriter?.isClaimed && generation - this.lastLedGeneration <= 1;
    if (!hasClaim) await leaderWriter?.claim(signal);
    this.lastLedGeneration = generation;
    this.removeStaleStatuses();
    if (signed) await this.leadership.signatures?.renewKey(signal);
  }

  /** A worker that crashed never removes the statuses of its deleted work. */
  private removeStaleStatuses(): void {
    const { configs, statuses } = this.stores;
    const configured = configuredJobs(configs.connectors);
    for (const [connector, byTask] of statuses.all) {
      if (!configs.connectors.has(connector)) statuses.forgetTopics(connector);
      for (const task of byTask.keys()) {
        if (!configured.has(jobId({ connector, task }))) statuses.remove({ connector, task });
      }
    }
  }

  private async rotateKey(): Promise<void> {
    const timedOut = (): Error => new Error('the group did not settle');
    const rotate = async (signal: AbortSignal): Promise<void> => {
      const { isLeader, signed } = await this.coordination.settled(signal);
      if (isLeader && signed) await this.leadership.signatures?.renewKey(signal);
    };
    await withTimeout(KEY_CHECK_INTERVAL_MS, timedOut, rotate, this.stopped.signal).catch((error: unknown) => {
      this.log.debug(`Could not check the session key: ${messageOf(error)}`);
    });
  }
}
