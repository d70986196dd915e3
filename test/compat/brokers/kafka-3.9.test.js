import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { startKafka } from '#scripts/stack/index.js';
import { Admin } from '#src/kafka/index.js';
import { deadline, newClient } from '../../kafka/support.js';

const VERSION = '3.9.1';

test(`on Kafka ${VERSION}`, async (t) => {
  const kafka = await startKafka({ version: VERSION });
  t.after(kafka.stop);
  const admin = new Admin(newClient(t, { 'bootstrap.servers': kafka.bootstrap }));
  assert.match((await admin.brokerConfig(deadline()))['inter.broker.protocol.version'], /^3\.9/);

  for (const file of ['e2e/main-job.test.js', 'cluster/exactly-once.test.js']) {
    await t.test(`${file} passes`, async (t) => {
      // Without the runner's variable, the file reports as a program of its own.
      const env = { ...process.env, NODE_TEST_CONTEXT: undefined, PENSTOCK_TEST_KAFKA: kafka.bootstrap };
      const path = fileURLToPath(new URL(`../../${file}`, import.meta.url));
      const child = spawn(process.execPath, ['--test-reporter=tap', path], {
        env,
        stdio: ['ignore', 'pipe', 'inherit'],
      });
      t.after(() => child.kill());
      const [report, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
      assert.equal(code, 0, report);
      assert.match(report, /^# pass [1-9]/m);
    });
  }
});
