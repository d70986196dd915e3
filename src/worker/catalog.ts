import { plugins as file } from '../../connectors/file/manifest.js';
import { plugins as jdbc } from '../../connectors/jdbc/manifest.js';
import { plugins as postgres } from '../../connectors/postgres/manifest.js';
import { splitList } from '../api/index.js';
import { PluginCatalog } from '../config/plugins/plugin-catalog.js';
import { plugins as converters } from '../converters/manifest.js';
import { plugins as providers } from '../providers/manifest.js';
import { type ExternalPlugin, lazyEntry } from '../runtime/plugins/plugin-module.js';
import { scanPluginPath } from '../runtime/plugins/plugin-path.js';
import { plugins as transforms } from '../transforms/manifest.js';

/** The plugins that ship with Penstock. */
export const catalog = new PluginCatalog([...postgres, ...jdbc, ...file, ...transforms, ...converters, ...providers]);

export function installedCatalog(externalPlugins: readonly ExternalPlugin[]): PluginCatalog {
  return new PluginCatalog([...catalog.all, ...externalPlugins.map(lazyEntry)]);
}

/** Gives the built-in plugins together with those that `plugin.path` holds. */
export async function installPlugins(pluginPath = ''): Promise<{ catalog: PluginCatalog; warnings: string[] }> {
  const { plugins, warnings } = await scanPluginPath(splitList(pluginPath), catalog.all);
  return { catalog: installedCatalog(plugins), warnings };
}
