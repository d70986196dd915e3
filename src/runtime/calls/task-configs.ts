import type { Config, ConnectorPlugin } from '../../api/index.js';
import type { Secrets } from '../../config/plugins/placeholders.js';
import { connectorSettings } from '../../config/settings/connector-settings.js';
import { runtimeError } from '../error-codes.js';

export interface PlannedConnector {
  readonly plugin: ConnectorPlugin;
  readonly secrets: Secrets;
  /** The config as it is stored, and with its placeholders resolved. */
  readonly raw: Config;
  readonly config: Config;
}

/** Has a connector plan its tasks, and gives their configs as they are stored: with no secrets, and with the worker's keys. */
export async function storableTaskConfigs(
  { plugin, secrets, raw, config }: PlannedConnector,
  plan: (maxTasks: number) => Promise<readonly Config[]>,
): Promise<Config[]> {
  const { 'tasks.max': maxTasks, 'tasks.max.enforce': enforce } = connectorSettings.read(config);
  const planned = await plan(maxTasks);
  if (enforce && planned.length > maxTasks) {
    throw runtimeError.TOO_MANY_TASKS(
      `The connector planned ${planned.length} tasks, but tasks.max is ${maxTasks}. Raise tasks.max.`,
    );
  }
  const { topics, 'topics.regex': topicsRegex } = raw;
  return planned.map((task) => ({
    ...secrets.unresolve(task, raw),
    'task.class': plugin.taskClassName ?? task['task.class'] ?? plugin.className,
    ...(topics === undefined ? {} : { topics }),
    ...(topicsRegex === undefined ? {} : { 'topics.regex': topicsRegex }),
  }));
}
