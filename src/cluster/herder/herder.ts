import { messageOf, type TaskReport } from '../../api/index.js';
import type { DistributedSettings } from '../../config/settings/worker-settings.js';
import type { KafkaClient } from '../../kafka/index.js';
import type { Lease } from '../../runtime/task/lease.js';
import type { TaskRequest } from '../../runtime/task/task-requests.js';
import type { TaskId } from '../../storage/task-id.js';
import { type Logging, parseLevel } from '../../support/logging.js';
import { withTimeout } from '../../support/waiting.js';
import type { ClusterContext, Stores } from '../context.js';
import { type GroupView, StandaloneCoordination } from '../coordination.js';
import { WrongWorkerError } from '../error-codes.js';
import { GroupMember } from '../group/group-member.js';
import { Signatures } from '../group/signatures.js';
import { configuredJobs, jobId, parseJobId } from '../job-id.js';
import type { JobFailure } from '../jobs/job.js';
import { Supervisor } from '../jobs/supervisor.js';
import { TaskJob } from '../jobs/task-job.js';
import { workerIdOf } from '../peer-client.js';
import { ConnectorAdmin } from './connector-admin.js';
import { Leadership } from './leadership.js';
import { MixedGroup } from './mixed-group.js';
import { OffsetAdmin } from './offset-admin.js';

const KEY_CHECK_INTERVAL_MS = 60_000;
const LAST_STATUS_TIMEOUT_MS = 2000;

interface HerderOptions extends Pick<ClusterContext, 'runtime' | 'catalog' | 'config' | 'settings' | 'peers'> {
  readonly stores: Stores;
  readonly logging: Logging;
  /** Where other workers reach this one. */
  readonly url: URL;
  /** Null for a standalone worker. */
  readonly group: {
    readonly client: KafkaClient;
    readonly settings: DistributedSettings;
    readonly lease: Lease;
  } | null;
  onFailure(error: Error): void;
}

/** Turns stored configs into running connectors and tasks, and is the REST API's way to both. */
export class Herder {
  readonly context: ClusterContext;
  readonly leadership: Leadership;
  readonly connectors: ConnectorAdmin;
  readonly offsets: OffsetAdmin;
  private readonly supervisor: Supervisor;
  private readonly stopped = new AbortController();
  private lastLedGeneration = -1;
  private hasDroppedWork = false;
  private keyTimer: NodeJS.Timeout | undefined;

  constructor({ stores, logging, url, group, onFailure, ...worker }: HerderOptions) {
    const { configs, offsets, statuses } = stores;
    const { runtime } = worker;
    const log = logging.logger('penstock.cluster');
    const onLeaderElected = (view: GroupView, signal: AbortSignal): Promise<void> => this.doLeaderDuties(view, signal);
    const onSettled = ({ peerUrls }: GroupView): void => {
      mixedGroup.review(peerUrls, this.stopped.signal);
      if (this.hasDroppedWork) void this.reportDroppedWork(workerIdOf(url));
      const inheritable = peerUrls.length > 0 ? [...configs.connectors.values()] : [];
      runtime.tasks.standBy([...new Set(inheritable.flatMap(({ config }) => config['connector.class'] ?? []))]);
    };
    // A write that is still being retried could land on top of the new owner's, or the new leader's.
    const onDropped = (): void => {
      this.hasDroppedWork = true;
      for (const store of [configs, offsets, statuses]) store.discardUnsent();
    };
    const coordination = group
      ? new GroupMember({ ...group, configs, url: url.href, log, onLeaderElected, onSettled, onDropped, onFailure })
      : new StandaloneCoordination(configs, url.href);
    if (coordination instanceof GroupMember) statuses.on('unassigned', () => coordination.expectRebalance());
    const context: ClusterContext = { ...stores, ...worker, host: runtime.connectors, coordination, log };
    const mixedGroup = new MixedGroup(context);
    this.context = context;
    this.leadership = new Leadership(context, group && new Signatures(configs, group.settings));
    this.supervisor = new Supervisor({ ...context, workerId: workerIdOf(url), leadership: this.leadership });
    this.connectors = new ConnectorAdmin(context, this.leadership, this.supervisor);
    this.offsets = new OffsetAdmin(context, this.leadership, this.connectors);
    configs.on('connector', (_name, workChanged) => workChanged && coordination.requestRebalance());
    configs.on('lost', () => void this.restoreConfigs());
    configs.on('logger', (namespace, text) => {
      const level = parseLevel(text);
      if (level) logging.setLevel(namespace, level);
    });
  }

