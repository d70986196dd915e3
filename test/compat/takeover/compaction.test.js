import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../../support/servers.js';
import { readTopic, writeTopic } from '../../support/topics.js';
import { awaitStoredPosition, configsOf, createAll, insist, newSite } from './site.js';

const STORES = ['config', 'offset', 'status'];
const EAGER_CLEANING = { 'segment.ms': 100, 'min.cleanable.dirty.ratio': 0, 'delete.retention.ms': 0 };

const settings = Object.fromEntries(
  STORES.flatMap((store) => Object.entries(EAGER_CLEANING).map(([key, value]) => [`${store}.storage.${key}`, value])),
);

/** The cleaner leaves the newest segment alone, so a tombstone that means nothing pushes the records out of it. */
async function awaitCompaction(topic) {
  const compacted = async () => {
    await writeTopic(topic, [['["filler",{}]', null]]);
    const records = (await readTopic(topic)).filter(({ key }) => !key.includes('filler'));
    const keys = records.map(({ key }) => key);
    assert.deepEqual(keys, [...new Set(keys)]);
    assert.ok(records.at(-1).offset >= keys.length, `${topic} has no gaps`);
    return keys;
  };
  return eventually(compacted, { intervalMs: 1000, timeoutMs: 120_000 });
}

test('each kind starts on logs that compaction has left with gaps, and with a commit before its connector', async (t) => {
  const site = await newSite(t, { ...settings, 'offset.storage.partitions': 1, 'status.storage.partitions': 1 });
  const { ledger, prefix, properties } = site;

  async function compactAndSwitch(from, start) {
    await createAll(from, { gone: site.source('gone') });
    await from.awaitStates('gone', 'RUNNING', 'RUNNING');
    await insist(from, 204, 'DELETE', '/connectors/gone');
    await awaitStoredPosition(site, from, 'orders');
    const configs = await configsOf(from);
    await from.stop();
    // What the JVM stores for a PUT that changes nothing: no new tasks follow it.
    const again = ['connector-orders', JSON.stringify({ properties: configs.orders })];
    await writeTopic(properties['config.storage.topic'], [again]);

    const [keys] = await Promise.all(STORES.map((store) => awaitCompaction(properties[`${store}.storage.topic`])));
    assert.ok(keys.includes('commit-gone') && keys.includes('commit-orders'), `${keys}`);
    assert.ok(keys.indexOf('commit-orders') < keys.indexOf('connector-orders'), `${keys}`);

    const to = await start();
    await to.awaitStates('orders', 'RUNNING', 'RUNNING');
    await ledger.awaitFlow(prefix('orders'));
    assert.deepEqual(await configsOf(to), configs);
    return to;
  }

  const jvm = await site.startJvm();
  await createAll(jvm, { orders: site.source('orders') });
  await ledger.awaitSnapshot(prefix('orders'));
  await ledger.startWriting();
  await compactAndSwitch(await compactAndSwitch(jvm, site.startPenstock), site.startJvm);
  await ledger.stopWriting();
  await ledger.assertDelivered(prefix('orders'));
});
