import { isDeepStrictEqual } from 'node:util';
import { type Config, messageOf } from '../../api/index.js';
import type { StopMode } from '../../runtime/task/task-control.js';
import { failureOf } from '../../runtime/threads/remote-error.js';
import type { TaskHandle, TaskListener } from '../../runtime/threads/task-pool.js';
import type { TargetState } from '../../storage/config-records.js';
import type { ConnectorState } from '../../storage/config-store.js';
import { Backoff } from '../../support/backoff.js';
import { Condition } from '../../support/waiting.js';
import { Job } from './job.js';

const FIRST_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 60_000;

/** A connector's instance: it plans the tasks, and keeps the stored ones equal to its plan. */
export class ConnectorJob extends Job {
  private current: { readonly config: Config; readonly target: TargetState; readonly run: AbortController } | null =
    null;
  private readonly changed = new Condition();
  /** Set while the connector's own code runs, which only a connector with `startInstance` does. */
  private instance: TaskHandle | null = null;
  private hasEndedThread = false;

  protected async reconcile(connector: ConnectorState | null): Promise<void> {
    if (this.current && this.current.config === connector?.config && this.current.target === connector.target) {
      this.changed.notify();
      return;
    }
    await this.halt('drain');
    if (!connector || this.isRetired) return;
    const run = new AbortController();
    this.current = { config: connector.config, target: connector.target, run };
    this.run(connector, run.signal).catch((error: unknown) => {
      if (run.signal.aborted) return;
      this.fail(failureOf(error));
      this.secrets.watchFromNow(connector.config);
    });
  }

  protected async halt(mode: StopMode): Promise<void> {
    const { instance } = this;
    this.restarts.reset();
    this.secrets.stop();
    this.current?.run.abort();
    this.current = null;
    await instance?.stop(mode);
    if (this.instance === instance) this.instance = null;
  }

  private async run({ name, config, target }: ConnectorState, signal: AbortSignal): Promise<void> {
    this.context.catalog.requireConnector(config);
    if (target !== 'STARTED') {
      this.report(target);
      return;
    }
    let plan: readonly Config[] | null = await this.plan(config, signal);
    signal.throwIfAborted();
    if (plan === null) {
      this.startInstance(config, (configs) => {
        plan = configs;
        this.changed.notify();
      });
      await this.changed.until(() => plan !== null, signal);
    }
    this.report('RUNNING');
    const isStale = (): boolean => {
      const connector = this.connector();
      if (connector?.config !== config || connector.target !== target) return false;
      return !isDeepStrictEqual(connector.tasks, { configs: plan, connectorConfig: config });
    };
    const backoff = new Backoff(FIRST_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS);
    for (;;) {
      await this.changed.until(isStale, signal);
      signal.throwIfAborted();
      try {
        await this.context.leadership.publishTasks(name, plan as readonly Config[], signal);
        backoff.reset();
      } catch (error) {
        await backoff.wait(signal);
        this.context.log.warn(`${this.label} Could not store the task configs, and tries again: ${messageOf(error)}`);
      }
    }
  }

  private startInstance(config: Config, onPlan: TaskListener['onPlan']): void {
    const { runtime, coordination } = this.context;
    const { current } = this;
    const listener: TaskListener = {
      onPlan,
      onFailure: (failure) => {
        current?.run.abort();
        this.hasEndedThread = failure.endedThread === true;
        this.fail(failure);
      },
      checkLease: () => coordination.checkLease(),
      onSecrets: (digest) => this.secrets.resolved(digest),
      onState: () => {},
      onTopic: () => {},
      fenceOldTasks: async () => {},
      confirmOwnership: async () => {},
    };
    this.secrets.watch(config);
    const spec = { id: this.id, connectorConfig: config, taskConfig: {} };
    this.instance = runtime.tasks.start(spec, false, listener, this.hasEndedThread);
  }

  private plan(config: Config, signal: AbortSignal): Promise<Config[] | null> {
    const { host, runtime } = this.context;
    const hasTasks = isDeepStrictEqual(this.connector()?.tasks?.connectorConfig, config);
    return hasTasks ? runtime.replanTasks(config, signal) : host.call('planTasks', [config], signal);
  }
}
