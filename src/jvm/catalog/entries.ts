import type { Config, ConfigProvider, PluginEntry } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import type { JavaAccess, WriteBody } from '../host/session.js';
import type { JavaOrigin, JavaPlugin } from '../plugins/java-plugin.js';
import { askPlugin, JavaSettings } from '../plugins/settings.js';

/** The keys of one path are fetched in one call, as Connect does, since a user and a password may be issued together. */
function javaProvider(plugin: JavaPlugin, access: JavaAccess, config: Config): ConfigProvider {
  const answers = new WeakMap<readonly string[], Promise<Record<string, string | null> | null>>();
  return async (path, key, keys = [key]) => {
    const write: WriteBody = (out) =>
      out.string(plugin.location).string(plugin.className).plain(config).string(path).plain(keys);
    const answer =
      answers.get(keys) ??
      askPlugin(access, plugin, '', 'plugins.resolve', write).then((reply) => reply.plain<Config>());
    answers.set(keys, answer);
    const values = (await answer) ?? {};
    return (Object.hasOwn(values, key) ? values[key] : null) ?? undefined;
  };
}

async function load(plugin: JavaPlugin, access: JavaAccess): Promise<object> {
  if (plugin.kind === 'config_provider') {
    const settings = { declarations: {}, check: () => [] };
    return { settings, create: (config: Config) => javaProvider(plugin, access, config) };
  }
  const settings = await JavaSettings.load(plugin, access);
  if (plugin.kind === 'source')
    return { settings, ...(await import('../connectors/source.js')).javaSource(plugin, access) };
  if (plugin.kind === 'sink') return { settings, ...(await import('../connectors/sink.js')).javaSink(plugin, access) };
  const create = (): never => {
    throw commonError.INTERNAL_ERROR(`${plugin.className} is a Java plugin, which only a chain can run.`);
  };
  return { settings, create };
}

/** A Java plugin as an entry of the catalog. Java is first asked when the entry is loaded. */
export function javaEntry(plugin: JavaPlugin, access: JavaAccess): PluginEntry {
  const { kind, className, version, location } = plugin;
  const java: JavaOrigin = { location, access };
  let loaded: Promise<object> | undefined;
  const loadOnce = (): Promise<object> => {
    loaded ??= load(plugin, access).catch((error: unknown) => {
      loaded = undefined;
      throw error;
    });
    return loaded;
  };
  return { kind, className, version, java, load: loadOnce } as unknown as PluginEntry;
}
