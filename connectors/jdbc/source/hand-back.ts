import type { Config, SourceOffset } from 'penstock/api';
import { readProgress } from './tracking/progress.js';

/** The settings that only Penstock has, and that decide what is sent. */
const OWN_SETTINGS = [
  'table.columns',
  'table.where',
  'key.enabled',
  'timestamp.columns.combine',
  'bigint.unsigned.handling.mode',
  'snapshot.scan.order.columns',
  'reconcile.interval.ms',
];

function ownSettingsIn(config: Config): string[] {
  return OWN_SETTINGS.filter((key) => !/^(false|0|long|coalesce)?$/i.test(config[key]?.trim() ?? ''));
}

export function takeoverRisks(config: Config): string[] {
  return ownSettingsIn(config).map((key) => `The JVM connector ignores ${key}, which would begin to take effect.`);
}

export function handBackRisks(config: Config, offsets: readonly SourceOffset[]): string[] {
  const mode = config.mode?.trim().toLowerCase();
  if (mode === 'xmin') return ['The JVM connector has no mode=xmin, and would refuse the config.'];
  const risks = ownSettingsIn(config).map((key) => `The JVM connector would ignore ${key}.`);
  if (mode !== 'bulk') risks.push('The JVM connector would lose rows that commit after a later row has been read.');
  for (const { partition, offset } of offsets) {
    const pass = partition.slice === undefined ? readProgress(offset)?.pass : undefined;
    if (!pass || pass.nullsOnly) continue;
    risks.push(`The first pass of ${partition.table ?? 'the query'} is unfinished, and would start over.`);
  }
  return risks;
}
