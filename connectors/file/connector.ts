import type { SourceConnector } from 'penstock/api';
import { pathProblems } from '#src/api/allowed-paths.js';
import { checkOffsets, partitionOf, positionOf } from './offsets.js';
import { settings } from './settings.js';
import { FileTask } from './task.js';

export const fileSource: SourceConnector = {
  settings,
  validate: async (config) => pathProblems('file', config.file),

  async taskConfigs(config) {
    return [config];
  },

  async startTask(config, context) {
    const values = settings.read(config);
    const stored = await context.storedOffset(partitionOf(values.file));
    return new FileTask(values, context, stored ? positionOf(stored) : 0);
  },

  checkOffsets: (_config, offsets) => checkOffsets(offsets),

  previewConfig: (config) => config,

  resumesExactly: () => true,
};
