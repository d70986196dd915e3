import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { awaitRecords } from '../support/topics.js';
import { FILE_SOURCE, fileSource, newCluster, scratchFiles } from '../support/workers.js';

test('a connector runs on the thread that validated it, and later validation keeps off that thread', async (t) => {
  const worker = await newCluster(t).startWorker();
  const threads = () => readdirSync(`/proc/${worker.pid}/task`).length;
  const atStart = threads();
  const config = fileSource(scratchFiles(t)('lines.txt', 'one\n'));
  await worker.create('lines', config);
  await awaitRecords(config.topic, 1);
  assert.equal(threads(), atStart + 1);

  await worker.expect(200, 'PUT', `/connector-plugins/${FILE_SOURCE}/config/validate`, { name: 'other', ...config });
  assert.equal(threads(), atStart + 2);
});
