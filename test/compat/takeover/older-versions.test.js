import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeTopic } from '../../support/topics.js';
import { runPenstock } from '../../support/workers.js';
import { awaitStoredPosition, configsOf, createAll, insist, newSite, offsetsOf } from './site.js';

const NAMES = ['orders', 'held'];
const TASK_CLASS = 'io.debezium.connector.postgresql.PostgresConnectorTask';

/** Puts the shapes that Connect 2.8 with Debezium 1.9 stores on top of a connector's present records. */
async function rewriteAsOld({ properties }, name, { 'topic.prefix': server, ...config }, offset) {
  const write = (store, records) =>
    writeTopic(
      properties[`${store}.storage.topic`],
      Object.entries(records).map(([key, value]) => [key, JSON.stringify(value)]),
    );
  // Old workers stored a null from a request, too.
  const old = { ...config, 'database.server.name': server, 'table.whitelist': 'public.ledger', 'tasks.max': null };
  await write('config', {
    [`connector-${name}`]: { properties: old },
    [`task-${name}-0`]: { properties: { ...old, 'task.class': TASK_CLASS } },
    [`commit-${name}`]: { tasks: 1 },
    [`target-state-${name}`]: { state: name === 'held' ? 'PAUSED' : 'STARTED' },
  });
  const status = { state: 'UNASSIGNED', trace: null, worker_id: 'old.test:8083', generation: 500 };
  await write('status', { [`status-connector-${name}`]: status, [`status-task-${name}-0`]: status });
  const { lsn, lsn_proc, lsn_commit, txId, ts_usec } = offset;
  await write('offset', {
    [JSON.stringify([name, { server }])]: lsn_proc
      ? { transaction_id: null, lsn_proc, lsn_commit, lsn, txId, ts_usec }
      : { last_snapshot_record: true, lsn, txId, ts_usec, snapshot: true },
  });
}

test("Penstock carries on from older versions' records, and hands back once check's advice is taken", async (t) => {
  const site = await newSite(t);
  const { ledger, prefix } = site;
  const each = (action) => Promise.all(NAMES.map(action));

  const jvm = await site.startJvm();
  await createAll(jvm, Object.fromEntries(NAMES.map((name) => [name, site.source(name)])));
  await each((name) => ledger.awaitSnapshot(prefix(name)));
  await insist(jvm, 204, 'PUT', '/connectors/held/stop');
  await jvm.awaitStates('held', 'STOPPED');
  await ledger.startWriting();
  const commit = await ledger.leaveTransactionOpen();
  await awaitStoredPosition(site, jvm, 'orders');
  await insist(jvm, 204, 'PUT', '/connectors/orders/stop');
  await jvm.awaitStates('orders', 'STOPPED');
  const configs = await configsOf(jvm);
  const offsets = await each(async (name) => (await offsetsOf(jvm, name))[0].offset);
  await jvm.stop();
  await each((name, index) => rewriteAsOld(site, name, configs[name], offsets[index]));

  const penstock = await site.startPenstock();
  await penstock.awaitStates('orders', 'RUNNING', 'RUNNING');
  await penstock.awaitStates('held', 'PAUSED', 'PAUSED');
  await ledger.awaitFlow(prefix('orders'));
  await commit();
  await penstock.expect(202, 'PUT', '/connectors/held/resume');
  await ledger.awaitFlow(prefix('held'));

  const check = () => runPenstock(t, ['check', penstock.url]).ended;
  const { code, stdout } = await check();
  assert.match(stdout, /Rename it to topic\.prefix.*Rename it to table\.include\.list/s);
  assert.equal(code, 1);
  await each((name) => penstock.expect(200, 'PUT', `/connectors/${name}/config`, configs[name]));
  assert.equal((await check()).code, 0);
  await penstock.stop();

  await site.startJvm();
  await each((name) => ledger.awaitFlow(prefix(name)));
  await ledger.stopWriting();
  // An old offset does not say whether its transaction was sent to the end.
  await ledger.assertDelivered(prefix('orders'), { mayRepeat: true });
  await ledger.assertDelivered(prefix('held'));
});
