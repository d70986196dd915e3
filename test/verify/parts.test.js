import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { KeyFold } from '#src/tools/verify/key-fold.js';
import { OrderCheck } from '#src/tools/verify/order-check.js';
import { Spill } from '#src/tools/verify/spill.js';

const SEEDED = { seed: 7, numRuns: 50 };

test('a spill gives each group whole and in order, in folds that keep to the limit', async () => {
  const [groups, limit] = [20_000, 100];
  const spill = new Spill(limit);
  const padding = 'é\n"'.repeat(40);
  for (let at = 0; at < 3 * groups; at++) {
    if (at === groups) spill.add(null, ['all']);
    spill.add(`key ${at % groups}`, [Math.floor(at / groups), padding]);
  }
  const newFold = () => ({
    seen: new Map(),
    groups: 0,
    bytes: 0,
    take(group, [round, text = padding]) {
      assert.equal(text, padding);
      for (const one of group === null ? this.seen.keys() : [group])
        this.seen.set(one, `${this.seen.get(one) ?? ''}${round} `);
      this.groups = this.bytes = this.seen.size;
    },
  });
  let found = 0;
  for await (const { seen } of spill.folds(newFold)) {
    assert.ok(seen.size <= limit);
    for (const rounds of seen.values()) assert.equal(rounds, '0 all 1 2 ');
    found += seen.size;
  }
  spill.close();
  assert.equal(found, groups);
});

test('the order check counts the descents of each partition, whatever order it is told them in', () => {
  const place = fc.record({ partition: fc.nat(1), offset: fc.nat(40_000), rank: fc.nat(20) });
  const places = fc.uniqueArray(place, { selector: ({ partition, offset }) => `${partition} ${offset}`, minLength: 1 });
  const agrees = async (given) => {
    const check = new OrderCheck(300);
    for (const { partition, offset, rank } of given) check.add(0, partition, offset, rank);
    const sorted = given.toSorted((a, b) => a.partition - b.partition || a.offset - b.offset);
    const descents = sorted.filter(
      (one, at) => sorted[at - 1]?.partition === one.partition && sorted[at - 1].rank > one.rank,
    );
    const [first = null] = descents.map(({ partition, offset }) => ({ partition, offset }));
    assert.deepEqual((await check.tallies()).get(0), {
      checked: given.length,
      outOfOrder: descents.length,
      firstOutOfOrder: first,
    });
    check.close();
  };
  return fc.assert(fc.asyncProperty(places, agrees), SEEDED);
});

test('a key agrees if its topic passes through the live row from the moment of reading on, and not before', () => {
  const agrees = (early, live, late) => {
    const fold = new KeyFold([[null]]);
    const cells = (state) => (state === '-' ? null : [state]);
    for (const state of early) fold.take('0 k', ['write', false, cells(state), 0, 0, 0, 0]);
    if (live !== '-') fold.take('0 k', ['live', cells(live), 0, 0]);
    for (const state of late) fold.take('0 k', ['write', true, cells(state), 0, 0, 0, 0]);
    return fold.histories.get('0 k').agrees;
  };
  const state = fc.constantFrom('a', 'b', 'c', '-');
  const holds = (early, live, late) => assert.equal(agrees(early, live, late), [early.at(-1), ...late].includes(live));
  const states = (minLength) => fc.array(state, { minLength, maxLength: 3 });
  fc.assert(fc.property(states(1), state, states(0), holds), { ...SEEDED, numRuns: 500 });
});

test('a truncate clears only its own scope, and a snapshot after it is no repeat', () => {
  const fold = new KeyFold([[null]]);
  const read = (key, partition, offset, scope) =>
    fold.take(`0 ${key}`, ['snapshot', false, ['row'], partition, offset, offset, scope]);
  read('cleared', 0, 0, 0);
  read('again', 0, 1, 0);
  read('moved', 0, 2, 0);
  read('moved', 1, 5, 1);
  read('other table', 0, 3, 2);
  fold.take(null, ['truncate', false, 0]);
  read('again', 0, 6, 0);
  const left = [...fold.histories].filter(([, { replayed }]) => replayed).map(([group]) => group);
  assert.deepEqual(left, ['0 again', '0 moved', '0 other table']);
  const { snapshotRecords, snapshotPosition } = fold.histories.get('0 again');
  assert.deepEqual([snapshotRecords, snapshotPosition], [1, { partition: 0, offset: 6 }]);
});
