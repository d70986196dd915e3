import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startJvmWorker, startPenstock } from '#scripts/stack/index.js';
import {
  awaitOutput,
  awaitProgress,
  counter,
  EXACTLY_ONCE,
  NO_DELAY,
  upTo,
  withCounter,
} from '../../cluster/support.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import { newCluster, postgresSource } from '../../support/workers.js';

const START = { Penstock: startPenstock, JVM: startJvmWorker };
const NAMES = ['a', 'b'];
const ROWS_PER_STEP = 20;
const ORDER_KEY = 'snapshot.scan.order.columns';

/** Two connectors on one table, so that each of two workers has a connector and a task. */
async function twoConnectors(t) {
  const database = await createDatabase(t);
  await database.query(`CREATE TABLE numbers (n int PRIMARY KEY); CREATE PUBLICATION dbz_publication FOR ALL TABLES`);
  let written = 0;
  const write = async () => {
    await database.query(`INSERT INTO numbers SELECT generate_series(${written + 1}, ${written + ROWS_PER_STEP})`);
    written += ROWS_PER_STEP;
  };
  await write();
  const prefix = (name) => `${database.name}_${name}`;
  return {
    config: (name) => postgresSource(database, { 'topic.prefix': prefix(name), 'slot.name': prefix(name) }),
    write,
    async expectEachRowOnce() {
      for (const name of NAMES) {
        const records = await awaitRecords(`${prefix(name)}.public.numbers`, written);
        assert.deepEqual(
          records.map(({ key }) => JSON.parse(key).n),
          upTo(written),
        );
      }
    },
  };
}

/** Waits until the connectors, and their tasks, run on exactly these workers. */
function awaitOwners(workers) {
  const expected = NAMES.map((_, index) => `${workers[index % workers.length].id} RUNNING`).sort();
  return eventually(
    async () => {
      const statuses = await Promise.all(NAMES.map((name) => workers[0].status(name)));
      for (const jobs of [statuses.map(({ connector }) => connector), statuses.flatMap(({ tasks }) => tasks)]) {
        assert.deepEqual(jobs.map((job) => `${job.worker_id} ${job.state}`).sort(), expected, JSON.stringify(jobs));
      }
    },
    { intervalMs: 300, timeoutMs: 120_000 },
  );
}

const CASES = [
  ['Penstock', 'JVM', 'exactly-once', EXACTLY_ONCE],
  ['JVM', 'Penstock', 'exactly-once', EXACTLY_ONCE],
  ['Penstock', 'JVM', 'eager', { 'connect.protocol': 'eager' }],
  ['JVM', 'Penstock', 'compatible', { 'connect.protocol': 'compatible' }],
];

for (const [leading, following, label, settings] of CASES) {
  test(`${leading} leads ${following}, ${label}: connectors move both ways with their offsets`, async (t) => {
    const cluster = newCluster(t, { ...NO_DELAY, 'session.timeout.ms': 30_000, ...settings });
    const rows = await twoConnectors(t);
    const step = async (...workers) => {
      await awaitOwners(workers);
      await rows.write();
      await rows.expectEachRowOnce();
    };
    const leader = await cluster.startWorker({}, START[leading]);
    for (const name of NAMES) await leader.create(name, rows.config(name));
    await rows.expectEachRowOnce();
    await step(leader);

    const follower = await cluster.startWorker({}, START[following]);
    const penstock = leading === 'Penstock' ? leader : follower;
    await step(leader, follower);
    assert.doesNotMatch(penstock.output(), leading === 'Penstock' ? /: following/ : /: leading/);
    assert.doesNotMatch(penstock.output(), /has JVM workers/);

    // The follower forwards the change, and then sends the leader task configs and a request to fence.
    for (const name of NAMES) {
      const config = { ...rows.config(name), [ORDER_KEY]: 'n' };
      await eventually(() => follower.expect(200, 'PUT', `/connectors/${name}/config`, config));
      await eventually(async () => {
        const [task] = await leader.expect(200, 'GET', `/connectors/${name}/tasks`);
        assert.ok(ORDER_KEY in task.config);
      });
    }
    await step(leader, follower);
    await awaitOutput(penstock, new RegExp(`\\[a\\] The group has JVM workers.* Debezium ignores ${ORDER_KEY}`));

    // What a leader gave away comes back to it, or a follower takes over the lead with the rest of the work.
    const [leaving, staying] = label === 'exactly-once' ? [leader, follower] : [follower, leader];
    await leaving.stop();
    await rows.write();
    await step(staying);
  });
}

test('a plugin that a JVM member lacks is warned of, and one that it has is not', async (t) => {
  const cluster = newCluster(t, { ...NO_DELAY, 'session.timeout.ms': 30_000 });
  const penstock = await cluster.startWorker({}, withCounter);
  const config = counter();
  await penstock.create('counts', config);
  await awaitProgress(config);
  assert.doesNotMatch(penstock.output(), /has JVM workers/);

  const jvm = await cluster.startWorker({}, startJvmWorker);
  await awaitOutput(penstock, /\[counts\] The group has JVM workers/);
  const warnings = [...penstock.output().matchAll(/It will fail on (\S+), which lacks (\S+)\. Add that/g)];
  assert.deepEqual(
    warnings.map(([, url, className]) => [new URL(url).host, className]),
    [[jvm.id, 'test.Counter']],
  );
});
