import assert from 'node:assert/strict';
import { preloading, startPenstock } from '#scripts/stack/index.js';
import { eventually, uniqueName } from '../support/servers.js';
import { readTopic } from '../support/topics.js';
import { STRING_CONVERTER } from '../support/workers.js';

export const NO_DELAY = { 'scheduled.rebalance.max.delay.ms': 0 };
export const EXACTLY_ONCE = { 'exactly.once.source.support': 'enabled' };

/** For `startWorker`: a worker that also has the connector of `counter-plugin.js`. */
export const withCounter = (properties) =>
  startPenstock(properties, { runtimeFlags: preloading(new URL('counter-plugin.js', import.meta.url)) });

export const counter = (overrides) => ({
  'connector.class': 'test.Counter',
  topic: uniqueName('counts'),
  'key.converter': STRING_CONVERTER,
  'value.converter': STRING_CONVERTER,
  ...overrides,
});

export const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

/** What each task of a counter has sent, by task number. */
export async function counts({ topic }, bootstrap) {
  const byTask = [];
  for (const { key, value } of await readTopic(topic, bootstrap)) {
    byTask[key] ??= [];
    byTask[key].push(Number(value));
  }
  return byTask;
}

/** Waits until each of the first `tasks` tasks has sent something new, and returns all that was sent. */
export async function awaitProgress(config, { tasks = 1, bootstrap } = {}) {
  const before = await counts(config, bootstrap);
  const highest = (sent = []) => Math.max(0, ...sent);
  return eventually(
    async () => {
      const now = await counts(config, bootstrap);
      for (let task = 0; task < tasks; task++) {
        assert.ok(highest(now[task]) > highest(before[task]), `task ${task} is stuck`);
      }
      return now;
    },
    { intervalMs: 150 },
  );
}

export function assertEachOnce(byTask) {
  assert.notEqual(byTask.length, 0);
  for (const sent of byTask) assert.deepEqual(sent, upTo(sent.length));
}

/** Waits until all tasks of the connector run, spread as in `[worker, count]` pairs. Returns each task's worker id. */
export function awaitSpread(name, ...spread) {
  return eventually(async () => {
    const { tasks } = await spread[0][0].status(name);
    const found = tasks.map((task) => `${task.worker_id} ${task.state}`).sort();
    assert.deepEqual(found, spread.flatMap(([{ id }, count]) => Array(count).fill(`${id} RUNNING`)).sort());
    return tasks.map((task) => task.worker_id);
  });
}

export const awaitOutput = (worker, pattern) => eventually(() => assert.match(worker.output(), pattern));

/** How often the worker has started that task, such as `name-0`. */
export const startsOf = (worker, task) => worker.output().split(`[${task}] Starting the task`).length - 1;
