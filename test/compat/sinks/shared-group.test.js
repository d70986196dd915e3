import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { startJvmWorker } from '#scripts/stack/index.js';
import { newProducer, numbers } from '../../kafka/support.js';
import { linesOf } from '../../sinks/support.js';
import { eventually, uniqueName } from '../../support/servers.js';
import { createTopic } from '../../support/topics.js';
import { newCluster, STRING_CONVERTER, scratchFiles } from '../../support/workers.js';
import { compileSink, SINK } from './jvm-sink.js';

const PARTITIONS = [0, 1, 2, 3];
const WRITE_INTERVAL_MS = 10;

const strategy = (name) => ({
  'consumer.override.partition.assignment.strategy': `org.apache.kafka.clients.consumer.${name}Assignor`,
});

/** With the default strategies, the shape of the shares tells who led: Java gives ranges, and Penstock deals in turn. */
const CASES = [
  ['Penstock', 'JVM', 'the default strategies', {}, ['0,2', '1,3']],
  ['JVM', 'Penstock', 'the default strategies', {}, ['0,1', '2,3']],
  ...['RoundRobin', 'Sticky', 'CooperativeSticky'].flatMap((name) => [
    ['Penstock', 'JVM', name, strategy(name)],
    ['JVM', 'Penstock', name, strategy(name)],
  ]),
  ['Penstock', 'JVM', 'group.protocol=consumer', { 'consumer.override.group.protocol': 'consumer' }],
  ['JVM', 'Penstock', 'group.protocol=consumer', { 'consumer.override.group.protocol': 'consumer' }],
];

/** Writes `partition:count` to every partition, again and again, until `stop`, which gives the count. */
function keepWriting(t, topic) {
  const { send, flush } = newProducer(t);
  let [count, isStopped] = [0, false];
  const writing = (async () => {
    for (; !isStopped; count++) {
      for (const partition of PARTITIONS) send(topic, null, `${partition}:${count}`, { partition });
      await Promise.all([flush(), delay(WRITE_INTERVAL_MS)]);
    }
    return count;
  })();
  const stop = () => {
    isStopped = true;
    return writing;
  };
  writing.catch(() => {});
  t.after(() => void stop());
  return { stop };
}

const parsed = (lines) => lines.map((line) => line.split(':').map(Number));

// The workers are clusters of their own, so that the test decides who is in the consumer group, and who joins first.
test('JVM and Penstock tasks share the group connect-<name>', async (t) => {
  const file = scratchFiles(t);
  const flushing = { 'offset.flush.interval.ms': 1000 };
  const [JVM, Penstock] = await Promise.all([
    newCluster(t, { ...flushing, 'plugin.path': await compileSink(file) }).startWorker({}, startJvmWorker),
    newCluster(t, flushing).startWorker(),
  ]);
  const workers = { JVM, Penstock };

  for (const [first, second, label, settings, expectedShares] of CASES) {
    await t.test(`${first} is joined by ${second}, with ${label}`, async (t) => {
      const name = uniqueName('shared');
      await createTopic(name, { partitions: PARTITIONS.length });
      const fileOf = (kind) => file(`${name}.${kind}`);
      const linesBy = (kind) => parsed(linesOf(fileOf(kind)));
      const join = (kind) => {
        t.after(() => workers[kind].call('DELETE', `/connectors/${name}`));
        const config = { 'connector.class': SINK, topics: name, file: fileOf(kind), ...settings };
        return eventually(() => workers[kind].create(name, { ...config, 'value.converter': STRING_CONVERTER }));
      };
      /** Waits until each of these writes its share of the partitions, and gives the shares. */
      const awaitShares = (...kinds) =>
        eventually(async () => {
          const before = kinds.map((kind) => linesBy(kind).length);
          await delay(50 * WRITE_INTERVAL_MS);
          const shares = kinds.map((kind, index) => {
            const recent = linesBy(kind).slice(before[index]);
            return PARTITIONS.filter((partition) => recent.some(([found]) => found === partition));
          });
          assert.deepEqual(
            shares.flat().sort(),
            PARTITIONS,
            JSON.stringify(await workers[second].call('GET', `/connectors/${name}/status`)),
          );
          for (const share of shares) assert.equal(share.length, PARTITIONS.length / kinds.length);
          return shares.map(String).sort();
        });

      const writer = keepWriting(t, name);
      await join(first);
      await awaitShares(first);
      await join(second);
      const shares = await awaitShares(first, second);
      if (expectedShares) assert.deepEqual(shares, expectedShares);
      await eventually(() => workers[first].expect(204, 'DELETE', `/connectors/${name}`));
      await awaitShares(second);
      const count = await writer.stop();

      const offsets = PARTITIONS.map(() => count);
      await eventually(async () => {
        const reply = await workers[second].expect(200, 'GET', `/connectors/${name}/offsets`);
        assert.deepEqual(
          reply.offsets.map(({ offset }) => offset.kafka_offset),
          offsets,
        );
      });
      // Each hand-over was clean, so the first one's records and then the second one's are each record once, in order.
      const all = [...linesBy(first), ...linesBy(second)];
      for (const partition of PARTITIONS) {
        const counts = all.flatMap(([found, number]) => (found === partition ? String(number) : []));
        assert.deepEqual(counts, numbers(count));
      }
    });
  }
});
