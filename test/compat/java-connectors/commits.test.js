import assert from 'node:assert/strict';
import { test } from 'node:test';
import { newProbe, startProbeWorker } from '../../plugins/context-checks.js';
import { eventually } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';
import { probePluginPath, withJava } from './support.js';

const SOURCE = 'probe.QueueSource';
const committedBy = (source) => source.journal(/^commit/).map((line) => Number(line.split(' ')[1]));
const awaitCommitOf = (source, count) => eventually(() => assert.ok(committedBy(source).at(-1) >= count));

async function assertKafkaHasAllCommitted(source) {
  const committed = committedBy(source).at(-1) ?? 0;
  const sent = (await readTopic(source.name)).length;
  assert.ok(committed <= sent, `${committed} records were committed, and Kafka has ${sent}`);
}

const BOUNDARIES = {
  disabled: [{}],
  enabled: [{}, { 'transaction.boundary': 'interval' }, { 'transaction.boundary': 'connector', exact: 'true' }],
};

for (const [support, boundaries] of Object.entries(BOUNDARIES)) {
  test(`a Java source that has only commit, with exactly-once ${support}`, { concurrency: 3 }, async (t) => {
    const properties = {
      'plugin.path': await probePluginPath(),
      'offset.flush.interval.ms': 100,
      'exactly.once.source.support': support,
      'penstock.restart.enable': 'false',
    };
    const worker = await startProbeWorker(t, properties, withJava);
    const busy = boundaries.map((boundary) =>
      t.test(`commits while it is busy, but never what is unsent: ${JSON.stringify(boundary)}`, async (t) => {
        const source = await newProbe(t, worker, SOURCE, { ...boundary, invalid: '1000' });
        await worker.awaitStates(source.name, 'RUNNING', 'FAILED');
        await source.awaitJournal(/^stop/, ['stop']);
        assert.ok(committedBy(source).at(-1) > 0);
        await assertKafkaHasAllCommitted(source);
      }),
    );
    const blocked = t.test('gets the commit that its poll waits for', async (t) => {
      const source = await newProbe(t, worker, SOURCE, { 'awaits.commit': 'true' });
      await awaitCommitOf(source, 6);
      await assertKafkaHasAllCommitted(source);
    });
    await Promise.all([...busy, blocked]);
  });
}
