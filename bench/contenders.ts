import { cp, mkdir, realpath, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cached } from '../scripts/stack/cache.js';
import type { ConnectorConfig } from '../scripts/stack/connectors.js';
import {
  DEBEZIUM_VERSION,
  debeziumPluginPath,
  javaEnvironment,
  KAFKA_VERSION,
  type Properties,
  run,
  STOCK_CONNECT_JVM,
  startJvmWorker,
  startPenstock,
  type Worker,
} from '../scripts/stack/index.js';
import { locate } from '../scripts/stack/install.js';
import { resolveJars } from '../scripts/stack/jars.js';
import { CACHE_ROOT } from '../scripts/stack/paths.js';
import { JAVA } from '../scripts/stack/tools.js';
import { sortedQuery } from './datasets.js';
import type { Scenario } from './workload.js';

export const APICURIO_VERSION = '2.6.13.Final';
const APICURIO_CONVERTER = 'io.apicurio.registry.utils.converter.AvroConverter';

export interface PluginNeeds {
  readonly avro: boolean;
  readonly java: boolean;
}

export interface Contender {
  readonly name: string;
  readonly title: string;
  /** Whether it runs only when `--worker` names it. */
  readonly isOptional?: boolean;
  start(properties: Properties, profileDirectory: string | undefined, needs?: PluginNeeds): Promise<Worker>;
  /** Null if it sits this scenario out. */
  rowsIn(scenario: Scenario): number | null;
  /** Settings that make the table's snapshot come in the order of created_at, then id. */
  sortedSnapshot(table: string): ConnectorConfig;
  /** Settings for keys and values in Avro, with Confluent's framing. */
  avro(registryUrl: string): ConnectorConfig;
}

function bothConverters(className: string, settings: ConnectorConfig): ConnectorConfig {
  return Object.fromEntries(
    ['key.converter', 'value.converter'].flatMap((role) => [
      [role, className],
      ...Object.entries(settings).map(([key, value]) => [`${role}.${key}`, value]),
    ]),
  );
}

/** Adds the service manifest that the converter lacks. A worker that scanned for plugins would take more memory. */
async function apicurioPluginPath(): Promise<string> {
  const name = `apicurio-converter-${APICURIO_VERSION}`;
  const suppliedByWorker = /^(kafka-clients|connect-api|connect-json|slf4j-api)-/;
  const coordinates = [`io.apicurio:apicurio-registry-utils-converter:${APICURIO_VERSION}`];
  const jars = await resolveJars(name, coordinates, suppliedByWorker);
  const plugin = await cached(CACHE_ROOT, `${name}-plugin`, async (cwd) => {
    await cp(join(jars, 'lib'), join(cwd, 'plugins/lib'), { recursive: true });
    await mkdir(join(cwd, 'META-INF/services'), { recursive: true });
    await writeFile(join(cwd, 'META-INF/services/org.apache.kafka.connect.storage.Converter'), APICURIO_CONVERTER);
    const tools = dirname(await realpath(join(await locate(JAVA), 'java')));
    await run(join(tools, 'jar'), ['cf', 'plugins/lib/manifest.jar', 'META-INF'], { cwd });
  });
  return join(plugin, 'plugins');
}

function onJvm(runtimeFlags: readonly string[]): Contender['start'] {
  return async (properties, _profileDirectory, needs) => {
    const plugins = [await debeziumPluginPath(), ...(needs?.avro ? [await apicurioPluginPath()] : [])];
    return startJvmWorker({ ...properties, 'plugin.path': plugins.join() }, { runtimeFlags });
  };
}

export const PENSTOCK: Contender = {
  name: 'penstock',
  title: 'Penstock',
  async start(properties, profileDirectory, needs) {
    const runtimeFlags = profileDirectory ? ['--cpu-prof', `--cpu-prof-dir=${profileDirectory}`] : [];
    if (!needs?.java) return startPenstock(properties, { runtimeFlags });
    const withJars = { ...properties, 'plugin.path': await debeziumPluginPath() };
    return startPenstock(withJars, { runtimeFlags, env: await javaEnvironment() });
  },
  rowsIn: ({ rows }) => rows,
  sortedSnapshot: () => ({ 'snapshot.scan.order.columns': 'created_at' }),
  avro: (url) => bothConverters('io.confluent.connect.avro.AvroConverter', { 'schema.registry.url': url }),
};

/** The same build in a second process. How far its figures are from the first's is the noise. */
export const PENSTOCK_AGAIN: Contender = {
  ...PENSTOCK,
  name: 'penstock-again',
  title: 'Penstock again',
  isOptional: true,
};

export const DEBEZIUM: Contender = {
  name: 'debezium',
  title: `Debezium ${DEBEZIUM_VERSION} on Connect ${KAFKA_VERSION}, 2 GB heap`,
  start: onJvm(STOCK_CONNECT_JVM),
  rowsIn: ({ rows, jvmRows }) => jvmRows ?? rows,
  sortedSnapshot: (table) => ({
    'snapshot.select.statement.overrides': table,
    [`snapshot.select.statement.overrides.${table}`]: sortedQuery(table),
  }),
  // Confluent's converter is not on Maven Central.
  avro: (url) =>
    bothConverters(APICURIO_CONVERTER, {
      'apicurio.registry.url': new URL('/apis/registry/v2', url).href,
      'apicurio.registry.auto-register': 'true',
      'apicurio.registry.as-confluent': 'true',
      'apicurio.registry.use-id': 'contentId',
      'apicurio.registry.headers.enabled': 'false',
    }),
};

export const SMALL_DEBEZIUM: Contender = {
  ...DEBEZIUM,
  name: 'debezium-256',
  isOptional: true,
  title: 'Debezium, 256 MB heap',
  // Of two flags, the later holds.
  start: onJvm([...STOCK_CONNECT_JVM, '-Xmx256M']),
  rowsIn: (scenario) => (scenario.name.startsWith('tuned') ? DEBEZIUM.rowsIn(scenario) : null),
};
