import { ConnectError } from '../../api/index.js';
import { unknownConverterDefaults } from '../../tools/check/changed-defaults.js';
import { type CheckedConnector, checkConnector } from '../../tools/check/connector.js';
import { type CheckContext, type CheckResult, type Finding, finding } from '../../tools/check/findings.js';
import { checkWorkerFile } from '../../tools/check/worker.js';
import { catalog as builtIn, installPlugins } from '../../worker/catalog.js';
import { ClusterClient } from '../client/cluster.js';
import { tlsOnlyCredentials } from '../client/credentials.js';
import { readConfigFile } from '../files/checked-files.js';
import { isUrl, parseCommandLine, UsageError } from '../terminal/command-line.js';
import { printable } from '../terminal/output.js';

/** From the worst down. A note or a changed default leaves a result `ok`. */
const VERDICTS = [
  { level: 'unread', verdict: 'unread', label: 'not checked', exitCode: 3 },
  { level: 'problem', verdict: 'blocked', label: 'cannot run', exitCode: 1 },
  { level: 'risk', verdict: 'differs', label: 'would change', exitCode: 1 },
] as const;
const OK = { verdict: 'ok', label: 'ok', exitCode: 0 } as const;
const LABEL_WIDTH = 14;

const HEADINGS = {
  takeover: 'Moving to Penstock',
  'hand-back': 'Moving to the JVM',
  files: 'Running on Penstock',
} as const;

interface CheckReport {
  readonly direction: CheckContext['direction'];
  readonly results: readonly CheckResult[];
  /** What the check could not see. */
  readonly limits: readonly string[];
}

function verdictOf(findings: readonly Finding[]): (typeof VERDICTS)[number] | typeof OK {
  return VERDICTS.find(({ level }) => findings.some((finding) => finding.level === level)) ?? OK;
}

function exitCodeOf({ results }: CheckReport): number {
  return verdictOf(results.flatMap(({ findings }) => findings)).exitCode;
}

function formatJson(report: CheckReport): string {
  const results = report.results.map((result) => ({ verdict: verdictOf(result.findings).verdict, ...result }));
  const text = JSON.stringify({ ok: exitCodeOf(report) === 0, ...report, results }, null, 2);
  // JSON.stringify leaves some controls as they are, and their escapes mean the same.
  return `${text.split('\n').map(printable).join('\n')}\n`;
}

/** Changed defaults come last, and end with lines that can be pasted into the config. */
function defaultLines(findings: readonly Finding[]): string[] {
  const defaults = findings.filter(({ level }) => level === 'default');
  const settings = defaults.flatMap(({ key, value }) => (typeof value === 'string' ? [`  ${key}=${value}`] : []));
  return [
    ...defaults.map(({ key, message }) => `- default${key === null ? '' : ` of ${key}`}: ${message}`),
    ...(settings.length > 0 ? ['To keep what it does now, set before the move:', ...settings] : []),
  ];
}

function resultLines({ kind, name, source, findings }: CheckResult): string[] {
  const title = `${kind} ${name}${name === source || /^https?:/.test(source) ? '' : ` (${source})`}`;
  const details = [
    ...findings.filter(({ level }) => level !== 'default').map(({ level, message }) => `- ${level}: ${message}`),
    ...defaultLines(findings),
  ];
  return [
    verdictOf(findings).label.padEnd(LABEL_WIDTH) + title,
    ...details.map((line) => ' '.repeat(LABEL_WIDTH) + line),
  ];
}

function formatText({ direction, results, limits }: CheckReport): string {
  const counts = [OK, ...VERDICTS].flatMap(({ label }) => {
    const count = results.filter(({ findings }) => verdictOf(findings).label === label).length;
    return count > 0 ? [`${count} ${label}`] : [];
  });
  const summary = `${HEADINGS[direction]}: ${counts.join(', ') || 'there are no connectors'}.`;
  const changed = results.filter(({ findings }) => findings.some(({ level }) => level === 'default')).length;
  const defaults = changed > 0 ? [`Defaults differ for ${changed} of them, which fails no check.`] : [];
  const lines = [...results.flatMap(resultLines), ...(results.length > 0 ? [''] : []), summary, ...defaults, ...limits];
  return `${lines.map(printable).join('\n')}\n`;
}

const OPTIONS = {
  json: { type: 'boolean' },
  'hand-back': { type: 'boolean' },
  jvm: { type: 'string' },
  'plugin-path': { type: 'string' },
} as const;

const NO_DATABASE = 'No database was asked, so logins, slots, tables and column types were not checked.';
const NO_PLUGIN_PATH =
  'Only the built-in plugins were looked for. Name the folders of the others with --plugin-path, which runs their code.';
const NO_WORKER =
  "The connectors were not checked against a worker's converters and client settings. Name one worker file to do that.";

async function check({
  values,
  positionals,
}: ReturnType<typeof parseCommandLine<typeof OPTIONS>>): Promise<CheckReport> {
  const [url, ...otherUrls] = positionals.filter(isUrl);
  if (positionals.length === 0) throw new UsageError("Name a worker's URL, or config files.");
  if (otherUrls.length > 0) throw new UsageError('Name one URL. Any worker answers for its whole cluster.');
  const cluster = url === undefined ? null : new ClusterClient(url);
  const jvm = values.jvm === undefined ? null : new ClusterClient(values.jvm, tlsOnlyCredentials(process.env));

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
  const { catalog, warnings } = await installPlugins({ 'plugin.path': values['plugin-path'] ?? '' });
  const context: CheckContext = {
    catalog,
    builtIn,
    direction: values['hand-back'] || jvm || found?.ours ? 'hand-back' : cluster ? 'takeover' : 'files',
    jvmPlugins: await ask(jvm, (it) => it.plugins()),
  };

  const connectors: (CheckedConnector | null)[] = [];
  const environments = [];
  for (const name of found?.names ?? []) {
    if (cluster) connectors.push(await attempt('connector', name, cluster.address, cluster.connector(name)));
  }
  for (const path of positionals.filter((text) => !isUrl(text))) {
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
  const lacksPlugin = results.some(({ findings }) =>
    findings.some(({ level, message }) => level === 'problem' && message.includes('plugin.path')),
  );
  if (lacksPlugin && values['plugin-path'] === undefined) warnings.push(NO_PLUGIN_PATH);
  return { direction: context.direction, results, limits: [...warnings, ...limits] };
}

export async function runCheck(args: readonly string[]): Promise<number> {
  const request = parseCommandLine(args, OPTIONS);
  const report = await check(request);
  process.stdout.write(request.values.json ? formatJson(report) : formatText(report));
  return exitCodeOf(report);
}
