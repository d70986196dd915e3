// The acceptance checks on plugins in memory: those that keep the contract pass, and those that break it fail.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Settings } from 'penstock/api';
import { sinkChecks, sourceChecks } from 'penstock/testing';

const connectorOf = (startTask) => ({ settings: new Settings({}), taskConfigs: async (config) => [config], startTask });
const never = () => new Promise(() => {});
const EMPTY = { records: [], offsets: [] };

/** The checks of a source that reads a list, each with a list of its own. `wrap` may change the task. */
function listSourceChecks({ resumes = true, batch, idle, wrap = (task) => task } = {}) {
  let items;
  const partition = { list: 'items' };
  const startTask = async (_config, { signal, storedOffset }) => {
    let next = resumes ? Number((await storedOffset(partition))?.next ?? 0) : 0;
    const poll = async () => {
      if (next === items.length) return idle?.() ?? once(signal, 'abort').then(() => EMPTY);
      const records = items.slice(next).map((value) => ({ topic: 'items', value }));
      next = items.length;
      return { records, offsets: [{ partition, offset: { next: BigInt(next) } }], ...batch };
    };
    return wrap({ poll, stop: async () => {} }, items);
  };
  return sourceChecks(connectorOf(startTask), async () => {
    items = [];
    return { config: {}, write: async (numbers) => void items.push(...numbers), numberOf: ({ value }) => value };
  });
}

const sinkChecksOf = (connector, written = []) =>
  sinkChecks(connector, async () => {
    written.length = 0;
    return { config: {}, read: async () => written };
  });

test('a source that has each batch stored at once passes', async () => {
  for (const { run } of listSourceChecks({ batch: { storeNow: true } })) await run();
});

test('a source that never reads its offset fails, although it does not claim to resume exactly', async () => {
  await assert.rejects(listSourceChecks({ resumes: false })[0].run(), /read no stored offset/);
});

test('a source that has no offsets may send everything again', async () => {
  await listSourceChecks({ batch: { offsets: [] } })[0].run();
});

test('a source that removes acknowledged items from a queue is told of them, and passes', async () => {
  let removed = 0;
  const wrap = (task, items) => ({
    ...task,
    acknowledged: (records, metadata) => {
      removed += items.splice(0, metadata.filter(Boolean).length).length;
      assert.equal(records.length, metadata.length);
    },
  });
  await listSourceChecks({ resumes: false, wrap })[0].run();
  assert.equal(removed, 20);
});

test('a source whose poll fails when there is no data fails', async () => {
  const idle = () => Promise.reject(new Error('No more rows'));
  await assert.rejects(listSourceChecks({ idle })[2].run(), /No more rows/);
});

test('a source is stopped only once it waits, also if an empty batch comes first', async () => {
  let polls = 0;
  const wrap = (task) => ({ ...task, poll: async () => (++polls === 2 ? EMPTY : task.poll()) });
  await listSourceChecks({ wrap })[2].run();
  assert.equal(polls, 3);
});

test('a sink that writes in preCommit passes', async () => {
  const written = [];
  const startTask = async () => {
    const buffered = [];
    return {
      put: async (records) => void buffered.push(...records.flatMap(({ key }) => (key ? Number(key.get('id')) : []))),
      preCommit: async (offsets) => {
        written.push(...buffered.splice(0));
        return offsets;
      },
      stop: async () => {},
    };
  };
  for (const { run } of sinkChecksOf(connectorOf(startTask), written)) await run();
});

test('each run of a sink is stopped once and has its signal aborted, also if the next start fails', async () => {
  const calls = [];
  const startTask = async (_config, { signal }) => {
    calls.push('start');
    signal.addEventListener('abort', () => calls.push('abort'));
    if (calls.length > 1) throw new Error('The file is locked');
    return { put: async () => {}, stop: async () => void calls.push('stop') };
  };
  await assert.rejects(sinkChecksOf(connectorOf(startTask))[1].run(), /The file is locked/);
  assert.deepEqual(calls, ['start', 'stop', 'abort', 'start', 'abort']);
});

for (const [what, checks] of [
  ['the task to start', listSourceChecks({ wrap: never })],
  ['committed to resolve', listSourceChecks({ wrap: (task) => ({ ...task, committed: never }) })],
  ['the task to start', sinkChecksOf(connectorOf(never))],
  ['the task configs', sinkChecksOf({ ...connectorOf(never), taskConfigs: never })],
]) {
  test(`"${checks[0].name}" gives up waiting for ${what}`, async (t) => {
    t.mock.timers.enable({ apis: ['setTimeout'] });
    let failure;
    checks[0].run().catch((error) => {
      failure = error;
    });
    for (let turn = 0; turn < 10; turn++) await nextTurn();
    t.mock.timers.tick(60_000);
    for (let turn = 0; turn < 10; turn++) await nextTurn();
    assert.equal(failure?.message, `Waited 60000 ms for ${what}`);
  });
}
