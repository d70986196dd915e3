import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatConnectDate, formatJavaDate, javaHashMapOrder, quoteJson } from '#src/java/index.js';

test('a string is quoted as Jackson quotes it', () => {
  assert.equal(
    quoteJson('"\\/\b\t\n\f\r\x1f\x7fé\u2028😀'),
    '"\\"\\\\/\\b\\t\\n\\f\\r\\u001F\x7fé\u2028\\uD83D\\uDE00"',
  );
});

test('keys come in the order of a HashMap', () => {
  const offset = 'lsn_proc messageType lsn_commit lsn txId ts_usec'.split(' ');
  assert.deepEqual(javaHashMapOrder(offset.toSorted()), offset);
  assert.deepEqual(javaHashMapOrder(['q', 'b', 'a', 'q']), ['q', 'a', 'b']);
  // The thirteenth key doubles the table, which parts q from a.
  assert.equal(javaHashMapOrder([...'qabcdefghijk']).join(''), 'qabcdefghijk');
  assert.equal(javaHashMapOrder([...'qabcdefghijkl']).join(''), 'abcdefghijklq');
});

test("dates follow Java's calendar, which is Julian before October 1582", () => {
  const day = (text) => formatJavaDate(BigInt(Date.parse(text)));
  assert.equal(day('2024-02-29T13:04:05.678Z'), 'Thu Feb 29 13:04:05 UTC 2024');
  assert.equal(day('1582-10-15'), 'Fri Oct 15 00:00:00 UTC 1582');
  assert.equal(day('1582-10-14'), 'Thu Oct 04 00:00:00 UTC 1582');
});

test('Connect picks the form of a date by its value', () => {
  const texts = [1234n, -1n, 86_400_000n, 86_400_001n].map(formatConnectDate);
  assert.deepEqual(texts, ['00:00:01.234Z', '1969-12-31T23:59:59.999Z', '1970-01-02', '1970-01-02T00:00:00.001Z']);
});
