import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { describe, test } from 'node:test';
import { startKafka } from '#scripts/stack/index.js';
import { eventually } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { readTopic } from '../support/topics.js';
import { newCluster } from '../support/workers.js';
import {
  assertEachOnce,
  awaitOutput,
  awaitProgress,
  awaitSpread,
  counter,
  NO_DELAY,
  startsOf,
  withCounter,
} from './support.js';

async function twoWorkers(t, settings, followerSettings) {
  const cluster = newCluster(t, settings);
  const leader = await cluster.startWorker({}, withCounter);
  return { cluster, leader, follower: await cluster.startWorker(followerSettings, withCounter) };
}

describe('a group of workers', { concurrency: 3 }, () => {
  test('a worker that is cut off stops its tasks, and takes them up again when it is back', async (t) => {
    let proxy;
    const kafka = await startKafka({
      advertise: async (port) => {
        proxy = await startProxy(t, port);
        return proxy.port;
      },
    });
    t.after(() => kafka.stop());
    const cluster = newCluster(t, { ...NO_DELAY, 'bootstrap.servers': kafka.bootstrap, 'session.timeout.ms': 3000 });
    const worker = await cluster.startWorker({}, withCounter);
    const config = counter();
    await worker.create('cut', config);
    await awaitProgress(config, { bootstrap: kafka.directBootstrap });

    const seen = worker.output().length;
    proxy.stall();
    const since = { output: () => worker.output().slice(seen) };
    await awaitOutput(since, /has not heard from its group coordinator[\s\S]*\[cut-0\] The task has stopped/);
    await worker.expect(200, 'GET', '/');
    proxy.heal();
    await awaitOutput(since, /\[cut-0\] Starting the task/);
    const [sent] = await awaitProgress(config, { bootstrap: kafka.directBootstrap });
    assert.equal(new Set(sent).size, Math.max(...sent));
  });

  for (const protocol of ['sessioned', 'compatible']) {
    test(`${protocol}: a new worker or connector leaves other tasks running`, async (t) => {
      const cluster = newCluster(t, { ...NO_DELAY, 'connect.protocol': protocol });
      const first = await cluster.startWorker({}, withCounter);
      const config = counter({ 'tasks.max': '4' });
      await first.create('old', config);
      await awaitProgress(config, { tasks: 4 });

      const second = await cluster.startWorker({}, withCounter);
      await awaitSpread('old', [first, 2], [second, 2]);
      await second.create('new', counter({ 'tasks.max': '2' }));
      await awaitSpread('new', [first, 1], [second, 1]);
      const starts = (worker) => [0, 1, 2, 3].map((task) => startsOf(worker, `old-${task}`)).sort();
      assert.deepEqual(starts(first), [1, 1, 1, 1]);
      assert.deepEqual(starts(second), [0, 0, 1, 1]);
      assert.equal(first.output().match(/The task has stopped/g).length, 2);

      assert.equal((await first.stop()).code, 0);
      await awaitSpread('old', [second, 4]);
      assertEachOnce(await awaitProgress(config, { tasks: 4 }));
    });
  }

  test('eager: one such worker makes the whole group stop its tasks at each rebalance', async (t) => {
    const { leader, follower } = await twoWorkers(t, {}, { 'connect.protocol': 'eager' });
    const config = counter({ 'tasks.max': '2' });
    await follower.create('old', config);
    await awaitSpread('old', [leader, 1], [follower, 1]);
    const starts = () => startsOf(leader, 'old-0') + startsOf(leader, 'old-1');
    const before = starts();
    await follower.create('new', counter());
    await eventually(() => assert.ok(starts() > before));

    await follower.stop();
    await awaitSpread('old', [leader, 2]);
    assertEachOnce(await awaitProgress(config, { tasks: 2 }));
  });

  test("a departed worker's tasks wait for the rebalance delay, and new work does not", async (t) => {
    const { leader, follower } = await twoWorkers(t, { 'scheduled.rebalance.max.delay.ms': 600_000 });
    await leader.create('old', counter({ 'tasks.max': '2' }));
    await awaitSpread('old', [leader, 1], [follower, 1]);
    await follower.stop();
    await leader.create('new', counter());
    await awaitSpread('new', [leader, 1]);
    const { tasks } = await leader.status('old');
    assert.deepEqual(tasks.map(({ state }) => state).sort(), ['RUNNING', 'UNASSIGNED']);
  });

  test('they are handed out when the delay is over', async (t) => {
    const { leader, follower } = await twoWorkers(t, { 'scheduled.rebalance.max.delay.ms': 1000 });
    const config = counter({ 'tasks.max': '2' });
    await leader.create('old', config);
    await awaitSpread('old', [leader, 1], [follower, 1]);
    await follower.stop();
    await awaitSpread('old', [leader, 2]);
    assert.match(leader.output(), /Some work waits 1000 ms/);
    assertEachOnce(await awaitProgress(config, { tasks: 2 }));
  });

  test('any worker answers any request, and internal calls need the session key', async (t) => {
    const { cluster, leader, follower } = await twoWorkers(t, NO_DELAY);
    const third = await cluster.startWorker({}, withCounter);
    const config = counter({ 'tasks.max': '3' });
    await follower.expect(409, 'POST', '/connectors?forward=false', { name: 'a', config });
    // Each worker gets a connector, so two of them must send their task configs to the leader.
    for (const name of ['a', 'b', 'c']) {
      await follower.create(name, { ...config, topic: `${config.topic}_${name}` });
      await awaitSpread(name, [leader, 1], [follower, 1], [third, 1]);
    }
    const planners = await Promise.all(['a', 'b', 'c'].map((name) => leader.status(name)));
    assert.equal(new Set(planners.map(({ connector }) => connector.worker_id)).size, 3);

    const task = planners[0].tasks.find((each) => each.worker_id === third.id).id;
    const before = startsOf(third, `a-${task}`);
    await follower.expect(204, 'POST', `/connectors/a/tasks/${task}/restart`);
    await eventually(() => assert.equal(startsOf(third, `a-${task}`), before + 1));

    const stored = (await readTopic(`${cluster.group}-configs`)).findLast(({ key }) => key === 'session-key');
    const body = JSON.stringify([config]);
    const post = async (key) => {
      const signature = key && {
        'x-connect-authorization': createHmac('sha256', key).update(body).digest('base64'),
        'x-connect-request-signature-algorithm': 'HmacSHA256',
      };
      const headers = { 'content-type': 'application/json', ...signature };
      return (await fetch(`${leader.url}/connectors/a/tasks`, { method: 'POST', headers, body })).status;
    };
    assert.equal(await post(null), 400);
    assert.equal(await post('another key'), 403);
    assert.equal(await post(Buffer.from(JSON.parse(stored.value).key, 'base64')), 204);

    await third.expect(204, 'DELETE', '/connectors/b');
    await eventually(async () =>
      assert.deepEqual((await follower.expect(200, 'GET', '/connectors')).sort(), ['a', 'c']),
    );
  });
});
