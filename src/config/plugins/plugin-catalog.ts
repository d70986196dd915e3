import {
  type Config,
  type ConnectorPlugin,
  type PluginEntry,
  type PluginKind,
  type PluginOf,
  splitList,
} from '../../api/index.js';
import { javaOriginOf } from '../../jvm/plugins/java-plugin.js';
import { configError } from '../error-codes.js';
import { compareVersions, hasVersion } from './versions.js';

/** Lists the classes that run from their jars although Penstock has them built in. */
export const PREFER_JAVA_KEY = 'penstock.java.prefer';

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

const KINDS = Object.keys(SUFFIXES) as PluginKind[];
const CONNECTOR_KINDS: readonly PluginKind[] = ['source', 'sink'];

function hasName(plugin: PluginEntry, name: string): boolean {
  const simpleName = plugin.className.slice(plugin.className.lastIndexOf('.') + 1);
  return name === plugin.className || name === simpleName || name + SUFFIXES[plugin.kind] === simpleName;
}

export interface CatalogOptions {
  /** The names in `penstock.java.prefer`. */
  readonly preferJava?: readonly string[];
  /** Says what this worker lacks to run Java plugins, if anything. */
  readonly javaObstacle?: () => string | undefined;
}

/** The installed plugins, by their Java class names and aliases. Looking one up runs none of its code. */
export class PluginCatalog {
  constructor(
    readonly all: readonly PluginEntry[],
    private readonly options: CatalogOptions = {},
  ) {}

  /** The catalog as this worker's or connector's config sees it, which may prefer further jars to built-ins. */
  forConfig(config: Config): PluginCatalog {
    const preferJava = [...(this.options.preferJava ?? []), ...splitList(config[PREFER_JAVA_KEY] ?? '')];
    return new PluginCatalog(this.all, { ...this.options, preferJava });
  }

  ofKind<Kind extends PluginKind>(kind: Kind): PluginOf<Kind>[] {
    return this.all.filter((plugin) => plugin.kind === kind) as PluginOf<Kind>[];
  }

  /** If no plugin of the name has the version, one of another version is given, for `requireVersion` to refuse. */
  find<Kind extends PluginKind>(kind: Kind, name: string, version = ''): PluginOf<Kind> | undefined {
    return best(this.named([kind], name), version) as PluginOf<Kind> | undefined;
  }

  findConnector(name: string): ConnectorPlugin | undefined {
    return this.named(CONNECTOR_KINDS, name)[0] as ConnectorPlugin | undefined;
  }

  /** The plugin that runs a connector's config. A jar takes a config that the built-in of its class does not handle. */
  connectorFor(config: Config): ConnectorPlugin | undefined {
    const named = this.forConfig(config).named(CONNECTOR_KINDS, config['connector.class'] ?? '');
    const able = named.filter((plugin) => plugin.handles?.(config) ?? true);
    return best(able.length > 0 ? able : named, config['connector.plugin.version'] ?? '') as
      | ConnectorPlugin
      | undefined;
  }

  requireConnector(config: Config): ConnectorPlugin {
    const name = config['connector.class'] ?? '';
    const plugin = this.connectorFor(config);
    if (plugin) return this.unambiguous(plugin, CONNECTOR_KINDS, name);
    const opening = `Failed to find any class that implements Connector and which name matches ${name}.`;
    throw this.missingPlugin(opening, name, this.classNames(['sink', 'source']));
  }

  findAny(name: string, version = ''): PluginEntry | undefined {
    return best(this.named(KINDS, name), version);
  }

  require<Kind extends PluginKind>(kind: Kind, name: string, version = ''): PluginOf<Kind> {
    const plugin = this.find(kind, name, version);
    if (plugin) return this.unambiguous(plugin, [kind], name);
    const names = this.classNames([kind]);
    const variants = names.filter((className) => className.includes(`${name}$`));
    if (variants.length > 0) {
      throw configError.UNKNOWN_PLUGIN(
        `This class is abstract and cannot be created. Did you mean ${variants.join(', ')}?`,
      );
    }
    throw this.missingPlugin(`Class ${name} could not be found.`, name, names);
  }

  classNames(kinds: readonly PluginKind[]): string[] {
    return [...new Set(kinds.flatMap((kind) => this.ofKind(kind).map(({ className }) => className)))];
  }

  /** All the versions of a plugin's class, oldest first. */
  versionsOf({ kind, className }: PluginOf<PluginKind>): string[] {
    const versions = this.ofKind(kind).flatMap((other) => (other.className === className ? [other.version] : []));
    return [...new Set(versions)].sort(compareVersions);
  }

  /** Throws unless a jar has each class that the text of `penstock.java.prefer` names. */
  requireJars(preferJava: string): void {
    const jars = this.all.filter(javaOriginOf);
    const isMissing = (name: string): boolean => !jars.some((plugin) => name === '*' || hasName(plugin, name));
    const missing = splitList(preferJava).find(isMissing);
    if (missing === undefined) return;
    const problem = missing === '*' ? 'plugin.path has no jars.' : `No jar in plugin.path has ${missing}.`;
    throw configError.UNKNOWN_PLUGIN(
      `${problem} ${this.options.javaObstacle?.() ?? 'Name a class whose jar is there, or * for all of them.'}`,
    );
  }

  /** Preferred jars come first, then the plugins in JavaScript, and then the other jars. Newer jars come before older. */
  private named(kinds: readonly PluginKind[], name: string): PluginEntry[] {
    const named = this.all.filter((plugin) => kinds.includes(plugin.kind) && hasName(plugin, name.trim()));
    const jars = named.filter(javaOriginOf).sort((a, b) => compareVersions(b.version, a.version));
    const { preferJava = [] } = this.options;
    const preferred = jars.filter((plugin) => preferJava.some((each) => each === '*' || hasName(plugin, each)));
    return [...new Set([...preferred, ...named.filter((plugin) => !javaOriginOf(plugin)), ...jars])];
  }

  private unambiguous<P extends PluginOf<PluginKind>>(plugin: P, kinds: readonly PluginKind[], name: string): P {
    const classes = new Set(
      this.named(kinds, name)
        .filter(javaOriginOf)
        .map(({ className }) => className),
    );
    if (!javaOriginOf(plugin) || classes.size === 1) return plugin;
    throw configError.UNKNOWN_PLUGIN(
      `More than one plugin matches the alias ${name}. Name one in full: ${[...classes].sort().join(', ')}`,
    );
  }

  /** Tools recognise how these messages begin. */
  private missingPlugin(opening: string, name: string, installed: readonly string[]): Error {
    const bare = name.replace(/\s#.*|["'“”‘’\s]/g, '').toLowerCase();
    const meant = installed.find((className) => `.${className.toLowerCase()}`.endsWith(`.${bare}`));
    const obstacle = this.options.javaObstacle?.();
    const forJars = `If it is a Java plugin, its jars must be in a folder under plugin.path.${obstacle ? ` ${obstacle}` : ''}`;
    const hint = meant
      ? `Did you mean ${meant}? Letter case, quotes and comments are part of a value.`
      : `${forJars} Installed are: ${installed.join(', ')}`;
    return configError.UNKNOWN_PLUGIN(`${opening} ${hint}`);
  }
}

function best(candidates: readonly PluginEntry[], version: string): PluginEntry | undefined {
  return candidates.find((plugin) => hasVersion(plugin, version)) ?? candidates[0];
}
