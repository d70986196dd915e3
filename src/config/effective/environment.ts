import type { Config } from '../../api/index.js';
import type { PluginCatalog } from '../plugins/plugin-catalog.js';
import type { WorkerSettings } from '../settings/worker-settings.js';

/** The worker as connectors' configs are read against it. */
export interface WorkerEnvironment {
  readonly catalog: PluginCatalog;
  /** The worker's properties, with placeholders resolved. */
  readonly config: Config;
  readonly settings: WorkerSettings;
}
