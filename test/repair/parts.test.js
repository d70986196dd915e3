import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { RequestQueue } from '#src/support/request-queue.js';
import { requireRoomInOffset } from '#src/support/resending.js';
import { LaterRecords } from '#src/tools/dead-letters/later-records.js';
import { plainInterval, plainJson, plainNumber, plainTimestamp } from '#src/tools/verify/plain-forms.js';

const SEEDED = { seed: 7, numRuns: 300 };

test('two numbers have one plain form only if they are equal, however they are spelt', () => {
  const spellings = (digits, scale) => {
    const text = `${digits < 0n ? -digits : digits}`.padStart(scale + 1, '0');
    const pointed = `${digits < 0n ? '-' : ''}${text.slice(0, text.length - scale)}.${text.slice(text.length - scale)}`;
    return [`${pointed}0`, `${pointed}000`, `${digits}e-${scale}`, `${digits * 100n}E-${scale + 2}`];
  };
  const holds = (digits, scale) => {
    const forms = new Set(spellings(digits, scale).map(plainNumber));
    assert.equal(forms.size, 1);
    for (const other of spellings(digits + 1n, scale)) assert.ok(!forms.has(plainNumber(other)));
  };
  fc.assert(fc.property(fc.bigInt(), fc.nat(30), holds), SEEDED);
});

test('times and JSON keep what tells values apart, and nothing else', () => {
  const cases = [
    [plainTimestamp(), '2024-03-01 00:30:00.5+01', '2024-02-29 23:30:00.500000', '2024-02-29 23:30:00.500001'],
    [plainTimestamp(), '2024-03-01', '2024-03-01T00:00:00Z', '2024-03-01 00:00:01'],
    [plainInterval, '1 day 02:00:00', 'P1DT2H', '1 day 02:00:01'],
    [plainJson, '{"b": 1.50, "a": [null]}', '{"a":[null],"b":1.5}', '{"a":[null],"b":"1.5"}'],
    [plainJson, '9007199254740993', '9007199254740993.0', '9007199254740992'],
  ];
  for (const [form, one, equal, unequal] of cases) {
    assert.equal(form(one), form(equal));
    assert.notEqual(form(one), form(unequal));
  }
});

test('applying the letters that are not superseded gives the rows that no failure would have', () => {
  const event = fc.record({ row: fc.constantFrom('a', 'b', 'c', null), isLetter: fc.boolean() });
  const holds = (events) => {
    const records = events.map(({ row, isLetter }, index) => ({
      place: { topic: 't', partition: 0, offset: BigInt(index), timestamp: 1000 - index },
      effect: row === null ? { kind: 'truncate', table: 't' } : { kind: 'write', table: 't', row },
      key: null,
      isLetter: isLetter && row !== null,
    }));
    const rowsAfter = (applied) => {
      const rows = new Map();
      for (const { place, effect } of applied) {
        if (effect.kind === 'truncate') rows.clear();
        else rows.set(effect.row, place.offset);
      }
      return rows;
    };
    const [later, letters] = [new LaterRecords(), records.filter(({ isLetter }) => isLetter)];
    for (const letter of letters) later.watch(letter);
    for (const { place, effect, isLetter } of records) later.note(place, effect, isLetter);
    const replayed = letters.filter((letter) => later.judge(letter).verdict === 'apply');
    assert.deepEqual(rowsAfter([...records.filter(({ isLetter }) => !isLetter), ...replayed]), rowsAfter(records));
  };
  fc.assert(fc.property(fc.array(event, { maxLength: 12 }), holds), SEEDED);
});

test('a letter whose record Kafka no longer has is not applied', () => {
  const later = new LaterRecords();
  const place = { topic: 't', partition: 0, offset: 3n, timestamp: 1 };
  const letter = { place, effect: { kind: 'write', table: 't', row: 'a' }, key: null };
  later.watch(letter);
  assert.equal(later.judge(letter).verdict, 'unsafe');
});

test('a request that reaches a task after its stop is refused at once', async () => {
  const queue = new RequestQueue();
  queue.close();
  await assert.rejects(queue.add({}, new AbortController().signal), { code: 'TASK_NOT_READY' });
});

test('the snapshots that an offset may hold are bounded in bytes', () => {
  const jobsWith = (letter) => Array(2).fill({ where: letter.repeat(100_000) });
  requireRoomInOffset(jobsWith('a'));
  assert.throws(() => requireRoomInOffset(jobsWith('語')), { code: 'INVALID_SNAPSHOT' });
});
