import type { Config, Logger } from '../api/index.js';
import type { PluginCatalog } from '../config/plugins/plugin-catalog.js';
import type { WorkerSettings } from '../config/settings/worker-settings.js';
import type { ConnectorHost } from '../runtime/threads/connector-host.js';
import type { PluginRuntime } from '../runtime/threads/plugin-runtime.js';
import type { ConfigStore } from '../storage/config-store.js';
import type { OffsetStore } from '../storage/offset-store.js';
import type { StatusStore } from '../storage/status-store.js';
import type { Coordination } from './coordination.js';
import type { PeerClient } from './peer-client.js';

export interface Stores {
  readonly configs: ConfigStore;
  readonly offsets: OffsetStore;
  readonly statuses: StatusStore;
}

/** What the herder's parts and the jobs all use of their worker. */
export interface ClusterContext extends Stores {
  readonly runtime: PluginRuntime;
  readonly host: ConnectorHost;
  readonly catalog: PluginCatalog;
  /** The worker's own config. */
  readonly config: Config;
  readonly settings: WorkerSettings;
  readonly peers: PeerClient;
  readonly coordination: Coordination;
  readonly log: Logger;
}
