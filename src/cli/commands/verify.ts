import { isIPv6 } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { type Config, ConnectError, type ConnectorContext, type Logger } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import type { Secrets } from '../../config/plugins/placeholders.js';
import { listenersOf } from '../../config/settings/listeners.js';
import { workerSettings } from '../../config/settings/worker-settings.js';
import { httpsOf } from '../../rest/security/config.js';
import { peerTls } from '../../rest/security/https.js';
import type { OperationServices } from '../../runtime/calls/operations.js';
import { ConnectorKafkaClients } from '../../runtime/task/kafka-clients.js';
import { connectorPath } from '../../support/connector-path.js';
import { traceOf } from '../../support/trace.js';
import { namedConfig } from '../../tools/check/connector.js';
import { verify } from '../../tools/verification/verification.js';
import type {
  Differences,
  SnapshotOrderFindings,
  TopicFindings,
  VerifyReport,
  VerifyRequest,
} from '../../tools/verify/report.js';
import { installPlugins } from '../../worker/catalog.js';
import { resolveWorkerConfig } from '../../worker/worker-config.js';
import { ClusterClient } from '../client/cluster.js';
import { credentialsFrom } from '../client/credentials.js';
import { DEFAULT_URL, WorkerApi } from '../client/worker-api.js';
import { readWorkerFile } from '../files/config-files.js';
import { configFromEnvironment } from '../files/container-variables.js';
import { isUrl, parseCommandLine, UsageError } from '../terminal/command-line.js';
import { count, printable, printError } from '../terminal/output.js';
import { ProgressLine } from '../terminal/progress-line.js';
import { runOnWorker } from './follow.js';

const EXIT_CODES = { same: 0, repaired: 0, different: 1, unknown: 3 } as const;

function exampleLines(label: string, { count: total, examples }: Differences): string[] {
  const lines = examples.map(({ key, fields }) => `${label} ${key}${fields ? ` in ${fields.join(', ')}` : ''}`);
  return total > lines.length && lines.length > 0
    ? [...lines, `and ${count(total - lines.length)} more ${label}`]
    : lines;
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
  const { topic, tables, copyTable, notCompared, rows, missing, extra, different, undecided, repair } = found;
  const name = copyTable === undefined ? topic : `${tables.join(', ')} in ${copyTable}`;
  if (notCompared !== null) return [`${name}: not compared`, `  ${notCompared}`];
  const kinds = Object.entries({ missing, extra, different, ...(undecided.count > 0 && { undecided }) });
  const counts = kinds.map(([label, kind]) => `${count(kind.count)} ${label}`).join(', ');
  const details = [...kinds.flatMap((kind) => exampleLines(...kind)), ...found.order.map(orderLine), ...found.notes];
  if (repair) details.push(`Sent again: ${count(repair.sent)}. Still differing: ${count(repair.remaining)}.`);
  return [`${name}: ${count(rows)} ${rows === 1 ? 'row' : 'rows'}, ${counts}`, ...details.map((line) => `  ${line}`)];
}

function formatText({ topics, conclusion }: VerifyReport): string {
  return `${[...topics.flatMap(topicLines), '', conclusion].map(printable).join('\n')}\n`;
}

const OPTIONS = {
  json: { type: 'boolean' },
  copy: { type: 'string' },
  repair: { type: 'boolean' },
  topic: { type: 'string', multiple: true },
  ignore: { type: 'string', multiple: true },
  wait: { type: 'string' },
  url: { type: 'string' },
} as const;

interface VerifyArguments {
  readonly name: string;
  /** Without it, the environment has the worker's settings, or a worker does the comparing. */
  readonly workerPath: string | undefined;
  readonly url: string | undefined;
  readonly request: VerifyRequest;
  readonly json: boolean;
}

