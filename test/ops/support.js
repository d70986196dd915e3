import assert from 'node:assert/strict';
import { eventually } from '../support/servers.js';

export const QUICK_HEALING = {
  'penstock.restart.delay.ms': 100,
  'penstock.restart.delay.max.ms': 400,
  'penstock.task.stalled.after.ms': 300,
  'offset.flush.interval.ms': 100,
  'offset.flush.timeout.ms': 500,
};

/** Scrapes a worker. The result gives the value of the series with that name and at least those labels. */
export async function scrape(worker) {
  const { status, text } = await worker.call('GET', '/metrics');
  assert.equal(status, 200, text);
  return (name, labels = {}) => {
    const pairs = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(String(value))}`);
    const lines = text
      .split('\n')
      .filter((line) => line.split(/[{ ]/)[0] === name && pairs.every((pair) => line.includes(pair)));
    assert.ok(lines.length <= 1, lines.join('\n'));
    return lines[0] && Number(lines[0].split(' ').at(-1));
  };
}

/** Waits for the first task's activity, and returns the task. */
export function awaitActivity(worker, name, state, waitingFor) {
  return eventually(async () => {
    const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${encodeURIComponent(name)}`);
    assert.equal(tasks[0]?.report?.activity.state, state, JSON.stringify(tasks));
    if (waitingFor) assert.match(tasks[0].report.activity.waitingFor, waitingFor);
    return tasks[0];
  });
}
