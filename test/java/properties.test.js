import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseProperties } from '#src/java/properties.js';

const parse = (text, encoding) => parseProperties(Buffer.from(text, encoding));

test('separators, comments and duplicates are read as in Java', () => {
  const text = '# one \\\na=1\n  ! two\nb : "2" # kept \nc 3\nd\ne==5\na=last';
  assert.deepEqual(parse(text), { a: 'last', b: '"2" # kept ', c: '3', d: '', e: '=5' });
});

test('escapes are decoded, and a backslash before any other character vanishes', () => {
  assert.deepEqual(parse(String.raw`a\ b\:c=\t\u00e9\.\\u`), { 'a b:c': '\té.\\u' });
});

test('a line continues anywhere, with any line ending', () => {
  for (const end of ['\n', '\r\n', '\r']) {
    const text = ['ke\\', '  y=\\', '  one \\', '  #two\\\\', 'next=\\u00\\', 'e9'].join(end);
    assert.deepEqual(parse(text), { key: 'one #two\\', next: 'é' });
  }
});

test('UTF-8, marked UTF-16 and a comment in Latin-1 all give the same text', () => {
  const utf16 = () => Buffer.from('\ufeffa=é\r\n', 'utf16le');
  const files = [
    Buffer.from('a=é'),
    Buffer.from('\ufeffa=é'),
    Buffer.from('# für\na=\\u00e9', 'latin1'),
    utf16(),
    utf16().swap16(),
  ];
  for (const file of files) assert.deepEqual(parseProperties(file), { a: 'é' });
});

test('a value in Latin-1 is refused, by its line and not its text', () => {
  assert.throws(() => parse('a=1\r\npassword=é', 'latin1'), {
    message: 'Line 2 is not valid UTF-8. Save it as UTF-8.',
  });
});

test('a malformed \\u names its line and not its text', () => {
  assert.throws(() => parse('a=1\npassword=C:\\users'), { message: /^Line 2 has a \\u without(?!.*users)/ });
});

test('keys that objects have too are ordinary keys', () => {
  const config = parse('__proto__=a\nconstructor=b');
  assert.deepEqual(Object.entries(config), [
    ['__proto__', 'a'],
    ['constructor', 'b'],
  ]);
  assert.equal(Object.getPrototypeOf(config), Object.prototype);
});
