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
  const hint = meant
    ? `Did you mean ${meant}? Letter case, quotes and comments are part of a value.`
    : `Penstock does not load Java jars. It has: ${installed.join(', ')}`;
  return configError.UNKNOWN_PLUGIN(`${opening} ${hint}`);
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
      throw configError.UNKNOWN_PLUGIN(
        `This class is abstract and cannot be created. Did you mean ${variants.join(', ')}?`,
      );
    }
    throw missingPlugin(`Class ${name} could not be found.`, name, names);
  }
}

const RELEASE_QUALIFIER = /^(final|ga|release)$/;

function segments(version: string): string[] {
  const parts = version.toLowerCase().split(/[.-]/);
  return parts.filter((part) => !RELEASE_QUALIFIER.test(part));
}

/** Maven's order, as far as plugin versions need it: numbers by value, and a qualifier before its release. */
function compareVersions(left: string, right: string): number {
  const [a, b] = [segments(left), segments(right)];
  const rank = (part: string): number => (/^\d+$/.test(part) ? Number(part) : -1);
  for (let i = 0; i < Math.max(a.length, b.length); i++) {
    const [x = '0', y = '0'] = [a[i], b[i]];
    const order = rank(x) - rank(y) || (rank(x) < 0 ? x.localeCompare(y) : 0);
    if (order !== 0) return order;
  }
  return 0;
}

function withinBounds(version: string, range: string): boolean {
  const [lower = '', upper = lower] = range.slice(1, -1).split(',');
  const aboveLower = lower === '' || compareVersions(version, lower) >= (range.startsWith('[') ? 0 : 1);
  return aboveLower && (upper === '' || compareVersions(upper, version) >= (range.endsWith(']') ? 0 : 1));
}

/** Throws unless the plugin's version is the one asked for, or lies in a Maven range such as `[3,4)`. */
export function requireVersion(plugin: { className: string; version: string }, wanted: string): void {
  const spec = wanted.replace(/\s/g, '');
  if (spec === '' || spec === 'latest') return;
  const ranges = /^[[(]/.test(spec) ? spec : `[${spec},${spec}]`;
  if (ranges.match(/[[(][^[\]()]*[\])]/g)?.some((range) => withinBounds(plugin.version, range))) return;
  throw configError.PLUGIN_VERSION_MISMATCH(
    `Plugin ${plugin.className} not found that matches the version range ${ranges}, ` +
      `available versions: [${plugin.version}]`,
  );
}
