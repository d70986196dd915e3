import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { describe, test } from 'node:test';
import pg from 'pg';
import { startPostgres } from '#scripts/stack/index.js';
import { TransactionSession } from '#src/kafka/index.js';
import { awaitProgress, counter, withCounter } from '../cluster/support.js';
import { deadline, newClient } from '../kafka/support.js';
import { createDatabase, eventually, kafkaBootstrap } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { awaitRecords, writeTopic } from '../support/topics.js';
import { newCluster, postgresSource, scratchFiles } from '../support/workers.js';
import { awaitActivity, QUICK_HEALING, scrape } from './support.js';

const restartsOf = async (worker, connector) => (await scrape(worker))('penstock_task_restarts_total', { connector });
const failure = async (worker, name) => (await worker.awaitStates(name, 'RUNNING', 'FAILED')).tasks[0].trace;

/** A task that always fails is the clock: whatever was to be restarted has been by the time that it has, thrice. */
async function outlastRestartDelay(t, worker) {
  await worker.create('clock', counter({ vice: 'throw', 'vice.trigger': scratchFiles(t)('trigger', '') }));
  await eventually(async () => assert.ok((await restartsOf(worker, 'clock')) >= 3));
  await worker.expect(204, 'DELETE', '/connectors/clock');
}

