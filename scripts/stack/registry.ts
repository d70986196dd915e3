import { realpath, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cached } from './cache.js';
import { Child, run } from './child.js';
import { locate } from './install.js';
import { CACHE_ROOT } from './paths.js';
import { freePort, LOOPBACK } from './ports.js';
import { step } from './progress.js';
import { JAVA, MAVEN } from './tools.js';

const VERSION = '2.3.1.Final';
const APPLICATION = `apicurio-registry-app-${VERSION}`;
const JVM_FLAGS = ['-Xmx300m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];

export interface Registry {
  /** Where it serves Confluent's API. */
  readonly url: string;
  stop(): Promise<void>;
}

/** The plain jar does not run, so this takes the archive that has all its libraries. */
function install(java: string): Promise<string> {
  return cached(CACHE_ROOT, APPLICATION, async (cwd) => {
    const artifact = `-Dartifact=io.apicurio:apicurio-registry-app:${VERSION}:tar.gz:all`;
    const maven = join(await locate(MAVEN), 'mvn');
    const env = { JAVA_HOME: dirname(dirname(await realpath(java))) };
    const args = ['-B', 'dependency:copy', artifact, `-DoutputDirectory=${cwd}`];
    await step(`Fetching the schema registry through Maven into ${CACHE_ROOT} (first run only)`, () =>
      run(maven, args, { cwd, env }),
    );
    const archive = join(cwd, `${APPLICATION}-all.tar.gz`);
    await run('tar', ['xzf', archive], { cwd });
    await rm(archive);
  });
}

/** Starts Apicurio Registry on loopback, in memory. Like Confluent's, it demands backward compatibility. */
export async function startRegistry(): Promise<Registry> {
  const java = join(await locate(JAVA), 'java');
  const jar = join(await install(java), `${APPLICATION}-runner.jar`);
  const port = await freePort();
  const url = `http://${LOOPBACK}:${port}/apis/ccompat/v6`;
  const address = [`-Dquarkus.http.host=${LOOPBACK}`, `-Dquarkus.http.port=${port}`];
  const child = new Child('The schema registry', java, [...JVM_FLAGS, ...address, '-jar', jar]);
  const demandCompatibility = { method: 'PUT', body: '{"compatibility":"BACKWARD"}' };
  await child.ready(() =>
    fetch(`${url}/config`, { ...demandCompatibility, headers: { 'content-type': 'application/json' } }).then(
      (reply) => reply.ok,
      () => false,
    ),
  );
  return { url, stop: async () => void (await child.kill()) };
}
