import type { MessagePort } from 'node:worker_threads';
import { type BirpcReturn, createBirpc } from 'birpc';
import {
  type Config,
  ConfigError,
  ConnectError,
  type Logger,
  type OffsetMap,
  RetriableError,
  withTimeout,
} from '../../api/index.js';
import { formatTaskId } from '../../storage/task-id.js';
import { describePlugin } from '../config/descriptions.js';
import type { Environment } from '../config/environment.js';
import { Inspection } from '../config/inspection.js';
import { loadProviders, Secrets } from '../config/placeholders.js';
import { workerSettings } from '../config/worker-settings.js';
import {
  type ConnectorCall,
  checkOffsets,
  connectorOf,
  planTasks,
  runnableConfig,
  validateConnector,
} from '../connector-calls.js';
import { loggerOver } from '../logger-over.js';
import type { PluginCatalog } from '../plugin-catalog.js';
import { SourceRunner } from '../source/source-runner.js';
import { TaskControl } from '../source/task-control.js';
import { outcomeOf, unwrap } from './outcome.js';
import type { MainCalls, Outcome, TaskSpec, ThreadCalls, ThreadData } from './protocol.js';

/** Under the REST API's own limit, so that the caller hears which connector was slow. */
const CONNECTOR_CALL_TIMEOUT_MS = 60_000;

/** The inside of a plugin thread: the only place where plugins' code and users' regexes run. */
export class ThreadServer {
  private readonly main: BirpcReturn<MainCalls, ThreadCalls>;
  private readonly environment: Environment;
  private readonly controls = new Map<number, TaskControl>();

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
      checkWorker: () =>
        outcomeOf(async () => {
          const { problems } = await Inspection.ofWorker(environment);
          if (problems.length > 0) throw new ConfigError(problems);
        }),
      describePlugin: (name) =>
        outcomeOf(async () => {
          const plugin = environment.catalog.findAny(name);
          if (!plugin) throw new ConnectError(`Unknown plugin ${name}.`);
          return describePlugin(environment, plugin);
        }),
      validate: (config, nullKeys) => this.callConnector(config, (call) => validateConnector(call, config, nullKeys)),
      planTasks: (config) => this.callConnector(config, (call) => planTasks(call, config)),
      checkOffsets: (config, offsets) => this.callConnector(config, (call) => checkOffsets(call, config, offsets)),
      runTask: (run, spec, paused) => {
        const control = new TaskControl(paused, environment.settings['offset.flush.timeout.ms']);
        this.controls.set(run, control);
        return this.withSecrets((secrets) => this.runTask(run, spec, control, secrets)).finally(() =>
          this.controls.delete(run),
        );
      },
      setPaused: (run, paused) => this.controls.get(run)?.setPaused(paused),
      forgetTopics: (run) => void this.controls.get(run)?.emit('forgetTopics'),
      stopTask: (run, mode) => this.controls.get(run)?.stop(mode),
    };
  }

  private async withSecrets<T>(work: (secrets: Secrets) => Promise<T>): Promise<Outcome<T>> {
    const secrets = new Secrets(await loadProviders(this.environment.config, this.environment.catalog));
    return outcomeOf(
      () => work(secrets),
      (text) => secrets.redact(text),
    );
  }

  private callConnector<T>(config: Config, work: (call: ConnectorCall) => Promise<T>): Promise<Outcome<T>> {
    const connectorName = config.name ?? '';
    const tooSlow = (): Error =>
      new RetriableError(`The connector ${connectorName} did not answer within ${CONNECTOR_CALL_TIMEOUT_MS} ms.`);
    return this.withSecrets((secrets) =>
      withTimeout(CONNECTOR_CALL_TIMEOUT_MS, tooSlow, (signal) => {
        const log = this.loggerFor(config, connectorName, secrets);
        const storedOffset = (partition: OffsetMap) => this.readOffset(connectorName, partition);
        return work({ environment: this.environment, secrets, context: { connectorName, log, signal, storedOffset } });
      }),
    );
  }

  private async runTask(run: number, spec: TaskSpec, control: TaskControl, secrets: Secrets): Promise<void> {
    const { environment, main } = this;
    const connectorConfig = await runnableConfig(environment, secrets, spec.connectorConfig);
    const runner = new SourceRunner(control, {
      environment,
      id: spec.id,
      connectorConfig,
      connector: await connectorOf(environment, connectorConfig).load(),
      taskConfig: await secrets.resolve(spec.taskConfig),
      log: this.loggerFor(connectorConfig, formatTaskId(spec.id), secrets),
      byteLimit: () => this.data.byteShare[0] ?? 0,
      readOffset: (partition) => this.readOffset(spec.id.connector, partition),
      storeOffsets: async (offsets) => unwrap(await main.storeOffsets(run, offsets)),
      onState: (state) => void main.taskState(run, state),
      onTopic: (topic) => void main.topicUsed(run, topic),
    });
    await runner.run();
  }

  private async readOffset(connector: string, partition: OffsetMap): Promise<OffsetMap | null> {
    const outcome = await this.main.readOffset(connector, partition);
    if (outcome.failure?.retriable) throw new RetriableError(outcome.failure.message);
    return unwrap(outcome);
  }

  /** A connector logs under its Java class name, so that users' logger settings carry over. */
  private loggerFor(config: Config, label: string, secrets: Secrets): Logger {
    const name = this.environment.catalog.find('source', config['connector.class'] ?? '')?.className ?? 'root';
    return loggerOver((level, message) => void this.main.log(level, name, `[${label}] ${secrets.redact(message)}`));
  }
}
