import type { ConfigProviderPlugin, PluginEntry } from '../api/plugins.js';
import { KAFKA_VERSION } from '../support/versions.js';

function provider(name: string, load: () => Promise<ConfigProviderPlugin>): PluginEntry {
  return {
    kind: 'config_provider',
    className: `org.apache.kafka.common.config.provider.${name}`,
    version: KAFKA_VERSION,
    load,
  };
}

export const plugins: readonly PluginEntry[] = [
  provider('DirectoryConfigProvider', async () => (await import('./file.js')).directoryProvider),
  provider('EnvVarConfigProvider', async () => (await import('./environment.js')).environmentProvider),
  provider('FileConfigProvider', async () => (await import('./file.js')).fileProvider),
];
