import type { Config } from 'penstock/api';
import { settings } from './config/settings.js';

/** A snapshot with no stream after it needs neither a slot nor a publication. */
export function previewConfig(config: Config): Config | null {
  if (settings.read(config).snapshotPolicy.reads === 'never') return null;
  return { ...config, 'snapshot.mode': 'initial_only', 'snapshot.delay.ms': '0' };
}
