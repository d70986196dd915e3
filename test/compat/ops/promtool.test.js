import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promtoolPath } from '#scripts/stack/promtool.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { newCluster, postgresSource } from '../../support/workers.js';

const ALERTS = fileURLToPath(new URL('../../../deploy/alerts.yml', import.meta.url));
const LINT_PROBLEMS_ONLY = 3;

test('promtool parses the metrics, finds no fault in our own names, and accepts the alert rules', async (t) => {
  const promtool = await promtoolPath();
  const worker = await newCluster(t).startWorker();
  const db = await createDatabase(t);
  await db.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
  await worker.create('a "quoted" \\ name, 名', postgresSource(db));
  const metrics = await eventually(async () => {
    const { text } = await worker.call('GET', '/metrics');
    assert.match(text, /^penstock_source_lag_seconds\{/m);
    return text;
  });

  const { status, stderr } = spawnSync(promtool, ['check', 'metrics'], { input: metrics, encoding: 'utf8' });
  assert.equal(status, LINT_PROBLEMS_ONLY, stderr);
  const complaints = stderr.trim().split('\n');
  assert.deepEqual(
    complaints.filter((line) => !/^(kafka_connect|debezium_metrics)_/.test(line)),
    [],
  );

  const rules = spawnSync(promtool, ['check', 'rules', ALERTS], { encoding: 'utf8' });
  assert.equal(rules.status, 0, rules.stdout + rules.stderr);
  const queried = readFileSync(ALERTS, 'utf8').match(/\b(penstock|kafka_connect)_\w+/g);
  assert.deepEqual(
    queried.filter((name) => !metrics.includes(`# TYPE ${name} `)),
    [],
  );
});
