import type { ConnectorPlugin, PluginEntry, PluginKind, PluginOf } from '../../api/index.js';
import { configError } from '../error-codes.js';

/** What Connect lets users leave off the end of a simple class name. */
const SUFFIXES: Readonly<Record<PluginKind, string>> = {
  sink: 'Connector',
  source: 'Connector',
  transformation: 'Transformation',
  predicate: 'Predicate',
  converter: 'Converter',
  header_converter: 'HeaderConverter',
  config_provider: 'ConfigProvider',
};

function hasName(plugin: PluginEntry, name: string): boolean {
  const simpleName = plugin.className.slice(plugin.className.lastIndexOf('.') + 1);
  return name === plugin.className || name === simpleName || name + SUFFIXES[plugin.kind] === simpleName;
}

/** Tools recognise how these messages begin. */
function missingPlugin(opening: string, name: string, installed: readonly string[]): Error {
  const bare = name.replace(/\s#.*|["'“”‘’\s]/g, '').toLowerCase();
  const meant = installed.find((className) => `.${className.toLowerCase()}`.endsWith(`.${bare}`));
  if (meant) {
    return configError(
      'UNKNOWN_PLUGIN',
      `${opening} Did you mean ${meant}? Letter case, quotes and comments are part of a value.`,
    );
  }
  return configError('UNKNOWN_PLUGIN', `${opening} Penstock does not load Java jars. It has: ${installed.join(', ')}`);
}

/** The installed plugins, by their Java class names and aliases. Looking one up runs none of its code. */
export class PluginCatalog {
  constructor(readonly all: readonly PluginEntry[]) {}

  ofKind<Kind extends PluginKind>(kind: Kind): PluginOf<Kind>[] {
    return this.all.filter((plugin) => plugin.kind === kind) as PluginOf<Kind>[];
  }

  find<Kind extends PluginKind>(kind: Kind, name: string): PluginOf<Kind> | undefined {
    return this.ofKind(kind).find((plugin) => hasName(plugin as PluginEntry, name.trim()));
  }

  findConnector(name: string): ConnectorPlugin | undefined {
    return this.find('source', name) ?? this.find('sink', name);
  }

  requireConnector(name: string): ConnectorPlugin {
    const plugin = this.findConnector(name);
    if (plugin) return plugin;
    const names = [...this.ofKind('sink'), ...this.ofKind('source')].map(({ className }) => className);
    throw missingPlugin(
      `Failed to find any class that implements Connector and which name matches ${name}.`,
      name,
      names,
    );
  }

  findAny(name: string): PluginEntry | undefined {
    return this.all.find((plugin) => hasName(plugin, name.trim()));
  }

  require<Kind extends PluginKind>(kind: Kind, name: string): PluginOf<Kind> {
    const plugin = this.find(kind, name);
    if (plugin) return plugin;
    const names = this.ofKind(kind).map(({ className }) => className);
    const variants = names.filter((className) => className.includes(`${name}$`));
    if (variants.length > 0) {
      throw configError(
        'UNKNOWN_PLUGIN',
        `This class is abstract and cannot be created. Did you mean ${variants.join(', ')}?`,
      );
    }
    throw missingPlugin(`Class ${name} could not be found.`, name, names);
  }
}