  async start(signal: AbortSignal): Promise<void> {
    const { configs, offsets, statuses } = this.context;
    await Promise.all([offsets.start(signal), statuses.start(signal), configs.start(signal)]);
    await this.context.coordination.start(this.supervisor, signal);
    if (this.leadership.signatures) this.keyTimer = setInterval(() => void this.rotateKey(), KEY_CHECK_INTERVAL_MS);
  }

  /** Null unless the task is running on this worker. */
  async taskReport(id: TaskId): Promise<TaskReport | null> {
    const job = this.supervisor.find(jobId(id));
    return job instanceof TaskJob ? job.taskReport() : null;
  }

  /** Null unless the task is running on this worker. */
  async askTask(id: TaskId, request: TaskRequest): Promise<{ readonly answer: unknown } | null> {
    const job = this.supervisor.find(jobId(id));
    return job instanceof TaskJob ? job.ask(request) : null;
  }

  /** The connector instances and tasks of this worker, and how often each has been restarted by itself. */
  ownJobs(): { id: TaskId; restarts: number; failure: JobFailure | null }[] {
    return [...this.supervisor.held].map((id) => {
      const job = this.supervisor.find(id);
      return { id: parseJobId(id), restarts: job?.restarts.total ?? 0, failure: job?.failure ?? null };
    });
  }

  /** Whether the providers now give other values than a part of the connector on this worker was started with. */
  async haveSecretsChanged(connector: string, signal: AbortSignal): Promise<boolean> {
    const checks = this.supervisor.jobsOf(connector).map(([, job]) => job.secrets.haveChanged(signal));
    return (await Promise.all(checks)).includes(true);
  }

  async stop(): Promise<void> {
    const { configs, offsets, statuses } = this.context;
    this.stopped.abort();
    clearInterval(this.keyTimer);
    await this.context.coordination.stop();
    const timedOut = (): Error => new Error('Kafka did not answer');
    await withTimeout(LAST_STATUS_TIMEOUT_MS, timedOut, (signal) => statuses.flush(signal)).catch((error) => {
      this.context.log.warn(`Could not store the last statuses: ${messageOf(error)}`);
    });
    await Promise.all([configs.stop(), offsets.stop(), statuses.stop()]);
  }

  private async doLeaderDuties({ signed }: GroupView, signal: AbortSignal): Promise<void> {
    const { leaderWriter } = this.context.configs;
    const { generation } = this.context.coordination;
    // Another worker may have led, and claimed, in a generation that this one did not lead.
    const hasClaim = leaderWriter?.isClaimed && generation - this.lastLedGeneration <= 1;
    if (!hasClaim) await leaderWriter?.claim(signal, () => this.context.coordination.isLeading);
    this.lastLedGeneration = generation;
    this.removeStaleStatuses();
    if (signed) await this.leadership.signatures?.renewKey(signal);
  }

  private async restoreConfigs(): Promise<void> {
    const { configs, log } = this.context;
    const { signal } = this.stopped;
    await this.leadership
      .asLeader(() => configs.restoreLost(signal), signal)
      .catch((error: unknown) => {
        if (error instanceof WrongWorkerError || signal.aborted) return;
        log.error(
          `Could not store again the configs that Kafka has lost. Submit them before a restart: ${messageOf(error)}`,
        );
      });
  }

  /** Back in its group, a worker marks as unassigned the work that it dropped and that no other worker has reported on. */
  private async reportDroppedWork(workerId: string): Promise<void> {
    const { statuses, log } = this.context;
    try {
      await statuses.refresh(this.stopped.signal);
    } catch (error) {
      log.debug(`Could not read the statuses of dropped work: ${messageOf(error)}`);
      return;
    }
    this.hasDroppedWork = false;
    for (const [connector, byTask] of statuses.all) {
      for (const [task, status] of byTask) {
        const isStale = status.workerId === workerId && !this.supervisor.held.has(jobId({ connector, task }));
        if (!isStale || status.state === 'UNASSIGNED') continue;
        statuses.put({ connector, task }, { ...status, state: 'UNASSIGNED', trace: null, version: null });
      }
    }
  }

  /** A worker that crashed never removes the statuses of its deleted work. */
  private removeStaleStatuses(): void {
    const { configs, statuses } = this.context;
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
      const { isLeader, signed } = await this.context.coordination.settled(signal);
      if (isLeader && signed) await this.leadership.signatures?.renewKey(signal);
    };
    await withTimeout(KEY_CHECK_INTERVAL_MS, timedOut, rotate, this.stopped.signal).catch((error: unknown) => {
      this.context.log.debug(`Could not check the session key: ${messageOf(error)}`);
    });
  }
}
