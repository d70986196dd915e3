import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { startJvmWorker } from '#scripts/stack/index.js';
import { newProbe, startProbeWorker } from '../../plugins/context-checks.js';
import { eventually, kafkaBootstrap } from '../../support/servers.js';
import { awaitRecords, readTopic } from '../../support/topics.js';
import { runPenstock } from '../../support/workers.js';
import { PATIENCE, probePluginPath, withJava } from './support.js';

const [SOURCE, SINK] = ['probe.ProbeSource', 'probe.ProbeSink'];
const JAVA_STEPS = { transforms: 'shout', 'transforms.shout.type': 'probe.Shout', 'value.converter': 'probe.Reversed' };
const reversed = (text) => [...text].reverse().join('');
const valuesOf = async (topic, count) => (await awaitRecords(topic, count)).map(({ value }) => value);
const deadLetters = (name) => ({
  'errors.tolerance': 'all',
  'errors.deadletterqueue.topic.name': `${name}_dead`,
  'errors.deadletterqueue.topic.replication.factor': '1',
  'errors.deadletterqueue.context.headers.enable': 'true',
});

async function startWorker(t, properties, start = withJava) {
  const common = { 'plugin.path': await probePluginPath(), 'offset.flush.interval.ms': 100 };
  return startProbeWorker(t, { ...common, ...properties }, start);
}

