import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startPostgres } from '#scripts/stack/index.js';
import { OwnHealth } from '#src/cluster/health/own-health.js';
import { awaitProblems, commandLine, scrape } from '../../ops/support.js';
import { startOnlyWay } from '../../support/kafka-proxy.js';
import { createDatabase, eventually, uniqueName } from '../../support/servers.js';
import { createTopic, writeTopic } from '../../support/topics.js';
import { fileSource, newCluster, STRING_CONVERTER, scratchFiles } from '../../support/workers.js';

const codesOf = ({ problems }) => problems.map(({ code }) => code);

function awaitHealth(worker, check) {
  return eventually(async () => check(await worker.expect(200, 'GET', '/penstock/health')), { intervalMs: 200 });
}

const assertHealthy = ({ problems, connectors }) =>
  assert.deepEqual([...problems, ...connectors.flatMap((connector) => connector.problems)], []);

const awaitScraped = (worker, labels) =>
  eventually(async () => assert.equal((await scrape(worker))('penstock_problem', labels), 1));

test('a Kafka that hangs or refuses is a problem of the cluster and of its connectors, until it is back', async (t) => {
  const proxy = await startOnlyWay(t);
  const worker = await newCluster(t, { 'bootstrap.servers': `127.0.0.1:${proxy.port}` }).startWorker();
  await worker.create('lines', fileSource(scratchFiles(t)('lines.txt', 'one\n')));
  for (const harm of [() => proxy.stall(), () => [proxy.refuse(), proxy.cut()]]) {
    await worker.awaitStates('lines', 'RUNNING', 'RUNNING');
    await awaitHealth(worker, assertHealthy);
    harm();
    await awaitHealth(worker, (health) => {
      assert.deepEqual(codesOf(health), ['KAFKA_NOT_ANSWERING']);
      assert.ok(codesOf(health.connectors[0]).includes('KAFKA_NOT_ANSWERING'));
    });
    await awaitScraped(worker, { connector: '', code: 'KAFKA_NOT_ANSWERING' });
    assert.match(await commandLine(t, { PENSTOCK_URL: worker.url })(1, 'status'), /^! KAFKA_NOT_ANSWERING/);
    proxy.heal();
  }
  await awaitHealth(worker, assertHealthy);
});

test('the connectors of a frozen or killed worker are not shown as running', async (t) => {
  const cluster = newCluster(t, { 'scheduled.rebalance.max.delay.ms': 600_000, 'session.timeout.ms': 30_000 });
  const [leader, follower] = [await cluster.startWorker(), await cluster.startWorker()];
  const file = scratchFiles(t)('lines.txt', 'one\n');
  for (const name of ['a', 'b']) await follower.create(name, fileSource(file));
  const settled = (health) => {
    assertHealthy(health);
    assert.deepEqual(
      health.connectors.map(({ records }) => records),
      [1, 1],
    );
    assert.deepEqual(
      health.workers.filter((one) => one.leader).map((one) => one.worker_id),
      [leader.id],
    );
    return health;
  };
  await awaitHealth(follower, settled);
  const { connectors } = await awaitHealth(leader, settled);
  const { name } = connectors.find(({ tasks }) => tasks[0].worker_id === follower.id);
  const isMissed = (health) => {
    const connector = health.connectors.find((one) => one.name === name);
    assert.deepEqual([codesOf(health), codesOf(connector)], [['WORKER_NOT_ANSWERING'], ['WORKER_NOT_ANSWERING']]);
    assert.deepEqual([connector.tasks[0].state, connector.records], ['UNREACHABLE', null]);
  };
  process.kill(follower.pid, 'SIGSTOP');
  await awaitHealth(leader, isMissed).finally(() => process.kill(follower.pid, 'SIGCONT'));
  await awaitHealth(leader, settled);
  await follower.kill();
  await awaitHealth(leader, isMissed);
  await awaitScraped(leader, { connector: name, code: 'WORKER_NOT_ANSWERING' });
  assert.match(await commandLine(t, { PENSTOCK_URL: leader.url })(1, 'status', name), /task 0 {2}UNREACHABLE/);
});

