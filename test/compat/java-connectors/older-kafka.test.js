import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { javaEnvironment, startPenstock } from '#scripts/stack/index.js';
import { resolveJars } from '#scripts/stack/jars.js';
import { compileHost, hostClasses } from '#src/jvm/host/classes.js';
import { findInstallation, kafkaJarsIn } from '#src/jvm/host/installation.js';
import { runContextChecks } from '../../plugins/context-checks.js';
import { scratchFiles } from '../../support/workers.js';
import { probePluginPath, QUICK_JVM } from './support.js';

const VERSION = '3.9.1';

test(`the host compiles against Kafka ${VERSION}, and runs connectors with its jars`, { concurrency: 4 }, async (t) => {
  const libs = join(await resolveJars(`connect-${VERSION}`, [`org.apache.kafka:connect-runtime:${VERSION}`]), 'lib');
  const path = scratchFiles(t);
  const env = { ...(await javaEnvironment()) };
  await compileHost(join(env.JAVA_HOME, 'bin', 'javac'), kafkaJarsIn(libs), path('classes'));

  // The classes that run are those of a package, which are compiled against the newest Kafka.
  await hostClasses(findInstallation(env), () => path('spare'));
  env.KAFKA_HOME = path('kafka');
  mkdirSync(env.KAFKA_HOME);
  symlinkSync(libs, join(env.KAFKA_HOME, 'libs'));
  const properties = { 'plugin.path': await probePluginPath(), ...QUICK_JVM };
  await runContextChecks(t, properties, (all) => startPenstock(all, { env }));
});
