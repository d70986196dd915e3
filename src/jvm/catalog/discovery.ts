import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ConnectError, messageOf } from '../../api/index.js';
import { withTimeout } from '../../support/waiting.js';
import { jvmError } from '../error-codes.js';
import type { JavaHosts } from '../host/hosts.js';
import { JavaSession } from '../host/session.js';
import type { JavaPlugin } from '../plugins/java-plugin.js';

const JAVA_FILE = /\.(jar|zip|class)$/i;
const ARCHIVE = /\.(jar|zip)$/i;
const SCAN_TIMEOUT_MS = 120_000;

export interface JavaScan {
  readonly plugins: readonly JavaPlugin[];
  /** Why the jars in `plugin.path` could not be looked into at all. */
  readonly obstacle?: string;
}

/** JavaScript plugins share the path, and their packages are not searched. */
async function holdsJava(path: string, visited = new Set<string>()): Promise<boolean> {
  const real = await realpath(path);
  if (visited.has(real)) return false;
  visited.add(real);
  const entries = await readdir(path, { withFileTypes: true });
  if (entries.some((entry) => !entry.isDirectory() && JAVA_FILE.test(entry.name))) return true;
  for (const entry of entries) {
    if (entry.isFile() || entry.name === 'node_modules' || entry.name.startsWith('.')) continue;
    if (await holdsJava(join(path, entry.name), visited).catch(() => false)) return true;
  }
  return false;
}

/** As in Connect, each jar or folder directly under an entry of `plugin.path` is one plugin, and so is an entry that is a jar. */
export async function javaLocations(pluginPath: readonly string[]): Promise<string[]> {
  const locations: string[] = [];
  for (const entry of pluginPath.filter(Boolean).map((path) => resolve(path))) {
    const names = await readdir(entry).catch(() => ['']);
    for (const name of names.filter((each) => each !== 'node_modules').sort()) {
      const path = join(entry, name);
      const isJava = stat(path).then((file) => (file.isDirectory() ? holdsJava(path) : ARCHIVE.test(path)));
      if (await isJava.catch(() => false)) locations.push(path);
    }
  }
  return [...new Set(locations)];
}

async function scanLocation(
  hosts: JavaHosts,
  location: string,
  readsClasses: boolean,
  warnings: string[],
): Promise<JavaPlugin[]> {
  const tooSlow = (): Error => jvmError.JAVA_PLUGIN_TIMEOUT(`It did not load within ${SCAN_TIMEOUT_MS} ms.`);
  try {
    const reply = await withTimeout(SCAN_TIMEOUT_MS, tooSlow, (signal) =>
      JavaSession.callOnce(hosts, '', 'plugins.scan', (out) => out.string(location).bool(readsClasses), signal),
    );
    const plugins = reply.plain<JavaPlugin[]>();
    warnings.push(...reply.plain<string[]>());
    return plugins;
  } catch (error) {
    warnings.push(`Skipping ${location || 'the plugins of KAFKA_HOME'}: ${messageOf(error)}`);
    await hosts.endIdle();
    return [];
  }
}

/**
 * Finds the plugins at these locations and in Kafka's own jars. One that is broken, hangs or ends the JVM is reported in
 * `warnings` and skipped. Without `readsClasses`, only those with a service manifest are found.
 */
export async function scanJavaPlugins(
  hosts: JavaHosts,
  locations: readonly string[],
  readsClasses: boolean,
  warnings: string[],
): Promise<JavaScan> {
  try {
    await hosts.socketFor('');
  } catch (error) {
    if (!(error instanceof ConnectError)) throw error;
    warnings.push(`The Java plugins in plugin.path cannot run. ${error.message}`);
    return { plugins: [], obstacle: error.message };
  }
  const plugins: JavaPlugin[] = [];
  for (const location of [...locations, ''])
    plugins.push(...(await scanLocation(hosts, location, readsClasses && location !== '', warnings)));
  await hosts.endIdle();
  return { plugins };
}
