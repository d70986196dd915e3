import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Child } from './child.js';
import { locate } from './install.js';
import { resolveJars } from './jars.js';
import { tempDirectory } from './leftovers.js';
import { PROJECT_ROOT } from './paths.js';
import { JAVA } from './tools.js';

export const FLINK_VERSION = '2.2.1';
const KAFKA_CONNECTOR_VERSION = '5.0.0-2.2';
const MODULES = ['clients', 'connector-base', 'json', 'table-api-java-bridge', 'table-planner-loader', 'table-runtime'];

const JVM_FLAGS = [
  '-Xmx1500m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '--add-opens=java.base/java.lang=ALL-UNNAMED',
  '--add-opens=java.base/java.util=ALL-UNNAMED',
];

export interface Flink {
  /** The job's answer so far, with retractions applied: a line for each row, its columns joined by `|`. */
  rows(job: string): string[];
  /** Rejects, with Flink's output, once it has ended. */
  readonly failed: Promise<never>;
  stop(): Promise<void>;
}

export async function flinkClassPath(): Promise<string> {
  const directory = await resolveJars(`flink-${FLINK_VERSION}`, [
    ...MODULES.map((module) => `org.apache.flink:flink-${module}:${FLINK_VERSION}`),
    `org.apache.flink:flink-sql-connector-kafka:${KAFKA_CONNECTOR_VERSION}`,
  ]);
  return join(directory, 'lib', '*');
}

/** Runs SQL scripts, by job name, side by side in one JVM. Each ends with a query. Resolves once all are running. */
export async function startFlink(scripts: Readonly<Record<string, string>>): Promise<Flink> {
  const [java, classPath] = [join(await locate(JAVA), 'java'), await flinkClassPath()];
  const directory = tempDirectory('flink');
  const jobs = Object.keys(scripts);
  for (const [job, sql] of Object.entries(scripts)) await writeFile(join(directory.path, `${job}.sql`), sql);

  const counts = new Map(jobs.map((job) => [job, new Map<string, number>()]));
  let [isRunning, unfinishedLine] = [false, ''];
  const onOutput = (text: string): void => {
    const lines = (unfinishedLine + text).split('\n');
    unfinishedLine = lines.pop() ?? '';
    for (const line of lines) {
      const [job = '', change, row = ''] = line.split('\t');
      const answer = counts.get(job);
      answer?.set(row, (answer.get(row) ?? 0) + Number(change));
      isRunning ||= line === 'running';
    }
  };
  const program = join(PROJECT_ROOT, 'scripts/stack/FlinkJobs.java');
  const args = [...JVM_FLAGS, `-Djava.io.tmpdir=${directory.path}`, '-cp', classPath, program, ...jobs];
  const child = new Child('Flink', java, args, { cwd: directory.path, onOutput });
  const ended = child.exited.finally(directory.remove);
  await child.ready(() => isRunning);
  const failed = ended.then(() => Promise.reject(new Error(`Flink ended:\n${child.output().slice(-6000)}`)));
  failed.catch(() => {});
  return {
    rows: (job) =>
      [...(counts.get(job) ?? [])].flatMap(([row, count]) =>
        Array<string>(Math.abs(count)).fill(count < 0 ? `retracted ${row}` : row),
      ),
    failed,
    async stop() {
      await child.kill();
      await ended;
    },
  };
}
