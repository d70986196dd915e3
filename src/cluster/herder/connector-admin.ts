import type { Config } from '../../api/index.js';
import type { ConfigValidation } from '../../config/validation/descriptions.js';
import type { ConfigRecord, RestartRequest, TargetState } from '../../storage/config-records.js';
import type { ConnectorState } from '../../storage/config-store.js';
import { CONNECTOR_INSTANCE } from '../../storage/status-records.js';
import { formatTaskId, type TaskId } from '../../storage/task-id.js';
import type { ClusterContext } from '../context.js';
import { orBadRequest, RequestError, WrongWorkerError } from '../error-codes.js';
import { jobId } from '../job-id.js';
import type { Supervisor } from '../jobs/supervisor.js';
import { type Leadership, requireConnector } from './leadership.js';

/** A config as a client sent it. JSON allows nulls, which are an error except in a patch. */
export type SubmittedConfig = Readonly<Record<string, string | null>>;

/** Kafka's default limit on a record is 1 MiB. The rest is room for what a task's config adds. */
const MAX_STORED_BYTES = 1_040_000;

function requireStorable(name: string, config: SubmittedConfig): void {
  const bytes = Buffer.byteLength(name + JSON.stringify(config));
  if (bytes <= MAX_STORED_BYTES) return;
  throw new RequestError(
    413,
    `The config would take ${bytes} bytes to store, and the limit is ${MAX_STORED_BYTES}. ` +
      'Move large values to files, and read them with a config provider.',
  );
}

function withoutNulls(config: SubmittedConfig): Config {
  return Object.fromEntries(Object.entries(config).filter((entry): entry is [string, string] => entry[1] !== null));
}

/** Creates, changes, restarts and deletes connectors. */
export class ConnectorAdmin {
  constructor(
    private readonly context: ClusterContext,
    private readonly leadership: Leadership,
    private readonly supervisor: Supervisor,
  ) {}

  async validate(config: SubmittedConfig, signal: AbortSignal): Promise<ConfigValidation> {
    return (await this.review(config, signal)).validation;
  }

  /** Validates, and gives the connector's warnings too. With `isAlone`, other connectors are not looked at. */
  review(
    config: SubmittedConfig,
    signal: AbortSignal,
    isAlone = false,
  ): Promise<{ validation: ConfigValidation; warnings: string[] }> {
    const { catalog, host, configs } = this.context;
    const className = config['connector.class'];
    if (className === undefined || className === null) {
      throw new RequestError(400, 'Connector config contains no connector type');
    }
    const plugin = orBadRequest(() => catalog.requireConnector(withoutNulls(config)));
    const others = (isAlone ? [] : [...configs.connectors.values()])
      .filter(
        (other) =>
          other.name !== config.name &&
          catalog.findConnector(other.config['connector.class'] ?? '')?.className === plugin.className,
      )
      .map((other) => ({ ...other.config, name: other.name }));
    const nullKeys = Object.keys(config).filter((key) => config[key] === null);
    return host.call('validate', [withoutNulls(config), nullKeys, others], signal);
  }

  async create(
    name: string,
    submitted: SubmittedConfig,
    initialState: TargetState | null,
    signal: AbortSignal,
  ): Promise<ConnectorState> {
    const { configs } = this.context;
    // A connector that is to take over another's slot is created stopped, so that its offsets can be set first.
    const config = await this.validateOnLeader(name, submitted, signal, initialState === 'STOPPED');
    return this.leadership.asLeader(async () => {
      if (configs.connectors.has(name)) throw new RequestError(409, `Connector ${name} already exists`);
      return this.store(name, config, initialState, signal);
    }, signal);
  }

  async put(
    name: string,
    submitted: SubmittedConfig,
    signal: AbortSignal,
  ): Promise<{ connector: ConnectorState; created: boolean }> {
    const { configs } = this.context;
    const config = await this.validateOnLeader(name, submitted, signal);
    return this.leadership.asLeader(async () => {
      const created = !configs.connectors.has(name);
      return { created, connector: await this.store(name, config, null, signal) };
    }, signal);
  }

