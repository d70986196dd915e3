// What a task and a connector can ask of the worker. The probes exist in JavaScript and in Java, and both must pass.
import assert from 'node:assert/strict';
import { appendFileSync, writeFileSync } from 'node:fs';
import { GroupOffsets } from '#src/kafka/index.js';
import { deadline, newClient } from '../kafka/support.js';
import { linesOf } from '../sinks/support.js';
import { eventually, uniqueName } from '../support/servers.js';
import { awaitRecords, createTopic, readTopic, writeTopic } from '../support/topics.js';
import { newCluster, STRING_CONVERTER, scratchFiles } from '../support/workers.js';

const DROP = {
  transforms: 'drop',
  'transforms.drop.type': 'org.apache.kafka.connect.transforms.Filter',
  'transforms.drop.predicate': 'dropped',
  predicates: 'dropped',
  'predicates.dropped.type': 'org.apache.kafka.connect.transforms.predicates.TopicNameMatches',
  'predicates.dropped.pattern': 'dropped',
};
const DEAD_LETTERS = (name) => ({
  'errors.deadletterqueue.topic.name': `${name}_dead`,
  'errors.deadletterqueue.topic.replication.factor': '1',
});

/** A worker with a folder for its probes' files, which is removed only after the worker has ended. */
export async function startProbeWorker(t, properties, start) {
  const cluster = newCluster(t, { 'consumer.heartbeat.interval.ms': 100, ...properties });
  const startPeer = (startIt) => cluster.startWorker({}, startIt);
  return { ...(await startPeer(start)), group: cluster.group, scratch: scratchFiles(t), startPeer };
}

/** Creates a probe on a topic of its own, and deletes it after the test. */
export async function newProbe(t, worker, className, settings = {}, partitions = 1) {
  const name = uniqueName('probe');
  const files = Object.fromEntries(
    ['journal', 'gate', 'script', 'plan'].map((file) => [file, worker.scratch(`${name}.${file}`)]),
  );
  // The probes' timestamps are in 1970, so retention would delete their records.
  await createTopic(name, { partitions, configs: { 'retention.ms': '-1' } });
  const config = {
    'connector.class': className,
    [className.endsWith('Sink') ? 'topics' : 'topic']: name,
    ...files,
    'key.converter': STRING_CONVERTER,
    'value.converter': STRING_CONVERTER,
    ...(typeof settings === 'function' ? settings(name) : settings),
  };
  const route = `/connectors/${name}`;
  const journal = (pattern = /./) => linesOf(files.journal).filter((line) => pattern.test(line));
  const offsets = async () => (await worker.expect(200, 'GET', `${route}/offsets`)).offsets;
  await worker.create(name, config);
  // A test may have ended the worker itself.
  t.after(() => worker.call('DELETE', route).catch(() => {}));
  return {
    name,
    route,
    config,
    files,
    journal,
    offsets,
    send: (...values) =>
      writeTopic(
        name,
        values.map((value) => ['key', value]),
      ),
    script: (...lines) => appendFileSync(files.script, lines.map((line) => `${line}\n`).join('')),
    awaitJournal: (pattern, lines) => eventually(() => assert.deepEqual(journal(pattern), lines)),
    awaitOffset: (expected) =>
      eventually(async () =>
        assert.deepEqual(
          (await offsets()).map(({ offset }) => Object.values(offset)[0]),
          [expected],
        ),
      ),
    async stop() {
      await worker.expect(204, 'PUT', `${route}/stop`);
      await worker.awaitStates(name, 'STOPPED');
    },
  };
}

const puts = (...values) => values.map((value) => `put ${value}`);

