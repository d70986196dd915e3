import type { SourceConnector } from 'penstock/api';
import { planTasks, TableAssignment } from './assignment.js';
import { readSourceOptions, type SourceVendor } from './config/options.js';
import { settings } from './config/settings.js';
import { handBackRisks, takeoverRisks } from './hand-back.js';
import { PollingTask } from './task.js';
import { checkOffsets } from './tracking/progress.js';
import { validate } from './validation.js';

export function jdbcSource(vendor: SourceVendor): SourceConnector {
  return {
    settings,
    validate: (config, context) => validate(config, vendor, context),
    taskConfigs: async (config, maxTasks, context) =>
      planTasks(config, readSourceOptions(config, vendor), maxTasks, context),
    startTask: async (config, context) =>
      new PollingTask(readSourceOptions(config, vendor), new TableAssignment(config, context.taskId), context),
    checkOffsets: (_config, offsets) => checkOffsets(offsets),
    resumesExactly: (config) => config.mode?.trim().toLowerCase() !== 'bulk',
    handBackRisks,
    takeoverRisks,
    previewConfig: (config) => config,
  };
}
