import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { SentDigests } from '#connectors/jdbc/source/reconciliation/sent-digests.js';
import { GapList } from '#connectors/jdbc/source/tracking/ids.js';
import { PollingTableState } from '#connectors/jdbc/source/tracking/progress.js';
import { compare, listOf, membersOf, sketchOf, union } from '#connectors/jdbc/source/tracking/row-set.js';
import { SentRanges } from '#connectors/jdbc/source/tracking/sent-ranges.js';

test('a gap list holds exactly the ids not yet filled, and a snapshot is of its moment', () => {
  fc.assert(
    fc.property(fc.array(fc.bigInt(0n, 40n)), (filled) => {
      const list = new GapList([0n, 20n].map((low) => ({ low, high: low + 14n, noticedAt: 5 })));
      for (const id of filled) list.fill(id);
      const snapshot = list.snapshot(41n);
      list.dropOldest(() => true);
      const { cursor, list: restored } = GapList.decode(snapshot());
      assert.equal(cursor, 41n);
      for (let id = 0n; id < 40n; id++) assert.equal(restored.has(id), id % 20n < 15n && !filled.includes(id));
    }),
    { seed: 8 },
  );
});

test('the sent digests agree with a map through splits, deletes and a reload of an earlier batch', () => {
  const run = fc.record({
    from: fc.integer({ min: -3000, max: 3000 }),
    step: fc.constantFrom(1, -1, 3),
    count: fc.nat(1500),
    digest: fc.option(fc.nat()),
  });
  fc.assert(
    fc.property(fc.array(run, { minLength: 1, maxLength: 6 }), (runs) => {
      const state = new PollingTableState('t', 'e', new Map());
      const digests = new SentDigests(state);
      const [model, stored] = [new Map(), new Map()];
      for (const { from, step, count, digest } of runs) {
        for (let index = 0; index < count; index++) {
          const key = BigInt(from + index * step);
          if (digest === null) digests.remove(key);
          else assert.equal(digests.record(key, digest), model.get(key) !== digest);
          digest === null ? model.delete(key) : model.set(key, digest);
        }
        digests.save();
        for (const { key, value } of state.drain()) value ? stored.set(key, value) : stored.delete(key);
      }
      for (const key of model.keys()) digests.record(key, -1);

      const reloaded = new SentDigests(
        new PollingTableState('t', 'e', new Map([...stored].map(([key, value]) => [key, value()]))),
      );
      assert.equal(reloaded.size, model.size);
      assert.ok([...model].every(([key, digest]) => !reloaded.record(key, digest)));
    }),
    { seed: 8, numRuns: 25 },
  );
});

const ascending = (numbers) => Array.from(numbers).sort((one, other) => one - other);
const fingerprint = fc.oneof(fc.nat(40), fc.integer({ min: 0, max: 2 ** 48 - 1 }));

test('a list of fingerprints gives them back, repeats included', () => {
  fc.assert(
    fc.property(fc.array(fingerprint, { size: 'medium' }), fc.array(fingerprint), (one, other) => {
      assert.deepEqual([...membersOf(union(listOf(one), listOf(other)))], ascending([...one, ...other]));
    }),
    { seed: 8 },
  );
});

test('lists and sketches name the rows that were added, whichever have left', () => {
  const rows = fc.uniqueArray(fingerprint, { minLength: 1, maxLength: 400, size: 'max' });
  fc.assert(
    fc.property(rows, fc.nat(100), fc.nat(100), fc.boolean(), fc.boolean(), (all, added, left, ...areSketches) => {
      const lists = [all.slice(0, Math.max(added, all.length - left)), all.slice(added)].map(listOf);
      const [present, sent] = lists.map((list, index) => (areSketches[index] ? sketchOf(list) : list));
      const difference = compare(present, sent);
      assert.deepEqual(ascending(difference.added), ascending(all.slice(0, added)));
      assert.deepEqual(ascending(compare(present, difference.kept).added), ascending(difference.added));
    }),
    { seed: 8 },
  );
  const many = Array.from({ length: 2000 }, (_, index) => index);
  assert.equal(compare(listOf(many.slice(1000)), sketchOf(listOf(many))), null, 'too many changes are not guessed at');
});

test('the ranges of a growing table stay within their bytes, and are stored whole', () => {
  const state = new PollingTableState('t', 'e', new Map());
  const ranges = new SentRanges(state, () => 64);
  const stored = new Map();
  const fingerprintOf = (row) => (row * row * 2_654_435) % 2 ** 48;
  for (let row = 1; row <= 300_000; row++) {
    ranges.last.rows.add(fingerprintOf(row % 50_000) + Math.floor(row / 50_000));
    if (row % 3000 !== 0) continue;
    ranges.close({ order: 'id', at: [String(row)] });
    assert.ok(ranges.byteCount <= 256 * 1024);
    ranges.save();
    for (const { key, value } of state.drain()) value ? stored.set(key, value) : stored.delete(key);
  }
  const entries = new Map([...stored].map(([key, value]) => [key, value()]));
  let row = 0;
  for (const { upTo, rows } of new SentRanges(new PollingTableState('t', 'e', entries), () => 64).all.slice(0, -1)) {
    const present = [7];
    while (row++ < Number(upTo.at[0])) present.push(fingerprintOf(row % 50_000) + Math.floor(row / 50_000));
    row--;
    assert.deepEqual(ascending(compare(listOf(present), rows.build()).added), [7]);
  }
  assert.equal(row, 300_000);
});
