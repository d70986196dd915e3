import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Digest, viewOf } from '#src/tools/verify/digest.js';
import { OrderCheck } from '#src/tools/verify/order-check.js';
import { Spill, SpillKey } from '#src/tools/verify/spill.js';

const SEEDED = { seed: 7, numRuns: 50 };

test('a spill gives each key its entries whole and in order, also where its buckets outgrow the limit', async () => {
  const textOf = (at) => (at % 5000 === 0 ? 'large'.repeat(20_000) : 'é\n"'.repeat(at % 7));
  const keyOf = (at) => (at % 4 === 0 ? 'hot' : `ключ ${at % 10_001}`);
  for (const limitBytes of [undefined, 50_000]) {
    const spill = new Spill(limitBytes);
    const key = new SpillKey();
    const expected = new Map();
    for (let at = 0; at < 40_000; at++) {
      spill.add(key.clear().addText(keyOf(at)), new Float64Array(1 + (at % 3)).fill(at), textOf(at));
      if (!expected.get(keyOf(at))?.push(at)) expected.set(keyOf(at), [at]);
    }
    const found = new Map();
    let taken = [];
    await spill.read({
      take(entry) {
        const at = entry.number(entry.numberCount - 1);
        assert.deepEqual([entry.numberCount, entry.text()], [1 + (at % 3), textOf(at)]);
        taken.push(at);
      },
      finish(entry) {
        assert.ok(!found.has(entry.key()));
        found.set(entry.key(), taken);
        taken = [];
      },
    });
    spill.close();
    assert.deepEqual(found, expected);
  }
});

test('the order check counts the descents of each partition, whatever order it is told them in', (t) => {
  const place = fc.record({ partition: fc.nat(1), offset: fc.nat(40_000), rank: fc.nat(20) });
  const places = fc.uniqueArray(place, { selector: ({ partition, offset }) => `${partition} ${offset}`, minLength: 1 });
  const agrees = async (given) => {
    const check = new OrderCheck(100);
    for (const { partition, offset, rank } of given) check.add(0, partition, offset, rank);
    const sorted = given.toSorted((a, b) => a.partition - b.partition || a.offset - b.offset);
    const descents = sorted.filter(
      (one, at) => sorted[at - 1]?.partition === one.partition && sorted[at - 1].rank > one.rank,
    );
    const [first = null] = descents.map(({ partition, offset }) => ({ partition, offset }));
    assert.deepEqual((await check.tallies(t.signal)).get(0), {
      checked: given.length,
      outOfOrder: descents.length,
      firstOutOfOrder: first,
    });
    check.close();
  };
  return fc.assert(fc.asyncProperty(places, agrees), SEEDED);
});

test('a digest changes with every bit and with every boundary between values', () => {
  const digest = new Digest();
  const found = [];
  for (let length = 0; length <= 13; length++) {
    for (let one = -1; one < 8 * length; one++) {
      for (let other = -1; other < Math.max(0, one); other++) {
        const bytes = new Uint8Array(length);
        for (const bit of [one, other]) if (bit >= 0) bytes[bit >> 3] ^= 1 << (bit & 7);
        found.push(digest.addBytes(viewOf(bytes), 0, length).finish());
      }
    }
  }
  for (const values of [
    ['a', 'b'],
    ['ab', ''],
    ['', 'ab'],
    ['ab', null],
    [null, 'ab'],
  ]) {
    for (const value of values) value === null ? digest.addNull() : digest.addText(value);
    found.push(digest.finish());
  }
  assert.equal(new Set(found).size, found.length);
  for (const text of ['é🙂', 'é🙂'.repeat(1000)]) {
    const bytes = Buffer.from(text);
    assert.equal(digest.addText(text).finish(), digest.addBytes(viewOf(bytes), 0, bytes.length).finish());
  }
});

test('reading a spill can be cancelled while it splits a bucket', async () => {
  const spill = new Spill(100);
  const key = new SpillKey();
  for (let at = 0; at < 10_000; at++) spill.add(key.clear().addText(String(at)), new Float64Array(1));
  const taken = () => assert.fail('An entry was taken before the first pause.');
  const pause = () => AbortSignal.abort().throwIfAborted();
  await assert.rejects(spill.read({ take: taken, finish: taken, pause }), { name: 'AbortError' });
  spill.close();
});

test('the order check can be cancelled', async () => {
  const check = new OrderCheck();
  check.add(0, 0, 0, 0);
  await assert.rejects(check.tallies(AbortSignal.abort()), { name: 'AbortError' });
  check.close();
});
