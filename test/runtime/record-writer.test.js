import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RecordWriter } from '#src/runtime/source/record-writer.js';

test('a costly batch lets the thread do other work, and ends when it is cancelled', async () => {
  const records = Array(10_000).fill({});
  const nothing = new Int32Array(new SharedArrayBuffer(4));
  let seen = 0;
  const dropSlowly = () => {
    seen++;
    Atomics.wait(nothing, 0, 0, 1);
    return null;
  };
  const writer = new RecordWriter({}, { transform: dropSlowly });
  const stop = new AbortController();
  setImmediate(() => stop.abort(new Error('Stopped')));
  await assert.rejects(writer.write(records, stop.signal), /Stopped/);
  assert.ok(seen > 0 && seen < 100, `${seen} records were transformed`);
});
