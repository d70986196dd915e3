import type { Config } from '../api/index.js';
import type { ConfigRecord, SessionKey, TargetState } from './config-records.js';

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

export interface FencingState {
  /** How many tasks may have held transactional ids since the last round of fencing. */
  readonly taskCount: number;
  /** Whether a set of tasks was committed after that round. */
  readonly isDue: boolean;
}

/** The state that a replay of the config topic builds. */
export class ConfigState {
  sessionKey: SessionKey | null = null;
  private readonly states = new Map<string, ConnectorState>();
  /** A target state may come before its connector. */
  private readonly targets = new Map<string, TargetState>();
  private readonly uncommittedTasks = new Map<string, Map<number, Config>>();
  /** An entry stays after its connector is deleted, since the connector's tasks may still be running. */
  private readonly fencing = new Map<string, FencingState>();

  get connectors(): ReadonlyMap<string, ConnectorState> {
    return this.states;
  }

  fencingOf(connector: string): FencingState {
    return this.fencing.get(connector) ?? { taskCount: 0, isDue: false };
  }

  apply(record: ConfigRecord): void {
    switch (record.kind) {
      case 'connector':
        this.putConnector(record.connector, record.config);
        break;
      case 'target-state':
        if (record.state) this.targets.set(record.connector, record.state);
        else this.targets.delete(record.connector);
        this.update(record.connector, () => ({ target: record.state ?? 'STARTED' }));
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
    this.update(name, ({ config }) => ({
      tasks: configs.length === count ? { configs, connectorConfig: config } : null,
    }));
  }

  private update(name: string, change: (state: ConnectorState) => Partial<ConnectorState>): void {
    const state = this.states.get(name);
    if (state) this.states.set(name, { ...state, ...change(state) });
  }
}
