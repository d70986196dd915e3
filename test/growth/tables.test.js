import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { customKey } from '#connectors/postgres/config/filters.js';
import { NameList } from '#connectors/postgres/config/name-list.js';
import { parseKeyColumns } from '#connectors/postgres/config/parsers.js';
import { readOffset } from '#connectors/postgres/position/stored-offset.js';
import { readDataRow } from '#connectors/postgres/protocol/tuple.js';
import { InitialSnapshot } from '#connectors/postgres/snapshot/initial-snapshot.js';
import { ProgressText, parseProgress, TableProgress } from '#connectors/postgres/snapshot/progress.js';
import { javaRegex } from '#src/java/index.js';
import { AckTracker } from '#src/kafka/producer/ack-tracker.js';
import { PartitionQueue } from '#src/kafka/producer/partition-queue.js';
import { NO_HEADERS } from '#src/kafka/records/batch-format.js';
import { retained } from './memory.js';

const TABLES = 2000;
const RUNS = { seed: 20_262, numRuns: 500 };

function tableProgress(oid) {
  const id = { name: 'id' };
  const reasons = { restartReason: null, inexactReason: null };
  return new TableProgress({
    table: { oid },
    shape: 'shape...',
    method: 'method..',
    terms: [id],
    columns: [id],
    ...reasons,
  });
}
const manyTables = (count) => Array.from({ length: count }, (_, index) => tableProgress(16_384 + index));

function rowWith(id, bufferBytes = 32) {
  const bytes = Buffer.alloc(bufferBytes);
  bytes.writeInt16BE(1);
  bytes.writeInt32BE(`${id}`.length, 2);
  return readDataRow(bytes, 0, 6 + bytes.write(`${id}`, 6));
}

test('the offsets of a snapshot that await acknowledgement do not each hold a list of all tables', async () => {
  const tables = manyTables(TABLES);
  const waiting = [...tables];
  const poll = async () => {
    waiting[0].sent(rowWith(1));
    waiting.shift().finish();
    return [];
  };
  const snapshot = new InitialSnapshot({ tables, poll }, { lsn: 1, xid: 1n, micros: 1 }, { append() {} });
  const { bytes, value: offsets } = await retained(async () => {
    const all = [];
    while (waiting.length > 0) all.push((await snapshot.poll()).offset);
    return all;
  });
  assert.ok(bytes < 16e6, `${offsets.length} offsets hold ${bytes} bytes`);
  const progress = [...parseProgress(readOffset(offsets[700], '').interrupted.progress).values()];
  assert.deepEqual(
    progress.map(({ isFinished }) => isFinished),
    tables.map((_, index) => index < 700),
  );
});

test('progress that is written in pieces is that of every table, in whatever order they are read', () => {
  const step = fc.record({ table: fc.nat(199), id: fc.nat(), finishes: fc.boolean() });
  const property = fc.property(fc.nat(200), fc.array(fc.array(step)), (count, batches) => {
    const [tables, twins] = [manyTables(count), manyTables(count)];
    const text = new ProgressText(tables);
    for (const batch of batches) {
      for (const { table, id, finishes } of batch) {
        for (const each of [tables[table], twins[table]]) {
          each?.sent(rowWith(id));
          if (finishes) each?.finish();
        }
      }
      assert.equal(text.current(), `[${twins.map((twin) => twin.entry()).join()}]`);
    }
  });
  fc.assert(property, { ...RUNS, numRuns: 100 });
});

test('a finished table lets go of the buffer of its last row', async () => {
  const { bytes } = await retained(() =>
    manyTables(500).map((table) => {
      table.sent(rowWith(1, 65_536));
      table.finish();
      return table;
    }),
  );
  assert.ok(bytes < 4e6, `they hold ${bytes} bytes`);
});

test('a partition that was once busy takes no large buffer for one small record', async () => {
  const acks = new AckTracker();
  const large = Buffer.alloc(400_000);
  const queues = Array.from({ length: 200 }, (_, index) => new PartitionQueue(`topic${index}`, 0, 512 * 1024, acks));
  const append = (queue, value) => {
    queue.startBatch(null);
    queue.append(0, null, value, NO_HEADERS);
  };
  for (const queue of queues) {
    append(queue, large);
    queue.markSent(queue.oldest);
    queue.markAcknowledged(queue.oldest);
  }
  const { bytes } = await retained(() => {
    for (const queue of queues) append(queue, Buffer.from('row'));
  });
  assert.ok(bytes < 4e6, `${acks.bytes} bytes of records in ${queues.length} batches hold ${bytes}`);
});

test('a list of names is not tried one by one on each table', (t) => {
  const names = Array.from({ length: TABLES }, (_, index) => `public.table_${index}`);
  const list = new NameList(names.map((name, index) => (index % 2 ? name : name.replace('.', '\\.'))));
  const keys = { 'message.key.columns': parseKeyColumns(names.map((name) => `${name}:b,a`).join(';')) };
  const tries = t.mock.method(RegExp.prototype, 'test');
  assert.equal(list.indexOf('PUBLIC.table_1999'), 1999);
  assert.equal(list.indexOf('public.other'), -1);
  assert.deepEqual(customKey(keys, { schema: 'public', name: 'table_1500' }, ['a', 'b', 'c']), ['b', 'a']);
  assert.ok(tries.mock.callCount() < 20, `${tries.mock.callCount()} patterns were tried`);
});

test('a list finds the same first match as its patterns do', () => {
  const text = (units) =>
    fc.array(fc.constantFrom(...units), { minLength: 1, maxLength: 3 }).map((all) => all.join(''));
  const pattern = text(['k', 'K', '_', '-', '.', '.', '\\.', '.*', '[kb]', 'é']);
  // The Kelvin sign is a "k" to toLowerCase, and not to Java.
  const name = text(['k', 'k', 'K', '_', '-', '.', '.', '\\', '\n', 'é', '\u212a', '😀']);
  const property = fc.property(fc.array(pattern, { maxLength: 8 }), fc.array(name), (sources, names) => {
    const list = new NameList(sources);
    const patterns = sources.map((source) => javaRegex(source, { ignoreCase: true }));
    assert.deepEqual(
      names.map((each) => list.indexOf(each)),
      names.map((each) => patterns.findIndex((one) => one.test(each))),
    );
  });
  fc.assert(property, RUNS);
});