/** The worker's flush interval must be long, so that only a request brings a commit. */
export function sinkContextChecks(worker) {
  const newSink = (t, more = () => ({})) => newProbe(t, worker, 'probe.ProbeSink', more);
  return {
    async 'only the offsets that the task chooses are committed, and the rest comes again'(t) {
      const sink = await newSink(t);
      await sink.send('a', 'written 1', 'request');
      await sink.awaitOffset(1);
      const [{ tag, topicId }] = await new GroupOffsets(newClient(t), `connect-${sink.name}`).read(deadline());
      assert.deepEqual([tag, topicId], [undefined, undefined], "the task's metadata stands in place of the worker's");
      await sink.send('written 99');
      await sink.awaitJournal(/99/, ['put written 99']);
      await sink.stop();
      await eventually(() => assert.deepEqual(sink.journal().slice(-3), ['flush 4', 'close', 'stop']));
      await sink.awaitOffset(1);
      await worker.expect(202, 'PUT', `${sink.route}/resume`);
      await sink.awaitJournal(
        /^put/,
        puts('a', 'written 1', 'request', 'written 99', 'written 1', 'request', 'written 99'),
      );
    },

    async 'a flush that fails brings back the records since the last commit'(t) {
      const sink = await newSink(t);
      await sink.send('written 2', 'request');
      await sink.awaitOffset(2);
      await sink.send('a', 'unflushable', 'request');
      const twice = ['a', 'unflushable', 'request', 'a', 'unflushable', 'request'];
      await sink.awaitJournal(/^put/, puts('written 2', 'request', ...twice));
      await worker.awaitStates(sink.name, 'RUNNING', 'RUNNING');
    },

    async 'a task seeks, is given a batch again, and pauses a partition'(t) {
      const sink = await newSink(t, () => ({ 'consumer.override.max.poll.records': '1' }));
      await sink.send('a', 'b', 'seek 1', 'busy', 'request', 'pause', 'c', 'written 8');
      const beforePause = puts('a', 'b', 'seek 1', 'b', 'seek 1', 'busy', 'busy', 'request', 'pause');
      await sink.awaitJournal(/^put/, beforePause);
      await worker.expect(202, 'PUT', `${sink.route}/pause`);
      await eventually(() => assert.ok(sink.journal().includes('flush 6')));
      await worker.expect(202, 'PUT', `${sink.route}/resume`);
      writeFileSync(sink.files.gate, '');
      await sink.awaitJournal(/^put|resume/, [...beforePause, 'resume', ...puts('c', 'written 8')]);
    },

    async 'records that are reported after their put are dead letters before their offsets are committed'(t) {
      const sink = await newSink(t, (name) => ({ ...DEAD_LETTERS(name), 'errors.tolerance': 'all' }));
      await sink.send('a', 'bad', 'bad-copy');
      await sink.awaitJournal(/copy/, ['put bad-copy']);
      await sink.send('written 5', 'request');
      await sink.awaitOffset(5);
      const letters = await readTopic(`${sink.name}_dead`);
      assert.deepEqual(
        letters.map(({ key, value }) => `${key} ${value}`),
        ['key bad', 'key bad-copy'],
      );
    },

    async 'a report that is not tolerated fails a task that ignores it, and no offset passes the record'(t) {
      const sink = await newSink(t, DEAD_LETTERS);
      await sink.send('bad', 'written 3', 'request');
      const { tasks } = await worker.awaitStates(sink.name, 'RUNNING', 'FAILED');
      assert.match(tasks[0].trace, /Not this one/);
      await sink.awaitOffset(0);
    },

    async 'a sink connector hears of changes to its offsets, and can refuse them'(t) {
      const sink = await newSink(t);
      await sink.stop();
      await sink.send(...Array(20).fill('a'));
      const at = (offset) => ({
        offsets: [{ partition: { kafka_topic: sink.name, kafka_partition: 0 }, offset: { kafka_offset: offset } }],
      });
      const { message } = await worker.expect(200, 'PATCH', `${sink.route}/offsets`, at(7));
      assert.equal(message, 'The offsets for this connector have been altered successfully');
      assert.match((await worker.expect(500, 'PATCH', `${sink.route}/offsets`, at(13))).message, /Not 13/);
      await sink.awaitOffset(7);
      await worker.expect(200, 'DELETE', `${sink.route}/offsets`);
      assert.deepEqual(sink.journal(/alter/), ['alter 7', 'alter null']);
    },
  };
}

