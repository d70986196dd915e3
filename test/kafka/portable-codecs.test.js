import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { compressFrameSync } from 'lz4-napi';
import { CRC32C } from '#src/kafka/codecs/crc32c.js';
import { LZ4 } from '#src/kafka/codecs/lz4.js';
import { SNAPPY } from '#src/kafka/codecs/snappy.js';
import { ZSTD } from '#src/kafka/codecs/zstd.js';

const RUNS = { seed: 20_262, numRuns: 60 };

function noise(length, seed) {
  let state = seed | 1;
  return Buffer.alloc(length).map(() => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state;
  });
}

/** Runs that compress well and runs that do not, around the sizes of blocks, as a view into a larger buffer. */
const length = fc.oneof(fc.nat(300), fc.nat(150_000), fc.constantFrom(32_768, 65_535, 65_536, 65_537));
const run = fc.oneof(
  fc.tuple(length, fc.uint8Array({ minLength: 1, maxLength: 40 })).map(([size, fill]) => Buffer.alloc(size, fill)),
  fc.tuple(length, fc.integer()).map(([size, seed]) => noise(size, seed)),
);
const payload = fc.array(run, { maxLength: 4 }).map((runs) => Buffer.concat([Buffer.alloc(3), ...runs]).subarray(3));

test('both CRC-32Cs agree, whole and in two parts', () => {
  const [native, portable] = [CRC32C.native(), CRC32C.portable()];
  assert.equal(portable(Buffer.from('123456789'), 0), 0xe3069283);
  const property = fc.property(payload, fc.nat(), (bytes, place) => {
    const cut = place % (bytes.length + 1);
    assert.equal(portable(bytes.subarray(cut), portable(bytes.subarray(0, cut), 0)), native(bytes, 0));
  });
  fc.assert(property, RUNS);
});

for (const [name, implementations, adapt] of [
  ['lz4', LZ4, (codec) => codec],
  ['snappy', SNAPPY, ({ compress, uncompress }) => ({ compress, decompress: uncompress })],
  ['zstd', ZSTD, ({ compressor, decompress }, level) => ({ compress: compressor(level), decompress })],
]) {
  const both = (level) => [implementations.native(), implementations.portable()].map((codec) => adapt(codec, level));

  test(`native and portable ${name} read each other`, () => {
    const property = fc.property(payload, fc.constantFrom(-131_072, -1, 0, 3, 9), (bytes, level) => {
      for (const writer of both(level)) {
        const compressed = writer.compress(bytes);
        for (const reader of both(level)) assert.ok(reader.decompress(compressed).equals(bytes));
      }
    });
    fc.assert(property, RUNS);
  });

  test(`portable ${name} compresses, and refuses data that is cut off`, () => {
    const [, { compress, decompress }] = both(3);
    const bytes = Buffer.alloc(5_000_000, 'a row of text');
    const compressed = compress(bytes);
    assert.ok(compressed.length < bytes.length / 10);
    assert.throws(() => decompress(compressed.subarray(0, compressed.length >> 1)));
    assert.ok(decompress(compressed).equals(bytes));
  });
}

test('portable lz4 reads a frame with checksums', () => {
  const bytes = Buffer.concat([Buffer.alloc(100_000, 'text'), noise(200_000, 1)]);
  const frame = compressFrameSync(bytes, { contentChecksum: true, blockChecksums: true });
  assert.ok(LZ4.portable().decompress(frame).equals(bytes));
});
