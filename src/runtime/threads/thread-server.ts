import type { MessagePort } from 'node:worker_threads';
import { type BirpcReturn, createBirpc } from 'birpc';
import {
  type Config,
  ConnectError,
  type ConnectorContext,
  type Logger,
  type Metric,
  type OffsetMap,
  RetriableError,
  type TaskReport,
} from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { loadProviders, Secrets } from '../../config/plugins/placeholders.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';
import { workerSettings } from '../../config/settings/worker-settings.js';
import { describePlugin } from '../../config/validation/descriptions.js';
import { ConfigInspection, checkWorker } from '../../config/validation/inspection.js';
import { misspelledKeys } from '../../config/validation/misspelled-keys.js';
import { formatTaskId } from '../../storage/task-id.js';
import { loggerWritingTo } from '../../support/logger.js';
import { withTimeout } from '../../support/waiting.js';
import {
  type ConnectorCall,
  checkOffsets,
  connectorOf,
  planTasks,
  readOwnOffsets,
  runnableConfig,
  validateConnector,
  writeOwnOffsets,
} from '../calls/connector-calls.js';
import { readHoldings, releaseHoldings } from '../calls/holdings.js';
import type { SinkRunner } from '../sink/sink-runner.js';
import type { SourceRunner } from '../source/source-runner.js';
import { ConnectorKafkaClients } from '../task/kafka-clients.js';
import { TaskControl } from '../task/task-control.js';
import type { TaskRunnerOptions } from '../task/task-runner.js';
import type { CallResult, MainCalls, TaskSpec, ThreadCalls, ThreadData } from './protocol.js';
import { outcomeOf, unwrap } from './remote-error.js';

/** Under the REST API's own limit, so that the caller hears which connector was slow. */
const CONNECTOR_CALL_TIMEOUT_MS = 60_000;

const loadSinkRunner = async (): Promise<typeof SinkRunner> => (await import('../sink/sink-runner.js')).SinkRunner;
const loadSourceRunner = async (): Promise<typeof SourceRunner> =>
  (await import('../source/source-runner.js')).SourceRunner;

/** The inside of a plugin thread: the only place where plugins' code and users' regexes run. */
export class ThreadServer {
  private readonly main: BirpcReturn<MainCalls, ThreadCalls>;
  private readonly environment: WorkerEnvironment;
  private readonly controls = new Map<number, TaskControl>();
  private readonly reporters = new Map<number, { report(): TaskReport; metrics(): readonly Metric[] }>();

  constructor(
    port: MessagePort,
    private readonly data: ThreadData,
    catalog: PluginCatalog,
  ) {
    this.environment = { catalog, config: data.config, settings: workerSettings.read(data.config) };
    this.main = createBirpc<MainCalls, ThreadCalls>(this.calls(), {
      post: (message) => port.postMessage(message),
      on: (listener) => void port.on('message', listener),
      eventNames: ['log', 'taskState', 'topicUsed'],
      timeout: -1,
    });
  }

  private calls(): ThreadCalls {
    const { environment } = this;
    return {
      ping: () => {},
      checkWorker: () => outcomeOf(() => checkWorker(environment)),
      describePlugin: (name) =>
        outcomeOf(async () => {
          const plugin = environment.catalog.findAny(name);
          if (!plugin) throw new ConnectError(`Unknown plugin ${name}.`);
          return describePlugin(plugin);
        }),
      validate: (config, nullKeys) => this.callConnector(config, (call) => validateConnector(call, config, nullKeys)),
      misspelledKeys: (config) =>
        outcomeOf(async () =>
          misspelledKeys((await ConfigInspection.ofConnector(environment, config)).sections, config),
        ),
      planTasks: (config) => this.callConnector(config, (call) => planTasks(call, config)),
      handBackRisks: (raw) =>
        this.withSecrets(async (secrets) => {
          const config = await runnableConfig(environment, secrets, raw);
          const plugin = connectorOf(environment, config);
          const risks = plugin.kind === 'source' ? (await plugin.load()).handBackRisks?.(config, []) : undefined;
          return (risks ?? []).filter((risk) => typeof risk === 'string').map((risk) => secrets.redact(risk));
        }),
      checkOffsets: (config, offsets) => this.callConnector(config, (call) => checkOffsets(call, config, offsets)),
      holdings: (config) => this.callConnector(config, (call) => readHoldings(call, config)),
      releaseHoldings: (config, others) => this.callConnector(config, (call) => releaseHoldings(call, config, others)),
      preview: (config, limit) =>
        this.callConnector(config, async (call) =>
          (await import('../../tools/preview/preview.js')).preview(call, config, limit),
        ),
      tail: (config, request) =>
        this.callConnector(config, async (call) =>
          (await import('../../tools/tail/tail.js')).tail(call, config, request),
        ),
      readOwnOffsets: (config) => this.callConnector(config, (call) => readOwnOffsets(call, config)),
      writeOwnOffsets: (config, offsets) =>
        this.callConnector(config, (call) => writeOwnOffsets(call, config, offsets)),
      fenceTasks: (config, count) =>
        this.callConnector(config, async ({ destination, context: { signal } }) => {
          const cluster = await destination();
          await Promise.all(Array.from({ length: count }, (_, task) => cluster.claimTransactions(task, signal)));
        }),
      preload: (connectorClasses) => outcomeOf(() => this.preload(connectorClasses)),
      runTask: (run, spec, paused) => {
        const control = new TaskControl(paused, environment.settings['offset.flush.timeout.ms']);
        this.controls.set(run, control);
        return this.withSecrets((secrets) => this.runTask(run, spec, control, secrets)).finally(() =>
          this.controls.delete(run),
        );
      },
      report: (run) => this.reporters.get(run)?.report() ?? null,
      metrics: (run) => this.reporters.get(run)?.metrics() ?? [],
      setPaused: (run, paused) => this.controls.get(run)?.setPaused(paused),
      forgetTopics: (run) => void this.controls.get(run)?.emit('forgetTopics'),
      stopTask: (run, mode) => this.controls.get(run)?.stop(mode),
    };
  }

