import { EventEmitter } from 'node:events';
import type { Config, Logger } from '../api/index.js';
import { parseObject } from '../support/json.js';
import {
  type ConfigRecord,
  formatConfigRecord,
  parseConfigRecord,
  type RestartRequest,
  type SessionKey,
  type TargetState,
} from './config-records.js';
import type { FencedWriter } from './fenced-writer.js';
import type { LogRecord, RecordLog } from './record-log.js';

export interface TaskSet {
  readonly configs: readonly Config[];
  /** The connector's config when the set was committed. Any change since calls for a new set, which restarts tasks. */
  readonly connectorConfig: Config;
}

/** Immutable: a change makes a new one, and the members that did not change keep their identity. */
export interface ConnectorState {
  readonly name: string;
  readonly config: Config;
  readonly target: TargetState;
  /** Null until a complete set is committed. Compaction can take one away; the connector's owner then repairs it. */
  readonly tasks: TaskSet | null;
}

interface FencingState {
  /** How many tasks may have held transactional ids since the last round of fencing. */
  readonly taskCount: number;
  /** Whether a set of tasks was committed after that round. */
  readonly isDue: boolean;
}

interface ConfigEvents {
  /** `workChanged`: the connector came or went, or has a new set of tasks, so the group must rebalance. */
  connector: [name: string, workChanged: boolean];
  restart: [request: RestartRequest];
  logger: [namespace: string, level: string];
  /** Kafka has lost records that this store has applied. */
  lost: [];
}

/** Connector and task configs. Events begin after the start-up replay, so old requests are never acted on. */
export class ConfigStore extends EventEmitter<ConfigEvents> {
  /**
   * The position that group members compare: one past the last data record, which is not the end of a log that ends
   * in a transaction marker.
   */
  offset = -1n;
  sessionKey: SessionKey | null = null;
  private readonly states = new Map<string, ConnectorState>();
  /** A target state may come before its connector. */
  private readonly targets = new Map<string, TargetState>();
  private readonly uncommittedTasks = new Map<string, Map<number, Config>>();
  /** An entry stays after its connector is deleted, since the connector's tasks may still be running. */
  private readonly fencing = new Map<string, FencingState>();
  private replayed = false;
  /** The offset of each record that was applied, and the connector that it concerns. */
  private applied: { readonly offset: bigint; readonly connector: string | null }[] = [];
  /** The connectors of which Kafka has lost records. */
  private readonly unstored = new Set<string>();

  constructor(
    private readonly records: RecordLog,
    private readonly log: Logger,
    /** Takes the writes that only a leader may make, in a cluster that is prepared for exactly-once. */
    readonly leaderWriter: FencedWriter | null = null,
  ) {
    super();
  }

  get connectors(): ReadonlyMap<string, ConnectorState> {
    return this.states;
  }

  fencingOf(connector: string): FencingState {
    return this.fencing.get(connector) ?? { taskCount: 0, isDue: false };
  }

  async start(signal: AbortSignal): Promise<void> {
    await this.records.start(
      (record, offset) => this.apply(record, offset),
      signal,
      (from) => this.rewind(from),
    );
    await this.refresh(signal);
    this.replayed = true;
  }

  refresh(signal: AbortSignal): Promise<void> {
    return this.records.readToEnd(signal);
  }

  /** Resolves once the records have been read back. */
  async write(records: readonly ConfigRecord[], signal: AbortSignal): Promise<void> {
    await this.append(records, signal);
    await this.refresh(signal);
  }

  /** Writes again what Kafka has lost, so that workers which start later agree with those that run. For the leader. */
  async restoreLost(signal: AbortSignal): Promise<void> {
    if (this.sessionKey) await this.write([{ ...this.sessionKey, kind: 'session-key' }], signal);
    for (const connector of [...this.unstored]) {
      const { config = null, target = null, tasks } = this.states.get(connector) ?? {};
      // The tasks that ran may outnumber the last stored count, and all of them must be fenced.
      const { taskCount } = this.fencingOf(connector);
      if (taskCount > 0) await this.append([{ kind: 'task-count', connector, tasks: taskCount }], signal);
      await this.write(
        [
          { kind: 'target-state', connector, state: target },
          { kind: 'connector', connector, config },
        ],
        signal,
      );
      if (tasks) await this.writeTasks(connector, tasks.configs, signal);
      this.unstored.delete(connector);
      this.log.warn(`Kafka had lost config records of the connector ${connector}. They are stored again.`);
    }
  }

