import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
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

const EXTERNAL_PLUGINS = 'penstock.plugins';

function externalPlugins(): ExternalPlugin[] {
  return (getEnvironmentData(EXTERNAL_PLUGINS) ?? []) as ExternalPlugin[];
}

export function hasExternalPlugins(): boolean {
  return externalPlugins().length > 0;
}

/** The built-in plugins, and those that `installPlugins` found. A thread inherits them as it starts. */
export function installedCatalog(): PluginCatalog {
  return new PluginCatalog([...catalog.all, ...externalPlugins().map(lazyEntry)]);
}

export async function installPlugins(pluginPath = ''): Promise<{ catalog: PluginCatalog; warnings: string[] }> {
  const { plugins, warnings } = await scanPluginPath(splitList(pluginPath), catalog.all);
  setEnvironmentData(EXTERNAL_PLUGINS, plugins);
  return { catalog: installedCatalog(), warnings };
}