test('Java tasks', { concurrency: 3 }, async (t) => {
  const worker = await startWorker(t, { 'penstock.restart.enable': 'false', 'penstock.task.stalled.after.ms': 1000 });
  const checks = {
    async "a source's Java steps run beside it, and the records that they drop or fail are acknowledged in turn"(t) {
      const source = await newProbe(t, worker, SOURCE, { ...JAVA_STEPS, 'errors.tolerance': 'all' });
      source.script('a', 'quiet', 'untransformed', 'busy', 'b', 'quiet');
      assert.deepEqual((await valuesOf(source.name, 3)).map(reversed), ['A#1', 'BUSY#4', 'B#5']);
      await source.awaitOffset(6);
      const acks = [
        'a 0@0 1000 3',
        'quiet null',
        'untransformed null',
        'busy 0@1 1003 6',
        'b 0@2 1004 3',
        'quiet null',
      ];
      await source.awaitJournal(
        /ack|stop/,
        acks.map((ack) => `ack ${ack}`),
      );
      const [{ report }] = (await worker.expect(200, 'GET', `/penstock/connectors/${source.name}`)).tasks;
      assert.deepEqual([report.recordsPolled, report.recordsSkipped], [6, 1]);
    },

    async 'a record that fails a source leaves the offset just before it'(t) {
      const source = await newProbe(t, worker, SOURCE, JAVA_STEPS);
      source.script('a', 'b', 'untransformed', 'c');
      const { tasks } = await worker.awaitStates(source.name, 'RUNNING', 'FAILED');
      assert.match(tasks[0].trace, /shout \(probe.Shout\) failed: Not this one/);
      await source.awaitOffset(2);
      assert.deepEqual((await valuesOf(source.name, 2)).map(reversed), ['A#1', 'B#2']);
      assert.deepEqual(source.journal(/^stop/), ['stop']);
    },

    async "a sink's Java steps run beside it, and their dead letters have the bytes that were read"(t) {
      const sink = await newProbe(t, worker, SINK, (name) => ({ ...JAVA_STEPS, ...deadLetters(name) }));
      await sink.send('cba', 'unreadable', reversed('quiet'), reversed('untransformed'), 'z');
      await sink.awaitJournal(/^put/, ['put ABC', 'put Z']);
      const letters = (await awaitRecords(`${sink.name}_dead`, 2)).map(({ value, headers }) => {
        const header = (name) => Object.fromEntries(headers)[`__connect.errors.${name}`];
        return [value, header('stage'), header('class.name')];
      });
      assert.deepEqual(letters, [
        ['unreadable', 'VALUE_CONVERTER', 'probe.Reversed'],
        [reversed('untransformed'), 'TRANSFORMATION', 'probe.Shout'],
      ]);
    },

    async "a report's future ends when Kafka has the dead letter, and without errors.* there is no reporter"(t) {
      const [sink, plain] = [await newProbe(t, worker, SINK, deadLetters), await newProbe(t, worker, SINK)];
      await Promise.all([sink.send('bad-now'), plain.send('bad-now')]);
      await sink.awaitJournal(/reported/, ['reported']);
      const [{ value, headers }] = await readTopic(`${sink.name}_dead`);
      assert.equal(value, 'bad-now');
      assert.equal(
        Object.fromEntries(headers)['__connect.errors.exception.class.name'],
        'java.lang.IllegalStateException',
      );
      assert.match((await worker.awaitStates(plain.name, 'RUNNING', 'FAILED')).tasks[0].trace, /There is no reporter/);
    },

    async 'a sink does not start from offsets that an open transaction is about to change'(t) {
      const sink = await newProbe(t, worker, SINK, { bootstrap: kafkaBootstrap() });
      await sink.send('a', 'transact');
      await sink.awaitJournal(/transaction/, ['transaction open']);
      await worker.expect(204, 'POST', `${sink.route}/tasks/0/restart`);
      await sink.send('b');
      await eventually(async () => {
        const [{ report }] = (await worker.expect(200, 'GET', `/penstock/connectors/${sink.name}`)).tasks;
        assert.match(report.activity.waitingFor, /transactions/);
      });
      writeFileSync(sink.files.gate, '');
      await sink.awaitJournal(/^put/, ['put a', 'put transact', 'put b']);
    },

    async 'the command line shows a Java source as it does a built-in one'(t) {
      const source = await newProbe(t, worker, SOURCE);
      source.script('hello');
      await source.awaitOffset(1);
      const status = await runPenstock(t, ['status', source.name, '--url', worker.url]).ended;
      assert.match(status.stdout, /RUNNING/);
      assert.equal(status.code, 0, status.stdout + status.stderr);
      assert.match((await runPenstock(t, ['tail', source.name, '--url', worker.url]).ended).stdout, /hello/);
    },

    async 'the methods that Kafka 4 has removed are still called'(t) {
      const [source, sink] = [
        await newProbe(t, worker, SOURCE, { old: '' }),
        await newProbe(t, worker, SINK, { old: '' }),
      ];
      source.script('a');
      await sink.send('b');
      await source.awaitJournal(/ack/, ['ack a']);
      await sink.awaitOffset(1);
      await sink.stop();
      await sink.awaitJournal(/./, ['assigned 1', 'wrote b', 'revoked 1', 'stop']);
    },

    async 'a poll that blocks holds up neither commits nor a stop'(t) {
      const source = await newProbe(t, worker, SOURCE);
      source.script('a', 'block');
      await source.awaitJournal(/blocks/, ['blocks']);
      await source.awaitOffset(1);
      const commits = source.journal(/^commit/).length;
      await eventually(() => assert.ok(source.journal(/^commit/).length > commits));
      await source.stop();
      await source.awaitJournal(/^stop/, ['stop from another thread']);
    },

    async 'a task whose start throws is stopped, and its Java trace is in the status'(t) {
      const source = await newProbe(t, worker, SOURCE, { unstartable: '' });
      const { tasks } = await worker.awaitStates(source.name, 'RUNNING', 'FAILED');
      assert.match(tasks[0].trace, /It cannot start[\s\S]*ProbeSource\$ScriptTask.start/);
      await eventually(() => assert.equal(source.journal(/^stop/).length, 1));
    },

    async "a task's own metrics are served"(t) {
      const source = await newProbe(t, worker, SOURCE, { metrics: '' });
      source.script('a', 'b');
      const series = new RegExp(
        `^penstock_java_plugin_metric{(?=.*${source.name})(?=.*lines-read)(?=.*of=script).*} 2$`,
        'm',
      );
      await eventually(async () => assert.match((await worker.call('GET', '/metrics')).text, series), {
        intervalMs: 500,
      });
    },
  };
  await Promise.all(Object.entries(checks).map(([name, check]) => t.test(name, check)));
});

