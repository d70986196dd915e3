import { type Config, messageOf } from '../../api/index.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { StopMode } from '../../runtime/task/task-control.js';
import type { SerializedFailure } from '../../runtime/threads/remote-error.js';
import type { ConnectorState } from '../../storage/config-store.js';
import { CONNECTOR_INSTANCE, type JobState } from '../../storage/status-records.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import { backoffMs } from '../../support/backoff.js';
import { SerialQueue } from '../../support/waiting.js';
import type { ClusterContext } from '../context.js';
import { SecretsWatch } from './secrets-watch.js';

export interface JobContext extends ClusterContext {
  readonly workerId: string;
  readonly leadership: {
    /** Resolves once the leader has stored the configs and this worker has read them. */
    publishTasks(connector: string, configs: readonly Config[], signal: AbortSignal): Promise<void>;
    requestFencing(connector: string, signal: AbortSignal): Promise<void>;
  };
}

export interface JobFailure {
  readonly trace: string;
  /** When the first failure of the series came, which automatic restarts have not ended. */
  readonly since: number;
}

/** A connector instance or a task that this worker owns. It brings what runs into line with what is stored. */
export abstract class Job {
  readonly restarts: Restarts;
  readonly secrets: SecretsWatch;
  private readonly steps = new SerialQueue();
  private lastFailure: (JobFailure & { readonly config: Config | undefined; readonly contested: boolean }) | null =
    null;
  private isFailed = false;
  protected isRetired = false;
  /** Another worker may own the job, and its status with it. */
  protected isAbandoned = false;

  constructor(
    protected readonly id: TaskId,
    protected readonly context: JobContext,
  ) {
    this.restarts = new Restarts(context.settings, () => void this.refresh());
    this.secrets = new SecretsWatch(context, {
      label: this.label,
      isTroubled: () => this.mayMendItself(),
      restart: () => this.restart(),
    });
  }

  /** Stays while the connector is paused, though the status of its instance then says PAUSED. */
  get failure(): JobFailure | null {
    return this.isFailed && this.lastFailure?.config === this.connector()?.config ? this.lastFailure : null;
  }

  /** Whether the job runs, but cannot go on. */
  protected async isStalled(): Promise<boolean> {
    return false;
  }

  /** Starts, changes or stops the work as the connector's state calls for. Null means that it was deleted. */
  protected abstract reconcile(connector: ConnectorState | null): Promise<void>;

  /**
   * Ends the work, so that the next `reconcile` begins it afresh, and resets `restarts`. A second call may change the
   * mode of a stop that is under way.
   */
  protected abstract halt(mode: StopMode): Promise<void>;

  refresh(): Promise<void> {
    return this.step(async () => {
      // A paused job would start as PAUSED, and so hide its failure.
      if (this.restarts.isDue && this.connector()?.target === 'STARTED')
        await this.restarts.carryOut(() => this.halt('drain'));
      if (!this.isRetired) await this.reconcile(this.connector());
    });
  }

  restart(): Promise<void> {
    return this.step(async () => {
      this.report('RESTARTING');
      await this.halt('drain');
      if (!this.isRetired) await this.reconcile(this.connector());
    });
  }

  async retire(mode: StopMode): Promise<void> {
    const first = !this.isRetired;
    this.isRetired = true;
    this.secrets.stop();
    this.isAbandoned ||= mode === 'abandon';
    await Promise.all([this.halt(mode), this.steps.idle()]);
    if (!first || this.isAbandoned) return;
    const { statuses } = this.context;
    const connector = this.connector();
    const exists = connector && (connector.tasks === null || this.id.task < connector.tasks.configs.length);
    if (exists) this.report('UNASSIGNED');
    else statuses.remove(this.id);
    if (!connector) statuses.forgetTopics(this.id.connector);
  }

  protected get label(): string {
    return `[${this.id.task === CONNECTOR_INSTANCE ? this.id.connector : formatTaskId(this.id)}]`;
  }

  protected connector(): ConnectorState | null {
    return this.context.configs.connectors.get(this.id.connector) ?? null;
  }

  protected report(state: JobState, trace: string | null = null): void {
    const { statuses, catalog, workerId, coordination } = this.context;
    if (state !== 'PAUSED') this.isFailed = state === 'FAILED';
    if (this.isAbandoned) return;
    const plugin = catalog.connectorFor(this.connector()?.config ?? {});
    const version = state === 'UNASSIGNED' || state === 'RESTARTING' ? null : (plugin?.version ?? null);
    statuses.put(this.id, { state, trace, workerId, generation: coordination.generation, version });
  }

  protected fail(failure: SerializedFailure): void {
    const trace = [failure.trace, this.restarts.schedule(failure), failure.codeLine].join('\n');
    this.context.log.error(`${this.label} Failed. ${trace}`);
    const since = (this.restarts.isRepeated && this.lastFailure?.since) || Date.now();
    this.lastFailure = { trace, since, config: this.connector()?.config, contested: failure.contested };
    this.report('FAILED', trace);
  }

  private async mayMendItself(): Promise<boolean> {
    if (!this.context.settings['penstock.restart.enable'] || this.connector()?.target !== 'STARTED') return false;
    return this.failure ? !this.lastFailure?.contested : this.isStalled();
  }

  private step(work: () => Promise<void>): Promise<void> {
    return this.steps
      .run(async () => (this.isRetired ? undefined : work()))
      .catch((error: unknown) => this.context.log.error(`${this.label} ${messageOf(error)}`));
  }
}

/** A failure this long after a restart begins a new series. */
const HEALTHY_RUN_MS = 600_000;

/** Schedules the automatic restarts of a failed job. */
class Restarts {
  isDue = false;
  /** The automatic restarts since the job came to this worker. */
  total = 0;
  private failuresInARow = 0;
  private restartedAt = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: WorkerSettings,
    private readonly onDue: () => void,
  ) {}

  /** Whether the latest failure followed an automatic restart. */
  get isRepeated(): boolean {
    return this.failuresInARow > 1;
  }

  /** Returns a sentence that says what happens next. */
  schedule({ contested }: SerializedFailure): string {
    const { settings } = this;
    if (contested)
      return 'It is not restarted by itself, since it could take what another holds. Restart it when that is safe.';
    if (!settings['penstock.restart.enable'])
      return 'It stays failed until it is restarted (penstock.restart.enable is false).';
    if (performance.now() - this.restartedAt > HEALTHY_RUN_MS) this.failuresInARow = 0;
    const first = settings['penstock.restart.delay.ms'];
    const delayMs = backoffMs(this.failuresInARow++, first, Math.max(first, settings['penstock.restart.delay.max.ms']));
    this.timer = setTimeout(() => {
      this.isDue = true;
      this.onDue();
    }, delayMs);
    const at = new Date(Date.now() + delayMs).toISOString();
    return `Restart ${this.failuresInARow} is due in ${delayMs / 1000} s, at ${at}, unless the connector is paused.`;
  }

  /**
   * Stops the job for a restart that is due. `halt` calls `reset`, so the count that the next delay grows from is
   * restored.
   */
  async carryOut(halt: () => Promise<void>): Promise<void> {
    const { failuresInARow } = this;
    await halt();
    this.failuresInARow = failuresInARow;
    this.restartedAt = performance.now();
    this.total++;
  }

  reset(): void {
    clearTimeout(this.timer);
    this.isDue = false;
    this.failuresInARow = 0;
  }
}
