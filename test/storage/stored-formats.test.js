// fixtures/0.1 holds what that version stores, a record to a line: the key, and then a tab and the value unless it is a
// tombstone. Users' topics hold the same, so add a folder for a new format and never change this one.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { postgresConnector } from '#connectors/postgres/connector.js';
import { KafkaClient } from '#src/kafka/index.js';
import { formatConfigRecord, parseConfigRecord } from '#src/storage/config-records.js';
import { FileLog } from '#src/storage/file-log.js';
import { formatOffsetKey, formatOffsetMap, parseOffset, parseOffsetKey } from '#src/storage/offset-codec.js';
import { OffsetStore } from '#src/storage/offset-store.js';
import { formatStateKey, StateReader } from '#src/storage/state-records.js';
import { formatStatus, formatStatusKey, parseStatus, parseStatusKey } from '#src/storage/status-records.js';
import { kafkaBootstrap, silentLog, uniqueName } from '../support/servers.js';
import { createTopic, writeTopic } from '../support/topics.js';
import { newCluster, scratchFiles } from '../support/workers.js';
import { writeAborted } from './aborted.js';

const fixture = (name) => readFileSync(new URL(`fixtures/0.1/${name}`, import.meta.url));

function records(name) {
  const lines = fixture(`${name}.tsv`).toString().trimEnd().split('\n');
  return lines.map((line) => line.split('\t')).map(([key, value = null]) => [key, value]);
}

async function load(name, topic) {
  await createTopic(topic, { configs: { 'cleanup.policy': 'compact' } });
  await writeTopic(topic, records(name));
}

const shopConfig = () => JSON.parse(new Map(records('configs')).get('connector-shop')).properties;

test('a worker starts on the stored topics, past aborted records at their ends', async (t) => {
  const cluster = newCluster(t);
  await Promise.all(['configs', 'offsets', 'status'].map((name) => load(name, `${cluster.group}-${name}`)));
  await writeAborted({
    [`${cluster.group}-configs`]: [['connector-lines', null]],
    [`${cluster.group}-offsets`]: [['["lines",{"filename":"lines.txt"}]', '{"position":999}']],
  });
  const { expect, awaitStates } = await cluster.startWorker();
  const get = (path) => expect(200, 'GET', path);

  assert.deepEqual((await get('/connectors')).sort(), ['lines', 'shop']);
  await awaitStates('lines', 'PAUSED', 'PAUSED');
  await awaitStates('shop', 'STOPPED');
  assert.deepEqual(await get('/connectors/shop/config'), shopConfig());
  assert.deepEqual(await get('/connectors/shop/topics'), { shop: { topics: ['shop.public.items'] } });
  assert.deepEqual((await get('/connectors/lines/offsets')).offsets, [
    { partition: { filename: 'lines.txt' }, offset: { position: 8 } },
  ]);
  assert.equal((await get('/connectors/shop/offsets')).offsets[0].offset.lsn_commit, 1597040080);
});

test('every record is still written as the same bytes', () => {
  for (const [key, value] of records('configs')) {
    assert.deepEqual(formatConfigRecord(parseConfigRecord({ key, value })), { key, value });
  }
  for (const [key, value] of records('offsets')) {
    assert.deepEqual([formatOffsetKey(parseOffsetKey(key)), formatOffsetMap(parseOffset(value))], [key, value]);
  }
  for (const [key, value] of records('status')) {
    assert.equal(formatStatusKey(parseStatusKey(key)), key);
    if (value !== null && !key.startsWith('status-topic')) assert.equal(formatStatus(parseStatus(value)), value);
  }
  assert.equal(formatStateKey('shop', 'kept').toString(), records('state')[0][0]);
});

test('the Postgres source tells its stored snapshot offsets from its finished ones', () => {
  const stored = records('offsets').filter(([key]) => key.startsWith('["shop"'));
  const unfinished = stored.map(([key, value]) => {
    const offsets = [{ partition: parseOffsetKey(key).partition, offset: parseOffset(value) }];
    postgresConnector.checkOffsets(shopConfig(), offsets);
    return postgresConnector
      .handBackRisks(shopConfig(), offsets)
      .some((risk) => typeof risk === 'string' && risk.includes('unfinished'));
  });
  assert.deepEqual(unfinished, [true, true, false, false, false, false]);
});

test("the state topic gives a connector's own latest entries", async (t) => {
  const topic = uniqueName('state');
  await load('state', topic);
  const client = new KafkaClient({ 'bootstrap.servers': kafkaBootstrap() }, silentLog);
  t.after(() => client.close());
  assert.deepEqual(
    await new StateReader(client, topic, 'shop').read(t.signal),
    new Map([['kept', Buffer.from('second')]]),
  );

  await writeTopic(topic, [['[2,"shop","kept"]', 'third']]);
  await assert.rejects(new StateReader(client, topic, 'shop').read(t.signal), /later version of Penstock\. Upgrade/);
  assert.equal((await new StateReader(client, topic, 'shop2').read(t.signal)).size, 1);
  await writeTopic(topic, [['[2,"shop","kept"]', null]]);
  assert.equal((await new StateReader(client, topic, 'shop').read(t.signal)).size, 1);
});

test("a standalone worker's offsets file opens, and is saved again as the same bytes", async (t) => {
  const path = scratchFiles(t)('offsets', fixture('standalone.offsets'));
  const store = new OffsetStore(new FileLog(path), silentLog);
  await store.start();
  for (const connector of ['lines', 'zürich']) {
    assert.deepEqual(await store.read(connector, { filename: 'lines.txt' }), { position: 8n });
  }
  assert.deepEqual(readFileSync(path), fixture('standalone.offsets'));
});