function parseArguments(args: readonly string[]): VerifyArguments {
  const { values, positionals } = parseCommandLine(args, OPTIONS);
  const [url, ...otherUrls] = [...positionals.filter(isUrl), ...(values.url === undefined ? [] : [values.url])];
  const [name, workerPath, ...others] = positionals.filter((text) => !isUrl(text));
  if (name === undefined) throw new UsageError('Name a connector.');
  if (others.length + otherUrls.length > 0) throw new UsageError('Name one connector, one file and one URL at most.');
  if (values.copy === '') throw new UsageError('--copy takes the name of a sink.');
  if (values.wait !== undefined && !/^\d{1,9}$/.test(values.wait)) {
    throw new UsageError(`--wait takes a whole number of seconds, not "${values.wait}".`);
  }
  const request = {
    copy: values.copy ?? null,
    repair: values.repair === true,
    topics: values.topic ?? [],
    ignore: values.ignore ?? [],
    waitSeconds: values.wait === undefined ? null : Number(values.wait),
  };
  return { name, workerPath, url, request, json: values.json === true };
}

interface WorkerConfig {
  readonly environment: WorkerEnvironment;
  readonly secrets: Secrets;
}

async function openWorker(raw: Config): Promise<WorkerConfig> {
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

async function verifyHere(
  { name, url, request }: VerifyArguments,
  worker: WorkerConfig,
  log: Logger,
  line: ProgressLine,
): Promise<VerifyReport> {
  const { environment, secrets } = worker;
  const cluster = url === undefined ? ownCluster(environment) : new ClusterClient(url);
  const stored = await cluster.connector(name);
  const sink = request.copy === null ? null : namedConfig(await cluster.connector(request.copy));
  const config = namedConfig(stored);
  // The command holds nothing that would outlive it, so a signal may simply end the process.
  const { signal } = new AbortController();
  const kafka = new ConnectorKafkaClients(environment, await secrets.resolve(config), `${name}-verify`, log);
  const context: ConnectorContext = {
    connectorName: name,
    log,
    signal,
    storedOffset: async (partition) =>
      (await stored.storedOffsets?.())?.find((one) => isDeepStrictEqual({ ...one.partition }, partition))?.offset ??
      null,
    topicConfig: (topic) => kafka.topicConfig(topic, signal),
  };
  const services: OperationServices = {
    onProgress: (progress) => line.show(progress),
    askTasks: (connector, asked) => cluster.askTasks(connector, asked),
  };
  const call = { environment, secrets, context, kafka: async () => kafka, ...services };
  return verify(call, config, sink, request).finally(() => kafka.close());
}

export async function runVerify(args: readonly string[]): Promise<number> {
  const parsed = parseArguments(args);
  const { name, workerPath, url, request, json } = parsed;
  const line = new ProgressLine();
  let worker: WorkerConfig | undefined;
  const say = (message: string): void => {
    line.clear();
    printError(worker?.secrets.redact(message) ?? message);
  };
  try {
    const raw = workerPath === undefined ? configFromEnvironment(process.env) : await readWorkerFile(workerPath);
    let report: VerifyReport;
    if (workerPath !== undefined || raw['bootstrap.servers'] !== undefined) {
      worker = await openWorker(raw);
      report = await verifyHere(parsed, worker, { debug() {}, info() {}, warn: say, error: say }, line);
    } else {
      const api = new WorkerApi(url ?? (process.env.PENSTOCK_URL || DEFAULT_URL), process.env);
      report = await runOnWorker(api, `/penstock${connectorPath(name, '/verification')}`, request);
    }
    line.clear();
    process.stdout.write(json ? `${JSON.stringify(report, null, 2)}\n` : formatText(report));
    return EXIT_CODES[report.verdict];
  } catch (error) {
    if (error instanceof UsageError) throw error;
    // Exit code 1 must mean a difference and nothing else.
    say(`penstock: ${error instanceof ConnectError ? error.message : traceOf(error)}`);
    return EXIT_CODES.unknown;
  }
}
