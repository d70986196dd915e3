// Preloaded into each thread of a worker. Adds a transform that makes a small snapshot last as long as a large one.
import { Settings } from 'penstock/api';
import { catalog } from '#src/worker/catalog.js';

const RECORDS_PER_PAUSE = 20;
const nothing = new Int32Array(new SharedArrayBuffer(4));

function create(config) {
  let count = 0;
  return (record) => {
    if (++count % RECORDS_PER_PAUSE === 0) Atomics.wait(nothing, 0, 0, RECORDS_PER_PAUSE * Number(config['record.ms']));
    return record;
  };
}

catalog.all.push({
  kind: 'transformation',
  className: 'test.Slow',
  version: '1',
  load: async () => ({ settings: new Settings({}), create }),
});
