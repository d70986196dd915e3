import type { Config, Holding } from '../../api/index.js';
import type { Secrets } from '../../config/plugins/placeholders.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { JavaScan } from '../../jvm/catalog/discovery.js';
import type { JavaHosts } from '../../jvm/host/hosts.js';
import type { OffsetStore } from '../../storage/offset-store.js';
import type { Logging } from '../../support/logging.js';
import { withTimeout } from '../../support/waiting.js';
import { runtimeError } from '../error-codes.js';
import type { ExternalPlugin } from '../plugins/plugin-module.js';
import type { Lease } from '../task/lease.js';
import { withinFlushTimeout } from '../task/task-control.js';
import { ConnectorHost } from './connector-host.js';
import { type OperationOptions, runOperation } from './operation-run.js';
import type { PluginThread, ThreadOptions, ThreadUse } from './plugin-thread.js';
import type { MainCalls } from './protocol.js';
import { resultOf } from './remote-error.js';
import { TaskPool, type TaskRun } from './task-pool.js';

const OFFSET_READ_TIMEOUT_MS = 30_000;

/** The worker's Java plugins, and the JVMs that run them. */
export interface JavaRuntime {
  readonly scan: JavaScan;
  readonly hosts: JavaHosts;
  /** What is taken out of the hosts' log lines. */
  readonly secrets: Secrets;
}

export interface PluginRuntimeOptions {
  readonly entry: URL;
  readonly config: Config;
  readonly settings: WorkerSettings;
  readonly isDistributed: boolean;
  readonly catalog: PluginCatalog;
  readonly externalPlugins: readonly ExternalPlugin[];
  readonly java: JavaRuntime;
  readonly offsets: OffsetStore;
  readonly lease: Lease;
  readonly logging: Logging;
}

/** The plugin threads, and the main thread's services to them. */
export class PluginRuntime {
  readonly connectors: ConnectorHost;
  readonly tasks: TaskPool;
  private readonly threadOptions: ThreadOptions;
  private readonly stopped = new AbortController();

  constructor(private readonly options: PluginRuntimeOptions) {
    const { entry, config, settings, isDistributed, externalPlugins, lease, logging } = options;
    const byteShare = new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT));
    const data = {
      config,
      isDistributed,
      externalPlugins,
      javaScan: options.java.scan,
      byteShare,
      leaseCells: lease.cells,
    };
    const threadOptions: ThreadOptions = { entry, settings, data, mainCalls: this.mainCalls() };
    this.threadOptions = threadOptions;
    this.connectors = new ConnectorHost(threadOptions, {
      borrow: (config) => this.taskThreadFor(config),
      takeIdle: () => this.handOver(this.tasks),
    });
    const log = logging.logger('penstock.runtime');
    this.tasks = new TaskPool(threadOptions, lease, log, (use) => this.handOver(this.connectors, use));
  }

  /** Health checks keep asking, so a task thread is used if there is one: starting a thread each time would cost more. */
  holdings(config: Config, signal: AbortSignal): Promise<Holding[]> {
    return this.connectors.call('holdings', [config], signal, this.taskThreadFor(config));
  }

  /** Stands for what the config's placeholders resolve to now. Each start of a connector asks, as in a failover. */
  secretsDigest(config: Config, signal: AbortSignal): Promise<string> {
    return this.connectors.call('secretsDigest', [config], signal, this.taskThreadFor(config));
  }

  /** Plans a connector whose tasks already run somewhere. A task thread is used, so that a failover starts no other. */
  replanTasks(config: Config, signal: AbortSignal): Promise<Config[] | null> {
    return this.connectors.call('planTasks', [config], signal, this.taskThreadFor(config));
  }

  /** The first argument is the connector's config. A worker that stops cancels the operation. */
  runOperation(name: string, args: readonly unknown[], options: OperationOptions): Promise<unknown> {
    return runOperation(this.threadOptions, name, args, {
      ...options,
      signal: AbortSignal.any([options.signal, this.stopped.signal]),
    });
  }

  async stop(): Promise<void> {
    this.stopped.abort();
    await Promise.all([this.connectors.stop(), this.tasks.stop()]);
  }

  /**
   * The thread that has validated a connector goes on to run it, which saves a thread's start and its memory. Only
   * built-in code is known to leave nothing running, for which the thread's next user would be blamed.
   */
  private handOver(owner: TaskPool | ConnectorHost, use?: ThreadUse): PluginThread | undefined {
    const thread = this.options.externalPlugins.length === 0 ? owner.takeIdle(use) : undefined;
    thread?.users.clear();
    return thread;
  }

  /** Only a built-in connector may borrow a task thread. A fault in another's call would interrupt the tasks there. */
  private taskThreadFor(config: Config): PluginThread | undefined {
    const { catalog, externalPlugins } = this.options;
    const className = catalog.findConnector(config['connector.class'] ?? '')?.className;
    const isExternal = externalPlugins.some((plugin) => plugin.className === className);
    return isExternal ? undefined : this.tasks.threadNear(config.name ?? '');
  }

  private liveRun(id: number): TaskRun {
    const run = this.tasks.find(id);
    run?.listener.checkLease();
    if (!run || !this.options.lease.holds(run.leaseTerm))
      throw runtimeError.TASK_STOPPED("The task is no longer this worker's");
    return run;
  }

  private mainCalls(): MainCalls {
    const { offsets, logging, settings, java } = this.options;
    const unreadable = (): Error =>
      runtimeError.OFFSETS_UNREADABLE('The stored offsets cannot be read, as Kafka does not answer.');
    return {
      log: (level, logger, message) => logging.write(level, logger, message),
      javaSocket: (connector) => resultOf(() => java.hosts.socketFor(connector)),
      whyJavaEnded: (socket) => resultOf(() => java.hosts.whyEnded(socket)),
      hideFromJavaLog: (value, placeholder) => java.secrets.remember(value, placeholder),
      readOffset: (connector, partition) =>
        resultOf(() =>
          withTimeout(OFFSET_READ_TIMEOUT_MS, unreadable, (signal) => offsets.read(connector, partition, signal)),
        ),
      offsetKeys: (connector, partitions) => partitions.map((partition) => offsets.keysOf(connector, partition)),
      storeOffsets: (run, values) =>
        resultOf(() =>
          withinFlushTimeout(settings, (signal) => offsets.write(this.liveRun(run).spec.id.connector, values, signal)),
        ),
      fenceOldTasks: (run) => resultOf(() => this.liveRun(run).listener.fenceOldTasks()),
      confirmOwnership: (run) => resultOf(() => this.liveRun(run).listener.confirmOwnership()),
      taskState: (run, state) => this.tasks.find(run)?.listener.onState(state),
      taskStuck: (run) => this.tasks.vacateThreadOf(run),
      secretsResolved: (run, digest) => this.tasks.find(run)?.listener.onSecrets(digest),
      tasksPlanned: (run, configs) => this.tasks.find(run)?.listener.onPlan?.(configs),
      topicUsed: (run, topic) => this.tasks.find(run)?.listener.onTopic(topic),
    };
  }
}
