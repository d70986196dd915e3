import type { WorkerView } from '../rest/routes/report.js';
import type { TaskHealth } from '../rest/views.js';
import { call, connectorPath } from './api.js';
import { count } from './chart.js';
import { type Act, conditionOf, connectorCard } from './connector-card.js';
import { browser, div, type Element, element, errorBox, update } from './dom.js';
import { type ConnectorReading, readAll } from './readings.js';

const REFRESH_MS = 2000;

function tiles(readings: readonly ConnectorReading[]): Element {
  const conditions = readings.flatMap(({ health }) => health.tasks.map(conditionOf));
  const tile = (label: string, value: number, tone = ''): Element =>
    div('card soft', label, element('b', { class: value > 0 ? tone : '' }, count(value)));
  const tasksThatAre = (wanted: string): number => conditions.filter((condition) => condition === wanted).length;
  const rate = readings.reduce((sum, { rates }) => sum + (rates.at(-1) ?? 0), 0);
  return div(
    'tiles',
    tile('Connectors', readings.length),
    tile('Records a second', rate),
    tile('Stalled tasks', tasksThatAre('stalled'), 'stalled'),
    tile('Failed tasks', tasksThatAre('failed'), 'failed'),
  );
}

const taskBadge = (connector: string, task: TaskHealth): Element =>
  element('span', { class: `badge ${conditionOf(task)}`, title: conditionOf(task) }, `${connector}-${task.id}`);

/** A status can name a worker that has left the group, and `members` is empty until the leader has answered. */
function workerCards(readings: readonly ConnectorReading[], members: readonly WorkerView[]): Element[] {
  const jobs = readings.flatMap(({ health }) => [health.connector, ...health.tasks]);
  const ids = new Set([...members, ...jobs].map(({ worker_id: id }) => id));
  return [...ids].sort().map((id) => {
    const tasks = readings.flatMap(({ health }) =>
      health.tasks.filter((task) => task.worker_id === id).map((task) => taskBadge(health.name, task)),
    );
    const member = members.find(({ worker_id }) => worker_id === id);
    const role = member?.leader ? 'leader' : !member && members.length > 0 && 'not in the group';
    return element(
      'section',
      { class: 'card', 'aria-label': `Worker ${id}` },
      div('row', element('b', {}, id), element('span', { class: member ? 'soft' : 'stalled' }, role)),
      div('row chips', ...tasks, tasks.length === 0 && element('span', { class: 'soft' }, 'No tasks')),
    );
  });
}

const emptyState = (): Element =>
  div(
    'card empty',
    element('p', { class: 'soft' }, 'There are no connectors yet.'),
    element('a', { href: '#new' }, 'Create the first'),
  );

/** Repeats the work while the page is in view. */
async function poll(work: () => Promise<void>, signal: AbortSignal): Promise<void> {
  if (!browser.document.hidden) await work();
  if (!signal.aborted) setTimeout(() => void poll(work, signal), REFRESH_MS);
}

export function overview(signal: AbortSignal): Element {
  const [refusal, outage, content] = [element('div', {}), element('div', {}), element('div', {})];
  let readings: ConnectorReading[] | null = null;
  let members: WorkerView[] = [];
  const act: Act = (name, method, path) => {
    refusal.replaceChildren();
    call(method, connectorPath(name) + path).catch((error: unknown) => refusal.replaceChildren(errorBox(error)));
  };
  const draw = (): void => {
    if (!readings) return;
    update(content, [
      tiles(readings),
      element('h2', {}, 'Connectors'),
      element('div', {}, ...readings.map((one) => connectorCard(one, act)), readings.length === 0 && emptyState()),
      element('h2', {}, 'Workers'),
      div('workers', ...workerCards(readings, members)),
    ]);
  };
  const readConnectors = async (): Promise<void> => {
    try {
      readings = await readAll(readings ?? []);
      draw();
      outage.replaceChildren();
    } catch (error) {
      update(outage, [errorBox(error)]);
    }
    content.setAttribute('aria-busy', String([...outage.childNodes].length > 0));
  };
  // The members are read apart from the connectors, since the leader may be slow, rebalancing or a JVM worker.
  const readMembers = async (): Promise<void> => {
    members = await call<WorkerView[]>('GET', '/penstock/workers').catch(() => members);
    draw();
  };
  for (const work of [readConnectors, readMembers]) void poll(work, signal);
  return element('main', {}, div('notices', refusal, outage), content);
}
