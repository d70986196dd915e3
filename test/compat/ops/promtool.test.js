import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promtoolPath } from '#scripts/stack/promtool.js';
import { blockWith } from '../../docs/pages.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import { fileSource, newCluster, postgresSource, SCHEMALESS_JSON, scratchFiles } from '../../support/workers.js';

const ALERTS = fileURLToPath(new URL('../../../deploy/alerts.yml', import.meta.url));
const LINT_PROBLEMS_ONLY = 3;

test('promtool parses the metrics, finds no fault in our own names, and accepts the alert rules', async (t) => {
  const promtool = await promtoolPath();
  const worker = await newCluster(t).startWorker();
  const db = await createDatabase(t);
  await db.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
  await worker.create('a "quoted" \\ name, 名', postgresSource(db));
  await awaitRecords(`${db.name}.public.t`, 1);
  const sink = { 'connector.class': 'FileStreamSink', topics: `${db.name}.public.t`, file: scratchFiles(t)('copy') };
  await worker.create('copy', { ...sink, ...SCHEMALESS_JSON, 'consumer.override.group.id': db.name });
  await worker.create('missing', fileSource(scratchFiles(t)('missing.txt')));
  const metrics = await eventually(async () => {
    const { text } = await worker.call('GET', '/metrics');
    assert.match(text, /^penstock_source_lag_seconds\{/m);
    assert.match(text, /^penstock_sink_lag_records\{/m);
    assert.match(text, /^penstock_problem\{/m);
    return text;
  });

  const { status, stderr } = spawnSync(promtool, ['check', 'metrics'], { input: metrics, encoding: 'utf8' });
  assert.equal(status, LINT_PROBLEMS_ONLY, stderr);
  const complaints = stderr.trim().split('\n');
  assert.deepEqual(
    complaints.filter((line) => !/^(kafka|debezium_metrics)_/.test(line)),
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

test("promtool accepts the manual's config, with the rules beside it", async (t) => {
  const file = scratchFiles(t);
  file('alerts.yml', readFileSync(ALERTS));
  const config = file('prometheus.yml', blockWith('docs/tasks/monitor-a-worker.md', '# prometheus.yml'));
  const { status, stdout, stderr } = spawnSync(await promtoolPath(), ['check', 'config', config], { encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /1 rule files found/);
});

test('the alerts on problems and lag fire for a task that runs, and not for one that is paused', async (t) => {
  const steady = (series, value) => ({ series, values: `${value}+0x20` });
  const series = ['running', 'paused'].flatMap((connector) => {
    const task = `connector="${connector}",task="0"`;
    return [
      steady(`penstock_task_activity{${task},activity="paused"}`, Number(connector === 'paused')),
      steady(`penstock_source_lag_seconds{${task}}`, 600),
      steady(`penstock_sink_lag_seconds{${task}}`, 600),
      ...[0, 1].map((partition) => steady(`penstock_sink_lag_records{${task},partition="${partition}"}`, 60_000)),
    ];
  });
  series.push(steady('penstock_problem{connector="running",code="TOPIC_MISSING"}', 1));
  const firing = (alertname, summary, labels = { task: '0' }) => ({
    alertname,
    eval_time: '15m',
    exp_alerts: [
      { exp_labels: { connector: 'running', ...labels, severity: 'warning' }, exp_annotations: { summary } },
    ],
  });
  const alerts = [
    firing('PenstockSourceLagging', 'running is 10m 0s behind its source.'),
    firing('PenstockSinkLagging', 'Task 0 of running has 120k records to write.'),
    firing('PenstockSinkBehind', 'running has yet to write records that are 10m 0s old.'),
    firing(
      'PenstockProblem',
      'running has the problem TOPIC_MISSING. penstock status gives the cause and the remedy.',
      { code: 'TOPIC_MISSING' },
    ),
  ];
  const cases = { rule_files: [ALERTS], tests: [{ interval: '1m', input_series: series, alert_rule_test: alerts }] };
  const file = scratchFiles(t)('cases.yml', JSON.stringify(cases));
  const { status, stdout, stderr } = spawnSync(await promtoolPath(), ['test', 'rules', file], { encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
});
