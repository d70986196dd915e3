import assert from 'node:assert/strict';
import { test } from 'node:test';
import { javaPattern, javaRegex, splitRegexList } from '#src/java/index.js';
import { MALFORMED, MATCHES, UNTRANSLATABLE } from './regex-cases.js';

test('a pattern matches what it matches in Java', () => {
  for (const [source, accepted, refused] of MATCHES) {
    const regex = javaRegex(source);
    assert.deepEqual(
      [...accepted, ...refused].filter((text) => regex.test(text)),
      accepted,
      source,
    );
  }
});

test('ignoreCase folds ASCII only, and a pattern can turn it off', () => {
  const regex = javaRegex('aé(?-i)b', { ignoreCase: true });
  assert.deepEqual(
    ['Aéb', 'AÉb', 'AéB'].map((text) => regex.test(text)),
    [true, false, false],
  );
});

test('groups keep their numbers and names', () => {
  const match = javaRegex(String.raw`(\w++)\.(?:x|y)(?<table>.*)`).exec('public.xorders');
  assert.deepEqual([match[1], match[2], match.groups.table], ['public', 'orders', 'orders']);
});

test('groups whose text may differ from Java are known', () => {
  assert.deepEqual([...javaPattern('((a)|b)+(c)?').unreliableGroups], [2]);
});

test('what Java rejects is an error that quotes the pattern', () => {
  for (const source of MALFORMED) {
    assert.throws(
      () => javaRegex(source),
      ({ message }) => message.startsWith(`"${source}" is not a valid`),
      source,
    );
  }
});

test('what cannot be translated is refused by name', () => {
  for (const source of UNTRANSLATABLE) assert.throws(() => javaRegex(source), /uses .+, which Penstock cannot/, source);
});

test('a list splits at every comma that is not escaped, as in Debezium', () => {
  assert.deepEqual(splitRegexList(' a , b,,'), ['a', 'b']);
  assert.deepEqual(splitRegexList(String.raw`a{1\,2},b\.c`), ['a{1,2}', String.raw`b\.c`]);
  assert.deepEqual(splitRegexList(String.raw`a\\,b\\\,c`), [String.raw`a\\`, String.raw`b\\,c`]);
  assert.deepEqual(splitRegexList('a{1,2}'), ['a{1', '2}']);
  assert.deepEqual(splitRegexList(''), []);
});
