import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TransactionSession } from '#src/kafka/index.js';
import { deadline, newClient, newProducer, numbers } from '../kafka/support.js';
import { eventually } from '../support/servers.js';
import { awaitRecords, createTopic } from '../support/topics.js';
import { newCluster, SCHEMALESS_JSON, STRING_CONVERTER } from '../support/workers.js';
import { awaitLines, fileSinks, linesOf, sorted, write } from './support.js';

test('sinks', async (t) => {
  const cluster = newCluster(t, { 'offset.flush.interval.ms': 100, 'consumer.heartbeat.interval.ms': 100 });
  const worker = await cluster.startWorker();
  const newSink = fileSinks(t, worker);

  await t.test('records arrive once through a pause, a restart and changed offsets', async (t) => {
    const { name, file, config, route, offsets, at, awaitOffset } = await newSink(t, {
      'consumer.override.max.poll.records': '7',
    });
    await write(name, numbers(100));
    assert.equal((await worker.create(name, config)).type, 'sink');
    await awaitLines(file, numbers(100));
    await awaitOffset(100);
    assert.deepEqual(await worker.expect(200, 'GET', `${route}/topics`), { [name]: { topics: [name] } });

    await worker.expect(202, 'PUT', `${route}/pause`);
    await worker.awaitStates(name, 'PAUSED', 'PAUSED');
    await write(name, ['late']);
    await worker.expect(204, 'POST', `${route}/tasks/0/restart`);
    await worker.awaitStates(name, 'PAUSED', 'PAUSED');
    assert.deepEqual(linesOf(file), numbers(100));
    await worker.expect(202, 'PUT', `${route}/resume`);
    await awaitLines(file, [...numbers(100), 'late']);

    await worker.expect(204, 'PUT', `${route}/stop`);
    await worker.expect(400, 'PATCH', `${route}/offsets`, { offsets: at(-1) });
    for (const typo of [{ kafka_topic: `${name}_typo` }, { kafka_partition: 1 }]) {
      const wrong = at(1).map(({ partition, offset }) => ({ partition: { ...partition, ...typo }, offset }));
      assert.match((await worker.call('PATCH', `${route}/offsets`, { offsets: wrong })).text, /Kafka has no partition/);
    }
    await worker.expect(200, 'PATCH', `${route}/offsets`, { offsets: at(99) });
    await worker.expect(202, 'PUT', `${route}/resume`);
    await awaitLines(file, [...numbers(100), 'late', '99', 'late']);
    await worker.expect(204, 'PUT', `${route}/stop`);
    await worker.expect(200, 'DELETE', `${route}/offsets`);
    assert.deepEqual(await offsets(), []);
  });

  await t.test('tasks share the partitions, and a regex finds a topic that comes later', async (t) => {
    const byRegex = (topic) => ({ topics: '', 'topics.regex': `${topic}.*`, 'tasks.max': '2' });
    const { name, file, config } = await newSink(t, byRegex, 4);
    await worker.create(name, config);
    await eventually(async () => {
      const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${name}`);
      assert.deepEqual(
        tasks.map(({ report }) => report.partitions.length),
        [2, 2],
      );
    });
    await write(name, numbers(200));
    await awaitLines(file, numbers(200), sorted);
    await write(`${name}_new`, ['found']);
    await eventually(() => assert.ok(linesOf(file).includes('found')));
  });

  await t.test('an aborted transaction is left out by default', async (t) => {
    const { name, file, config, awaitOffset } = await newSink(t);
    const client = newClient(t);
    const transactions = new TransactionSession(client, name, 60_000);
    await transactions.init(deadline());
    const { send, flush } = newProducer(t, {}, { client, transactions });
    for (const value of ['aborted', 'committed']) {
      send(name, null, value);
      await flush();
      await transactions.end(value === 'committed', deadline());
    }
    await worker.create(name, config);
    await awaitOffset(4);
    assert.deepEqual(linesOf(file), ['committed']);
  });

  await t.test('a bad record fails the task until it may be a dead letter', async (t) => {
    const { name, file, config, route, awaitOffset } = await newSink(t, {
      ...SCHEMALESS_JSON,
      'key.converter': STRING_CONVERTER,
    });
    await write(name, ['1', 'not json', '3']);
    await worker.create(name, config);
    assert.match(
      (await worker.awaitStates(name, 'RUNNING', 'FAILED')).tasks[0].trace,
      /offset 1 of .* VALUE_CONVERTER/,
    );
    await awaitOffset(0);

    const letters = `${name}_letters`;
    const tolerant = {
      ...config,
      'errors.tolerance': 'all',
      'errors.deadletterqueue.topic.name': letters,
      'errors.deadletterqueue.topic.replication.factor': '1',
      'errors.deadletterqueue.context.headers.enable': 'true',
    };
    // A dead letter that Kafka refuses must not let the offset pass.
    await createTopic(`${letters}_small`, { configs: { 'max.message.bytes': '100' } });
    await worker.expect(200, 'PUT', `${route}/config`, {
      ...tolerant,
      'errors.deadletterqueue.topic.name': `${letters}_small`,
    });
    await eventually(async () => assert.match((await worker.status(name)).tasks[0].trace, /MESSAGE_TOO_LARGE/));
    await awaitOffset(0);

    await worker.expect(200, 'PUT', `${route}/config`, tolerant);
    await awaitOffset(3);
    assert.deepEqual([...new Set(linesOf(file))], ['1', '3']);
    const [{ key, value, headers }] = await awaitRecords(letters, 1);
    assert.deepEqual([key, value], ['not json', 'not json']);
    assert.deepEqual(
      headers.slice(0, 8).map(([header, text]) => `${header.replace('__connect.errors.', '')}=${text}`),
      [
        `topic=${name}`,
        'partition=0',
        'offset=1',
        `connector.name=${name}`,
        'task.id=0',
        'stage=VALUE_CONVERTER',
        'class.name=org.apache.kafka.connect.json.JsonConverter',
        'exception.class.name=org.apache.kafka.connect.errors.DataException',
      ],
    );
  });

  await t.test('a sink that could not run is refused', async (t) => {
    const { name, config } = await newSink(t);
    for (const [change, expected] of [
      [{ topics: '' }, /one of topics or topics\.regex/],
      [{ 'topics.regex': 'a.*' }, /mutually exclusive/],
      [{ 'errors.deadletterqueue.topic.name': name }, /its own dead letters/],
      [{ 'consumer.override.group.id': cluster.group }, /the workers' own/],
      [{ 'consumer.override.interceptor.classes': 'a.B' }, /does not implement/],
    ]) {
      assert.match(
        (await worker.expect(400, 'POST', '/connectors', { name, config: { ...config, ...change } })).message,
        expected,
      );
    }
  });
});
