import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { KeyHistory } from '#src/tools/verify/key-history.js';
import { KeyedCells, KeyLog } from '#src/tools/verify/key-log.js';

const SEEDED = { seed: 7, numRuns: 300 };
const NO_PLACEHOLDER = [[]];
const RECORD = { kind: 'write', isLate: false, partition: 0, offset: 0, timestamp: 0, scope: 0 };

// Each of these is a step that adds to a log. A row has one cell, and null is no row.
const record = (key, cell, details = {}) => ({
  key,
  cell,
  record: { ...RECORD, ...details, ...(cell === null && { kind: 'delete' }) },
});
const row = (key, cell) => ({ key, cell, isRow: true });
const version = (key, cell) => ({ key, cell, isVersion: true });
const truncate = (scope, isLate = false) => ({ truncated: scope, isLate });

async function historiesOf(steps) {
  const log = new KeyLog([NO_PLACEHOLDER]);
  for (const { key = '', cell, record, isRow, isVersion, truncated, isLate } of steps) {
    const cells = new KeyedCells(0, 1);
    cells.key.addText(key);
    cells.cells[0] = cell;
    if (record) log.addRecord(cells, record);
    else if (isVersion) log.addVersion(0, key, cell === null ? null : [cell], 0, [key]);
    else if (!isRow) log.addTruncate(truncated, isLate);
    else if (cell !== null) log.addRow(cells, 0, 0, null);
  }
  const histories = new Map();
  await log.read({ take: (history, keyText) => histories.set(keyText(), history) });
  log.close();
  return histories;
}

const state = fc.constantFrom(1, 2, 3, null);
const states = (minLength) => fc.array(state, { minLength, maxLength: 3 });

test('a key agrees if its topic passes through the live row from the moment of reading on, and not before', () => {
  const holds = async (early, live, late, place) => {
    const steps = early.map((cell) => record('k', cell)).toSpliced(place, 0, row('k', live));
    const histories = await historiesOf([...steps, ...late.map((cell) => record('k', cell, { isLate: true }))]);
    assert.equal(histories.get('k').agrees, [early.at(-1), ...late].includes(live));
  };
  return fc.assert(fc.asyncProperty(states(1), state, states(0), fc.nat(3), holds), SEEDED);
});

test('a watched key agrees if its topic passes through any version that was seen', () => {
  const holds = async (early, live, versions, late) => {
    const histories = await historiesOf([
      record('k', early),
      row('k', live),
      ...versions.map((cell) => version('k', cell)),
      ...late.map((cell) => record('k', cell, { isLate: true })),
    ]);
    const seen = [live, ...versions];
    assert.equal(
      histories.get('k').agrees,
      [early, ...late].some((cell) => seen.includes(cell)),
    );
  };
  return fc.assert(fc.asyncProperty(state, state, states(1), states(0), holds), SEEDED);
});

test('a truncate clears only its own scope, and a snapshot after it is no repeat', async () => {
  const read = (key, partition, offset, scope) =>
    record(key, 1, { kind: 'snapshot', partition, offset, timestamp: offset, scope });
  const histories = await historiesOf([
    read('cleared', 0, 0, 0),
    read('again', 0, 1, 0),
    read('moved', 0, 2, 0),
    read('moved', 1, 5, 1),
    read('other table', 0, 3, 2),
    truncate(0),
    read('again', 0, 6, 0),
  ]);
  const left = [...histories].filter(([, { replayed }]) => replayed).map(([key]) => key);
  assert.deepEqual(left.sort(), ['again', 'moved', 'other table']);
  const { snapshotRecords, snapshotPosition } = histories.get('again');
  assert.deepEqual([snapshotRecords, snapshotPosition.partition, snapshotPosition.offset], [1, 0, 6]);
});

test('a key that moves to a new partition across a truncate, within one millisecond, ends on its last record', async () => {
  const [OLD, MIDDLE, LAST] = [1, 2, 3];
  const write = (partition, cell) => record('key', cell, { partition, timestamp: 1000, scope: partition });
  const inOld = [write(0, OLD), truncate(0), truncate(0)];
  const inNew = [truncate(4), write(4, MIDDLE), truncate(4), write(4, LAST)];
  for (let at = 0; at <= inNew.length; at++) {
    for (let cut = 0; cut <= inOld.length; cut++) {
      const steps = [...inNew.slice(0, at), ...inOld.slice(0, cut), ...inNew.slice(at), ...inOld.slice(cut)];
      assert.deepEqual((await historiesOf(steps)).get('key').replayed, [LAST], `${at} ${cut}`);
    }
  }
});

test('looking up the truncates of a key gives what telling it of every truncate would', () => {
  const written = fc
    .tuple(state, fc.nat(2), fc.nat(1), fc.boolean())
    .map(([cell, partition, timestamp, isLate]) =>
      record('k', cell, { partition, scope: partition, timestamp, isLate }),
    );
  const truncated = fc.tuple(fc.nat(2), fc.boolean()).map((args) => truncate(...args));
  const holds = async (steps) => {
    const plain = new KeyHistory(0, NO_PLACEHOLDER);
    plain.takeRow({ cells: [1], table: 0, rank: 0, sourceKey: null });
    for (const { cell, record, truncated, isLate } of steps) {
      if (record) plain.apply(record, cell === null ? null : [cell]);
      else plain.truncate(isLate, truncated);
    }
    assert.deepEqual((await historiesOf([row('k', 1), ...steps])).get('k'), plain);
  };
  return fc.assert(fc.asyncProperty(fc.array(fc.oneof(written, truncated), { maxLength: 12 }), holds), SEEDED);
});
