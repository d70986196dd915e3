// Optional: a connector that goes on running beside its tasks, such as one that watches for new tables.
import type { ConnectorContext } from './connector.js';
import type { ReportingTask } from './report.js';
import type { Config } from './settings.js';

export interface InstanceContext extends ConnectorContext {
  /** Has the instance's `taskConfigs` called again. The tasks restart if their configs change. */
  requestReconfiguration(): void;
  /** Fails the connector, which is then stopped and restarted like any that has failed. Its tasks go on. */
  raiseError(error: unknown): void;
}

export interface ConnectorInstance extends ReportingTask {
  taskConfigs(maxTasks: number): Promise<readonly Config[]>;
  /** The last call. It comes when the connector is paused, stopped, changed, moved or deleted. */
  stop(): Promise<void>;
}

export interface InstanceSupport {
  /**
   * Runs on one worker of the group, which then asks the instance for the task configs instead of the connector. A start
   * that throws must have released whatever it opened.
   */
  startInstance?(config: Config, context: InstanceContext): Promise<ConnectorInstance>;
}