  async patch(name: string, patch: SubmittedConfig, signal: AbortSignal): Promise<ConnectorState> {
    const { configs } = this.context;
    // Validation may take seconds, so it runs outside the leader's queue, and again if the config changed meanwhile.
    for (;;) {
      const base = await this.leadership.asLeader(async () => requireConnector(configs, name).config, signal);
      const config = await this.validateOnLeader(name, withoutNulls({ ...base, ...patch }), signal);
      const stored = await this.leadership.asLeader(
        async () => (requireConnector(configs, name).config === base ? this.store(name, config, null, signal) : null),
        signal,
      );
      if (stored) return stored;
    }
  }

  async delete(name: string, signal: AbortSignal): Promise<void> {
    const { configs, coordination } = this.context;
    await this.leadership.asLeader(async () => {
      requireConnector(configs, name);
      const tombstones: ConfigRecord[] = [
        { kind: 'connector', connector: name, config: null },
        { kind: 'target-state', connector: name, state: null },
      ];
      await configs.write(tombstones, signal);
    }, signal);
    // A script that deletes a connector and then drops its slot should find the slot free.
    await coordination.settled(signal);
  }

  async setTarget(name: string, state: TargetState, signal: AbortSignal): Promise<void> {
    const { configs } = this.context;
    const write = async (): Promise<void> => {
      requireConnector(configs, name, `Unknown connector ${name}`);
      if (state === 'STOPPED') await configs.writeTasks(name, [], signal);
      await configs.write([{ kind: 'target-state', connector: name, state }], signal);
    };
    if (state === 'STOPPED') return this.leadership.asLeader(write, signal);
    await configs.refresh(signal);
    await write();
  }

  /** Restarts one connector instance or task on its owner. */
  async restartJob(id: TaskId, signal: AbortSignal): Promise<void> {
    const { configs, coordination } = this.context;
    await configs.refresh(signal);
    const view = await coordination.settled(signal);
    const { tasks } = requireConnector(configs, id.connector, `Unknown connector: ${id.connector}`);
    if (id.task !== CONNECTOR_INSTANCE && !tasks?.configs[id.task]) {
      throw new RequestError(404, `Unknown task: ${formatTaskId(id)}`);
    }
    const job = this.supervisor.find(jobId(id));
    if (!job) throw new WrongWorkerError(view.isLeader ? view.ownerUrl(jobId(id)) : view.leaderUrl);
    await job.restart();
  }

  /** Asks every worker to restart its part. `describe` runs just before that, and makes the reply. */
  requestRestart<T>(request: RestartRequest, describe: () => T, signal: AbortSignal): Promise<T> {
    const { configs } = this.context;
    return this.leadership.asLeader(async () => {
      requireConnector(configs, request.connector, `Unknown connector: ${request.connector}`);
      const reply = describe();
      await configs.write([{ kind: 'restart', ...request }], signal);
      return reply;
    }, signal);
  }

  private async validateOnLeader(
    name: string,
    submitted: SubmittedConfig,
    signal: AbortSignal,
    isAlone = false,
  ): Promise<Config> {
    if (typeof submitted.name === 'string' && submitted.name !== name) {
      const message = `Connector name configuration (${submitted.name}) doesn't match connector name in the URL (${name})`;
      throw new RequestError(400, message);
    }
    const config = { ...submitted, name };
    requireStorable(name, config);
    // A follower forwards the request before it validates, since the leader would validate again.
    await this.leadership.requireLeader(signal);
    const { configs, error_count: count } = (await this.review(config, signal, isAlone)).validation;
    if (count === 0) return withoutNulls(config);
    const lines = [
      `Connector configuration is invalid and contains the following ${count} error(s):`,
      ...configs.flatMap(({ value }) => value.errors),
      'You can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`',
    ];
    throw new RequestError(400, lines.join('\n'));
  }

  private async store(
    name: string,
    config: Config,
    initialState: TargetState | null,
    signal: AbortSignal,
  ): Promise<ConnectorState> {
    const { configs } = this.context;
    const before = configs.connectors.get(name);
    const records: ConfigRecord[] = [{ kind: 'connector', connector: name, config }];
    if (initialState) records.unshift({ kind: 'target-state', connector: name, state: initialState });
    await configs.write(records, signal);
    // The reply shows the tasks from before the change, however quickly new ones are planned.
    return { name, config, target: before?.target ?? 'STARTED', tasks: before?.tasks ?? null };
  }
}
