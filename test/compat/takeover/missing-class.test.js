import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { debeziumPluginPath, runJava } from '#scripts/stack/index.js';
import { uniqueName } from '../../support/servers.js';
import { awaitRecords, readTopic } from '../../support/topics.js';
import { runPenstock, STRING_CONVERTER, scratchFiles } from '../../support/workers.js';
import { createAll, newSite } from './site.js';

const MISSING_TRANSFORM = 'io.debezium.transforms.SchemaChangeEventFilter';

async function pluginPathWithCounter(t) {
  const root = scratchFiles(t)('plugins');
  const services = join(root, 'counter/META-INF/services');
  mkdirSync(services, { recursive: true });
  writeFileSync(join(services, 'org.apache.kafka.connect.source.SourceConnector'), 'example.Counter\n');
  const source = fileURLToPath(new URL('Counter.java', import.meta.url));
  await runJava('com.sun.tools.javac.Main', ['-proc:none', '-d', join(root, 'counter'), source]);
  return { 'plugin.path': `${await debeziumPluginPath()},${root}` };
}

test('what Penstock lacks is named by check, fails with a clear trace, and is left for the JVM to go on with', async (t) => {
  const site = await newSite(t);
  const { ledger, prefix, properties } = site;
  const plugins = await pluginPathWithCounter(t);
  const topic = uniqueName('numbers');
  const stored = async () => {
    const topics = [properties['config.storage.topic'], properties['offset.storage.topic']];
    const records = (await Promise.all(topics.map((name) => readTopic(name)))).flat();
    return records.filter(({ key }) => /counter|filtered/.test(key)).sort((a, b) => a.partition - b.partition);
  };

  const jvm = await site.startJvm(plugins);
  await createAll(jvm, {
    counter: { 'connector.class': 'example.Counter', topic, 'value.converter': STRING_CONVERTER },
    filtered: site.source('filtered', {
      transforms: 'only',
      'transforms.only.type': MISSING_TRANSFORM,
      'transforms.only.schema.change.event.exclude.list': 'DROP',
    }),
    orders: site.source('orders'),
  });
  await Promise.all([
    awaitRecords(topic, 3),
    ...['orders', 'filtered'].map((name) => ledger.awaitSnapshot(prefix(name))),
  ]);
  await ledger.startWriting();
  await ledger.awaitFlow(prefix('filtered'));

  const { code, stdout } = await runPenstock(t, ['check', '--json', jvm.url]).ended;
  const { direction, results } = JSON.parse(stdout);
  assert.deepEqual([code, direction], [1, 'takeover']);
  assert.deepEqual(
    results.map(({ name, findings }) => [
      name,
      findings.filter(({ level }) => level === 'problem').map(({ key }) => key),
    ]),
    [
      ['counter', ['connector.class']],
      ['filtered', ['transforms.only.type']],
      ['orders', []],
    ],
  );
  await jvm.stop();
  const [before, counted] = [await stored(), (await readTopic(topic)).length];

  const penstock = await site.startPenstock();
  for (const [name, missing] of Object.entries({ counter: 'example.Counter', filtered: MISSING_TRANSFORM })) {
    const { connector, tasks } = await penstock.awaitStates(name, 'FAILED', 'FAILED');
    for (const { trace } of [connector, ...tasks]) {
      assert.ok(trace.includes(missing) && trace.includes('does not load Java jars'), trace);
    }
  }
  await ledger.awaitFlow(prefix('orders'));
  await penstock.stop();
  assert.deepEqual(await stored(), before);

  await site.startJvm(plugins);
  const numbers = (await awaitRecords(topic, counted + 3)).map(({ value }) => Number(value));
  assert.deepEqual(
    numbers,
    numbers.map((_, index) => index + 1),
  );
  await ledger.stopWriting();
  await Promise.all(['orders', 'filtered'].map((name) => ledger.assertDelivered(prefix(name))));
});
