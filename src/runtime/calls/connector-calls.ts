import {
  type Config,
  ConfigError,
  type ConfigProblem,
  type ConnectorContext,
  type ConnectorPlugin,
  type SourceConnector,
} from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { isExactlyOnce } from '../../config/effective/storage-topics.js';
import type { Secrets } from '../../config/plugins/placeholders.js';
import { sourceSettings } from '../../config/settings/connector-settings.js';
import { ConfigInspection } from '../../config/validation/inspection.js';
import type { ConnectorKafkaClients } from '../task/kafka-clients.js';

/** One call into a connector's code. */
export interface ConnectorCall {
  readonly environment: WorkerEnvironment;
  readonly secrets: Secrets;
  readonly context: ConnectorContext;
  /** The clients are opened when first asked for, and closed after the call. */
  kafka(): Promise<ConnectorKafkaClients>;
}

/** Runs on a plugin thread. `raw` still has its placeholders, and the other arguments must survive cloning. */
export type ConnectorFunction = (call: ConnectorCall, raw: Config, ...args: never[]) => Promise<unknown>;

export function connectorOf({ catalog }: WorkerEnvironment, config: Config): ConnectorPlugin {
  return catalog.requireConnector(config);
}

/** Resolves a stored config, and refuses it if this worker cannot honour it: a JVM worker may have accepted it. */
export async function runnableConfig(environment: WorkerEnvironment, secrets: Secrets, raw: Config): Promise<Config> {
  connectorOf(environment, raw);
  const config = await secrets.resolve(raw);
  const { problems } = await ConfigInspection.ofConnector(environment, config);
  if (problems.length > 0) throw new ConfigError(problems);
  return config;
}

export async function deliveryProblems(
  environment: WorkerEnvironment,
  connector: SourceConnector,
  config: Config,
): Promise<ConfigProblem[]> {
  const settings = sourceSettings.read({ ...config, name: 'unnamed' });
  const problems: ConfigProblem[] = [];
  if (settings['exactly.once.support'] === 'required') {
    const key = 'exactly.once.support';
    if (!isExactlyOnce(environment)) {
      problems.push({ key, message: 'This worker does not have exactly-once source support enabled.' });
    } else if (!(await connector.resumesExactly?.(config))) {
      const reason = 'The connector does not support exactly-once delivery with this configuration.';
      problems.push({ key, message: `${reason} Set ${key} to requested.` });
    }
  }
  const definesTransactions = async (): Promise<boolean | undefined> =>
    typeof connector.definesTransactions === 'function'
      ? connector.definesTransactions(config)
      : connector.definesTransactions;
  if (settings['transaction.boundary'] === 'connector' && !(await definesTransactions())) {
    const message = 'The connector does not define its own transactions. Set transaction.boundary to poll or interval.';
    problems.push({ key: 'transaction.boundary', message });
  }
  return problems;
}