/** The worker's flush interval must be short. */
export function sourceContextChecks(worker) {
  const newSource = (t, more, partitions) => newProbe(t, worker, 'probe.ProbeSource', { ...DROP, ...more }, partitions);
  return {
    async 'a source hears where each record went, also of those dropped or skipped, and of each commit'(t) {
      const source = await newSource(t, { 'errors.tolerance': 'all' }, 3);
      const values = ['a', 'dropped', 'bb', 'invalid', 'c', 'a'];
      source.script(...values);
      const sent = await awaitRecords(source.name, 4);
      const acks = values.map((value, line) => {
        const index = sent.findIndex((record) => record.value === value);
        const [record] = index < 0 ? [] : sent.splice(index, 1);
        return `ack ${value} ${record ? `${record.partition}@${record.offset} ${1000 + line} ${value.length}` : null}`;
      });
      await source.awaitJournal(/^ack/, acks);
      await source.awaitOffset(6);
      const commits = source.journal(/^commit/).length;
      await eventually(() => assert.ok(source.journal(/^commit/).length > commits + 1));
    },

    async 'a connector asks for other tasks, raises an error, and stops with a pause'(t) {
      const source = await newSource(t, { 'tasks.max': '3' });
      await worker.awaitStates(source.name, 'RUNNING', 'RUNNING');
      appendFileSync(source.files.plan, '3\n');
      await worker.awaitStates(source.name, 'RUNNING', 'RUNNING', 'RUNNING', 'RUNNING');
      assert.deepEqual(source.journal(/connector/), ['connector start']);
      appendFileSync(source.files.plan, 'raise\n');
      const { connector } = await worker.awaitStates(source.name, 'FAILED', 'RUNNING', 'RUNNING', 'RUNNING');
      assert.match(connector.trace, /The plan is gone/);
      await worker.expect(204, 'POST', `${source.route}/restart`);
      await worker.awaitStates(source.name, 'RUNNING', 'RUNNING');
      await worker.expect(202, 'PUT', `${source.route}/pause`);
      await worker.awaitStates(source.name, 'PAUSED', 'PAUSED');
      await source.awaitJournal(
        /connector/,
        ['start', 'stop', 'start', 'stop'].map((call) => `connector ${call}`),
      );
    },

    async 'a source resumes from offsets that its connector has let a user change'(t) {
      const source = await newSource(t);
      source.script('a', 'b');
      await source.awaitOffset(2);
      await source.stop();
      const [{ partition }] = await source.offsets();
      await worker.expect(500, 'PATCH', `${source.route}/offsets`, { offsets: [{ partition, offset: { line: 13 } }] });
      await worker.expect(200, 'PATCH', `${source.route}/offsets`, { offsets: [{ partition, offset: { line: 1 } }] });
      await worker.expect(202, 'PUT', `${source.route}/resume`);
      assert.deepEqual(
        (await awaitRecords(source.name, 3)).map(({ value }) => value),
        ['a', 'b', 'b'],
      );
      assert.deepEqual(source.journal(/alter/), ['alter 1']);
    },
  };
}

/** The worker must have exactly-once enabled. */
export function transactionChecks(worker) {
  const OWN = { 'exactly.once.support': 'required', 'transaction.boundary': 'connector' };
  return {
    async 'a source commits and aborts its own transactions, and aborted records do not come again'(t) {
      const source = await newProbe(t, worker, 'probe.ProbeSource', { ...OWN, exact: 'true' });
      source.script('a', 'commit', 'b', 'abort');
      await source.awaitOffset(4);
      source.script('c', 'commit', 'open');
      await source.awaitOffset(6);
      await source.stop();
      assert.deepEqual(
        (await readTopic(source.name)).map(({ value }) => value),
        ['a', 'commit', 'c', 'commit'],
      );
      const acks = source.journal(/^ack/).map((line) => line.replace(/ \d+@.*/, ' sent'));
      assert.deepEqual(
        acks,
        ['a sent', 'commit sent', 'b null', 'abort null', 'c sent', 'commit sent'].map((ack) => `ack ${ack}`),
      );
    },

    async 'a connector says by its config whether it can deliver exactly once'() {
      const config = { name: 'any', 'connector.class': 'probe.ProbeSource', ...OWN };
      const faults = async (exact) => {
        const route = '/connector-plugins/probe.ProbeSource/config/validate';
        const { configs } = await worker.expect(200, 'PUT', route, { ...config, exact });
        return configs.flatMap(({ value }) => (value?.errors.length ? value.name : [])).sort();
      };
      assert.deepEqual(await faults('false'), ['exactly.once.support', 'transaction.boundary']);
      assert.deepEqual(await faults('true'), []);
    },
  };
}

/** Runs all the checks, on two workers with these further properties. */
export async function runContextChecks(t, properties, start) {
  const common = { ...properties, 'penstock.restart.enable': 'false' };
  const [slow, quick] = await Promise.all([
    startProbeWorker(
      t,
      { ...common, 'offset.flush.interval.ms': 600_000, 'exactly.once.source.support': 'enabled' },
      start,
    ),
    startProbeWorker(t, { ...common, 'offset.flush.interval.ms': 50 }, start),
  ]);
  const checks = {
    ...sinkContextChecks(slow),
    ...transactionChecks(slow),
    ...sourceContextChecks(quick),
  };
  await Promise.all(Object.entries(checks).map(([name, check]) => t.test(name, check)));
}