  private async withSecrets<T>(work: (secrets: Secrets) => Promise<T>): Promise<CallResult<T>> {
    const secrets = new Secrets(await loadProviders(this.environment.config, this.environment.catalog));
    return outcomeOf(
      () => work(secrets),
      (text) => secrets.redact(text),
    );
  }

  private callConnector<T>(config: Config, work: (call: ConnectorCall) => Promise<T>): Promise<CallResult<T>> {
    const { environment } = this;
    const connectorName = config.name ?? '';
    const tooSlow = (): Error =>
      new RetriableError(`The connector ${connectorName} did not answer within ${CONNECTOR_CALL_TIMEOUT_MS} ms.`);
    return this.withSecrets((secrets) =>
      withTimeout(CONNECTOR_CALL_TIMEOUT_MS, tooSlow, async (signal) => {
        const log = this.loggerFor(config, connectorName, secrets);
        let opened: Promise<ConnectorKafkaClients> | undefined;
        const destination = (): Promise<ConnectorKafkaClients> => {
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
          topicConfig: async (topic) => (await destination()).topicConfig(topic, signal),
        };
        try {
          return await work({ environment, secrets, context, destination });
        } finally {
          await opened?.then((cluster) => cluster.close()).catch(() => {});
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
    const plugin = connectorOf(environment, connectorConfig);
    const connector = await plugin.load();
    const options: TaskRunnerOptions = {
      environment,
      id: spec.id,
      connectorConfig,
      taskConfig: await secrets.resolve(spec.taskConfig),
      log: this.loggerFor(connectorConfig, formatTaskId(spec.id), secrets),
      byteLimit: () => this.data.byteShare[0] ?? 0,
      onState: (state) => void main.taskState(run, state),
      onTopic: (topic) => void main.topicUsed(run, topic),
    };
    const runner =
      plugin.kind === 'sink'
        ? new (await loadSinkRunner())(control, {
            ...options,
            connector: await plugin.load(),
          })
        : new (await loadSourceRunner())(control, {
            ...options,
            connector: await plugin.load(),
            workerOffsets: {
              read: (partition) => this.readOffset(spec.id.connector, partition),
              store: async (offsets) => unwrap(await main.storeOffsets(run, offsets)),
            },
            fenceOldTasks: async () => unwrap(await main.fenceOldTasks(run)),
            confirmOwnership: async () => unwrap(await main.confirmOwnership(run)),
          });
    const redact = (_key: string, value: unknown): unknown =>
      typeof value === 'string' ? secrets.redact(value) : value;
    const report = (): TaskReport => JSON.parse(JSON.stringify(runner.report(), redact));
    this.reporters.set(run, { report, metrics: () => connector.metrics?.(spec.connectorConfig, report()) ?? [] });
    await runner.run().finally(() => this.reporters.delete(run));
  }

  private async readOffset(connector: string, partition: OffsetMap): Promise<OffsetMap | null> {
    const outcome = await this.main.readOffset(connector, partition);
    if (outcome.failure?.retriable) throw new RetriableError(outcome.failure.message);
    return unwrap(outcome);
  }

  /** A connector logs under its Java class name, so that users' logger settings carry over. */
  private loggerFor(config: Config, label: string, secrets: Secrets): Logger {
    const name = this.environment.catalog.findConnector(config['connector.class'] ?? '')?.className ?? 'root';
    return loggerWritingTo(
      (level, message) => void this.main.log(level, name, `[${label}] ${secrets.redact(message)}`),
    );
  }
}
