import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { SentDigests } from '#connectors/jdbc/source/reconciliation/sent-digests.js';
import { GapList } from '#connectors/jdbc/source/tracking/ids.js';
import { PollingTableState } from '#connectors/jdbc/source/tracking/progress.js';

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
