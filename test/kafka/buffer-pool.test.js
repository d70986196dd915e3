import assert from 'node:assert/strict';
import { test } from 'node:test';
import { returnBuffer, takeBuffer } from '#src/kafka/records/buffer-pool.js';

const MEGABYTE = 2 ** 20;

/** Takes that many buffers and returns them all. */
function cycle(count, size) {
  const buffers = Array.from({ length: count }, () => takeBuffer(size));
  for (const buffer of buffers) returnBuffer(buffer);
  return new Set(buffers);
}

test('the pool keeps a bounded number of bytes, and lends no buffer twice', () => {
  const [first, second] = [cycle(40, MEGABYTE), cycle(40, MEGABYTE)];
  assert.equal(second.size, 40);
  assert.equal([...second].filter((buffer) => first.has(buffer)).length, 10);
});

test('a size that comes into use displaces one that filled the pool', () => {
  cycle(40, MEGABYTE);
  const first = cycle(16, MEGABYTE / 2);
  assert.ok([...cycle(16, MEGABYTE / 2)].every((buffer) => first.has(buffer)));
});
