import { type Config, ConnectError, type Holding, RetriableError } from '../../api/index.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { OffsetStore } from '../../storage/offset-store.js';
import type { Logging } from '../../support/logging.js';
import { abortable, withTimeout } from '../../support/waiting.js';
import { withinFlushTimeout } from '../task/flush-timeout.js';
import { ConnectorHost } from './connector-host.js';
import type { ThreadOptions } from './plugin-thread.js';
import type { MainCalls } from './protocol.js';
import { outcomeOf, unwrap } from './remote-error.js';
import { TaskPool, type TaskRun } from './task-pool.js';

const OFFSET_READ_TIMEOUT_MS = 30_000;

export interface PluginRuntimeOptions {
  readonly entry: URL;
  readonly config: Config;
  readonly settings: WorkerSettings;
  readonly offsets: OffsetStore;
  readonly logging: Logging;
}

/** The plugin threads, and the main thread's services to them. */
export class PluginRuntime {
  readonly connectors: ConnectorHost;
  readonly tasks: TaskPool;

  constructor(private readonly options: PluginRuntimeOptions) {
    const { entry, config, settings, logging } = options;
    const byteShare = new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT));
    const threadOptions: ThreadOptions = { entry, settings, data: { config, byteShare }, mainCalls: this.mainCalls() };
    this.connectors = new ConnectorHost(threadOptions);
    this.tasks = new TaskPool(threadOptions, logging.logger('penstock.runtime'));
  }

  /** Every scrape asks, so a task thread is used if there is one: starting a thread each time would cost more. */
  async holdings(config: Config, signal: AbortSignal): Promise<Holding[]> {
    const calls = this.tasks.callsNear(config.name ?? '');
    return calls ? unwrap(await abortable(calls.holdings(config), signal)) : this.connectors.holdings(config, signal);
  }

  /** For a config whose tasks already run somewhere, so that a failover starts no thread beside the tasks' own. */
  async replanTasks(config: Config, signal: AbortSignal): Promise<Config[]> {
    const calls = this.tasks.callsNear(config.name ?? '');
    return calls ? unwrap(await abortable(calls.planTasks(config), signal)) : this.connectors.planTasks(config, signal);
  }

  async stop(): Promise<void> {
    await Promise.all([this.connectors.stop(), this.tasks.stop()]);
  }

  private live(id: number): TaskRun {
    const run = this.tasks.find(id);
    run?.listener.checkLease();
    if (!run || run.stopping === 'abandon') throw new ConnectError("The task is no longer this worker's");
    return run;
  }

  private mainCalls(): MainCalls {
    const { offsets, logging, settings } = this.options;
    const unreadable = (): Error => new RetriableError('The stored offsets cannot be read, as Kafka does not answer.');
    return {
      log: (level, logger, message) => logging.write(level, logger, message),
      readOffset: (connector, partition) =>
        outcomeOf(() =>
          withTimeout(OFFSET_READ_TIMEOUT_MS, unreadable, (signal) => offsets.read(connector, partition, signal)),
        ),
      storeOffsets: (run, values) =>
        outcomeOf(() =>
          withinFlushTimeout(settings, (signal) => offsets.write(this.live(run).spec.id.connector, values, signal)),
        ),
      fenceOldTasks: (run) => outcomeOf(() => this.live(run).listener.fenceOldTasks()),
      confirmOwnership: (run) => outcomeOf(() => this.live(run).listener.confirmOwnership()),
      taskState: (run, state) => this.tasks.find(run)?.listener.onState(state),
      topicUsed: (run, topic) => this.tasks.find(run)?.listener.onTopic(topic),
    };
  }
}
