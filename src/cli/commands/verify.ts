import { isIPv6 } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { type Config, ConnectError, type ConnectorContext, type Logger } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import type { Secrets } from '../../config/plugins/placeholders.js';
import { listenersOf } from '../../config/settings/listeners.js';
import { workerSettings } from '../../config/settings/worker-settings.js';
import { Admin, KafkaClient } from '../../kafka/index.js';
import { httpsOf } from '../../rest/security/config.js';
import { peerTls } from '../../rest/security/https.js';
import { connectorOf, runnableConfig } from '../../runtime/calls/connector-calls.js';
import { ConnectorKafkaClients } from '../../runtime/task/kafka-clients.js';
import { traceOf } from '../../support/trace.js';
import { namedConfig } from '../../tools/check/connector.js';
import {
  type Differences,
  hasDifferences,
  type SnapshotOrderFindings,
  type TopicFindings,
} from '../../tools/verify/findings.js';
import { RoundTrip } from '../../tools/verify/round-trip.js';
import { type VerifyFindings, verify } from '../../tools/verify/verification.js';
import { installPlugins } from '../../worker/catalog.js';
import { resolveWorkerConfig } from '../../worker/worker-config.js';
import { ClusterClient } from '../client/cluster.js';
import { credentialsFrom } from '../client/credentials.js';
import { readWorkerFile } from '../files/config-files.js';
import { configFromEnvironment } from '../files/container-variables.js';
import { isUrl, parseCommandLine, UsageError } from '../terminal/command-line.js';
import { cliError } from '../terminal/error-codes.js';
import { count, printable, printError } from '../terminal/output.js';

const EXIT_CODES = { same: 0, different: 1, unknown: 3 } as const;

type Verdict = keyof typeof EXIT_CODES;

const isOutOfOrder = ({ order }: TopicFindings): boolean => order.some(({ outOfOrder }) => outOfOrder > 0);

function verdictOf({ topics, isBehind }: VerifyFindings): Verdict {
  if (topics.some(isOutOfOrder) || (topics.some(hasDifferences) && !isBehind)) return 'different';
  return isBehind || topics.some(({ notCompared }) => notCompared !== null) ? 'unknown' : 'same';
}

function exampleLines(label: string, { count: total, examples }: Differences): string[] {
  const lines = examples.map(({ key, fields }) => `${label} ${key}${fields ? ` in ${fields.join(', ')}` : ''}`);
  return total > lines.length ? [...lines, `and ${count(total - lines.length)} more ${label}`] : lines;
}

function orderLine({ table, checked, outOfOrder, firstOutOfOrder: first, repeated }: SnapshotOrderFindings): string {
  const repeats = repeated > 0 ? ` Rows that were sent more than once: ${count(repeated)}.` : '';
  const subject = `The snapshot of ${table}`;
  if (checked === 0) return `${subject} has no unchanged row to check its order by.${repeats}`;
  if (!first) return `${subject} was in order (unchanged rows checked: ${count(checked)}).${repeats}`;
  const where = `first at offset ${first.offset} of partition ${first.partition}`;
  return `${subject} was OUT OF ORDER at ${count(outOfOrder)} of ${count(checked)} unchanged rows, ${where}.${repeats}`;
}

function topicLines(found: TopicFindings): string[] {
  const { topic, notCompared, rows, missing, extra, different } = found;
  if (notCompared !== null) return [`${topic}: not compared`, `  ${notCompared}`];
  const kinds = Object.entries({ missing, extra, different });
  const counts = kinds.map(([label, kind]) => `${count(kind.count)} ${label}`).join(', ');
  const details = [...kinds.flatMap((kind) => exampleLines(...kind)), ...found.order.map(orderLine), ...found.notes];
  return [`${topic}: ${count(rows)} ${rows === 1 ? 'row' : 'rows'}, ${counts}`, ...details.map((line) => `  ${line}`)];
}

function conclusion({ topics, isBehind }: VerifyFindings): string {
  if (isBehind) {
    return (
      'The connector did not catch up with the tables, so these differences may be only its lag. Check that it is ' +
      'running, or raise --wait.'
    );
  }
  if (topics.some(hasDifferences)) return 'The topics differ from the tables.';
  if (topics.some(isOutOfOrder)) return 'No key differs, but a snapshot was out of order.';
  const isWhole = topics.every(({ notCompared }) => notCompared === null);
  return isWhole ? 'The topics match the tables.' : 'No difference was found, but not every topic could be compared.';
}

function formatText(findings: VerifyFindings): string {
  return `${[...findings.topics.flatMap(topicLines), '', conclusion(findings)].map(printable).join('\n')}\n`;
}

function formatJson(findings: VerifyFindings): string {
  return `${JSON.stringify({ verdict: verdictOf(findings), ...findings }, null, 2)}\n`;
}

const OPTIONS = {
  json: { type: 'boolean' },
  topic: { type: 'string', multiple: true },
  wait: { type: 'string' },
} as const;

interface VerifyArguments {
  readonly name: string;
  /** Without it, the environment has the worker's settings. */
  readonly workerPath: string | undefined;
  /** Null for the worker's own listener. */
  readonly cluster: ClusterClient | null;
  readonly topics: readonly string[];
  readonly waitSeconds: number | null;
  readonly json: boolean;
}

