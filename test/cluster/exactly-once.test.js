import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Traps } from '#scripts/faults/traps.js';
import { startPenstock } from '#scripts/stack/index.js';
import { KafkaClient, TransactionSession } from '#src/kafka/index.js';
import { createDatabase, eventually, kafkaBootstrap, silentLog, uniqueName } from '../support/servers.js';
import { awaitRecords, readTopic } from '../support/topics.js';
import { newCluster, postgresSource, STRING_CONVERTER } from '../support/workers.js';
import {
  assertEachOnce,
  awaitOutput,
  awaitProgress,
  awaitSpread,
  counter,
  EXACTLY_ONCE,
  NO_DELAY,
  upTo,
  withCounter,
} from './support.js';

const SETTINGS = { ...EXACTLY_ONCE, ...NO_DELAY, 'session.timeout.ms': 6000 };

/** Takes a transactional id over, as a rival run of a task would. */
async function claim(t, id) {
  const client = new KafkaClient({ 'bootstrap.servers': kafkaBootstrap() }, silentLog);
  t.after(() => client.close());
  const session = new TransactionSession(client, id, 60_000);
  await session.init(AbortSignal.timeout(60_000));
  return session;
}

describe('exactly-once', { concurrency: 3 }, () => {
  test('a frozen leader and its task are shut out, and repeat nothing when they wake', async (t) => {
    const cluster = newCluster(t, SETTINGS);
    const zombie = await cluster.startWorker({}, withCounter);
    const heir = await cluster.startWorker({}, withCounter);
    const boundary = { 'transaction.boundary': 'interval', 'transaction.boundary.interval.ms': '400' };
    const config = counter({ 'tasks.max': '2', 'exactly.once.support': 'required', ...boundary });
    await heir.create('counts', config);
    await awaitSpread('counts', [zombie, 1], [heir, 1]);
    await awaitProgress(config, { tasks: 2 });

    process.kill(zombie.pid, 'SIGSTOP');
    await awaitSpread('counts', [heir, 2]);
    await awaitProgress(config, { tasks: 2 });
    process.kill(zombie.pid, 'SIGCONT');
    await awaitOutput(zombie, /It stops its tasks/);
    await awaitSpread('counts', [zombie, 1], [heir, 1]);
    assertEachOnce(await awaitProgress(config, { tasks: 2 }));
  });

  test('new task configs fence the task numbers that have gone', async (t) => {
    const cluster = newCluster(t, SETTINGS);
    const worker = await cluster.startWorker({}, withCounter);
    const config = counter({ 'tasks.max': '2' });
    await worker.create('counts', config);
    await awaitProgress(config, { tasks: 2 });
    await worker.expect(202, 'PUT', '/connectors/counts/pause');
    await worker.awaitStates('counts', 'PAUSED', 'PAUSED', 'PAUSED');
    const straggler = await claim(t, `${cluster.group}-counts-1`);

    await worker.expect(200, 'PATCH', '/connectors/counts/config', { 'tasks.max': '1' });
    await worker.expect(202, 'PUT', '/connectors/counts/resume');
    await eventually(async () => {
      const records = await readTopic(`${cluster.group}-configs`);
      assert.equal(records.findLast(({ key }) => key === 'tasks-fencing-counts').value, '{"task-count":1}');
    });
    const enlisting = straggler.prepare([{ topic: config.topic, partition: 0 }], AbortSignal.timeout(60_000));
    await assert.rejects(enlisting, { fenced: true });
    assertEachOnce(await awaitProgress(config));
  });

  test('a task that is fenced while it is still the owner goes on', async (t) => {
    const cluster = newCluster(t, SETTINGS);
    const worker = await cluster.startWorker({}, withCounter);
    const config = counter();
    await worker.create('counts', config);
    await awaitProgress(config);
    await claim(t, `${cluster.group}-counts-0`);
    await awaitOutput(worker, /starts again from its stored offsets/);
    assertEachOnce(await awaitProgress(config));
    await worker.awaitStates('counts', 'RUNNING', 'RUNNING');
  });

  for (const support of ['enabled', 'disabled']) {
    test(`a connector's own offsets topic is read, altered and reset (${support})`, async (t) => {
      const cluster = newCluster(t, { ...SETTINGS, 'exactly.once.source.support': support });
      const worker = await cluster.startWorker({}, withCounter);
      const config = counter({ 'offsets.storage.topic': uniqueName('own') });
      const offsets = async () => (await worker.expect(200, 'GET', '/connectors/counts/offsets')).offsets;
      const at = (count) => [{ partition: { task: '0' }, offset: { count } }];
      async function sendAndStop() {
        await worker.expect(202, 'PUT', '/connectors/counts/resume');
        const before = (await readTopic(config.topic)).length;
        await awaitRecords(config.topic, before + 1);
        await worker.expect(204, 'PUT', '/connectors/counts/stop');
        await worker.awaitStates('counts', 'STOPPED');
        return eventually(async () => {
          const sent = (await readTopic(config.topic)).map(({ value }) => Number(value));
          assert.deepEqual(await offsets(), at(sent.at(-1)));
          return sent;
        });
      }
      await worker.create('counts', config, { initial_state: 'STOPPED' });
      const first = await sendAndStop();
      assert.equal((await readTopic(config['offsets.storage.topic'])).at(-1).value, `{"count":${first.at(-1)}}`);

      await worker.expect(200, 'PATCH', '/connectors/counts/offsets', { offsets: at(9000) });
      assert.deepEqual(await offsets(), at(9000));
      assert.ok((await sendAndStop()).includes(9001));

      await worker.expect(200, 'DELETE', '/connectors/counts/offsets');
      assert.deepEqual(await offsets(), []);
      assert.equal((await sendAndStop()).filter((count) => count === 1).length, 2);
    });
  }

  const ROWS = 6000;
  const WRITES = {
    transaction: `INSERT INTO numbers SELECT generate_series(1, ${ROWS})`,
    COPY: `COPY numbers FROM PROGRAM 'seq 1 ${ROWS}'`,
  };
  const KILLS = [
    ['poll', 'COPY', 'after-commit', 0],
    ['interval', 'transaction', 'before-commit', 1],
    ['connector', 'transaction', 'after-write', 1],
  ];
  for (const [boundary, write, failpoint, passes] of KILLS) {
    test(`boundary ${boundary}: a kill ${failpoint}, inside a Postgres ${write}, repeats and drops nothing`, async (t) => {
      const database = await createDatabase(t);
      await database.query('CREATE TABLE numbers (n int PRIMARY KEY); INSERT INTO numbers VALUES (-1)');
      const traps = new Traps();
      const cluster = newCluster(t, { ...SETTINGS, 'key.converter.schemas.enable': false });
      // Polls that come quickly would all share one commit.
      const slow = boundary === 'poll' && { 'producer.buffer.memory': 300 };
      // Its values tell its records from the next worker's.
      const doomed = await cluster.startWorker({ 'value.converter': STRING_CONVERTER, ...slow }, (properties) =>
        startPenstock(properties, { env: traps.env }),
      );
      const topic = `${database.name}.public.numbers`;
      const config = postgresSource(database, {
        'value.converter': undefined,
        'transaction.boundary': boundary,
        'transaction.boundary.interval.ms': '1',
        transforms: 'op',
        'transforms.op.type': 'org.apache.kafka.connect.transforms.ExtractField$Value',
        'transforms.op.field': 'op',
      });
      await doomed.create('numbers', config);
      await awaitRecords(topic, 1);
      const inserted = await database.query(
        'INSERT INTO numbers VALUES (0) RETURNING pg_current_wal_insert_lsn() AS lsn',
      );
      const confirmed = 'SELECT FROM pg_replication_slots WHERE slot_name = $1 AND confirmed_flush_lsn > $2';
      await eventually(async () => {
        assert.equal((await database.query(confirmed, [database.name, inserted.rows[0].lsn])).rowCount, 1);
      });

      traps.set(failpoint, { signal: 'SIGKILL', passes });
      await database.query(WRITES[write]);
      assert.equal((await doomed.exited).signal, 'SIGKILL');
      const heir = await cluster.startWorker({ 'value.converter.schemas.enable': false });
      await database.query(`INSERT INTO numbers VALUES (${ROWS + 1})`);
      const records = await awaitRecords(topic, ROWS + 3);
      await heir.kill();
      assert.deepEqual(
        records.map(({ key }) => JSON.parse(key).n),
        [-1, 0, ...upTo(ROWS + 1)],
      );
      const beforeKill = records.slice(2).filter(({ value }) => value === 'c').length;
      if (boundary === 'connector') assert.equal(beforeKill, 0);
      else assert.ok(beforeKill > 0 && beforeKill < ROWS, `the kill came after ${beforeKill} rows`);
    });
  }
});