  async writeTasks(connector: string, configs: readonly Config[], signal: AbortSignal): Promise<void> {
    const tasks = configs.map((config, task): ConfigRecord => ({ kind: 'task', id: { connector, task }, config }));
    // The commit must not be written if a task record is refused.
    await this.append(tasks, signal);
    await this.write([{ kind: 'commit', connector, tasks: configs.length }], signal);
  }

  /** Called when the worker may no longer lead. The writes that are not yet acknowledged fail. */
  discardUnsent(): void {
    this.leaderWriter?.release();
    this.records.discardUnsent?.();
  }

  stop(): Promise<void> {
    this.leaderWriter?.release();
    return this.records.stop();
  }

  /** The state is kept, since running workers now have its only copy. The position must match a new worker's. */
  private rewind(from: bigint): void {
    for (const { offset, connector } of this.applied)
      if (offset >= from && connector !== null) this.unstored.add(connector);
    this.applied = this.applied.filter(({ offset }) => offset < from);
    this.offset = (this.applied.at(-1)?.offset ?? -2n) + 1n;
    this.emit('lost');
  }

  private async append(records: readonly ConfigRecord[], signal: AbortSignal): Promise<void> {
    const needsNoLeader = records.every(({ kind }) => kind === 'target-state' || kind === 'logger');
    await ((!needsNoLeader && this.leaderWriter) || this.records).write(records.map(formatConfigRecord), signal);
  }

  private apply(stored: LogRecord, offset: bigint): void {
    const record = parseConfigRecord(stored);
    if (!record && stored.value !== null && !parseObject(stored.value)) {
      this.log.warn(`Ignoring the config record at offset ${offset}, which is not a JSON object`);
      return;
    }
    this.offset = offset + 1n;
    this.applied.push({ offset, connector: record && 'connector' in record ? record.connector : null });
    if (!record) {
      const what = `the config record at offset ${offset}, whose key or shape is not Connect's`;
      if (stored.value !== null) this.log.warn(`Ignoring ${what}: ${stored.key.slice(0, 200)}`);
      return;
    }
    const countBefore = this.connectors.size;
    this.updateState(record);
    if (this.replayed) this.announce(record, this.connectors.size !== countBefore);
  }

  private updateState(record: ConfigRecord): void {
    switch (record.kind) {
      case 'connector':
        this.putConnector(record.connector, record.config);
        break;
      case 'target-state':
        if (record.state) this.targets.set(record.connector, record.state);
        else this.targets.delete(record.connector);
        this.updateConnector(record.connector, () => ({ target: record.state ?? 'STARTED' }));
        break;
      case 'task': {
        const buffered = this.uncommittedTasks.get(record.id.connector) ?? new Map<number, Config>();
        this.uncommittedTasks.set(record.id.connector, buffered.set(record.id.task, record.config));
        break;
      }
      case 'commit':
        this.commit(record.connector, record.tasks);
        this.fencing.set(record.connector, { ...this.fencingOf(record.connector), isDue: true });
        break;
      case 'task-count':
        this.fencing.set(record.connector, { taskCount: record.tasks, isDue: false });
        break;
      case 'session-key':
        this.sessionKey = record;
        break;
    }
  }

  private putConnector(name: string, config: Config | null): void {
    if (config) {
      const target = this.targets.get(name) ?? 'STARTED';
      this.states.set(name, { name, config, target, tasks: this.states.get(name)?.tasks ?? null });
    } else {
      this.states.delete(name);
      this.uncommittedTasks.delete(name);
    }
  }

  private commit(name: string, count: number): void {
    const buffered = this.uncommittedTasks.get(name);
    this.uncommittedTasks.delete(name);
    const configs: Config[] = [];
    for (let config = buffered?.get(0); config && configs.length < count; config = buffered?.get(configs.length)) {
      configs.push(config);
    }
    this.updateConnector(name, ({ config }) => ({
      tasks: configs.length === count ? { configs, connectorConfig: config } : null,
    }));
  }

  private updateConnector(name: string, change: (state: ConnectorState) => Partial<ConnectorState>): void {
    const state = this.states.get(name);
    if (state) this.states.set(name, { ...state, ...change(state) });
  }

  private announce(record: ConfigRecord, addedOrDeleted: boolean): void {
    if (record.kind === 'restart') this.emit('restart', record);
    else if (record.kind === 'logger') this.emit('logger', record.namespace, record.level);
    else if ('connector' in record)
      this.emit('connector', record.connector, addedOrDeleted || record.kind === 'commit');
  }
}