test('on two workers, a sink takes up a new password, names who locks its rows, and is rewound through the follower', async (t) => {
  const server = await startPostgres({ hba: 'host all writer 127.0.0.1/32 scram-sha-256' });
  t.after(() => server.stop());
  const db = await createDatabase(t, { url: server.url });
  const file = scratchFiles(t);
  const cluster = newCluster(t, {
    'config.providers': 'file',
    'config.providers.file.class': 'org.apache.kafka.common.config.provider.FileConfigProvider',
    'config.providers.file.param.allowed.paths': file(''),
    'penstock.restart.delay.ms': 600_000,
  });
  const [leader, follower] = [await cluster.startWorker(), await cluster.startWorker()];
  const name = uniqueName('amounts');
  await db.query(`CREATE ROLE writer SUPERUSER LOGIN PASSWORD 'first-one'; CREATE TABLE ${name} (id int PRIMARY KEY)`);
  await createTopic(name, { partitions: 2 });
  const config = {
    'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector',
    'connection.url': `jdbc:postgresql://127.0.0.1:${db.connection.port}/${db.name}`,
    'connection.user': 'writer',
    'connection.password': `\${file:${file('db.properties', 'password=first-one')}:password}`,
    'key.converter': STRING_CONVERTER,
    'insert.mode': 'upsert',
    'pk.mode': 'record_value',
    'tasks.max': 2,
    topics: name,
  };
  const schema = { type: 'struct', fields: [{ field: 'id', type: 'int32' }] };
  const write = (from) =>
    writeTopic(
      name,
      Array.from({ length: 10 }, (_, n) => [String(n), JSON.stringify({ schema, payload: { id: from + n } })]),
    );
  const awaitRows = (count) => eventually(async () => assert.equal((await db.query(`TABLE ${name}`)).rowCount, count));
  const changed = async (worker) => (await worker.expect(200, 'GET', `/penstock/connectors/${name}/secrets`)).changed;
  await leader.create(name, config);
  await write(0);
  await awaitRows(10);

  await db.query("ALTER ROLE writer PASSWORD 'second-one'");
  await db.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'writer'");
  await write(10);
  await follower.awaitStates(name, 'RUNNING', 'FAILED', 'FAILED');
  file('db.properties', 'password=second-one');
  await awaitRows(20);
  await awaitProblems(follower, name);

  await db.query("ALTER ROLE writer PASSWORD 'third-one'");
  file('db.properties', 'password=third-one');
  assert.deepEqual([await changed(leader), await changed(follower)], [true, true]);
  await follower.expect(204, 'POST', `/connectors/${name}/restart`);
  await eventually(async () => assert.equal(await changed(leader), false));

  await db.query(`BEGIN; DELETE FROM ${name}`);
  await write(0);
  await eventually(async () => {
    const { connectors } = await follower.expect(200, 'GET', '/penstock/health');
    assert.match(
      connectors[0].problems[0].message,
      /server process \d+ \(user postgres, since .* holds RowExclusiveLock/,
    );
  }).finally(() => db.query('ROLLBACK'));
  await awaitProblems(follower, name);

  await db.query(`TRUNCATE ${name}`);
  await follower.expect(200, 'POST', `/penstock/connectors/${name}/rewind`, { to: '1 hour ago' });
  await awaitRows(20);
  for (const worker of [leader, follower]) assert.doesNotMatch(worker.output(), /(first|second|third)-one/);
});

test('a task that its Penstock worker does not run is not put down to a JVM', async (t) => {
  const cluster = newCluster(t);
  const [one, other] = [await cluster.startWorker(), await cluster.startWorker()];
  await one.create('lines', fileSource(scratchFiles(t)('lines.txt', 'one\n')));
  const { tasks } = await one.awaitStates('lines', 'RUNNING', 'RUNNING');
  const [owner, idle] = tasks[0].worker_id === one.id ? [one, other] : [other, one];
  // The status that a worker leaves behind when its task moves on.
  const stale = { state: 'RUNNING', trace: null, worker_id: idle.id, generation: 1000 };
  await writeTopic(`${cluster.group}-status`, [['status-task-lines-0', JSON.stringify(stale)]]);
  await eventually(async () => {
    const [task] = (await idle.expect(200, 'GET', '/penstock/connectors/lines')).tasks;
    assert.equal(task.report_error, `The task is starting or stopping on ${idle.id}.`);
  });
  const [task] = (await owner.expect(200, 'GET', '/penstock/connectors/lines')).tasks;
  assert.equal(task.report.recordsPolled, 1);
});

test('a sink whose dead letters are slow to count does not pass for healthy', async () => {
  const config = { 'errors.deadletterqueue.topic.name': 'letters' };
  const answers = [];
  const context = {
    configs: { connectors: new Map([['sink', { config, tasks: { configs: [{}] } }]]) },
    catalog: { findConnector: () => ({ kind: 'sink' }) },
    coordination: {},
    statuses: new Map(),
    host: { misspelledKeys: async () => [], callTool: () => new Promise((resolve) => answers.push(resolve)) },
  };
  const herder = { context, ownJobs: () => [{ id: { connector: 'sink', task: -1 }, failure: null }] };
  const health = new OwnHealth(herder, { async ping() {} }, new AbortController().signal);
  const codes = async (pace) => codesOf((await health.read(pace, null)).jobs[0]);
  const count = { topic: 'letters', count: 1, oldestAt: '2026-03-01T14:30:00Z', causes: [{ message: 'Refused.' }] };
  assert.deepEqual(await codes('thorough'), ['DEAD_LETTERS_NOT_CHECKED']);
  answers[0](count);
  await eventually(async () => assert.deepEqual(await codes('quick'), ['RECORDS_DEAD_LETTERED']));
  assert.deepEqual(await codes('thorough'), ['RECORDS_DEAD_LETTERED']);
  answers[1](count);
});
