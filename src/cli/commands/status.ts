import { sleep } from '../../api/index.js';
import type { ConnectorHealth, InfoView, StatusView } from '../../rest/views.js';
import { connectorPath, UnreachableError } from '../client/worker-api.js';
import { cliError } from '../terminal/error-codes.js';
import { print, printJson, table } from '../terminal/output.js';
import type { ClientCommand, Invocation } from './client-command.js';
import { healthLines, isUnhealthy, NEVER, readHealth, recordsOf } from './health.js';

const WATCH_INTERVAL_MS = 1000;
const CLEAR_SCREEN = '\x1b[H\x1b[J';
const NO_CONNECTORS = 'There are no connectors.';

interface StatusSample {
  readonly at: number;
  readonly connectors: readonly ConnectorHealth[];
}

async function read({ api, operands }: Invocation): Promise<StatusSample> {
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
  const connectors = (await Promise.all(names.map(readOne))).filter((health) => health !== null);
  return { at: performance.now(), connectors };
}

function linesOf(now: StatusSample, before?: StatusSample): string[] {
  const records = ({ connectors }: StatusSample, name: string, task: number): number =>
    recordsOf(connectors.find((one) => one.name === name)?.tasks.find(({ id }) => id === task)?.report) ?? Number.NaN;
  const rateOf = (name: string, task: number): number | undefined => {
    const rate = before ? (1000 * (records(now, name, task) - records(before, name, task))) / (now.at - before.at) : -1;
    return rate >= 0 ? rate : undefined;
  };
  const lines = now.connectors.flatMap((health) => healthLines(health, (task) => rateOf(health.name, task)));
  return lines.length > 0 ? lines : [NO_CONNECTORS];
}

/** Outlasts a worker's restart, once it has had a first answer. */
async function watch(invocation: Invocation, first: StatusSample): Promise<never> {
  const draw = (lines: readonly string[]): void => {
    process.stdout.write(process.stdout.isTTY ? CLEAR_SCREEN : '\n');
    print(new Date().toISOString(), ...lines);
  };
  const show = (now: StatusSample, before?: StatusSample): void =>
    invocation.json ? printJson(now.connectors) : draw(linesOf(now, before));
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

Shows what each task is doing: its lag, its snapshot's progress, what it waits for, or why
it failed, and any misspelled key in a stored config. Exits with 1 if a task is failed or
stalled.

  -w, --watch     Shows it again each second, with records a second, until Ctrl-C`,
  operands: [0, Number.POSITIVE_INFINITY],
  options: { watch: { type: 'boolean', short: 'w' } },
  async run(invocation) {
    const reading = await read(invocation);
    if (invocation.options.watch) return watch(invocation, reading);
    if (invocation.json) printJson(reading.connectors);
    else print(...linesOf(reading));
    return reading.connectors.some(isUnhealthy) ? 1 : 0;
  },
};

function taskSummary(states: readonly string[]): string {
  const counted = [...new Set(states)].map((state) => `${states.filter((other) => other === state).length} ${state}`);
  return counted.join(', ') || 'none';
}

export const list: ClientCommand = {
  help: 'penstock list\n\nLists the connectors, with their states and those of their tasks.',
  operands: [0, 0],
  async run({ api, json }) {
    const names = await api.json<string[]>('GET', '/connectors');
    const details = await api.json<Record<string, { info: InfoView; status: StatusView }>>(
      'GET',
      '/connectors?expand=info&expand=status',
    );
    const known = new Map(Object.entries(details));
    const rows = names.sort().map((name) => {
      const { info, status: view } = known.get(name) ?? {};
      const tasks = view?.tasks.map(({ state }) => state) ?? [];
      return {
        name,
        type: info?.type ?? 'unknown',
        state: view?.connector.state ?? 'UNASSIGNED',
        tasks,
        class: info?.config['connector.class'] ?? '',
      };
    });
    const cells = rows.map((row) => [
      row.name,
      row.type,
      row.state,
      taskSummary(row.tasks),
      row.class.replace(/.*\./, ''),
    ]);
    if (json) printJson(rows);
    else print(...(rows.length > 0 ? table([['NAME', 'TYPE', 'STATE', 'TASKS', 'CLASS'], ...cells]) : [NO_CONNECTORS]));
    return 0;
  },
};
