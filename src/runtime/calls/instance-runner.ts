import {
  type Config,
  type ConnectorContext,
  type ConnectorInstance,
  type InstanceContext,
  messageOf,
} from '../../api/index.js';
import type { TaskReport } from '../../api/report.js';
import { abortable, Condition } from '../../support/waiting.js';
import { TaskRunner, type TaskRunnerOptions } from '../task/task-runner.js';
import { type PlannedConnector, storableTaskConfigs } from './task-configs.js';

export interface InstanceRunnerOptions extends TaskRunnerOptions, Pick<ConnectorContext, 'storedOffset'> {
  readonly connector: PlannedConnector;
  onPlan(configs: readonly Config[]): void;
}

/** Runs a connector's instance on a task thread, and has it plan the tasks at its start and whenever it asks. */
export class InstanceRunner extends TaskRunner<InstanceRunnerOptions> {
  private readonly changed = new Condition();
  private isPlanDue = true;
  private raised: { readonly error: unknown } | null = null;
  private instance: ConnectorInstance | null = null;

  report(): TaskReport {
    return { ...this.instance?.report?.() };
  }

  protected async work(stopping: AbortSignal): Promise<never> {
    const { connector, connectorConfig, onPlan } = this.options;
    const code = await connector.plugin.load();
    const instance = (await code.startInstance?.(connectorConfig, this.instanceContext(stopping))) as ConnectorInstance;
    this.instance = instance;
    try {
      for (;;) {
        await this.changed.until(() => this.isPlanDue || this.raised !== null, stopping);
        if (this.raised) throw this.raised.error;
        this.isPlanDue = false;
        const configs = await abortable(
          storableTaskConfigs(connector, (maxTasks) => instance.taskConfigs(maxTasks)),
          stopping,
        );
        onPlan(configs);
      }
    } finally {
      await this.stopTask(instance, () => this.control.end(), null);
    }
  }

  private instanceContext(signal: AbortSignal): InstanceContext {
    const { id, storedOffset } = this.options;
    return {
      connectorName: id.connector,
      log: this.log,
      signal,
      storedOffset: async (partition) => {
        const own = await this.kafka.ownOffsets(signal);
        return (await own?.read(id.connector, partition, signal)) ?? storedOffset(partition);
      },
      topicConfig: (topic) => this.kafka.topicConfig(topic, signal),
      requestReconfiguration: () => {
        this.isPlanDue = true;
        this.changed.notify();
      },
      raiseError: (error) => {
        if (this.raised) this.log.warn(messageOf(error));
        this.raised ??= { error };
        this.changed.notify();
      },
    };
  }
}
