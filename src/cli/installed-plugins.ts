import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { splitList } from '../api/index.js';
import { PluginCatalog } from '../runtime/plugin-catalog.js';
import { type ExternalPlugin, lazyEntry } from '../runtime/plugins/plugin-module.js';
import { scanPluginPath } from '../runtime/plugins/plugin-path.js';
import { catalog as builtIn } from './catalog.js';

const EXTERNAL_PLUGINS = 'penstock.plugins';

/** The built-in plugins, and those that `installPlugins` found. A thread inherits them as it starts. */
export function installedCatalog(): PluginCatalog {
  const external = (getEnvironmentData(EXTERNAL_PLUGINS) ?? []) as ExternalPlugin[];
  return new PluginCatalog([...builtIn.all, ...external.map(lazyEntry)]);
}

export async function installPlugins(pluginPath = ''): Promise<{ catalog: PluginCatalog; warnings: string[] }> {
  const { plugins, warnings } = await scanPluginPath(splitList(pluginPath), builtIn.all);
  setEnvironmentData(EXTERNAL_PLUGINS, plugins);
  return { catalog: installedCatalog(), warnings };
}
