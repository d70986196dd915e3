import assert from 'node:assert/strict';
import { test } from 'node:test';
import { newProducer, numbers } from '../kafka/support.js';
import { startOnlyWay } from '../support/kafka-proxy.js';
import { kafkaBootstrap } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { newCluster } from '../support/workers.js';
import { awaitLines, fileSinks, linesOf, sorted, write } from './support.js';

const stalledFor =
  (reason) =>
  ({ activity }) => {
    assert.equal(activity.state, 'stalled');
    assert.match(activity.waitingFor, reason);
  };

test("a sink's report", async (t) => {
  const settings = { 'penstock.task.stalled.after.ms': 200, 'consumer.metadata.max.age.ms': 100 };
  const worker = await newCluster(t, settings).startWorker();
  const newSink = fileSinks(t, worker);

  await t.test('the lag of each partition grows during a pause, and is gone after it', async (t) => {
    const { name, file, config, route, awaitReport } = await newSink(
      t,
      (topic) => ({ topics: `${topic},${topic}_no` }),
      2,
    );
    const awaitLag = (first, second) =>
      awaitReport(({ lag: { seconds, ...lag } }) => {
        assert.deepEqual(lag, {
          records: first + second,
          partitions: [first, second].map((records, partition) => ({ topic: name, partition, records })),
        });
        assert.equal(seconds > 0, first + second > 0);
      });
    const { send, flush } = newProducer(t);
    const add = (partition, values) => {
      for (const value of values) send(name, null, value, { partition });
      return flush();
    };
    await add(0, ['early']);
    await worker.create(name, config);
    await awaitLag(0, 0);
    await awaitReport(({ missingTopics }) => assert.deepEqual(missingTopics, [`${name}_no`]));

    await worker.expect(202, 'PUT', `${route}/pause`);
    await worker.awaitStates(name, 'PAUSED', 'PAUSED');
    await add(0, numbers(5));
    await awaitLag(5, 0);
    await add(1, numbers(3));
    await awaitLag(5, 3);
    assert.deepEqual(linesOf(file), ['early']);
    await worker.expect(202, 'PUT', `${route}/resume`);
    await awaitLag(0, 0);
    assert.deepEqual(sorted(linesOf(file)), sorted(['early', ...numbers(5), ...numbers(3)]));
  });

  await t.test('it is stalled, with the reason, while it cannot reach Kafka', async (t) => {
    const proxy = await startOnlyWay(t);
    const { name, file, config, awaitReport } = await newSink(t, {
      'consumer.override.bootstrap.servers': proxy.address,
      'consumer.override.retry.backoff.max.ms': '100',
    });
    proxy.refuse();
    await write(name, ['before']);
    await worker.create(name, config);
    await awaitReport(stalledFor(new RegExp(`^Kafka to describe its topics, after: .*${proxy.address}`)));
    proxy.heal();
    await awaitLines(file, ['before']);

    proxy.refuse();
    proxy.cut();
    await awaitReport(stalledFor(new RegExp(`^Kafka to serve its partitions, after: .*${proxy.address}`)));
    proxy.heal();
    await awaitReport(({ activity }) => assert.equal(activity.state, 'idle'));
    await write(name, ['after']);
    await awaitLines(file, ['before', 'after']);
  });

  await t.test('an outage of the schema registry stalls it, and skips no record', async (t) => {
    const registry = await startProxy(t, kafkaBootstrap());
    registry.refuse();
    const { name, config, awaitReport } = await newSink(t, {
      'value.converter': 'io.confluent.connect.avro.AvroConverter',
      'value.converter.schema.registry.url': `http://${registry.address}`,
      'errors.tolerance': 'all',
    });
    await write(name, ['\0\0\0\0\x01\x02']);
    await worker.create(name, config);
    await awaitReport(stalledFor(new RegExp(`^its value converter, after: .*${registry.address}`)));
    await awaitReport(({ lag, recordsSkipped }) => assert.deepEqual([lag.records, recordsSkipped], [1, 0]));
  });
});
