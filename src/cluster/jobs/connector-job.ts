import { isDeepStrictEqual } from 'node:util';
import { type Config, messageOf } from '../../api/index.js';
import { failureOf } from '../../runtime/threads/remote-error.js';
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

  protected async reconcile(connector: ConnectorState | null): Promise<void> {
    if (this.current && this.current.config === connector?.config && this.current.target === connector.target) {
      this.changed.notify();
      return;
    }
    await this.halt();
    if (!connector || this.isRetired) return;
    const run = new AbortController();
    this.current = { config: connector.config, target: connector.target, run };
    this.run(connector, run.signal).catch((error: unknown) => {
      if (run.signal.aborted) return;
      this.fail(failureOf(error));
      this.secrets.watchFromNow(connector.config);
    });
  }

  protected async halt(): Promise<void> {
    this.restarts.reset();
    this.secrets.stop();
    this.current?.run.abort();
    this.current = null;
  }

  private async run({ name, config, target }: ConnectorState, signal: AbortSignal): Promise<void> {
    this.context.catalog.requireConnector(config['connector.class'] ?? '');
    if (target !== 'STARTED') {
      this.report(target);
      return;
    }
    const plan = await this.plan(config, signal);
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
        await this.context.leadership.publishTasks(name, plan, signal);
        backoff.reset();
      } catch (error) {
        await backoff.wait(signal);
        this.context.log.warn(`${this.label} Could not store the task configs, and tries again: ${messageOf(error)}`);
      }
    }
  }

  private plan(config: Config, signal: AbortSignal): Promise<Config[]> {
    const { host, runtime } = this.context;
    const hasTasks = isDeepStrictEqual(this.connector()?.tasks?.connectorConfig, config);
    return hasTasks ? runtime.replanTasks(config, signal) : host.call('planTasks', [config], signal);
  }
}
