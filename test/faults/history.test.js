import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FAULT_NAMES } from '#scripts/faults/faults.js';
import { differences, History, LastValues } from '#scripts/faults/history.js';
import { schedule, tooFewRows } from '#scripts/faults/trial.js';

/** Odd and even rows have a key each. */
function violations(rows, { written = 4, mayRepeat = true } = {}) {
  const history = new History();
  for (const row of rows) history.add(row, row % 2);
  return history.violations(written, mayRepeat);
}

test('keys may overtake each other, and rows may repeat only where that is allowed', () => {
  assert.deepEqual(violations([2, 4, 1, 3], { mayRepeat: false }), []);
  assert.deepEqual(violations([1, 2, 3, 1, 2, 3, 4]), []);
  assert.deepEqual(violations([1, 2, 3, 2, 3, 4], { mayRepeat: false }), ['2 rows were repeated, such as 2, 3']);
});

test('lost, invented and late rows are named', () => {
  assert.deepEqual(violations([1, 3]), ['2 rows were lost, such as 2, 4']);
  assert.deepEqual(violations([1, 2, 3, 4, 5]), ['1 rows were never written, such as 5']);
  assert.deepEqual(violations([3, 1, 3, 2, 4]), ['1 rows came after a later row of their key, such as 1']);
});

test('a repeat must not be the last word on its key', () => {
  assert.deepEqual(violations([1, 2, 3, 4, 1]), ['1 keys end with an old value, such as 1']);
});

test('an unclean election excuses only the rows that were unread before it and written by its end', () => {
  const history = new History();
  history.add(1, 1);
  history.excuseUnread()(4);
  for (const row of [1, 3, 3, 6]) history.add(row, row);
  assert.deepEqual(history.violations(6, false), ['1 rows were lost, such as 5', '1 rows were repeated, such as 1']);
});

test('a replayed topic is compared with its table key by key', () => {
  const replay = new LastValues();
  for (const [partition, key, n] of [
    [0, 1, 1],
    [1, 2, 1],
    [1, 3, 1],
    [1, 4, 1],
    [1, 4, null],
  ])
    replay.set(partition, key, n);
  replay.truncate(0);
  assert.deepEqual(
    differences(
      new Map([
        [1, 1],
        [2, 2],
      ]),
      replay.values,
    ),
    ['1 keys are missing, such as 1', '1 keys end with a wrong value, such as 2', '1 deleted keys are back, such as 3'],
  );
});

test('a run that moved few rows fails', () => {
  assert.deepEqual(tooFewRows(100, 10), ['only 100 rows were moved during 10 faults']);
  assert.deepEqual(tooFewRows(5000, 10), []);
});

test('the seed decides the order of faults, and no kind is left out', () => {
  const plan = (seed) => schedule({ seed, faults: FAULT_NAMES.length, kinds: FAULT_NAMES });
  assert.deepEqual(plan('1'), plan('1'));
  assert.notDeepEqual(plan('1'), plan('2'));
  assert.deepEqual(plan('1').sort(), FAULT_NAMES.toSorted());
});
