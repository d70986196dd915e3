import { call, connectorPath } from './api.js';
import { count } from './chart.js';
import { type Act, conditionOf, connectorCard } from './connector-card.js';
import { browser, type Element, element, errorBox, update } from './dom.js';
import { type Reading, readAll } from './readings.js';

const REFRESH_MS = 2000;

function tiles(readings: readonly Reading[]): Element {
  const conditions = readings.flatMap(({ health }) => health.tasks.map(conditionOf));
  const tile = (label: string, value: number, tone = ''): Element =>
    element('div', { class: 'card soft' }, label, element('b', { class: value > 0 ? tone : '' }, count(value)));
  const tasksThatAre = (wanted: string): number => conditions.filter((condition) => condition === wanted).length;
  return element(
    'div',
    { class: 'tiles' },
    tile('Connectors', readings.length),
    tile(
      'Records a second',
      readings.reduce((sum, { rates }) => sum + (rates.at(-1) ?? 0), 0),
      'working',
    ),
    tile('Stalled tasks', tasksThatAre('stalled'), 'stalled'),
    tile('Failed tasks', tasksThatAre('failed'), 'failed'),
  );
}

function workerCards(readings: readonly Reading[]): Element[] {
  const workers = new Set(
    readings.flatMap(({ health }) => [health.connector, ...health.tasks].map((job) => job.worker_id)),
  );
  return [...workers].sort().map((worker) => {
    const tasks = readings.flatMap(({ health }) =>
      health.tasks
        .filter((task) => task.worker_id === worker)
        .map((task) =>
          element(
            'span',
            { class: `badge ${conditionOf(task)}`, title: conditionOf(task) },
            `${health.name}-${task.id}`,
          ),
        ),
    );
    return element('div', { class: 'card row' }, element('b', {}, worker), ...tasks);
  });
}

/** Keeps itself current while the page is in view. */
export function overview(): Element {
  const [refusal, outage, content] = [element('div', {}), element('div', {}), element('div', {})];
  let readings: Reading[] = [];
  const act: Act = (name, method, path) => {
    refusal.replaceChildren();
    call(method, connectorPath(name) + path).catch((error: unknown) => refusal.replaceChildren(errorBox(error)));
  };
  const draw = (): void =>
    update(content, [
      tiles(readings),
      element('h2', {}, readings.length > 0 ? 'Connectors' : 'There are no connectors yet.'),
      element('div', {}, ...readings.map((reading) => connectorCard(reading, act))),
      element('div', {}, readings.length > 0 && element('h2', {}, 'Workers'), ...workerCards(readings)),
    ]);
  const refresh = async (): Promise<void> => {
    try {
      if (browser.document.hidden) return;
      readings = await readAll(readings);
      draw();
      outage.replaceChildren();
    } catch (error) {
      update(outage, [errorBox(error)]);
    } finally {
      setTimeout(refresh, REFRESH_MS);
    }
  };
  void refresh();
  return element('main', {}, refusal, outage, content);
}