function parseArguments(args: readonly string[]): VerifyArguments {
  const { values, positionals } = parseCommandLine(args, OPTIONS);
  const [url, ...otherUrls] = positionals.filter(isUrl);
  const [name, workerPath, ...others] = positionals.filter((text) => !isUrl(text));
  if (name === undefined) throw new UsageError('Name a connector.');
  if (others.length + otherUrls.length > 0) throw new UsageError('Name one connector, one file and one URL at most.');
  if (values.wait !== undefined && !/^\d{1,9}$/.test(values.wait)) {
    throw new UsageError(`--wait takes a whole number of seconds, not "${values.wait}".`);
  }
  return {
    name,
    workerPath,
    cluster: url === undefined ? null : new ClusterClient(url),
    topics: values.topic ?? [],
    waitSeconds: values.wait === undefined ? null : Number(values.wait),
    json: values.json === true,
  };
}

/** Allowed for the connector's lag, on top of two intervals between its stored offsets. */
const LAG_ALLOWANCE_MS = 60_000;

interface WorkerConfig {
  readonly environment: WorkerEnvironment;
  readonly secrets: Secrets;
}

async function openWorker(path: string | undefined): Promise<WorkerConfig> {
  const raw = path === undefined ? configFromEnvironment(process.env) : await readWorkerFile(path);
  if (path === undefined && raw['bootstrap.servers'] === undefined) {
    throw new UsageError(
      "Name the worker's properties file, or set CONNECT_BOOTSTRAP_SERVERS and the other variables.",
    );
  }
  const { catalog } = await installPlugins(raw);
  const mode = raw['config.storage.topic'] === undefined ? 'standalone' : 'distributed';
  const { config, secrets } = await resolveWorkerConfig(raw, mode, catalog);
  return { environment: { catalog, config, settings: workerSettings.read(config) }, secrets };
}

function ownCluster({ config, settings }: WorkerEnvironment): ClusterClient {
  const [{ scheme, host, port }] = listenersOf(settings);
  // Its certificate has the name that other workers use, and its stores are fit for calling it.
  const certified = scheme === 'https' && settings['rest.advertised.host.name'];
  const name = certified || (['', '0.0.0.0', '::'].includes(host) ? 'localhost' : host);
  const credentials = credentialsFrom(process.env, () => peerTls(httpsOf(config, 'listeners')));
  return new ClusterClient(`${scheme}://${isIPv6(name) ? `[${name}]` : name}:${port}`, credentials);
}

/** The producer's settings say where the records are, and the consumer's who may read them there. */
function readerConfig({ producerConfig: producer, consumerConfig: consumer }: ConnectorKafkaClients): Config {
  return producer['bootstrap.servers'] === consumer['bootstrap.servers'] ? { ...producer, ...consumer } : producer;
}

async function verifyConnector(
  request: VerifyArguments,
  { environment, secrets }: WorkerConfig,
  log: Logger,
): Promise<VerifyFindings> {
  const { name, topics, waitSeconds } = request;
  const { settings } = environment;
  const stored = await (request.cluster ?? ownCluster(environment)).connector(name);
  const config = await runnableConfig(environment, secrets, namedConfig(stored));
  const plugin = connectorOf(environment, config);
  const connector = plugin.kind === 'source' ? await plugin.load() : null;
  if (!connector?.openLiveSource)
    throw cliError.VERIFY_UNSUPPORTED(`${plugin.className} cannot list its rows for a comparison.`);

  // The command holds nothing that would outlive it, so a signal may simply end the process.
  const { signal } = new AbortController();
  const kafka = new ConnectorKafkaClients(environment, config, `${name}-verify`, log);
  const client = new KafkaClient(readerConfig(kafka), log);
  const context: ConnectorContext = {
    connectorName: name,
    log,
    signal,
    storedOffset: async (partition) =>
      (await stored.storedOffsets?.())?.find((one) => isDeepStrictEqual({ ...one.partition }, partition))?.offset ??
      null,
    topicConfig: (topic) => kafka.topicConfig(topic, signal),
  };
  try {
    // Unlike the reading, this does not wait for a cluster that is not there.
    await new Admin(client).clusterId(signal);
    const pipeline = await RoundTrip.create(environment, config, log, signal);
    const source = await connector.openLiveSource(config, context);
    const waitMs =
      waitSeconds === null ? 2 * settings['offset.flush.interval.ms'] + LAG_ALLOWANCE_MS : waitSeconds * 1000;
    return await verify({ source, pipeline, client, topics, waitMs, log, signal });
  } finally {
    await Promise.all([client.close(), kafka.close()]);
  }
}

export async function runVerify(args: readonly string[]): Promise<number> {
  const request = parseArguments(args);
  let worker: WorkerConfig | undefined;
  const say = (message: string): void => printError(worker?.secrets.redact(message) ?? message);
  try {
    worker = await openWorker(request.workerPath);
    const findings = await verifyConnector(request, worker, { debug() {}, info: say, warn: say, error: say });
    const { secrets } = worker;
    const topics = findings.topics.map((found) => ({
      ...found,
      notCompared: found.notCompared && secrets.redact(found.notCompared),
    }));
    process.stdout.write((request.json ? formatJson : formatText)({ ...findings, topics }));
    return EXIT_CODES[verdictOf(findings)];
  } catch (error) {
    if (error instanceof UsageError) throw error;
    // Exit code 1 must mean a difference and nothing else.
    say(`penstock: ${error instanceof ConnectError ? error.message : traceOf(error)}`);
    return EXIT_CODES.unknown;
  }
}
