import { join } from 'node:path';
import { Child, type Exit } from './child.js';
import { debeziumPluginPath } from './jars.js';
import { spawnJava } from './java.js';
import { tempDirectory } from './leftovers.js';
import { PROJECT_ROOT } from './paths.js';
import { freePort, LOOPBACK } from './ports.js';
import { type Properties, writeProperties } from './properties.js';
import { request } from './rest.js';

export interface Worker {
  readonly url: string;
  readonly pid: number;
  readonly exited: Promise<Exit>;
  output(): string;
  /** Sends SIGTERM and waits. */
  stop(): Promise<Exit>;
  /** Sends SIGKILL and waits. */
  kill(): Promise<Exit>;
}

export interface WorkerOptions {
  /** For `node` or `java`. */
  readonly runtimeFlags?: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
}

export interface PenstockOptions extends WorkerOptions {
  /** A built checkout to run instead of this one. */
  readonly checkout?: string;
  readonly standalone?: boolean;
}

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

/** The properties of a worker on a one-broker cluster. Each call picks a new port. */
export async function workerProperties(
  options: { readonly bootstrap: string; readonly group: string } & Properties,
): Promise<Properties> {
  const { bootstrap, group, ...overrides } = options;
  return {
    'bootstrap.servers': bootstrap,
    'group.id': group,
    listeners: `http://${LOOPBACK}:${await freePort()}`,
    'key.converter': JSON_CONVERTER,
    'value.converter': JSON_CONVERTER,
    'config.storage.topic': `${group}-configs`,
    'config.storage.replication.factor': 1,
    'offset.storage.topic': `${group}-offsets`,
    'offset.storage.replication.factor': 1,
    'offset.storage.partitions': 2,
    'status.storage.topic': `${group}-status`,
    'status.storage.replication.factor': 1,
    'status.storage.partitions': 2,
    ...overrides,
  };
}

async function isHealthy(url: string): Promise<boolean> {
  const reply = await request(url, 'GET', '/health').catch(() => undefined);
  return reply?.status === 200;
}

async function startWorker(properties: Properties, spawn: (file: string) => Child | Promise<Child>): Promise<Worker> {
  const [url] = `${properties.listeners ?? ''}`.split(',');
  if (!url) throw new Error('A worker needs "listeners". Build its properties with workerProperties().');
  const directory = tempDirectory('worker');
  const file = join(directory.path, 'worker.properties');
  await writeProperties(file, properties);
  const child = await spawn(file);
  const exited = child.exited.finally(directory.remove);
  await child.ready(() => isHealthy(url));
  return {
    url,
    pid: child.pid,
    exited,
    output: () => child.output(),
    stop: () => child.stop().then(() => exited),
    kill: () => child.kill().then(() => exited),
  };
}

/** Node's flags for a module that changes Penstock's own in each thread. The bundle has copies, so it is not used. */
export const preloading = (module: URL): string[] => ['--conditions=unbundled', `--import=${module}`];

/** Starts Penstock and waits until it is healthy. If it exits first, fails with its output. */
export function startPenstock(properties: Properties, options: PenstockOptions = {}): Promise<Worker> {
  const { runtimeFlags = [], checkout = PROJECT_ROOT, standalone } = options;
  const args = [...runtimeFlags, join(checkout, 'bin/penstock.js'), standalone ? 'standalone' : 'worker'];
  return startWorker(
    properties,
    (file) => new Child('Penstock', process.execPath, [...args, file], { env: options.env }),
  );
}

/** As `startPenstock`, for Kafka Connect with Debezium's Postgres source. */
export async function startJvmWorker(properties: Properties, options: WorkerOptions = {}): Promise<Worker> {
  const plugins = { 'plugin.path': await debeziumPluginPath(), 'plugin.discovery': 'service_load' };
  const main = 'org.apache.kafka.connect.cli.ConnectDistributed';
  return startWorker({ ...plugins, ...properties }, (file) =>
    spawnJava(main, [file], { jvmFlags: options.runtimeFlags, env: options.env }),
  );
}
