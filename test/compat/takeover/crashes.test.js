import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeAborted } from '../../storage/aborted.js';
import { awaitStoredPosition, configsOf, createAll, newSite } from './site.js';

async function runningOnJvm(t, settings, overrides) {
  const site = await newSite(t, settings);
  const jvm = await site.startJvm();
  await createAll(jvm, { orders: site.source('orders', overrides) });
  await site.ledger.awaitSnapshot(site.prefix('orders'));
  await site.ledger.startWriting();
  return { site, jvm };
}

async function crashOver(site, from, start, meanwhile = async () => {}) {
  const commit = await site.ledger.leaveTransactionOpen();
  await awaitStoredPosition(site, from, 'orders');
  await site.ledger.awaitFlow(site.prefix('orders'));
  await from.kill();
  await meanwhile();
  const to = await start();
  await site.ledger.awaitFlow(site.prefix('orders'));
  await commit();
  await site.ledger.awaitFlow(site.prefix('orders'));
  return to;
}

test('each kind carries on from where the other was killed, and loses no row', async (t) => {
  const { site, jvm } = await runningOnJvm(t, { 'offset.flush.interval.ms': 3000 });
  await crashOver(site, await crashOver(site, jvm, site.startPenstock), site.startJvm);
  await site.ledger.stopWriting();
  await site.ledger.assertDelivered(site.prefix('orders'), { mayRepeat: true });
});

test('under exactly-once neither kind heeds an aborted transaction, and no row is sent twice', async (t) => {
  // With this boundary a killed worker nearly always leaves a transaction of its own open as well.
  const boundary = { 'transaction.boundary': 'interval', 'transaction.boundary.interval.ms': '1000' };
  const { site, jvm } = await runningOnJvm(t, { 'exactly.once.source.support': 'enabled' }, boundary);
  const configs = await configsOf(jvm);
  const farAhead = { lsn: 2 ** 40, lsn_proc: 2 ** 40, lsn_commit: 2 ** 40, messageType: 'COMMIT' };
  const leaveAborted = () =>
    writeAborted({
      [site.properties['config.storage.topic']]: [
        ['connector-orders', null],
        ['connector-ghost', JSON.stringify({ properties: { ...site.source('ghost'), name: 'ghost' } })],
      ],
      [site.properties['offset.storage.topic']]: [
        [JSON.stringify(['orders', { server: site.prefix('orders') }]), JSON.stringify(farAhead)],
      ],
    });

  const penstock = await crashOver(site, jvm, site.startPenstock, leaveAborted);
  assert.deepEqual(await configsOf(penstock), configs);
  const jvmAgain = await crashOver(site, penstock, site.startJvm, leaveAborted);
  assert.deepEqual(await configsOf(jvmAgain), configs);
  await site.ledger.stopWriting();
  await site.ledger.assertDelivered(site.prefix('orders'));
});
