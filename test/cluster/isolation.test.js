import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { newCluster, scratchFiles } from '../support/workers.js';
import { awaitOutput, awaitProgress, counter, withCounter } from './support.js';

const CASES = [
  ['spins', 'spin', /did not answer for 4000 ms/, { 'penstock.thread.stall.timeout.ms': 4000 }],
  ['runs out of heap', 'hoard', /ran out of its 64 MB of heap/, { 'penstock.thread.heap.mb': 64 }],
  ['throws from its poll', 'throw', /thrown by the poll/],
  ['throws from a callback', 'stray', /uncaught error: Error: thrown by a callback/],
];

describe('a task fails alone, and the worker stays in its group,', { concurrency: 2 }, () => {
  for (const [what, vice, trace, settings] of CASES) {
    test(`when it ${what}`, async (t) => {
      const file = scratchFiles(t);
      const cluster = newCluster(t, { 'penstock.task.threads': 1, 'session.timeout.ms': 6000, ...settings });
      const worker = await cluster.startWorker({}, withCounter);
      const [innocent, guilty] = [counter(), counter({ vice, 'vice.trigger': file('trigger') })];
      await worker.create('innocent', innocent);
      await worker.create('guilty', guilty);
      await Promise.all([awaitProgress(innocent), awaitProgress(guilty)]);

      file('trigger', '');
      await worker.expect(200, 'GET', '/health');
      const { tasks } = await worker.awaitStates('guilty', 'RUNNING', 'FAILED');
      assert.match(tasks[0].trace, trace);
      await worker.awaitStates('innocent', 'RUNNING', 'RUNNING');
      const [sent] = await awaitProgress(innocent);
      assert.equal(new Set(sent).size, Math.max(...sent));
      assert.doesNotMatch(worker.output(), /It stops its tasks/);
    });
  }
});

test('a worker with no task loads the code of those that it may inherit', async (t) => {
  const cluster = newCluster(t);
  const owner = await cluster.startWorker({}, withCounter);
  await owner.create('lonely', counter());
  await owner.awaitStates('lonely', 'RUNNING', 'RUNNING');
  const heir = await cluster.startWorker({}, withCounter);
  await awaitOutput(heir, /The counter is loaded/);
  assert.doesNotMatch(heir.output(), /Starting the task/);
});