describe('self-healing and stalls', { concurrency: 2 }, () => {
  test('on one worker', async (t) => {
    const worker = await newCluster(t, { ...QUICK_HEALING, 'penstock.task.threads': 1 }).startWorker({}, withCounter);
    const create = async (t, name, config) => {
      await worker.create(name, config);
      t.after(() => worker.call('DELETE', `/connectors/${name}`));
    };

    await t.test('a failed task is restarted with a growing delay until it works', async (t) => {
      const trigger = scratchFiles(t)('trigger', '');
      const config = counter({ vice: 'throw', 'vice.trigger': trigger });
      await create(t, 'flaky', config);
      assert.match(
        await failure(worker, 'flaky'),
        /^Error: thrown by the poll\nThis error was not.*\nRestart \d is due/s,
      );
      const restarts = () => [...worker.output().matchAll(/Restart (\d) is due in ([\d.]+) s/g)];
      await eventually(() => assert.ok(restarts().length >= 4));
      for (const [index, maxSeconds] of [0.1, 0.2, 0.4, 0.4].entries()) {
        const [line, number, seconds] = restarts()[index];
        assert.equal(Number(number), index + 1);
        // Jitter takes up to a fifth off each delay.
        assert.ok(Number(seconds) <= maxSeconds && Number(seconds) * 1000 >= maxSeconds * 800, line);
      }
      rmSync(trigger);
      await awaitProgress(config);
      await worker.awaitStates('flaky', 'RUNNING', 'RUNNING');
      await awaitActivity(worker, 'flaky', 'working');
    });

    await t.test('a task that ends its thread is restarted away from the others', async (t) => {
      await create(t, 'guilty', counter({ vice: 'stray', 'vice.trigger': scratchFiles(t)('trigger', '') }));
      await failure(worker, 'guilty');
      const innocent = counter();
      await create(t, 'innocent', innocent);
      await awaitProgress(innocent);
      const before = await restartsOf(worker, 'guilty');
      await eventually(async () => assert.ok((await restartsOf(worker, 'guilty')) >= before + 2));
      assert.doesNotMatch(worker.output(), /\[innocent-0\].*goes on in a thread of its own/);
    });

    await t.test('a task whose records Kafka does not take is stalled', async (t) => {
      const proxy = await startProxy(t, kafkaBootstrap());
      proxy.stall();
      await create(t, 'cut-off', counter({ 'producer.override.bootstrap.servers': proxy.address }));
      assert.equal((await awaitActivity(worker, 'cut-off', 'stalled', /^Kafka to acknowledge/)).state, 'RUNNING');
    });
  });

  test('with Postgres', async (t) => {
    const cluster = newCluster(t, QUICK_HEALING);
    const [server, worker] = await Promise.all([startPostgres(), cluster.startWorker({}, withCounter)]);
    t.after(() => server.stop());
    const db = await createDatabase(t, { url: server.url });
    await db.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
    const config = postgresSource(db, { 'slot.max.retries': '0' });

    await t.test('the transaction that blocks a new slot is named, and then the task is idle', async () => {
      const writer = new pg.Client({ ...db.connection, application_name: 'night job' });
      await writer.connect();
      await writer.query('BEGIN; INSERT INTO t VALUES (2)');
      await worker.create('first', config);
      const blocker = new RegExp(`process ${writer.processID} .*application night job.*replication slot ${db.name}`);
      assert.equal((await awaitActivity(worker, 'first', 'stalled', blocker)).state, 'UNASSIGNED');
      await writer.query('COMMIT');
      await writer.end();
      await awaitRecords(`${db.name}.public.t`, 2);
      await eventually(async () => assert.ok((await awaitActivity(worker, 'first', 'idle')).report.stream));
    });

    await t.test('a task that found its slot busy does not seize it when it is free', async (t) => {
      // Validation would refuse the config, but a JVM worker stores it.
      const properties = { ...config, name: 'second', 'topic.prefix': `${db.name}_second` };
      await writeTopic(`${cluster.group}-configs`, [['connector-second', JSON.stringify({ properties })]]);
      assert.match(
        await failure(worker, 'second'),
        /^ContestedError: .* is in use .*own slot\.name.*\nIt is not restarted/,
      );
      await worker.expect(204, 'PUT', '/connectors/first/stop');
      await outlastRestartDelay(t, worker);
      await failure(worker, 'second');
      assert.equal(await restartsOf(worker, 'second'), 0);
      await worker.expect(202, 'PUT', '/connectors/first/resume');
    });

    await t.test('sources whose database is away are stalled, until it is back', async () => {
      const polling = {
        'connector.class': 'io.confluent.connect.jdbc.JdbcSourceConnector',
        'connection.url': `jdbc:postgresql://${server.host}:${server.port}/${db.name}`,
        'connection.user': 'postgres',
        mode: 'incrementing',
        'incrementing.column.name': 'id',
        'topic.prefix': `${db.name}-`,
        'poll.interval.ms': '100',
      };
      const { records } = await worker.expect(200, 'POST', '/penstock/preview?limit=2', polling);
      await worker.create('polling', polling);
      assert.deepEqual(
        records.map(({ value }) => value.content),
        (await awaitRecords(`${db.name}-t`, 2)).map(({ value }) => value),
      );
      await server.shutDown();
      for (const name of ['first', 'polling']) await awaitActivity(worker, name, 'stalled', /^another try, after: /);
      await worker.expect(200, 'GET', '/penstock/health?thorough=true');
      assert.equal((await scrape(worker))('penstock_source_check_failed', { connector: 'first' }), 1);
      await server.start();
      for (const name of ['first', 'polling']) await awaitActivity(worker, name, 'idle');
    });
  });

  test('a fenced task is not restarted', async (t) => {
    const cluster = newCluster(t, {
      ...QUICK_HEALING,
      'offset.flush.timeout.ms': 5000,
      'exactly.once.source.support': 'enabled',
    });
    const worker = await cluster.startWorker({}, withCounter);
    await worker.create(
      'fenced',
      counter({ 'transaction.boundary': 'interval', 'transaction.boundary.interval.ms': '30000' }),
    );
    await worker.awaitStates('fenced', 'RUNNING', 'RUNNING');
    const client = newClient(t);
    const trace = await eventually(
      async () => {
        await new TransactionSession(client, `${cluster.group}-fenced-0`, 10_000).init(deadline());
        const [task] = (await worker.status('fenced')).tasks;
        assert.equal(task.state, 'FAILED');
        return task.trace;
      },
      { intervalMs: 300 },
    );
    assert.match(trace, /newer run of the task has taken over.*\nIt is not restarted/s);
  });

  test('a setting turns restarts off', async (t) => {
    const worker = await newCluster(t, { ...QUICK_HEALING, 'penstock.restart.enable': false }).startWorker(
      {},
      withCounter,
    );
    await worker.create('broken', counter({ vice: 'throw', 'vice.trigger': scratchFiles(t)('trigger', '') }));
    assert.match(await failure(worker, 'broken'), /\nIt stays failed .*penstock\.restart\.enable/);
  });
});
