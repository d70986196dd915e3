import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { PlainStruct, schemas } from 'penstock/api';
import { workerSettings } from '#src/config/settings/worker-settings.js';
import { ChangeReader } from '#src/tools/verify/change-reader.js';
import { ComparedTopic } from '#src/tools/verify/compared-topic.js';
import { KeyedCells, KeyLog } from '#src/tools/verify/key-log.js';
import { PolledRows } from '#src/tools/verify/polled-rows.js';
import { RoundTrip } from '#src/tools/verify/round-trip.js';
import { TopicReading } from '#src/tools/verify/topic-reading.js';
import { installPlugins } from '#src/worker/catalog.js';
import { silentLog } from '../support/servers.js';

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';
const WORKER = {
  'bootstrap.servers': '127.0.0.1:9092',
  'key.converter': JSON_CONVERTER,
  'value.converter': JSON_CONVERTER,
  'value.converter.schemas.enable': 'false',
};
const environment = { ...(await installPlugins(WORKER)), config: WORKER, settings: workerSettings.read(WORKER) };
const { signal } = new AbortController();
const trip = await RoundTrip.create(
  environment,
  { name: 'a', 'connector.class': 'FileStreamSource' },
  silentLog,
  signal,
);
const decodingTrip = Object.create(trip, { jsonFormats: { value: { key: null, value: null } } });

/** Each table is given by its columns, of which the first is its key. */
function topicOf(...tables) {
  const probes = tables.map((fields, at) => [
    { name: `t${at}`, caveats: [], layout: { key: [{ field: fields[0] }] } },
    { topic: 't', fields, ignoredFields: [], placeholders: new Map() },
  ]);
  return new ComparedTopic(0, 't', probes, () => false);
}

function keyOf(reader, row) {
  reader.readRecord(null, Buffer.from(JSON.stringify(row)));
  return reader.key.toString();
}

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

function usedMegabytes() {
  collectGarbage();
  collectGarbage();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return (heapUsed + arrayBuffers) / 2 ** 20;
}

test('a record with no key is known by the key of the table whose columns it has', () => {
  for (const each of [trip, decodingTrip]) {
    const reader = new ChangeReader(each, topicOf(['id', 'n'], ['code', 'id', 'added']));
    const rows = [
      { id: 1, n: 2 },
      { code: 3, id: 1, added: 4 },
      { code: 5, id: 1 },
    ];
    assert.deepEqual(
      rows.map((row) => keyOf(reader, row)),
      ['{"id":1}', '{"code":3}', '{"code":5}'],
    );
  }
});

test('records with no key are not compared if they fit tables with different keys', () => {
  for (const each of [trip, decodingTrip]) {
    const compared = topicOf(['id', 'code'], ['code', 'id']);
    keyOf(new ChangeReader(each, compared), { id: 1, code: 2 });
    assert.match(compared.notCompared, /could be a row of t0 or t1/);
  }
});

test('a looked-up row that cannot be compared ends the lookups of its topic, and not the run', async () => {
  const compared = topicOf(['id']);
  const valueSchema = schemas.struct([{ name: 'id', schema: schemas.primitive('int32') }]);
  const value = new PlainStruct(valueSchema, [1]);
  const record = { topic: 'another', keySchema: null, key: null, valueSchema, value, headers: [] };
  let lookups = 0;
  const find = async () => {
    lookups++;
    return [{ record }];
  };
  const source = { live: { tables: compared.tables, skipsVersions: true }, find };
  const polled = new PolledRows({ source, trip, signal }, null);
  const differing = [{ compared, key: '{"id":1}', history: { live: { table: 0, sourceKey: ['1'], cells: [1] } } }];
  await polled.findUndecided(differing);
  await polled.findUndecided(differing);
  assert.match(compared.notCompared, /a row of t0: it is dropped, or goes to another topic/);
  assert.deepEqual([lookups, polled.hasUndecided], [1, false]);
});

test('a failure to read Kafka cancels a source that has sent no row yet', { timeout: 5000 }, async () => {
  const compared = topicOf(['id']);
  const run = new AbortController();
  let isCancelled = false;
  async function* read() {
    await once(run.signal, 'abort');
    isCancelled = true;
    yield Promise.reject(new Error('The query was cancelled.'));
  }
  const source = { live: { tables: compared.tables, read } };
  const context = { source, trip, meter: { begin() {} }, signal: run.signal, abort: (error) => run.abort(error) };
  const reading = new TopicReading(context, { retrying: async () => {} }, [compared]);
  reading.scan.positions = async () => [];
  reading.scan.read = () => Promise.reject(new Error('Kafka refused.'));
  await assert.rejects(reading.readTablesAndEarlyRecords(), /Kafka refused/);
  assert.ok(isCancelled);
});

test('a million truncates take little memory, and each is still found', async () => {
  const before = usedMegabytes();
  const log = new KeyLog([[]]);
  const row = new KeyedCells(0, 0);
  const write = (key, partition, timestamp) => {
    row.key.clear().addText(key);
    log.addRecord(row, { kind: 'snapshot', isLate: false, partition, offset: 0, timestamp, scope: partition });
  };
  // Each key's two snapshot records count as one only if the truncate between them is found.
  for (let at = 0; at < 1_000_000; at++) {
    if (at < 2000) write(`cut ${at}`, 0, 0);
    log.addTruncate(0, false);
    if (at < 2000) write(`cut ${at}`, 1, 1);
    if (at < 2000) for (const partition of [0, 1]) write(`kept ${at}`, partition, partition);
  }
  assert.ok(usedMegabytes() - before < 5);
  const found = new Set();
  await log.read({ take: ({ snapshotRecords }, key) => found.add(`${key().split(' ')[0]} ${snapshotRecords}`) });
  log.close();
  assert.deepEqual([...found].sort(), ['cut 1', 'kept 2']);
});

test("the templates of all of a source's topics share one limit in bytes", () => {
  const before = usedMegabytes();
  const readers = Array.from({ length: 30 }, () => new ChangeReader(trip, topicOf(['id'])));
  for (const reader of readers) {
    for (const letter of 'abcdefgh') assert.equal(keyOf(reader, { id: 1, [letter.repeat(200_000)]: 1 }), '{"id":1}');
  }
  assert.ok(usedMegabytes() - before < 64);
  assert.equal(keyOf(readers[0], { id: 2 }), '{"id":2}');
});
