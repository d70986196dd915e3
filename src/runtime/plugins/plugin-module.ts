import { register } from 'node:module';
import type { PluginEntry } from '../../api/index.js';
import { runtimeError } from '../error-codes.js';

/** What the worker knows of a plugin from `plugin.path`, in a form that can cross threads. */
export type ExternalPlugin = Omit<PluginEntry, 'load' | 'handles'> & { readonly moduleUrl: string };

const KINDS = ['source', 'sink', 'transformation', 'predicate', 'converter', 'header_converter', 'config_provider'];

let resolverRegistered = false;

function isEntry(value: Partial<PluginEntry> | null): boolean {
  const texts = [value?.className, value?.version];
  return (
    KINDS.includes(value?.kind ?? '') &&
    texts.every((text) => typeof text === 'string') &&
    typeof value?.load === 'function'
  );
}

export async function importPlugins(moduleUrl: string): Promise<PluginEntry[]> {
  if (!resolverRegistered) register(new URL('./api-resolver.js', import.meta.url));
  resolverRegistered = true;
  const { plugins } = await import(moduleUrl);
  if (Array.isArray(plugins) && plugins.every(isEntry)) return plugins;
  throw runtimeError.PLUGIN_NOT_LOADED(
    'It must export `plugins`, a list of entries with kind, className, version and load',
  );
}

/** An entry whose module is imported only when the plugin is first used. */
export function lazyEntry({ moduleUrl, ...traits }: ExternalPlugin): PluginEntry {
  const load = async (): Promise<unknown> => {
    const entries = await importPlugins(moduleUrl);
    const entry = entries.find(({ kind, className }) => kind === traits.kind && className === traits.className);
    if (!entry)
      throw runtimeError.PLUGIN_NOT_LOADED(`${moduleUrl} no longer has ${traits.className}. Restart the worker.`);
    return entry.load();
  };
  return { ...traits, moduleUrl, load } as PluginEntry;
}

/** The reverse of `lazyEntry`, for the entries that it made. */
export function externalPluginsOf(entries: readonly (PluginEntry & { moduleUrl?: string })[]): ExternalPlugin[] {
  return entries.flatMap(({ load: _, moduleUrl, ...traits }) => (moduleUrl ? { ...traits, moduleUrl } : []));
}
