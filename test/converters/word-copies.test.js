import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Output, wordsOf } from '#src/converters/common/output.js';
import { writeString, writeUtf8 } from '#src/converters/json/strings.js';

/** The bytes amid others, in a buffer that is read in words or, if small, byte by byte. */
function placed(bytes, offset, size) {
  const source = Buffer.alloc(size + 3, 'x').subarray(3);
  return [source, offset, offset + bytes.copy(source, offset)];
}

function written(write) {
  const out = new Output();
  // Near the end of the buffer, so that it has to grow on the way.
  out.position = out.bytes.length - 20;
  const start = out.position;
  write(out);
  return Buffer.from(out.finish().subarray(start));
}

const offset = fc.nat(9);
const size = fc.constantFrom(1000, 4096);

test('only buffers the size of a read from a socket are read in words', () => {
  assert.deepEqual(
    [1000, 4096, 2 ** 20].map((length) => wordsOf(Buffer.alloc(length)) !== null),
    [false, true, false],
  );
});

test('text that is quoted in words equals text that is quoted character by character', () => {
  const check = (text, offset, size) =>
    assert.deepEqual(
      written((out) => writeUtf8(out, ...placed(Buffer.from(text), offset, size))),
      written((out) => writeString(out, text)),
    );
  for (let code = 0; code < 256; code++) {
    for (let place = 0; place < 4; place++) check(`${'a'.repeat(place)}${String.fromCharCode(code)}bcde`, 0, 4096);
  }
  const piece = fc.oneof(
    fc.stringMatching(/^[a-z !#]{0,9}$/),
    fc.string({ unit: 'binary', maxLength: 2 }),
    fc.string(),
    fc.constantFrom('😀', '日本', '"', '\\'),
  );
  const text = fc.array(piece).map((pieces) => pieces.join(''));
  fc.assert(fc.property(text, offset, size, check), { seed: 3, numRuns: 500 });
});

test('what follows a text in its buffer is never quoted with it', () => {
  for (const text of ['', 'a', 'ab', 'abc', 'abcd', 'abcd"', 'é']) {
    const length = Buffer.byteLength(text);
    for (const after of ['"\\"', '\n\0\\', '😀', 'x"', 'x', '']) {
      const source = Buffer.from(`${'x'.repeat(4096)}${text}${after}`);
      assert.equal(written((out) => writeUtf8(out, source, 4096, 4096 + length)).toString(), JSON.stringify(text));
    }
  }
});

test('a copy in words is exact', () => {
  const check = (bytes, offset, size) =>
    assert.deepEqual(
      written((out) => out.copy(...placed(Buffer.from(bytes), offset, size))),
      Buffer.from(bytes),
    );
  fc.assert(fc.property(fc.uint8Array({ maxLength: 50, size: 'max' }), offset, size, check), { seed: 3 });
});

test('a reused view shows the latest value, also after the buffer has grown', () => {
  const out = new Output();
  for (const text of ['one', 'two', 'x'.repeat(67), '', 'y'.repeat(20_000), 'six', 'z'.repeat(2 ** 21), 'ten']) {
    out.position = 0;
    out.ascii(text);
    assert.equal(Buffer.from(out.finish()).toString(), text);
  }
});
