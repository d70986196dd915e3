import type { SourceConnector } from 'penstock/api';
import { Assignment, planTasks } from './assignment.js';
import { handBackRisks, takeoverRisks } from './hand-back.js';
import { readOptions, type Vendor } from './options.js';
import { checkOffsets } from './progress.js';
import { settings } from './settings.js';
import { PollingTask } from './task.js';
import { validate } from './validation.js';

export function jdbcSource(vendor: Vendor): SourceConnector {
  return {
    settings,
    validate: (config, context) => validate(config, vendor, context),
    taskConfigs: async (config, maxTasks, context) => planTasks(config, readOptions(config, vendor), maxTasks, context),
    startTask: async (config, context) =>
      new PollingTask(readOptions(config, vendor), new Assignment(config, context.taskId), context),
    checkOffsets: (_config, offsets) => checkOffsets(offsets),
    resumesExactly: (config) => config.mode?.trim().toLowerCase() !== 'bulk',
    handBackRisks,
    takeoverRisks,
    previewConfig: (config) => config,
  };
}
