// What Penstock needs to run Java plugins, for the tests, the fault harness and the benchmarks.
import { createHash } from 'node:crypto';
import { cp, mkdir, readdir, readFile, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { KAFKA_VERSION } from '../../src/support/versions.js';
import { cached } from './cache.js';
import { run } from './child.js';
import { locate } from './install.js';
import { kafkaClassPath } from './jars.js';
import { CACHE_ROOT } from './paths.js';
import { JAVA } from './tools.js';

/** The variables with which a worker finds Java and Kafka's jars. */
export async function javaEnvironment(): Promise<{ JAVA_HOME: string; KAFKA_HOME: string }> {
  const libs = dirname(await kafkaClassPath());
  const name = `kafka-home-${basename(dirname(libs))}`;
  const home = await cached(CACHE_ROOT, name, (directory) => symlink(libs, join(directory, 'libs')));
  return { JAVA_HOME: dirname(await locate(JAVA)), KAFKA_HOME: home };
}

/**
 * Compiles the `.java` files under a folder into one jar, together with the folder's other files, such as service
 * manifests. Returns a folder for `plugin.path` that holds the jar.
 */
export async function compilePlugins(source: string): Promise<string> {
  const entries = await readdir(source, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const hash = createHash('sha256').update(KAFKA_VERSION);
  for (const file of files.sort()) hash.update(file.slice(source.length)).update(await readFile(file));
  const built = await cached(CACHE_ROOT, `java-plugins-${hash.digest('hex').slice(0, 12)}`, async (directory) => {
    const bin = await locate(JAVA);
    const classes = join(directory, 'classes');
    const sources = files.filter((file) => file.endsWith('.java'));
    await cp(source, classes, { recursive: true, filter: (path) => !path.endsWith('.java') });
    const flags = ['-J-XX:TieredStopAtLevel=1', '--release', '17', '-encoding', 'UTF-8', '-proc:none'];
    await run(join(bin, 'javac'), [...flags, '-cp', await kafkaClassPath(), '-d', classes, ...sources]);
    await mkdir(join(directory, 'plugins'));
    await run(join(bin, 'jar'), ['cf', join(directory, 'plugins', `${basename(source)}.jar`), '-C', classes, '.']);
  });
  return join(built, 'plugins');
}
