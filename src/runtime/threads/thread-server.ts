import type { MessagePort } from 'node:worker_threads';
import { type BirpcReturn, createBirpc } from 'birpc';
import { confineThread, pathRulesOf } from '../../api/allowed-paths.js';
import type { Config, ConnectorContext, Logger, Metric, OffsetMap, SourceOffset, TaskReport } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { configError } from '../../config/error-codes.js';
import { digestOf, loadProviders, Secrets } from '../../config/plugins/placeholders.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import { workerSettings } from '../../config/settings/worker-settings.js';
import { describePlugin } from '../../config/validation/descriptions.js';
import { ConfigInspection, checkWorker } from '../../config/validation/inspection.js';
import { misspelledKeys } from '../../config/validation/misspelled-keys.js';
import type { JavaAccess } from '../../jvm/host/session.js';
import { javaOriginOf } from '../../jvm/plugins/java-plugin.js';
import { CONNECTOR_INSTANCE } from '../../storage/status-records.js';
import { formatTaskId } from '../../storage/task-id.js';
import { loggerWritingTo } from '../../support/logger.js';
import { withTimeout } from '../../support/waiting.js';
import { type ConnectorCall, type ConnectorFunction, connectorOf, runnableConfig } from '../calls/connector-calls.js';
import { CONNECTOR_FUNCTIONS } from '../calls/connector-functions.js';
import { InstanceRunner } from '../calls/instance-runner.js';
import type { Operation } from '../calls/operations.js';
import { runtimeError } from '../error-codes.js';
import type { SinkRunner } from '../sink/sink-runner.js';
import type { SourceRunner } from '../source/source-runner.js';
import { ConnectorKafkaClients } from '../task/kafka-clients.js';
import { Lease } from '../task/lease.js';
import { TaskControl } from '../task/task-control.js';
import type { TaskRequest } from '../task/task-requests.js';
import type { TaskRunnerOptions } from '../task/task-runner.js';
import type { MainCalls, OperationMainCalls, TaskSpec, ThreadCalls, ThreadData } from './protocol.js';
import { type CallResult, resultOf, unwrap } from './remote-error.js';

/** This is below the REST API's own limit, so that the caller hears which connector was slow. */
const CALL_TIMEOUT_MS = 60_000;

// A thread loads only the runner that it needs, which shortens its start.
const loadSinkRunner = async (): Promise<typeof SinkRunner> => (await import('../sink/sink-runner.js')).SinkRunner;
const loadSourceRunner = async (): Promise<typeof SourceRunner> =>
  (await import('../source/source-runner.js')).SourceRunner;

/** The inside of a plugin thread: the only place where plugins' code and users' regexes run. */
export class ThreadServer {
  private readonly main: BirpcReturn<MainCalls & OperationMainCalls, ThreadCalls>;
  private readonly environment: WorkerEnvironment;
  private readonly controls = new Map<number, TaskControl>();
  private readonly reporters = new Map<number, { report(): TaskReport; metrics(): readonly Metric[] }>();
  private readonly servers = new Map<number, (request: TaskRequest) => Promise<CallResult<unknown>>>();
  private readonly operationCancelled = new AbortController();

  constructor(
    port: MessagePort,
    private readonly data: ThreadData,
    catalogWith: (java: JavaAccess) => PluginCatalog,
    tools: Readonly<Record<string, ConnectorFunction>>,
    private readonly operations: Readonly<Record<string, Operation>> = {},
  ) {
    const catalog = catalogWith({
      socketFor: async (connector) => unwrap(await this.main.javaSocket(connector)),
      whyEnded: async (socket) => unwrap(await this.main.whyJavaEnded(socket)),
    });
    this.environment = { catalog, config: data.config, settings: workerSettings.read(data.config) };
    confineThread(pathRulesOf(this.environment.settings['penstock.file.allowed.paths'], data.isDistributed));
    this.main = createBirpc<MainCalls & OperationMainCalls, ThreadCalls>(
      this.calls({ ...tools, ...CONNECTOR_FUNCTIONS }),
      {
        post: (message) => port.postMessage(message),
        on: (listener) => void port.on('message', listener),
        eventNames: [
          'log',
          'hideFromJavaLog',
          'taskState',
          'secretsResolved',
          'tasksPlanned',
          'topicUsed',
          'taskStuck',
          'operationProgress',
        ],
        timeout: -1,
      },
    );
  }

