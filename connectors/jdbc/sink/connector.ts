import {
  type Config,
  ConfigError,
  type ConfigProblem,
  type ConnectorContext,
  messageOf,
  type SinkConnector,
} from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import { withSession } from '../drivers/connect.js';
import { readSinkOptions, type SinkVendor } from './config/options.js';
import { confluentSettings, debeziumSettings } from './config/settings.js';
import { JdbcSinkTask } from './task.js';

const LOGIN_TIMEOUT_MS = 5000;

/** A refused login is a config problem. An unreachable database is not, since the tasks wait for it. */
async function validate(
  config: Config,
  vendor: SinkVendor,
  context: ConnectorContext,
): Promise<readonly ConfigProblem[]> {
  try {
    const { endpoint } = readSinkOptions(config, vendor);
    const logIn = (signal: AbortSignal): Promise<void> => withSession(endpoint, signal, async () => {});
    await withTimeout(LOGIN_TIMEOUT_MS, () => new Error('The database did not answer.'), logIn, context.signal);
  } catch (error) {
    context.signal.throwIfAborted();
    if (error instanceof ConfigError) return error.problems;
    context.log.warn(messageOf(error));
  }
  return [];
}

export function jdbcSink(vendor: SinkVendor): SinkConnector {
  return {
    settings: vendor === 'debezium' ? debeziumSettings : confluentSettings,
    validate: (config, context) => validate(config, vendor, context),
    taskConfigs: async (config, maxTasks) => Array.from({ length: maxTasks }, () => config),
    startTask: async (config, context) => new JdbcSinkTask(readSinkOptions(config, vendor), context),
  };
}
