import { ConnectError } from '../../api/index.js';
import { unknownConverterDefaults } from '../../tools/check/changed-defaults.js';
import { type CheckedConnector, checkConnector } from '../../tools/check/connector.js';
import { type CheckContext, type CheckResult, finding } from '../../tools/check/findings.js';
import { checkWorkerFile } from '../../tools/check/worker.js';
import { catalog as builtIn, installPlugins } from '../../worker/catalog.js';
import { ClusterClient, isUrl } from '../client/cluster.js';
import { tlsOnlyCredentials } from '../client/credentials.js';
import { readConfigFile } from '../files/checked-files.js';
import { parseCommandLine, UsageError } from '../terminal/command-line.js';
import { type CheckReport, exitCodeOf, formatJson, formatText } from './check-report.js';

const OPTIONS = {
  json: { type: 'boolean' },
  'hand-back': { type: 'boolean' },
  jvm: { type: 'string' },
  'plugin-path': { type: 'string' },
} as const;

const NO_DATABASE = 'No database was asked, so logins, slots, tables and column types were not checked.';
const NO_WORKER =
  "The connectors were not checked against a worker's converters and client settings. Name one worker file to do that.";

interface CheckArguments {
  readonly cluster: ClusterClient | null;
  readonly paths: readonly string[];
  readonly jvm: ClusterClient | null;
  readonly pluginPath: string | undefined;
  readonly handBack: boolean;
  readonly json: boolean;
}

function parseArguments(args: readonly string[]): CheckArguments {
  const { values, positionals } = parseCommandLine(args, OPTIONS);
  const [url, ...otherUrls] = positionals.filter(isUrl);
  if (positionals.length === 0) throw new UsageError("Name a worker's URL, or config files.");
  if (otherUrls.length > 0) throw new UsageError('Name one URL. Any worker answers for its whole cluster.');
  return {
    cluster: url === undefined ? null : new ClusterClient(url),
    paths: positionals.filter((text) => !isUrl(text)),
    jvm: values.jvm === undefined ? null : new ClusterClient(values.jvm, tlsOnlyCredentials(process.env)),
    pluginPath: values['plugin-path'],
    handBack: values['hand-back'] === true || values.jvm !== undefined,
    json: values.json === true,
  };
}

async function check({ cluster, paths, jvm, pluginPath, handBack }: CheckArguments): Promise<CheckReport> {
  const results: CheckResult[] = [];
  /** What cannot be read is reported, and the rest is still checked. */
  const attempt = <T>(kind: CheckResult['kind'], name: string, source: string, read: Promise<T>): Promise<T | null> =>
    read.catch((error: unknown) => {
      if (!(error instanceof ConnectError)) throw error;
      results.push({ kind, name, source, findings: [finding('unread', error.message)] });
      return null;
    });
  const ask = async <T>(
    target: ClusterClient | null,
    read: (cluster: ClusterClient) => Promise<T>,
  ): Promise<T | null> => target && attempt('cluster', target.address, target.address, read(target));

  const found = await ask(cluster, async (it) => ({ ours: await it.isPenstock(), names: await it.connectorNames() }));
  const { catalog, warnings } = await installPlugins(pluginPath);
  const context: CheckContext = {
    catalog,
    builtIn,
    direction: handBack || found?.ours ? 'hand-back' : cluster ? 'takeover' : 'files',
    jvmPlugins: await ask(jvm, (it) => it.plugins()),
  };

  const connectors: (CheckedConnector | null)[] = [];
  const environments = [];
  for (const name of found?.names ?? []) {
    if (cluster) connectors.push(await attempt('connector', name, cluster.address, cluster.connector(name)));
  }
  for (const path of paths) {
    const file = await attempt('file', path, path, readConfigFile(path));
    if (file?.kind === 'connectors') connectors.push(...file.connectors);
    if (file?.kind !== 'worker') continue;
    const { findings, environment } = await checkWorkerFile(file, context);
    results.push({ kind: 'worker', name: path, source: path, findings });
    environments.push(environment);
  }

  const worker = environments.length === 1 ? environments[0] : undefined;
  const readable = connectors.filter((connector) => connector !== null);
  for (const connector of readable) {
    const findings = await checkConnector(connector, worker, context);
    results.push({ kind: 'connector', name: connector.name, source: connector.source, findings });
  }
  const limits =
    readable.length === 0 ? [] : [NO_DATABASE, ...(worker ? [] : [NO_WORKER, unknownConverterDefaults(context)])];
  return { direction: context.direction, results, limits: [...warnings, ...limits] };
}

export async function runCheck(args: readonly string[]): Promise<number> {
  const request = parseArguments(args);
  const report = await check(request);
  process.stdout.write(request.json ? formatJson(report) : formatText(report));
  return exitCodeOf(report);
}
