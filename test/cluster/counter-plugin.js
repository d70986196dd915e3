// Preloaded into each thread of a worker. Adds a source with any number of tasks, which count, or go wrong on demand.
import { existsSync } from 'node:fs';
import { Settings, schemas, sleep } from 'penstock/api';
import { catalog } from '#src/worker/catalog.js';

const TEXT = schemas.primitive('string');

const VICES = {
  spin() {
    for (;;);
  },
  hoard() {
    for (const kept = []; ; ) kept.push(new Array(10_000).fill(kept.length));
  },
  throw() {
    throw new Error('thrown by the poll');
  },
  stray() {
    setImmediate(() => {
      throw new Error('thrown by a callback');
    });
  },
};

async function startTask({ topic, vice, 'vice.trigger': trigger }, { taskId, signal, storedOffset }) {
  const partition = { task: `${taskId}` };
  let count = (await storedOffset(partition))?.count ?? 0n;
  return {
    async poll() {
      await sleep(50, signal);
      if (vice && existsSync(trigger)) VICES[vice]();
      count++;
      const contents = { keySchema: TEXT, key: partition.task, valueSchema: TEXT, value: `${count}`, headers: [] };
      return {
        records: [{ topic, partition: null, timestamp: null, ...contents }],
        offsets: [{ partition, offset: { count } }],
      };
    },
    async stop() {},
  };
}

catalog.all.push({
  kind: 'source',
  className: 'test.Counter',
  version: '1',
  async load() {
    console.log('The counter is loaded');
    return {
      settings: new Settings({}),
      taskConfigs: async (config, maxTasks) => Array.from({ length: maxTasks }, () => config),
      startTask,
      resumesExactly: () => true,
    };
  },
});
