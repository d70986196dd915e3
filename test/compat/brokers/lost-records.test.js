import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startKafka } from '#scripts/stack/index.js';
import { BrokerConnection } from '#src/kafka/client/broker-connection.js';
import { GroupOffsets } from '#src/kafka/index.js';
import { WireWriter } from '#src/kafka/protocol/wire.js';
import { EXACTLY_ONCE } from '../../cluster/support.js';
import { ApiKey } from '../../kafka/mock-broker.js';
import { deadline, fill, newClient, newMember, newProducer } from '../../kafka/support.js';
import { eventually, uniqueName } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';
import { fileSource, newCluster, scratchFiles } from '../../support/workers.js';

const DESCRIBE_TRANSACTIONS = 65;
const TRANSACTIONAL_ID_NOT_FOUND = 105;

const gapsIn = (gaps) => gaps.map(({ cause, offset, resumedAt }) => [cause, offset, resumedAt]);

test('three brokers', async (t) => {
  const kafka = await startKafka({
    brokers: 3,
    settings: {
      'replica.selector.class': 'org.apache.kafka.common.replica.RackAwareReplicaSelector',
      'offsets.topic.num.partitions': 1,
      'unclean.leader.election.interval.ms': 500,
      'replica.fetch.wait.max.ms': 50,
      'transactional.id.expiration.ms': 2000,
      'transaction.remove.expired.transaction.cleanup.interval.ms': 200,
    },
  });
  t.after(kafka.stop);
  const cluster = { 'bootstrap.servers': kafka.bootstrap };
  const client = newClient(t, cluster);
  const portOf = (id) => Number(kafka.bootstrap.split(',')[id - 1].split(':')[1]);
  const awaitLeaders = (topic, ids) =>
    eventually(async () => {
      const { leaders } = (await client.metadata([topic], false, deadline())).topics.get(topic);
      assert.deepEqual(
        leaders.map((leader) => leader?.port),
        ids.map((id) => id && portOf(id)),
      );
    });
  const newTopic = async (...assignment) => {
    const topic = uniqueName('replicated');
    const replicaAssignment = assignment.map((replicas, partition) => ({ partition, replicas }));
    const configEntries = [{ name: 'unclean.leader.election.enable', value: 'true' }];
    const topics = [{ topic, numPartitions: -1, replicationFactor: -1, replicaAssignment, configEntries }];
    await client.callAny('CreateTopics', { topics, timeout: 30_000 }, deadline());
    await awaitLeaders(
      topic,
      assignment.map(([leader]) => leader),
    );
    return topic;
  };
  const awaitValues = (member, values) =>
    eventually(() => assert.deepEqual(member.values, values), { timeoutMs: 120_000 });

  await t.test('a member with client.rack reads from the follower in its rack', async (t) => {
    const topic = await newTopic([1, 2]);
    const member = newMember(t, [topic], { ...cluster, 'group.id': topic, 'client.rack': 'rack-2' });
    await awaitValues(member, await fill(t, topic, 'a', 3, cluster));
    const sent = t.mock.method(BrokerConnection.prototype, 'send');
    await fill(t, topic, 'b', 3, cluster);
    await eventually(() => assert.equal(member.values.length, 6));
    const fetchedFrom = sent.mock.calls
      .filter((call) => call.arguments[0].apiKey === ApiKey.FETCH)
      .map((call) => call.this.address.port);
    assert.deepEqual([...new Set(fetchedFrom)], [portOf(2)]);
  });

  await t.test("a config is stored after the leader's transactional id has expired", async (t) => {
    const workers = newCluster(t, { ...EXACTLY_ONCE, ...cluster });
    const worker = await workers.startWorker();
    // DescribeTransactions is a flexible request, so its header and its body end in tagged fields.
    const id = `connect-cluster-${workers.group}`;
    const body = new WireWriter(true).tags().length(1).string(id).tags().finish();
    const { coordinator } = await client.callAny('GroupCoordinator', { groupId: id, coordinatorType: 1 }, deadline());
    await eventually(async () => {
      const reply = await client.shared.to(coordinator).sendRaw({ apiKey: DESCRIBE_TRANSACTIONS, apiVersion: 0, body });
      assert.equal(reply.readInt16BE(6), TRANSACTIONAL_ID_NOT_FOUND);
    });
    await worker.create('lines', fileSource(scratchFiles(t)('lines', '')), { initial_state: 'STOPPED' });
  });

  await t.test('an offline partition holds up no other, and an unclean election skips nothing', async (t) => {
    const [offline, topic] = [await newTopic([2], [3]), await newTopic([1, 2])];
    const stranded = await fill(t, offline, 'stranded', 2, cluster);
    const { producer, send, flush } = newProducer(t, { ...cluster, 'batch.size': '0' });
    const write = async (prefix, count) => {
      const values = Array.from({ length: count }, (_, index) => prefix + index);
      for (const value of values) send(topic, null, value);
      await flush();
      return values;
    };
    const join = (group) => newMember(t, [topic], { ...cluster, 'group.id': group });
    const kept = await write('kept', 100);
    await kafka.brokers[1].stop();
    await awaitLeaders(offline, [undefined, 3]);

    const partial = newMember(t, [offline], { ...cluster, 'group.id': offline });
    const flowing = await fill(t, offline, 'flowing', 2, { ...cluster, partition: 1 });
    await awaitValues(partial, flowing);
    assert.match(partial.consumer.waitReason.wait.what, new RegExp(`${offline}-0`));

    const lost = await write('lost', 50);
    const [running, paused, stopped] = ['running', 'paused', 'stopped'].map(join);
    for (const group of ['running', 'paused', 'stopped']) {
      await eventually(async () =>
        assert.equal((await new GroupOffsets(client, group).read(deadline()))[0].offset, 150n),
      );
    }
    await stopped.stop();
    const { assignment } = paused;
    const position = { topic, partition: 0, offset: 140n };
    assignment.pause(position);

    await kafka.brokers[0].stop();
    await kafka.brokers[1].start();
    await awaitLeaders(topic, [2]);
    const later = await write('later', 80);
    assert.deepEqual(
      (await readTopic(topic, kafka.bootstrap)).map(({ value }) => value),
      [...kept, ...later],
    );
    assignment.resume(position);
    const restarted = join('stopped');

    await awaitValues(partial, [...flowing, ...stranded]);
    for (const member of [running, paused]) await awaitValues(member, [...kept, ...lost, ...later]);
    await awaitValues(restarted, later);
    assert.deepEqual(gapsIn(paused.assignment.gaps()), [['truncation', '140', '100']]);
    for (const gaps of [producer.gaps, ...[running, restarted].map((member) => member.assignment.gaps())]) {
      assert.deepEqual(gapsIn(gaps), [['truncation', '150', '100']]);
    }
  });
});
