import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { fileSource, newCluster, scratchFiles } from '../support/workers.js';

test('two workers', async (t) => {
  const cluster = newCluster(t);
  const leader = await cluster.startWorker();
  const follower = await cluster.startWorker();
  const workers = [leader, follower];
  const file = scratchFiles(t)('lines.txt', 'one\n');

  await t.test('a follower passes changes to the leader, and then shows them at once', async () => {
    const name = 'a/b %2F?é';
    const path = `/connectors/${encodeURIComponent(name)}`;
    const config = fileSource(file);
    const { status, headers } = await follower.call('POST', '/connectors', { name, config });
    assert.deepEqual([status, headers.location], [201, follower.url + path]);
    assert.deepEqual(await follower.expect(200, 'GET', `${path}/config`), { ...config, name });
    await follower.expect(200, 'PATCH', `${path}/config`, '{"exact":9007199254740993}');
    assert.equal((await follower.expect(200, 'GET', `${path}/config`)).exact, '9007199254740993');
    await awaitRecords(config.topic, 1);

    const conflict = await follower.expect(409, 'POST', '/connectors', { name, config });
    assert.deepEqual(conflict, { error_code: 409, message: `Connector ${name} already exists` });
    await follower.expect(400, 'DELETE', `${path}/offsets`);
    await follower.expect(204, 'PUT', `${path}/stop`);
    const offsets = { offsets: [{ partition: { filename: file }, offset: { position: 2 } }] };
    await follower.expect(200, 'PATCH', `${path}/offsets`, offsets);
    assert.deepEqual(await follower.expect(200, 'GET', `${path}/offsets`), offsets);
    await follower.expect(204, 'DELETE', path);
    await follower.expect(404, 'GET', path);
  });

  await t.test('forward=false is refused by a follower, in words that clients retry on', async () => {
    const { message } = await follower.expect(409, 'DELETE', '/connectors/any?forward=false');
    assert.match(message, /^Request cannot be completed because a rebalance is expected/);
    await leader.expect(404, 'DELETE', '/connectors/any?forward=false');
  });

  await t.test('only the leader validates a config', async () => {
    const invalid = { 'connector.class': 'NoSuchConnector' };
    await follower.expect(409, 'PUT', '/connectors/any/config?forward=false', invalid);
    await follower.expect(400, 'PUT', '/connectors/any/config', invalid);
  });

  await t.test("a restart and a report reach a task's owner from the other worker", async () => {
    const names = ['first', 'second'];
    for (const name of names) await leader.create(name, fileSource(file));
    const owners = await eventually(async () => {
      const statuses = await Promise.all(names.map((name) => leader.awaitStates(name, 'RUNNING', 'RUNNING')));
      const ids = statuses.map(({ tasks }) => tasks[0].worker_id);
      assert.notEqual(ids[0], ids[1]);
      return ids;
    });
    for (const [index, name] of names.entries()) {
      const owner = workers.find(({ id }) => id === owners[index]);
      const other = workers.find((worker) => worker !== owner);
      const starts = () => owner.output().split(`[${name}-0] Starting the task`).length;
      const before = starts();
      await other.expect(409, 'POST', `/connectors/${name}/tasks/0/restart?forward=false`);
      await other.expect(204, 'POST', `/connectors/${name}/tasks/0/restart`);
      await eventually(() => assert.ok(starts() > before));
      await other.expect(404, 'GET', `/penstock/connectors/${name}/tasks/0`);
      await eventually(async () => {
        const { tasks } = await other.expect(200, 'GET', `/penstock/connectors/${name}`);
        assert.deepEqual(tasks[0].report, await owner.expect(200, 'GET', `/penstock/connectors/${name}/tasks/0`));
      });
    }
  });

  await t.test('a log level holds on one worker, or with scope=cluster on all', async () => {
    const levelOn = async (worker) => (await worker.expect(200, 'GET', '/admin/loggers/penstock.cluster')).level;
    const affected = await follower.expect(200, 'PUT', '/admin/loggers/penstock', { level: 'warn' });
    assert.ok(affected.includes('penstock.cluster') && !affected.includes('root'), `${affected}`);
    assert.deepEqual(await Promise.all(workers.map(levelOn)), ['INFO', 'WARN']);
    await follower.expect(204, 'PUT', '/admin/loggers/root?scope=cluster', { level: 'ERROR' });
    await eventually(async () => assert.deepEqual(await Promise.all(workers.map(levelOn)), ['ERROR', 'ERROR']));
  });
});