test('a host that crashes, runs out of memory or hangs loses nothing, and leaves other connectors running', async (t) => {
  const worker = await startWorker(t, {
    'exactly.once.source.support': 'enabled',
    'penstock.restart.delay.ms': 200,
    'penstock.java.heap.mb': 96,
    'task.shutdown.graceful.timeout.ms': 3000,
    'offset.flush.timeout.ms': 3000,
  });
  const bystander = await newProbe(t, worker, 'FileStreamSink', (name) => ({ file: worker.scratch(name) }));
  const source = await newProbe(t, worker, SOURCE);
  const sink = await newProbe(t, worker, SINK, { old: '' });
  const lines = [];
  const sent = [];
  const bothGoOn = async () => {
    await source.awaitOffset(lines.length);
    await sink.awaitOffset(sent.length);
    for (const { name } of [source, sink]) await worker.awaitStates(name, 'RUNNING', 'RUNNING');
  };
  for (const harm of ['crash', 'hoard']) {
    lines.push('large 1', 'large 2', 'large 3', harm, 'after');
    source.script(...lines.slice(-5));
    await source.awaitOffset(lines.length);
    sent.push(`before ${harm}`, harm, `after ${harm}`);
    await sink.send(...sent.slice(-3));
    await bothGoOn();
  }
  assert.match(worker.output(), /ran out of memory/);

  lines.push('hang', 'after');
  source.script(...lines.slice(-2));
  await source.awaitJournal(/did hang/, ['did hang']);
  await worker.expect(204, 'POST', `${source.route}/tasks/0/restart`);
  await eventually(() => assert.match(worker.output(), /would not stop/));
  await bothGoOn();

  assert.deepEqual(
    (await readTopic(source.name)).map(({ key }) => key),
    lines,
  );
  assert.deepEqual(
    [...new Set(sink.journal(/^wrote/))],
    sent.map((value) => `wrote ${value}`),
  );
  assert.doesNotMatch(worker.output(), new RegExp(`${bystander.name}-0\\] (Failed|The task has stopped)`));
});

for (const mode of ['disabled', 'enabled']) {
  test(`offsets have the JVM's bytes, and each kind of worker resumes from the other's (exactly-once ${mode})`, async (t) => {
    const settings = { 'exactly.once.source.support': mode, 'scheduled.rebalance.max.delay.ms': 0 };
    const first = await startWorker(t, settings);
    const sources = [
      await newProbe(t, first, SOURCE, { 'float.partition': '' }),
      await newProbe(t, first, SOURCE, { 'no.partition': '' }),
    ];
    const stored = async ({ name }) =>
      (await readTopic(`${first.group}-offsets`)).filter(({ key, value }) => key.includes(name) && value !== null);
    let worker = first;
    for (const [index, next] of [startJvmWorker, withJava, null].entries()) {
      for (const source of sources) source.script(`line ${index}`);
      for (const source of sources)
        await eventually(
          async () => assert.equal((await stored(source)).at(-1)?.value, `{"line":${index + 1}}`),
          PATIENCE,
        );
      await worker.stop();
      if (next) worker = await first.startPeer(next);
    }
    for (const source of sources) assert.equal(new Set((await stored(source)).map(({ key }) => key)).size, 1);
    assert.deepEqual(await valuesOf(sources[0].name, 3), ['line 0', 'line 1', 'line 2']);
    // Connect stores the offset of a null partition, but cannot read it.
    assert.deepEqual(await valuesOf(sources[1].name, 4), ['line 0', 'line 0', 'line 1', 'line 2']);
  });
}