  private calls(functions: Readonly<Record<string, ConnectorFunction>>): ThreadCalls {
    const { environment } = this;
    return {
      ping: () => {},
      checkWorker: () => resultOf(() => checkWorker(environment)),
      describePlugin: (name, version) =>
        resultOf(async () => {
          const plugin = environment.catalog.findAny(name, version);
          if (!plugin) throw configError.UNKNOWN_PLUGIN(`Unknown plugin ${name}.`);
          return describePlugin(plugin);
        }),
      misspelledKeys: (config) =>
        resultOf(async () =>
          misspelledKeys((await ConfigInspection.ofConnector(environment, config)).sections, config),
        ),
      callConnector: (name, args) => {
        const [config, ...rest] = args as [Config, ...never[]];
        return this.callConnector(config, (call) => (functions[name] as ConnectorFunction)(call, config, ...rest));
      },
      runOperation: (name, args) => this.runOperation(this.operations[name] as Operation, args),
      cancelOperation: () => this.operationCancelled.abort(runtimeError.OPERATION_CANCELLED('It was cancelled.')),
      askTask: async (run, request) => (await this.servers.get(run)?.(request)) ?? null,
      preload: (connectorClasses) => resultOf(() => this.preload(connectorClasses)),
      runTask: (run, spec, paused, leaseTerm) => {
        const drainTimeoutMs = environment.settings['offset.flush.timeout.ms'];
        const control = new TaskControl(paused, drainTimeoutMs, new Lease(this.data.leaseCells), leaseTerm);
        this.controls.set(run, control);
        return this.withSecrets((secrets) => this.runTask(run, spec, control, secrets)).finally(() => {
          control.end();
          this.controls.delete(run);
        });
      },
      report: (run) => this.reporters.get(run)?.report() ?? null,
      metrics: (run) => this.reporters.get(run)?.metrics() ?? [],
      setPaused: (run, paused) => this.controls.get(run)?.setPaused(paused),
      forgetTopics: (run) => void this.controls.get(run)?.emit('forgetTopics'),
      stopTask: (run, mode) => this.controls.get(run)?.stop(mode),
    };
  }

  private async withSecrets<T>(work: (secrets: Secrets) => Promise<T>): Promise<CallResult<T>> {
    const secrets = new Secrets(await loadProviders(this.environment.config, this.environment.catalog), (...secret) => {
      if (this.data.javaScan.plugins.length > 0) void this.main.hideFromJavaLog(...secret);
    });
    const redact = (text: string): string => secrets.redact(text);
    return resultOf(() => work(secrets), redact);
  }

  private runOperation(operation: Operation, args: readonly unknown[]): Promise<CallResult<unknown>> {
    const { main } = this;
    const [config, ...rest] = args as [Config, ...never[]];
    const run = (call: ConnectorCall): Promise<unknown> =>
      operation(
        {
          ...call,
          context: { ...call.context, signal: this.operationCancelled.signal },
          onProgress: (progress) => void main.operationProgress(progress),
          askTasks: async (connector, request, task) => unwrap(await main.askTasks(connector, request, task)),
          storeOffsets: async (offsets) => unwrap(await main.storeOperationOffsets(offsets)),
        },
        config,
        ...rest,
      );
    return this.callConnector(config, run, Number.POSITIVE_INFINITY);
  }

  private callConnector<T>(
    config: Config,
    work: (call: ConnectorCall) => Promise<T>,
    timeoutMs = CALL_TIMEOUT_MS,
  ): Promise<CallResult<T>> {
    const { environment } = this;
    const connectorName = config.name ?? '';
    const tooSlow = (): Error =>
      runtimeError.CONNECTOR_TIMEOUT(`The connector ${connectorName} did not answer within ${timeoutMs} ms.`);
    return this.withSecrets((secrets) =>
      withTimeout(timeoutMs, tooSlow, async (signal) => {
        const log = this.loggerFor(config, connectorName, secrets);
        let opened: Promise<ConnectorKafkaClients> | undefined;
        const kafka = (): Promise<ConnectorKafkaClients> => {
          opened ??= secrets
            .resolve(config)
            .then((resolved) => new ConnectorKafkaClients(environment, resolved, connectorName, log));
          return opened;
        };
        const context: ConnectorContext = {
          connectorName,
          log,
          signal,
          storedOffset: (partition) => this.readOffset(connectorName, partition),
          topicConfig: async (topic) => (await kafka()).topicConfig(topic, signal),
        };
        try {
          return await work({ environment, secrets, context, kafka });
        } finally {
          await opened?.then((clients) => clients.close()).catch(() => {});
        }
      }),
    );
  }

