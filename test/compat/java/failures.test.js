import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { after, before, test } from 'node:test';
import { append, hostsOf, startJavaWorker, transforms } from '../../jvm/workers.js';
import { eventually } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';
import { fileSource, scratchFiles } from '../../support/workers.js';

const write = scratchFiles({ after });
const sources = {};
let worker;

/** A line may come twice after a restart, but none may be missing. */
async function expectArrival(name, line, value = line) {
  appendFileSync(sources[name].file, `${line}\n`);
  await eventually(async () =>
    assert.ok((await readTopic(sources[name].topic)).some((record) => record.value === value)),
  );
}

const failuresOf = (name) =>
  worker
    .output()
    .split('\n')
    .filter((line) => line.includes(`[${name}-0] Failed`));

before(async () => {
  worker = await startJavaWorker({
    'penstock.java.heap.mb': 48,
    'penstock.java.stall.timeout.ms': 4000,
    'penstock.restart.delay.ms': 100,
  });
  for (const name of ['neighbour', 'guilty', 'builtin']) {
    const java = name === 'builtin' ? {} : transforms(append('!'));
    sources[name] = fileSource(write(name, ''), { ...java, 'errors.tolerance': 'all' });
    await worker.create(name, sources[name]);
    await expectArrival(name, 'first', name === 'builtin' ? 'first' : 'first!');
  }
});
after(() => worker.kill());

test('a JVM that exits fails only the task that was using it, and its connectors are then split between two', async () => {
  assert.equal(hostsOf(worker).length, 1);
  await expectArrival('guilty', `exit ${write('once', '')}`, 'exit!');
  assert.match(failuresOf('guilty').at(-1), /The Java host ended because it exited with code 7/);
  await expectArrival('neighbour', 'second', 'second!');
  assert.equal(hostsOf(worker).length, 2);
  assert.deepEqual([...failuresOf('neighbour'), ...failuresOf('builtin')], []);
});

test('a JVM that runs out of memory says which setting to raise, and leaves the other JVM alone', async () => {
  const hostsBefore = hostsOf(worker);
  await expectArrival('guilty', `hoard ${write('once', '')}`, 'hoard!');
  assert.match(failuresOf('guilty').at(-1), /ran out of memory, with a heap of 48 MB.*penstock\.java\.heap\.mb/);
  assert.equal(hostsOf(worker).filter((pid) => hostsBefore.includes(pid)).length, 1);
});

test('a transform that hangs has its JVM ended, and its record is tried again', async () => {
  await expectArrival('guilty', `hang ${write('once', '')}`, 'hang!');
  assert.match(failuresOf('guilty').at(-1), /connector guilty spent longer than penstock\.java\.stall\.timeout\.ms/);
});

test('a JVM that is frozen is ended', async () => {
  await expectArrival('guilty', 'warm', 'warm!');
  process.kill(hostsOf(worker).at(-1), 'SIGSTOP');
  await eventually(() => assert.match(worker.output(), /it did not answer for 4000 ms/));
  await expectArrival('guilty', 'thawed', 'thawed!');
});

test('the JVMs end with a worker that is killed, and leave no socket behind', async () => {
  await expectArrival('neighbour', 'third', 'third!');
  const hosts = hostsOf(worker);
  const sockets = hosts.map((pid) =>
    readFileSync(`/proc/${pid}/cmdline`, 'utf8')
      .split('\0')
      .find((word) => word.endsWith('/socket')),
  );
  assert.deepEqual(sockets.map(existsSync), [true, true]);
  await worker.kill();
  // An orphan that nobody has reaped keeps its folder in /proc, but has no command line.
  const isRunning = (pid) => existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`).length > 0;
  await eventually(() => assert.deepEqual(hosts.filter(isRunning), []));
  assert.deepEqual(sockets.map(dirname).filter(existsSync), []);
});
