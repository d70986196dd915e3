import { sleep } from '../../api/index.js';
import type { ClusterHealth } from '../../cluster/health/views.js';
import type { ConnectorHealth, InfoView, StatusView } from '../../rest/views.js';
import { connectorPath, UnreachableError } from '../client/worker-api.js';
import { cliError } from '../terminal/error-codes.js';
import { print, printError, printJson, table } from '../terminal/output.js';
import type { ClientCommand, Invocation } from './client-command.js';
import { diagnosisOf, healthLines, NEVER, problemLines, readHealth, readProblems, recordsOf } from './health.js';

const WATCH_INTERVAL_MS = 1000;
const CLEAR_SCREEN = '\x1b[H\x1b[J';
const NO_CONNECTORS = 'There are no connectors.';

interface StatusSample {
  readonly at: number;
  readonly connectors: readonly ConnectorHealth[];
  readonly cluster: ClusterHealth | null;
}

async function read({ api, operands }: Invocation, thorough = false): Promise<StatusSample> {
  const names = operands.length > 0 ? operands : (await api.json<string[]>('GET', '/connectors')).sort();
  const readOne = async (name: string): Promise<ConnectorHealth | null> => {
    const health = await readHealth(api, name);
    if (health) return health;
    const info = await api.find<InfoView>(connectorPath(name));
    if (!info && operands.length > 0) throw cliError.REQUEST_REFUSED(`There is no connector ${name}.`);
    return (
      info && {
        name,
        type: info.type,
        connector: { state: 'UNASSIGNED', worker_id: 'no worker', version: null },
        tasks: [],
      }
    );
  };
  const [found, cluster] = await Promise.all([Promise.all(names.map(readOne)), readProblems(api, operands, thorough)]);
  return { at: performance.now(), connectors: found.filter((health) => health !== null), cluster };
}

function isUnhealthy({ cluster, connectors }: StatusSample, isWhole: boolean): boolean {
  if (!cluster) return connectors.some((one) => [one.connector, ...one.tasks].some(({ state }) => state === 'FAILED'));
  return [...(isWhole ? [cluster] : []), ...cluster.connectors].some(({ problems }) => problems.length > 0);
}

function clusterLines({ cluster }: StatusSample): string[] {
  return cluster?.problems.flatMap((problem) => problemLines(problem, Date.parse(cluster.time))) ?? [];
}

/** The cluster's own problems go to standard error, so that the output stays a list of connectors. */
function printSampleJson(sample: StatusSample): void {
  const withProblems = (health: ConnectorHealth): object => {
    const { problems, lag, topics } = diagnosisOf(sample.cluster, health.name)?.summary ?? {};
    return { ...health, problems, lag, topics };
  };
  printJson(sample.connectors.map(withProblems));
  for (const { code, message } of sample.cluster?.problems ?? []) printError(`${code}: ${message}`);
}

function linesOf(now: StatusSample, before?: StatusSample): string[] {
  const records = ({ connectors }: StatusSample, name: string, task: number): number =>
    recordsOf(connectors.find((one) => one.name === name)?.tasks.find(({ id }) => id === task)?.report) ?? Number.NaN;
  const rateOf = (name: string, task: number): number | undefined => {
    const rate = before ? (1000 * (records(now, name, task) - records(before, name, task))) / (now.at - before.at) : -1;
    return rate >= 0 ? rate : undefined;
  };
  const lines = now.connectors.flatMap((health) =>
    healthLines(health, diagnosisOf(now.cluster, health.name), (task) => rateOf(health.name, task)),
  );
  return [...clusterLines(now), ...(lines.length > 0 ? lines : [NO_CONNECTORS])];
}

/** Outlasts a worker's restart, once it has had a first answer. */
async function watch(invocation: Invocation, first: StatusSample): Promise<never> {
  const draw = (lines: readonly string[]): void => {
    process.stdout.write(process.stdout.isTTY ? CLEAR_SCREEN : '\n');
    print(new Date().toISOString(), ...lines);
  };
  const show = (now: StatusSample, before?: StatusSample): void =>
    invocation.json ? printSampleJson(now) : draw(linesOf(now, before));
  show(first);
  for (let before = first; ; ) {
    await sleep(WATCH_INTERVAL_MS, NEVER);
    try {
      const now = await read(invocation);
      show(now, before);
      before = now;
    } catch (error) {
      if (!(error instanceof UnreachableError) || invocation.json) throw error;
      draw([error.message]);
    }
  }
}

export const status: ClientCommand = {
  help: `penstock status [--watch] [NAME]...

Says of each connector that it is healthy, or lists its problems, each with its code, since
when it holds, and its remedy. Shows each task's records, lag and snapshot progress too.
Exits with 1 if there is a problem.

  -w, --watch     Shows it again each second, with records a second, until Ctrl-C`,
  operands: [0, Number.POSITIVE_INFINITY],
  options: { watch: { type: 'boolean', short: 'w' } },
  async run(invocation) {
    const reading = await read(invocation, true);
    if (invocation.options.watch) return watch(invocation, reading);
    if (invocation.json) printSampleJson(reading);
    else print(...linesOf(reading));
    return isUnhealthy(reading, invocation.operands.length === 0) ? 1 : 0;
  },
};

function taskSummary(states: readonly string[]): string {
  const counted = [...new Set(states)].map((state) => `${states.filter((other) => other === state).length} ${state}`);
  return counted.join(', ') || 'none';
}

export const list: ClientCommand = {
  help: 'penstock list\n\nLists the connectors, with their states, those of their tasks, and the codes of their problems.',
  operands: [0, 0],
  async run({ api, json }) {
    const names = await api.json<string[]>('GET', '/connectors');
    const details = await api.json<Record<string, { info: InfoView; status: StatusView }>>(
      'GET',
      '/connectors?expand=info&expand=status',
    );
    const known = new Map(Object.entries(details));
    const cluster = await readProblems(api, [], true);
    const rows = names.sort().map((name) => {
      const { info, status: view } = known.get(name) ?? {};
      const summary = diagnosisOf(cluster, name)?.summary;
      const tasks = (summary ?? view)?.tasks.map(({ state }) => state) ?? [];
      return {
        name,
        type: info?.type ?? 'unknown',
        state: summary?.state ?? view?.connector.state ?? 'UNASSIGNED',
        tasks,
        class: info?.config['connector.class'] ?? '',
        problems: [...new Set(summary?.problems.map(({ code }) => code))],
      };
    });
    const cells = rows.map((row) => [
      row.name,
      row.type,
      row.state,
      taskSummary(row.tasks),
      row.class.replace(/.*\./, ''),
      row.problems.join(', '),
    ]);
    if (json) printJson(rows);
    else
      print(
        ...(rows.length > 0
          ? table([['NAME', 'TYPE', 'STATE', 'TASKS', 'CLASS', 'PROBLEMS'], ...cells])
          : [NO_CONNECTORS]),
      );
    return 0;
  },
};
