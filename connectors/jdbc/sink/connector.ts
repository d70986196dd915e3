import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type ConnectorContext,
  messageOf,
  type SinkConnector,
} from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import { withSession } from '../drivers/connect.js';
import { readSinkOptions, type SinkVendor } from './config/options.js';
import { confluentSettings, debeziumSettings } from './config/settings.js';
import { handBackRisks, takeoverRisks } from './migration.js';
import { locateOffsetsTable } from './offsets/offsets-table.js';
import { rowEffects } from './row-effects.js';
import { JdbcSinkTask, targetOf } from './task.js';

const LOGIN_TIMEOUT_MS = 5000;

/** A refused login, or an offsets table that the role cannot have, is a config problem. An unreachable database is not, since the tasks wait for it. */
async function validate(
  config: Config,
  vendor: SinkVendor,
  context: ConnectorContext,
): Promise<readonly ConfigProblem[]> {
  try {
    const options = readSinkOptions(config, vendor);
    const { endpoint, offsetsTable } = options;
    const check = (signal: AbortSignal): Promise<unknown> =>
      withSession(
        endpoint,
        signal,
        async (session) => offsetsTable && locateOffsetsTable(await targetOf(session, options), offsetsTable),
      );
    await withTimeout(LOGIN_TIMEOUT_MS, () => new Error('The database did not answer.'), check, context.signal);
  } catch (error) {
    context.signal.throwIfAborted();
    if (error instanceof ConfigError) return error.problems;
    if (error instanceof ConnectError && error.code === 'JDBC_OFFSETS_TABLE_DENIED') {
      return [{ key: 'offsets.table.name', message: error.message }];
    }
    context.log.warn(messageOf(error));
  }
  return [];
}

export function jdbcSink(vendor: SinkVendor): SinkConnector {
  return {
    settings: vendor === 'debezium' ? debeziumSettings : confluentSettings,
    validate: (config, context) => validate(config, vendor, context),
    taskConfigs: async (config, maxTasks) => Array.from({ length: maxTasks }, () => config),
    startTask: async (config, context) =>
      new JdbcSinkTask(readSinkOptions(config, vendor), context, Number(config['tasks.max']) > 1),
    openCopy: async (config, context) =>
      (await import('./live-copy.js')).openCopy(readSinkOptions(config, vendor), context),
    rowEffects: (config) => rowEffects(readSinkOptions(config, vendor)),
    takeoverRisks: (config) => takeoverRisks(config, vendor),
    handBackRisks: (config) => handBackRisks(config, vendor),
  };
}
