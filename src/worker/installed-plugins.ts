import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { splitList } from '../api/index.js';
import { PluginCatalog } from '../config/plugin-catalog.js';
import { type ExternalPlugin, lazyEntry } from '../runtime/plugins/plugin-module.js';
import { scanPluginPath } from '../runtime/plugins/plugin-path.js';
import { catalog as builtIn } from './catalog.js';

const EXTERNAL_PLUGINS = 'penstock.plugins';

function externalPlugins(): ExternalPlugin[] {
  return (getEnvironmentData(EXTERNAL_PLUGINS) ?? []) as ExternalPlugin[];
}

export function hasExternalPlugins(): boolean {
  return externalPlugins().length > 0;
}

/** The built-in plugins, and those that `installPlugins` found. A thread inherits them as it starts. */
export function installedCatalog(): PluginCatalog {
  return new PluginCatalog([...builtIn.all, ...externalPlugins().map(lazyEntry)]);
}

export async function installPlugins(pluginPath = ''): Promise<{ catalog: PluginCatalog; warnings: string[] }> {
  const { plugins, warnings } = await scanPluginPath(splitList(pluginPath), builtIn.all);
  setEnvironmentData(EXTERNAL_PLUGINS, plugins);
  return { catalog: installedCatalog(), warnings };
}
