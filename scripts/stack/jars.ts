import { createHash } from 'node:crypto';
import { access, constants, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../src/api/index.js';
import { DEBEZIUM_VERSION, KAFKA_VERSION } from '../../src/support/versions.js';
import { cached } from './cache.js';
import { run } from './child.js';
import { locate } from './install.js';
import { CACHE_ROOT } from './paths.js';
import { step } from './progress.js';
import { JAVA, MAVEN } from './tools.js';

const LOG4J_VERSION = '2.25.3';
const LOGGING = ['log4j-slf4j-impl', 'log4j-core'].map((name) => `org.apache.logging.log4j:${name}:${LOG4J_VERSION}`);

function pom(coordinates: readonly string[]): string {
  const dependencies = coordinates.map((coordinate) => {
    const [group, artifact, version] = coordinate.split(':');
    return `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;
  });
  return `<project><modelVersion>4.0.0</modelVersion>
<groupId>penstock</groupId><artifactId>jars</artifactId><version>1</version>
<dependencies>\n${dependencies.join('\n')}\n</dependencies></project>\n`;
}

/** Where our Java is, for Maven to use too, and what it takes for the user's home, which need not be $HOME. */
async function javaHomes(): Promise<{ java: string | undefined; user: string | undefined }> {
  let settings = '';
  await run(join(await locate(JAVA), 'java'), ['-XshowSettings:properties', '-version'], {
    onOutput: (text) => (settings += text),
  });
  return { java: /^\s*java\.home = (.*)$/m.exec(settings)?.[1], user: /^\s*user\.home = (.*)$/m.exec(settings)?.[1] };
}

function explain(error: unknown): Error {
  const remedy = messageOf(error).includes('PKIX')
    ? "This Java does not trust the repository's certificate, as happens behind a proxy. Name a trust store that does, " +
      'such as MAVEN_OPTS=-Djavax.net.ssl.trustStore=/etc/ssl/certs/java/cacerts'
    : 'Check the network, and any mirror or proxy in ~/.m2/settings.xml.';
  return new Error(`${messageOf(error)}\n\nMaven could not fetch the jars. ${remedy}`);
}

async function download(name: string, coordinates: readonly string[], directory: string): Promise<void> {
  const homes = await javaHomes();
  const maven = join(await locate(MAVEN), 'mvn');
  const repository = await access(homes.user ?? '', constants.W_OK).then(
    () => [],
    () => [`-Dmaven.repo.local=${join(CACHE_ROOT, 'maven-repository')}`],
  );
  const args = [
    '-B',
    '-U',
    ...repository,
    'dependency:copy-dependencies',
    '-DincludeScope=runtime',
    '-DoutputDirectory=lib',
  ];
  await writeFile(join(directory, 'pom.xml'), pom(coordinates));
  let files = 0;
  await step(
    `Fetching the jars of ${name} through Maven into ${CACHE_ROOT} (first run only)`,
    () =>
      run(maven, args, {
        cwd: directory,
        env: { JAVA_HOME: homes.java },
        onOutput: (text) => (files += text.split('Downloaded from').length - 1),
      }),
    () => `${files} files downloaded`,
  ).catch((error: unknown) => {
    throw explain(error);
  });
}

/** A directory whose `lib` holds the artifacts and their dependencies, less the jars that match `leaveOut`. */
export function resolveJars(name: string, coordinates: readonly string[], leaveOut?: RegExp): Promise<string> {
  const digest = createHash('sha256').update(`${coordinates} ${leaveOut}`).digest('hex').slice(0, 8);
  return cached(CACHE_ROOT, `${name}-${digest}`, async (directory) => {
    await download(name, coordinates, directory);
    const lib = join(directory, 'lib');
    for (const jar of await readdir(lib)) if (leaveOut?.test(jar)) await rm(join(lib, jar));
  });
}

/** The broker, the tools and Connect. */
export async function kafkaClassPath(): Promise<string> {
  const kafka = ['kafka_2.13', 'kafka-tools', 'connect-runtime', 'connect-json', 'connect-transforms'];
  const directory = await resolveJars(`kafka-${KAFKA_VERSION}`, [
    ...kafka.map((artifact) => `org.apache.kafka:${artifact}:${KAFKA_VERSION}`),
    ...LOGGING,
  ]);
  return join(directory, 'lib', '*');
}

/** The broker alone, of another release. */
export async function brokerClassPath(version: string): Promise<string> {
  const directory = await resolveJars(`kafka-broker-${version}`, [
    `org.apache.kafka:kafka_2.13:${version}`,
    ...LOGGING,
  ]);
  return join(directory, 'lib', '*');
}

/** A `plugin.path` with Debezium's Postgres source. */
export function debeziumPluginPath(): Promise<string> {
  const suppliedByWorker = /^(kafka-clients|connect-api|slf4j-api|jakarta\.ws\.rs-api)-/;
  const coordinates = [`io.debezium:debezium-connector-postgres:${DEBEZIUM_VERSION}`];
  return resolveJars(`debezium-${DEBEZIUM_VERSION}`, coordinates, suppliedByWorker);
}
