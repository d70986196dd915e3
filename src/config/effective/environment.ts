import type { Config } from '../../api/index.js';
import type { PluginCatalog } from '../plugins/plugin-catalog.js';
import type { WorkerSettings } from '../settings/worker-settings.js';

/** The worker's plugins and config, against which connectors' configs are read. */
export interface WorkerEnvironment {
  readonly catalog: PluginCatalog;
  /** The worker's properties, with placeholders resolved. */
  readonly config: Config;
  readonly settings: WorkerSettings;
}
