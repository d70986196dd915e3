import type { SnapshotTableProgress } from '../api/index.js';
import type { ConnectorHealth, TaskHealth } from '../rest/views.js';
import { chart, count, duration } from './chart.js';
import { div, type Element, element } from './dom.js';
import type { ConnectorReading } from './readings.js';

export type Act = (name: string, method: string, path: string) => void;

const badge = (state: string): Element =>
  element('span', { class: `badge ${state.toLowerCase()}` }, state.toLowerCase());

export const conditionOf = ({ state, report }: TaskHealth): string =>
  state === 'FAILED' ? 'failed' : (report?.activity?.state ?? state.toLowerCase());

const recordCount = (records: number): string => `${count(records)} ${records === 1 ? 'record' : 'records'}`;

function progressBar({ table, state, rowsDone, estimatedRows }: SnapshotTableProgress): Element {
  const isFinished = state === 'finished';
  const value = isFinished ? 1 : Math.min(0.99, estimatedRows ? rowsDone / estimatedRows : 0);
  const total = !isFinished && estimatedRows ? ` of about ${count(estimatedRows)}` : '';
  const isUnmeasured = !isFinished && !estimatedRows && rowsDone > 0;
  const bar = element('progress', { ...(!isUnmeasured && { value }), max: 1, 'aria-label': table });
  return div('bar', element('span', {}, table), bar, element('small', {}, `${count(rowsDone)}${total} rows`));
}

function taskView(task: TaskHealth): Element {
  const { report, trace } = task;
  const records = report?.recordsPolled ?? report?.recordsWritten;
  const facts = [report?.phase, records !== undefined && recordCount(records), `on\u00a0${task.worker_id}`];
  const { waitingFor, waitingSince } = report?.activity ?? {};
  const tables = report?.snapshot?.state === 'running' ? (report.snapshot.tables ?? []) : [];
  return div(
    'task',
    div(
      'row',
      `Task ${task.id}`,
      badge(conditionOf(task)),
      element('span', { class: 'soft' }, facts.filter(Boolean).join(' · ')),
    ),
    trace && element('pre', { class: 'error' }, trace),
    waitingSince &&
      element(
        'pre',
        { class: conditionOf(task) },
        `Has waited ${duration(Date.now() - Date.parse(waitingSince))} for ${waitingFor}`,
      ),
    task.report_error && element('pre', {}, task.report_error),
    ...tables.map(progressBar),
  );
}

function charts({ health, rates, lags }: ConnectorReading): Element {
  const isSnapshot = health.tasks.some(({ report }) => report?.phase === 'snapshot');
  const whyNoLag = isSnapshot ? 'after the snapshot' : undefined;
  return div(
    'charts',
    chart('Records a second', rates, count),
    chart('Lag', lags, health.type === 'sink' ? recordCount : duration, whyNoLag),
  );
}

/** The worst that can be said of the connector and its tasks. */
function overallCondition({ connector, tasks }: ConnectorHealth): string {
  const conditions = connector.state === 'RUNNING' ? tasks.map(conditionOf) : [];
  return ['failed', 'stalled'].find((one) => conditions.includes(one)) ?? connector.state.toLowerCase();
}

export function connectorCard(reading: ConnectorReading, act: Act): Element {
  const { health, className } = reading;
  const { name, type, connector, tasks } = health;
  // The label names the connector, so `update` never keeps a button for another.
  const button = (label: string, method: string, path: string): Element =>
    element('button', { 'aria-label': `${label} ${name}`, click: () => act(name, method, path) }, label);
  const isHeld = connector.state === 'PAUSED' || connector.state === 'STOPPED';
  const condition = overallCondition(health);
  return element(
    'article',
    { class: 'card', 'data-condition': condition },
    div(
      'row',
      element('h3', {}, name),
      badge(condition),
      element('span', { class: 'soft kind', title: className }, `${type} · ${className.replace(/.*\./, '')}`),
      div(
        'buttons push',
        isHeld ? button('Resume', 'PUT', '/resume') : button('Pause', 'PUT', '/pause'),
        button('Restart', 'POST', '/restart?includeTasks=true'),
      ),
    ),
    div(
      'split',
      element(
        'div',
        {},
        connector.trace && element('pre', { class: 'error' }, connector.trace),
        ...tasks.map(taskView),
      ),
      charts(reading),
    ),
  );
}
