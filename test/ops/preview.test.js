import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { indentJson } from '#src/console/indent-json.js';
import { awaitRecords, describeTopic, readTopic } from '../support/topics.js';
import { fileSource, newCluster, scratchFiles } from '../support/workers.js';

test("a file source's preview has the records that it then sends, and leaves nothing behind", async (t) => {
  const cluster = newCluster(t, { 'offset.flush.interval.ms': 50 });
  const worker = await cluster.startWorker();
  const config = fileSource(scratchFiles(t)('lines', 'one\nzwölf\nthree\n'), {
    name: 'lines',
    transforms: 'h',
    'transforms.h.type': 'InsertHeader',
    'transforms.h.header': 'from',
    'transforms.h.value.literal': 'file',
  });
  const { records } = await worker.expect(200, 'POST', '/penstock/preview?limit=2', config);
  assert.equal((await describeTopic(config.topic)).partitions, null);
  assert.deepEqual(await readTopic(`${cluster.group}-offsets`), []);
  assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), []);

  await worker.create('lines', config);
  assert.deepEqual(
    records.map(({ value, headers }) => [value.content, headers.map((header) => [header.key, header.value.content])]),
    (await awaitRecords(config.topic, 3)).slice(0, 2).map(({ value, headers }) => [value, headers]),
  );
});

test('the console indents JSON without changing it', () => {
  const isLaidOut = (value) => assert.equal(indentJson(JSON.stringify(value)), JSON.stringify(value, null, 2));
  fc.assert(fc.property(fc.jsonValue(), isLaidOut), { seed: 1 });
  assert.equal(indentJson('[9007199254740993,1.0]'), '[\n  9007199254740993,\n  1.0\n]');
  assert.equal(indentJson('{not, json'), '{not, json');
});
