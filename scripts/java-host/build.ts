// Compiles the Java host into dist/, so that an installed package needs only a JRE. It installs no tool, and it fails
// only for an error in the source: a package without the host does all else, and compiles it later if it finds a JDK.
import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../src/api/index.js';
import { CLASSES_ROOT, classesFolder, compileHost } from '../../src/jvm/host/classes.js';
import { compilerOf, findJava, kafkaJarsIn } from '../../src/jvm/host/installation.js';
import { KAFKA_VERSION } from '../../src/support/versions.js';
import { withTimeout } from '../../src/support/waiting.js';
import { runCommand } from '../stack/command.js';
import { resolveJars } from '../stack/jars.js';
import { say } from '../stack/progress.js';
import { JAVA, MAVEN } from '../stack/tools.js';

const DOWNLOAD_TIMEOUT_MS = 180_000;

async function findCompiler(): Promise<string> {
  const java = findJava(process.env);
  const javac = java && (await JAVA.isUsable(join(java, '..'))) && compilerOf(java);
  if (!javac) throw new Error('There is no JDK, version 17 or later.');
  return javac;
}

async function findKafkaJars(): Promise<string[]> {
  const { KAFKA_HOME } = process.env;
  const own = KAFKA_HOME ? kafkaJarsIn(join(KAFKA_HOME, 'libs')) : [];
  if (own.length > 0) return own;
  if (!(await Promise.all(MAVEN.folders().map(MAVEN.isUsable))).includes(true))
    throw new Error("It is compiled against Kafka's jars. Set KAFKA_HOME, or install Maven to have them fetched.");
  const tooSlow = (): Error => new Error("Maven did not fetch Kafka's jars in time. Set KAFKA_HOME instead.");
  const folder = await withTimeout(DOWNLOAD_TIMEOUT_MS, tooSlow, () =>
    resolveJars(
      `connect-${KAFKA_VERSION}`,
      ['connect-api', 'connect-json', 'connect-runtime', 'kafka-clients'].map(
        (name) => `org.apache.kafka:${name}:${KAFKA_VERSION}`,
      ),
    ),
  );
  return kafkaJarsIn(join(folder, 'lib'));
}

async function build(): Promise<number> {
  const folder = await classesFolder();
  for (const name of await readdir(CLASSES_ROOT).catch(() => [])) {
    const isCurrent = join(CLASSES_ROOT, name).startsWith(folder);
    if (!isCurrent) await rm(join(CLASSES_ROOT, name), { recursive: true, force: true });
  }
  if (existsSync(folder)) return 0;
  let tools: [javac: string, jars: string[]];
  try {
    tools = [await findCompiler(), await findKafkaJars()];
  } catch (error) {
    say(`The Java host, which only Java plugins need, was not compiled. ${messageOf(error)}`);
    return 0;
  }
  await compileHost(...tools, folder);
  return 0;
}

await runCommand(build, []);
