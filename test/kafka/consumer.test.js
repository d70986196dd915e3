import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Lease } from '#src/kafka/consumer/lease.js';
import { decodeOffsetMetadata, encodeOffsetMetadata } from '#src/kafka/consumer/offset-metadata.js';
import { GroupOffsets, TransactionSession } from '#src/kafka/index.js';
import { eventually, uniqueName } from '../support/servers.js';
import { createTopic } from '../support/topics.js';
import { addPartitions, deadline, deleteTopic, fill, newClient, newMember, newProducer } from './support.js';

async function newTopic(options) {
  const topic = uniqueName('consumer');
  await createTopic(topic, options);
  return topic;
}

const gapsOf = ({ assignment }) => assignment.gaps().map(({ cause, offset, resumedAt }) => [cause, offset, resumedAt]);
const awaitValues = (member, values) => eventually(() => assert.deepEqual(member.values, values));
const awaitCommit = (t, group, offset) =>
  eventually(async () =>
    assert.equal((await new GroupOffsets(newClient(t), group).read(deadline()))[0]?.offset, offset),
  );

describe('a member of a group', { concurrency: true }, () => {
  test('gets no batch of a paused partition, and goes on from where it is resumed', async (t) => {
    const topic = await newTopic({ partitions: 2 });
    await fill(t, topic, 'a', 3);
    const member = newMember(t, [topic], { 'group.id': topic, 'metadata.max.age.ms': '200' });
    member.onBatch = ({ records, next }) => String(records[0]?.value) === 'a0' && member.assignment.pause(next);
    await awaitValues(member, ['a0']);
    await fill(t, topic, 'a', 1);
    await fill(t, topic, 'b', 1, { partition: 1 });
    await awaitValues(member, ['a0', 'b0']);
    await eventually(() => assert.equal(member.assignment.ends.get(`${topic}-0`), 4n));
    member.onBatch = () => {};
    member.assignment.resume({ topic, partition: 0, offset: 2n });
    await awaitValues(member, ['a0', 'b0', 'a2', 'a0']);
  });

  test('resumes a partition during a long poll of another', async (t) => {
    const topic = await newTopic({ partitions: 2 });
    const member = newMember(t, [topic], { 'group.id': topic, 'fetch.max.wait.ms': '600000' });
    await fill(t, topic, 'a', 1);
    await awaitValues(member, ['a0']);
    await eventually(async () =>
      assert.ok((await new GroupOffsets(newClient(t), topic).read(deadline())).some(({ offset }) => offset === 1n)),
    );
    member.assignment.resume({ topic, partition: 0, offset: 0n });
    await awaitValues(member, ['a0', 'a0']);
  });

  for (const [when, config] of [
    ['its fetcher', {}],
    ['a rebalance', { 'metadata.max.age.ms': '100' }],
  ]) {
    test(`reads all of a topic that was made again while it was paused, when ${when} finds that`, async (t) => {
      const topic = await newTopic();
      const member = newMember(t, [topic], { 'group.id': topic, 'auto.offset.reset': 'latest', ...config });
      await awaitCommit(t, topic, 0n);
      const old = await fill(t, topic, 'old', 3);
      await awaitCommit(t, topic, 3n);
      let resume;
      member.held = new Promise((resolve) => {
        resume = resolve;
      });
      const { revoked } = member.assignment;
      await deleteTopic(newClient(t), topic);
      if (when === 'a rebalance') await eventually(() => assert.ok(revoked.aborted));
      await createTopic(topic);
      const fresh = await fill(t, topic, 'new', 5);
      resume();
      await awaitValues(member, [...old, ...fresh]);
      assert.deepEqual(gapsOf(member), [['recreation', '3', '0']]);
    });
  }

  test('reports the records that retention took, also after a restart, until its offset is set', async (t) => {
    const [topic, client] = [await newTopic(), newClient(t)];
    const offsets = new GroupOffsets(client, topic);
    await fill(t, topic, 'a', 6);
    await offsets.commit([{ topic, partition: 0, offset: 1n }], deadline());
    const topics = [{ topic, partitions: [{ partition: 0, offset: '4' }] }];
    await client.callAny('DeleteRecords', { topics, timeout: 30_000 }, deadline());
    const strict = newMember(t, [topic], { 'group.id': topic, 'auto.offset.reset': 'none' });
    await assert.rejects(strict.running, /offsets 1 to 3 .*auto.offset.reset/);
    await offsets.commit([{ topic, partition: 0, offset: 1n }], deadline());

    const first = newMember(t, [topic], { 'group.id': topic });
    await awaitCommit(t, topic, 6n);
    assert.deepEqual([first.values, first.start[0].tag], [['a4', 'a5'], undefined]);
    await first.stop();
    const second = newMember(t, [topic], { 'group.id': topic });
    await eventually(() => assert.equal(second.start[0].tag, 'a tag & more'));
    assert.deepEqual(gapsOf(second), [['retention', '1', '4']]);
    assert.deepEqual(second.assignment.gaps(), first.assignment.gaps());
    await second.stop();

    await offsets.commit([{ topic, partition: 0, offset: 5n }], deadline());
    const third = newMember(t, [topic], { 'group.id': topic });
    await awaitValues(third, ['a5']);
    assert.deepEqual(gapsOf(third), []);
  });

  test('reads an added partition from its start, even under auto.offset.reset=latest', async (t) => {
    const topic = await newTopic();
    const member = newMember(t, [topic], { 'group.id': topic, 'auto.offset.reset': 'latest' });
    await awaitCommit(t, topic, 0n);
    await addPartitions(newClient(t), topic, 2);
    await awaitValues(member, await fill(t, topic, 'a', 2, { partition: 1 }));
  });

  test('leaves out aborted records by default, and passes their markers, so that no lag remains', async (t) => {
    const [topic, client] = [await newTopic(), newClient(t)];
    const transactions = new TransactionSession(client, topic, 60_000);
    await transactions.init(deadline());
    const { send, flush } = newProducer(t, {}, { client, transactions });
    for (const value of ['committed', 'aborted']) {
      send(topic, null, value);
      await flush();
      await transactions.end(value === 'committed', deadline());
    }
    const member = newMember(t, [topic], { 'group.id': topic });
    await awaitCommit(t, topic, 4n);
    assert.deepEqual([member.values, member.assignment.ends.get(`${topic}-0`)], [['committed'], 4n]);
  });

  test('with an instance id restarts without a rebalance, unless its topics have changed, and fences its twin', async (t) => {
    const topic = await newTopic({ partitions: 2 });
    const start = async (id) => {
      const member = newMember(t, [topic], {
        'group.id': topic,
        'group.instance.id': id,
        'metadata.max.age.ms': '100',
      });
      await eventually(() => assert.ok(member.start));
      return member;
    };
    const [stays, restarts] = [await start('a'), await start('b')];
    await eventually(() => assert.equal(stays.start.length + restarts.start.length, 2));
    const { assignment } = stays;
    await restarts.stop();
    const returned = await start('b');
    assert.deepEqual(returned.assignment.partitions, restarts.assignment.partitions);
    assert.ok(stays.assignment === assignment && !assignment.revoked.aborted && assignment.isOwned());

    const twin = await start('b');
    await assert.rejects(returned.running, /FENCED_INSTANCE_ID/);
    assert.equal(returned.assignment.isOwned(), false);
    await Promise.all([stays.stop(), twin.stop()]);
    await addPartitions(newClient(t), topic, 4);
    const both = await Promise.all([start('a'), start('b')]);
    await eventually(() =>
      assert.deepEqual(
        both.map((member) => member.start.length),
        [2, 2],
      ),
    );
  });

  test('refuses a batch that is larger than the limit, naming it', async (t) => {
    const topic = await newTopic();
    await fill(t, topic, 'x'.repeat(200_000), 1, { 'compression.type': 'zstd' });
    const { running } = newMember(t, [topic], { 'group.id': topic, 'penstock.max.batch.bytes': '100000' });
    await assert.rejects(running, {
      code: 'KAFKA_BATCH_TOO_LARGE',
      message: new RegExp(`offset 0 of ${topic}-0.*100000`),
    });
  });
});

test('a lease runs from when the heartbeat was sent, also while the machine is suspended', (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: 1_000_000 });
  const lease = new Lease(600_000);
  const renew = lease.renewal();
  assert.equal(lease.isHeld, false);
  t.mock.timers.tick(599_999);
  renew();
  assert.equal(lease.isHeld, true);
  t.mock.timers.tick(1);
  assert.equal(lease.isHeld, false);
});

test("an offset's metadata counts only on the cluster that it was written for", () => {
  const partition = { topic: 'a', partition: 0 };
  const fields = { tag: 'ü=&', topicId: 'id', leaderEpoch: 0 };
  const text = encodeOffsetMetadata(fields, 'one');
  assert.deepEqual(decodeOffsetMetadata(text, partition, 'one'), fields);
  assert.deepEqual(decodeOffsetMetadata(text, partition, 'mirror'), {});
  assert.deepEqual(decodeOffsetMetadata('tag=of another client', partition, 'one'), {});
});
