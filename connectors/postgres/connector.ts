import type { Config, SourceConnector } from 'penstock/api';
import { settings } from './config/settings.js';
import { holdingConflicts, holdings, releaseHoldings } from './holdings.js';
import { metrics } from './metrics.js';
import { checkOffsets } from './position/stored-offset.js';
import { handBackRisks, ignoredSpellings, takeoverRisks } from './takeover.js';
import { PostgresTask } from './task.js';
import { validate } from './validation.js';

/** False for the modes that read rows again by design. The report says which tables of a snapshot resume exactly. */
function resumesExactly(config: Config): boolean {
  const { reads, streams } = settings.read(config).snapshotPolicy;
  return reads === 'never' || (reads === 'once' && streams);
}

/** A snapshot with no stream after it needs neither a slot nor a publication. */
function previewConfig(config: Config): Config | null {
  if (settings.read(config).snapshotPolicy.reads === 'never') return null;
  return { ...config, 'snapshot.mode': 'initial_only', 'snapshot.delay.ms': '0' };
}

export const postgresConnector: SourceConnector = {
  settings,
  validate,
  definesTransactions: true,
  taskConfigs: async (config) => [config],
  startTask: (config, context) => PostgresTask.start(config, context),
  checkOffsets: (config, offsets) => checkOffsets(settings.read(config)['topic.prefix'], offsets),
  resumesExactly,
  previewConfig,
  listTables: async (config, context) => (await import('./table-list.js')).listTables(config, context),
  metrics,
  holdings,
  holdingConflicts,
  releaseHoldings,
  handBackRisks,
  takeoverRisks,
  ignoredSpellings,
  openLiveSource: async (config, context) => (await import('./verify/live-source.js')).openLiveSource(config, context),
};
