import assert from 'node:assert/strict';
import { test } from 'node:test';
import { deadline, newClient, numbers } from '../kafka/support.js';
import { eventually } from '../support/servers.js';
import { newCluster, runPenstock } from '../support/workers.js';
import { awaitLines, fileSinks, write } from './support.js';

test('a sink with static members shows in its status what retention took, also after a restart', async (t) => {
  const client = newClient(t);
  const worker = await newCluster(t, { 'offset.flush.interval.ms': 100 }).startWorker();
  // The sink ends with its worker, and needs no deleting.
  const { name, file, config, route, at, awaitOffset } = await fileSinks(t, worker)(
    { after() {} },
    {
      'tasks.max': '2',
      'consumer.override.group.instance.id': 'here',
    },
  );
  await write(name, numbers(6));
  await worker.create(name, config, { initial_state: 'STOPPED' });
  await worker.awaitStates(name, 'STOPPED');
  await worker.expect(200, 'PATCH', `${route}/offsets`, { offsets: at(1) });
  const topics = [{ topic: name, partitions: [{ partition: 0, offset: '4' }] }];
  await client.callAny('DeleteRecords', { topics, timeout: 30_000 }, deadline());
  await worker.expect(202, 'PUT', `${route}/resume`);
  await awaitOffset(6);
  await awaitLines(file, ['4', '5']);

  for (const task of [0, 1]) await worker.expect(204, 'POST', `${route}/tasks/${task}/restart`);
  await eventually(async () => {
    const { tasks } = await worker.expect(200, 'GET', `/penstock${route}`);
    const counts = tasks.map(({ report }) => [report.recordsWritten, report.gaps.length]);
    assert.deepEqual(counts.sort(), [
      [0, 0],
      [0, 1],
    ]);
  });
  await worker.awaitStates(name, 'RUNNING', 'RUNNING', 'RUNNING');
  const { stdout } = await runPenstock(t, ['status', '--url', worker.url, name]).ended;
  assert.match(stdout, new RegExp(`Kafka deleted records of ${name}-0 before they were read: offsets 1 to 3`));
});
