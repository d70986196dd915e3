import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { KafkaClient, NO_HEADERS, Producer, TransactionSession } from '#src/kafka/index.js';
import { Lease } from '#src/runtime/task/lease.js';
import { eventually, kafkaBootstrap, silentLog, uniqueName } from '../support/servers.js';
import { readTopic } from '../support/topics.js';
import { newCluster, STRING_CONVERTER, scratchFiles } from '../support/workers.js';
import { awaitOutput, awaitSpread, NO_DELAY } from './support.js';

test('a term of a lease that has run out stays ended, on every thread and after a renewal', () => {
  const lease = Lease.create();
  const onTaskThread = new Lease(lease.cells);
  const { term } = lease;
  lease.renew(60_000);
  assert.equal(onTaskThread.holds(term), true);
  lease.renew(0);
  assert.equal(onTaskThread.holds(term), false);
  lease.renew(60_000);
  assert.deepEqual([lease.holds(term), lease.holds()], [false, true]);
  lease.revoke();
  assert.equal(lease.holds(), false);
});

test('a lease runs out while the machine is suspended', (t) => {
  const lease = Lease.create();
  lease.renew(60_000);
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() + 61_000 });
  assert.equal(lease.holds(), false);
});

test('without its lease, a client sends no batch that it had taken, and claims no transactional id', async (t) => {
  const [topic, signal] = [uniqueName('leased'), AbortSignal.timeout(60_000)];
  let isHeld = true;
  const client = new KafkaClient({ 'bootstrap.servers': kafkaBootstrap() }, silentLog, () => isHeld);
  t.after(() => client.close());
  const producer = new Producer(client, {}, { log: silentLog });
  const send = (text) => {
    producer.append(topic, 0, Date.now(), null, Buffer.from(text), NO_HEADERS);
    return producer.flush(signal);
  };
  await send('held');
  const late = send('lost');
  isHeld = false;
  await assert.rejects(late, /lost its place/);
  await assert.rejects(new TransactionSession(client, uniqueName('id'), 10_000).init(signal), /lost its place/);
  assert.deepEqual(
    (await readTopic(topic)).map(({ value }) => value),
    ['held'],
  );
});

/** Sends its worker's process id as a record, an offset and state. It notes each confirmation in a file. */
const PID_SOURCE = `
import { appendFileSync, existsSync, rmSync } from 'node:fs';
import { Settings, schemas, sleep } from 'penstock/api';
const pid = String(process.pid);
const startTask = async ({ topic, confirmations, freeze }, { signal }) => ({
  async poll() {
    await sleep(100, signal);
    if (existsSync(freeze + pid)) {
      rmSync(freeze + pid);
      process.kill(process.pid, 'SIGSTOP');
    }
    const unkeyed = { partition: null, timestamp: null, keySchema: null, key: null, headers: [] };
    return {
      records: [{ ...unkeyed, topic, valueSchema: schemas.primitive('string'), value: pid }],
      offsets: [{ partition: {}, offset: { pid } }],
      state: [{ key: 'pid', value: () => Buffer.from(pid) }],
      storeNow: true,
    };
  },
  committed: () => appendFileSync(confirmations, pid + '\\n'),
  async stop() {},
});
const load = async () => ({ settings: new Settings({}), taskConfigs: async (config) => [config], startTask });
export const plugins = [{ kind: 'source', className: 'example.Pid', version: '1', load }];`;

test('at least once, a worker that wakes from a freeze writes nothing after the new owner', async (t) => {
  const file = scratchFiles(t);
  const settings = { ...NO_DELAY, 'session.timeout.ms': 3000, 'plugin.path': file('pid.penstock.mjs', PID_SOURCE) };
  const cluster = newCluster(t, settings);
  const old = await cluster.startWorker();
  const [topic, confirmations] = [uniqueName('pids'), file('confirmations', '')];
  const config = { 'connector.class': 'Pid', topic, confirmations, freeze: file('freeze') };
  await old.create('pids', { ...config, 'value.converter': STRING_CONVERTER });
  const confirmed = (worker) => eventually(() => assert.ok(readFileSync(confirmations, 'utf8').includes(worker.pid)));
  await confirmed(old);
  const trigger = file(`freeze${old.pid}`, '');
  await eventually(() => assert.equal(existsSync(trigger), false));
  const heir = await cluster.startWorker();
  await awaitSpread('pids', [heir, 1]);
  await confirmed(heir);

  const valuesOf = async (name) => (await readTopic(name)).map(({ value }) => value);
  const writesOfOld = async () => {
    const topics = [topic, ...['offsets', 'offsets-state', 'status'].map((name) => `${cluster.group}-${name}`)];
    const written = [...(await Promise.all(topics.map(valuesOf))), readFileSync(confirmations, 'utf8').split('\n')];
    const isOld = (value) => value === `${old.pid}` || [old.pid, old.id].some((id) => value?.includes(`"${id}"`));
    return written.map((values) => values.filter(isOld).length);
  };
  const before = await writesOfOld();
  assert.ok(before.every((count) => count > 0));
  process.kill(old.pid, 'SIGCONT');
  await awaitOutput(old, /The task has stopped[\s\S]*following/);
  assert.deepEqual(await writesOfOld(), before);
});
