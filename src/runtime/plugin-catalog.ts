import { ConnectError, type PluginEntry, type PluginKind, type PluginOf } from '../api/index.js';

/** What Connect lets users leave off the end of a simple class name. */
const SUFFIXES: Readonly<Record<PluginKind, string>> = {
  source: 'Connector',
  transformation: 'Transformation',
  predicate: 'Predicate',
  converter: 'Converter',
  header_converter: 'HeaderConverter',
  config_provider: 'ConfigProvider',
};

function answersTo(plugin: PluginEntry, name: string): boolean {
  const simpleName = plugin.className.slice(plugin.className.lastIndexOf('.') + 1);
  return name === plugin.className || name === simpleName || name + SUFFIXES[plugin.kind] === simpleName;
}

/** The installed plugins, by their Java class names and aliases. Looking one up runs none of its code. */
export class PluginCatalog {
  constructor(readonly all: readonly PluginEntry[]) {}

  ofKind<Kind extends PluginKind>(kind: Kind): PluginOf<Kind>[] {
    return this.all.filter((plugin) => plugin.kind === kind) as PluginOf<Kind>[];
  }

  find<Kind extends PluginKind>(kind: Kind, name: string): PluginOf<Kind> | undefined {
    return this.ofKind(kind).find((plugin) => answersTo(plugin as PluginEntry, name.trim()));
  }

  findAny(name: string): PluginEntry | undefined {
    return this.all.find((plugin) => answersTo(plugin, name.trim()));
  }

  require<Kind extends PluginKind>(kind: Kind, name: string): PluginOf<Kind> {
    const plugin = this.find(kind, name);
    if (plugin) return plugin;
    const names = this.ofKind(kind).map(({ className }) => className);
    const variants = names.filter((className) => className.includes(`${name}$`));
    if (variants.length > 0) {
      throw new ConnectError(`This class is abstract and cannot be created. Did you mean ${variants.join(', ')}?`);
    }
    // Tools recognise how both messages begin.
    const missing =
      kind === 'source'
        ? `Failed to find any class that implements Connector and which name matches ${name}.`
        : `Class ${name} could not be found.`;
    throw new ConnectError(`${missing} Penstock does not load Java jars. It has: ${names.join(', ')}`);
  }
}