  private async preload(connectorClasses: readonly string[]): Promise<void> {
    const plugins = connectorClasses.flatMap((name) => this.environment.catalog.findConnector(name) ?? []);
    const loading = plugins.flatMap((plugin) => [
      plugin.load(),
      plugin.kind === 'sink' ? loadSinkRunner() : loadSourceRunner(),
    ]);
    await Promise.all([...loading, checkWorker(this.environment)]);
  }

  private async runTask(run: number, spec: TaskSpec, control: TaskControl, secrets: Secrets): Promise<void> {
    const { environment, main } = this;
    const connectorConfig = await runnableConfig(environment, secrets, spec.connectorConfig);
    void main.secretsResolved(run, digestOf(connectorConfig));
    const plugin = connectorOf(environment, connectorConfig);
    const connector = await plugin.load();
    const isInstance = spec.id.task === CONNECTOR_INSTANCE;
    const options: TaskRunnerOptions = {
      environment,
      id: spec.id,
      connectorConfig,
      taskConfig: await secrets.resolve(spec.taskConfig),
      log: this.loggerFor(connectorConfig, isInstance ? spec.id.connector : formatTaskId(spec.id), secrets),
      isJava: javaOriginOf(plugin) !== undefined,
      byteLimit: () => this.data.byteShare[0] ?? 0,
      onState: (state) => void main.taskState(run, state),
      onTopic: (topic) => void main.topicUsed(run, topic),
      onStuck: () => void main.taskStuck(run),
    };
    const runner = isInstance
      ? new InstanceRunner(control, {
          ...options,
          connector: { plugin, secrets, raw: spec.connectorConfig, config: connectorConfig },
          storedOffset: (partition) => this.readOffset(spec.id.connector, partition),
          onPlan: (configs) => void main.tasksPlanned(run, configs),
        })
      : plugin.kind === 'sink'
        ? new (await loadSinkRunner())(control, { ...options, connector: await plugin.load() })
        : new (await loadSourceRunner())(control, {
            ...options,
            connector: await plugin.load(),
            workerOffsets: {
              read: (partition) => this.readOffset(spec.id.connector, partition),
              store: (offsets) => this.storeOffsets(run, offsets),
              keysOf: (partitions) => main.offsetKeys(spec.id.connector, partitions),
            },
            fenceOldTasks: async () => unwrap(await main.fenceOldTasks(run)),
            confirmOwnership: async () => unwrap(await main.confirmOwnership(run)),
          });
    const redact = (_key: string, value: unknown): unknown =>
      typeof value === 'string' ? secrets.redact(value) : value;
    const report = (): TaskReport => JSON.parse(JSON.stringify(runner.report(), redact));
    this.reporters.set(run, { report, metrics: () => connector.metrics?.(spec.connectorConfig, report()) ?? [] });
    const tooSlow = (): Error =>
      runtimeError.CONNECTOR_TIMEOUT(`The task ${formatTaskId(spec.id)} did not answer within ${CALL_TIMEOUT_MS} ms.`);
    if ('serve' in runner) {
      const serve = (request: TaskRequest): Promise<unknown> =>
        withTimeout<unknown>(CALL_TIMEOUT_MS, tooSlow, (signal) => runner.serve(request, signal));
      this.servers.set(run, (request) =>
        resultOf(
          () => serve(request),
          (text) => secrets.redact(text),
        ),
      );
    }
    await runner.run().finally(() => {
      for (const byRun of [this.reporters, this.servers]) byRun.delete(run);
    });
  }

  private async readOffset(connector: string, partition: OffsetMap): Promise<OffsetMap | null> {
    return unwrap(await this.main.readOffset(connector, partition));
  }

  /** The failure is never retriable, because a task that starts again would reuse a producer that has been closed. */
  private async storeOffsets(run: number, offsets: readonly SourceOffset[]): Promise<void> {
    const { failure } = await this.main.storeOffsets(run, offsets);
    if (failure) throw runtimeError.OFFSETS_NOT_STORED(failure.message);
  }

  /** A connector logs under its Java class name, so that users' logger settings carry over. */
  private loggerFor(config: Config, label: string, secrets: Secrets): Logger {
    const name = this.environment.catalog.findConnector(config['connector.class'] ?? '')?.className ?? 'root';
    return loggerWritingTo(
      (level, message) => void this.main.log(level, name, `[${label}] ${secrets.redact(message)}`),
    );
  }
}
