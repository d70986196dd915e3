import assert from 'node:assert/strict';
import { test } from 'node:test';
import { awaitStoredPosition, configsOf, createAll, insist, newSite, offsetsOf } from './site.js';

const NAMES = ['running', 'paused', 'stopped'];

async function awaitStates(worker) {
  await worker.awaitStates('running', 'RUNNING', 'RUNNING');
  await worker.awaitStates('paused', 'PAUSED', 'PAUSED');
  await worker.awaitStates('stopped', 'STOPPED');
}

async function holdTwo(worker) {
  await insist(worker, 202, 'PUT', '/connectors/paused/pause');
  await insist(worker, 204, 'PUT', '/connectors/stopped/stop');
  await awaitStates(worker);
}

test('Penstock takes over from the JVM and hands back, under writes, with no row lost or sent twice', async (t) => {
  const site = await newSite(t);
  const { ledger, prefix } = site;
  const each = (action) => Promise.all(NAMES.map(action));
  const heldEvents = () => Promise.all(['paused', 'stopped'].map((name) => ledger.events(prefix(name))));

  async function switchOver(from, start) {
    await holdTwo(from);
    const commit = await ledger.leaveTransactionOpen();
    await awaitStoredPosition(site, from, 'running');
    const configs = await configsOf(from);
    const offsets = await offsetsOf(from, 'stopped');
    await from.stop();
    const held = await heldEvents();

    const to = await start();
    await awaitStates(to);
    await ledger.awaitFlow(prefix('running'));
    assert.deepEqual(await configsOf(to), configs);
    assert.deepEqual(await offsetsOf(to, 'stopped'), offsets);
    assert.deepEqual(await heldEvents(), held);
    await commit();
    await each((name) => insist(to, 202, 'PUT', `/connectors/${name}/resume`));
    await each((name) => ledger.awaitFlow(prefix(name)));
    return to;
  }

  const jvm = await site.startJvm();
  await createAll(jvm, Object.fromEntries(NAMES.map((name) => [name, site.source(name)])));
  await each((name) => ledger.awaitSnapshot(prefix(name)));
  await ledger.startWriting();
  await each((name) => ledger.awaitFlow(prefix(name)));

  await switchOver(await switchOver(jvm, site.startPenstock), site.startJvm);
  await ledger.stopWriting();
  await each((name) => ledger.assertDelivered(prefix(name)));
});
