import type { SourceConnector } from 'penstock/api';
import { settings } from './config/settings.js';
import { checkOffsets } from './position/stored-offset.js';
import { PostgresTask } from './task.js';
import { validate } from './validation.js';

export const postgresConnector: SourceConnector = {
  settings,
  validate,
  definesTransactions: true,
  taskConfigs: async (config) => [config],
  startTask: (config, context) => PostgresTask.start(config, context),
  checkOffsets: (config, offsets) => checkOffsets(settings.read(config)['topic.prefix'], offsets),
};
