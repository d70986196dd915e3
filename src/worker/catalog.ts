import { plugins as file } from '../../connectors/file/manifest.js';
import { plugins as jdbc } from '../../connectors/jdbc/manifest.js';
import { plugins as postgres } from '../../connectors/postgres/manifest.js';
import { type Config, messageOf, splitList } from '../api/index.js';
import { Secrets } from '../config/plugins/placeholders.js';
import { PluginCatalog } from '../config/plugins/plugin-catalog.js';
import { javaSettings } from '../config/settings/worker-settings.js';
import { plugins as converters } from '../converters/manifest.js';
import { type JavaScan, javaLocations, scanJavaPlugins } from '../jvm/catalog/discovery.js';
import { javaEntry } from '../jvm/catalog/entries.js';
import { JavaHosts } from '../jvm/host/hosts.js';
import { findInstallation, jvmOptionsOf } from '../jvm/host/installation.js';
import type { JavaAccess } from '../jvm/host/session.js';
import { plugins as providers } from '../providers/manifest.js';
import { type ExternalPlugin, lazyEntry } from '../runtime/plugins/plugin-module.js';
import { scanPluginPath } from '../runtime/plugins/plugin-path.js';
import type { JavaRuntime } from '../runtime/threads/plugin-runtime.js';
import { Logging } from '../support/logging.js';
import { plugins as transforms } from '../transforms/manifest.js';

/** The plugins that ship with Penstock. */
export const catalog = new PluginCatalog([...postgres, ...jdbc, ...file, ...transforms, ...converters, ...providers]);

/** A Java plugin gets this long to stop once its session is closed, on top of the time that its task had. */
const JAVA_STOP_TIMEOUT_MS = 10_000;

export interface InstalledPlugins {
  readonly catalog: PluginCatalog;
  readonly warnings: string[];
  /** Its JVMs do not keep the process alive, and end with it. */
  readonly java: JavaRuntime;
}

function missingForJava(): string | undefined {
  try {
    findInstallation(process.env);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export function installedCatalog(
  found: { readonly config: Config; readonly externalPlugins: readonly ExternalPlugin[]; readonly javaScan: JavaScan },
  java: JavaAccess,
): PluginCatalog {
  const { config, externalPlugins, javaScan } = found;
  const entries = [...externalPlugins.map(lazyEntry), ...javaScan.plugins.map((plugin) => javaEntry(plugin, java))];
  const javaObstacle = (): string | undefined => javaScan.obstacle ?? missingForJava();
  return new PluginCatalog([...catalog.all, ...entries], { javaObstacle }).forConfig(config);
}

/** A setting that is wrong takes its default here. It is refused later, with the rest of the worker's config. */
function createHosts(worker: Config, logging: Logging, secrets: Secrets): JavaHosts {
  const wrong = new Set(javaSettings.check(worker).map(({ key }) => key));
  const settings = javaSettings.read(Object.fromEntries(Object.entries(worker).filter(([key]) => !wrong.has(key))));
  const hosts = new JavaHosts(
    {
      heapMb: settings['penstock.java.heap.mb'],
      jvmOptions: jvmOptionsOf(settings['penstock.java.options'], process.env),
      stallTimeoutMs: settings['penstock.java.stall.timeout.ms'],
      stopTimeoutMs: JAVA_STOP_TIMEOUT_MS,
    },
    {
      write: (level, logger, message) => logging.write(level, logger, secrets.redact(message)),
      levels: () => Object.fromEntries(logging.levels().map(([name, { level }]) => [name, level])),
    },
  );
  logging.onLevelChange(() => hosts.updateLevels());
  return hosts;
}

/**
 * Gives the built-in plugins together with those that a worker's `plugin.path` holds. Java is started only if there are
 * jars, or if Kafka's own are asked for.
 */
export async function installPlugins(worker: Config, logging = new Logging(() => {})): Promise<InstalledPlugins> {
  const pluginPath = splitList(worker['plugin.path'] ?? '');
  const { plugins: externalPlugins, warnings } = await scanPluginPath(pluginPath, catalog.all);
  const secrets = new Secrets(new Map());
  const hosts = createHosts(worker, logging, secrets);
  const locations = await javaLocations(pluginPath);
  const readsClasses = worker['plugin.discovery']?.trim().toLowerCase() !== 'service_load';
  const wantsJava = locations.length > 0 || Boolean(worker['penstock.java.prefer']?.trim());
  const scan = wantsJava ? await scanJavaPlugins(hosts, locations, readsClasses, warnings) : { plugins: [] };
  return {
    catalog: installedCatalog({ config: worker, externalPlugins, javaScan: scan }, hosts),
    warnings,
    java: { scan, hosts, secrets },
  };
}
