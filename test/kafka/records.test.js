import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { decompressZstd, zstd } from '#src/kafka/codecs/zstd.js';
import { assignEvenly, decodeAssignment, encodeAssignment } from '#src/kafka/consumer/assignor.js';
import { visibleRecords } from '#src/kafka/fetch/visible-records.js';
import { encodeHeaders, producerSettings } from '#src/kafka/index.js';
import { BatchBuilder } from '#src/kafka/records/batch-builder.js';
import { decodeHeaders } from '#src/kafka/records/batch-format.js';
import { readBatches } from '#src/kafka/records/batch-reader.js';
import { CODECS, compressor, decompress } from '#src/kafka/records/compression.js';

const RUNS = { seed: 20_261, numRuns: 150 };
const IDENTITY = { producerId: 7n, epoch: 1, sequence: 0 };

const bytes = fc.option(fc.uint8Array({ maxLength: 3000, size: 'max' }).map((array) => Buffer.from(array)));
const record = fc.record(
  {
    timestamp: fc.integer({ min: 0, max: 2 ** 45 }),
    key: bytes,
    value: bytes,
    headers: fc.array(fc.record({ key: fc.string({ unit: 'grapheme' }), value: bytes }, { noNullPrototype: true }), {
      maxLength: 3,
    }),
  },
  { noNullPrototype: true },
);

function encode(records, codec) {
  const builder = new BatchBuilder(0);
  for (const { timestamp, key, value, headers } of records)
    builder.append(timestamp, key, value, encodeHeaders(headers));
  const compress = compressor(producerSettings.read({ 'compression.type': codec }));
  return Buffer.concat(builder.encode(IDENTITY, CODECS.indexOf(codec), compress));
}

test('a batch reads back as it was written, under every codec', () => {
  const property = fc.property(
    fc.array(record, { minLength: 1, maxLength: 40 }),
    fc.constantFrom(...CODECS),
    (records, codec) => {
      const [batch, ...others] = readBatches(encode(records, codec));
      assert.equal(others.length, 0);
      assert.equal(batch.lastOffset, BigInt(records.length - 1));
      const read = [...batch.parts(2 ** 26)]
        .flatMap((part) => part.records)
        .map(({ timestamp, key, value, headers }) => ({ timestamp, key, value, headers: decodeHeaders(headers) }));
      assert.deepEqual(read, records);
    },
  );
  fc.assert(property, RUNS);
});

test('a batch that is cut off is left for the next fetch, and a damaged one is refused', () => {
  const property = fc.property(fc.array(record, { minLength: 1, maxLength: 5 }), fc.nat(), (records, place) => {
    const whole = encode(records, 'none');
    assert.equal([...readBatches(Buffer.concat([whole, whole.subarray(0, place % whole.length)]))].length, 1);
    const firstChecked = 17;
    whole[firstChecked + (place % (whole.length - firstChecked))] ^= 0x10;
    assert.throws(() => [...readBatches(whole)], /checksum is wrong/);
  });
  fc.assert(property, RUNS);
});

test('every partition goes to exactly one subscriber, and equal subscribers get equal shares', () => {
  const counts = fc.dictionary(fc.stringMatching(/^[a-z]{1,5}$/), fc.integer({ min: 1, max: 9 }));
  const property = fc.property(counts, fc.integer({ min: 1, max: 6 }), (byTopic, members) => {
    const subscriptions = new Map(Array.from({ length: members }, (_, member) => [`m${member}`, Object.keys(byTopic)]));
    const shares = assignEvenly(subscriptions.set('idle', []), new Map(Object.entries(byTopic)));
    assert.deepEqual(shares.get('idle'), []);
    shares.delete('idle');
    const received = [...shares.values()].map((share) => decodeAssignment(encodeAssignment(share)).partitions);
    const expected = Object.entries(byTopic).flatMap(([topic, count]) =>
      Array.from({ length: count }, (_, n) => `${topic}/${n}`),
    );
    assert.deepEqual(
      received
        .flat()
        .map(({ topic, partition }) => `${topic}/${partition}`)
        .sort(),
      expected.sort(),
    );
    const sizes = received.map((share) => share.length);
    assert.ok(Math.max(...sizes) - Math.min(...sizes) <= 1);
  });
  fc.assert(property, RUNS);
});

const TOO_LARGE = { code: 'KAFKA_BATCH_TOO_LARGE' };

test('every codec gives what fits the limit, and refuses one byte more', () => {
  const property = fc.property(fc.integer({ min: 2, max: 600_000 }), fc.constantFrom(...CODECS), (size, codec) => {
    const plain = Buffer.alloc(size, 'some text');
    const packed = compressor(producerSettings.read({ 'compression.type': codec }))(plain);
    assert.ok(decompress(CODECS.indexOf(codec), packed, size).equals(plain));
    assert.throws(() => decompress(CODECS.indexOf(codec), packed, size - 1), TOO_LARGE);
  });
  fc.assert(property, RUNS);
});

/** A frame with a window of 128 KB, of one block many times. `statedSize` need not be true. */
function zstdFrame({ type, length, content }, count, statedSize) {
  const block = (isLast) => {
    const header = Buffer.alloc(3);
    header.writeUIntLE((length << 3) | (type << 1) | Number(isLast), 0, 3);
    return Buffer.concat([header, content]);
  };
  const size = Buffer.alloc(statedSize ? 4 : 0);
  if (statedSize) size.writeUInt32LE(statedSize);
  const header = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, statedSize ? 0x80 : 0, 0x38]);
  return Buffer.concat([header, size, ...Array(count - 1).fill(block(false)), block(true)]);
}

test('zstd frames of gigabytes are refused before much more than the limit is decompressed', (t) => {
  const limit = 1_000_000;
  const calls = t.mock.method(zstd(), 'decompress');
  const run = { type: 1, length: 128 * 1024, content: Buffer.of(7) };
  const frames = [
    zstdFrame(run, 40_000),
    zstdFrame(run, 40_000, 500_000),
    Buffer.concat(Array(9000).fill(zstdFrame(run, 4))),
  ];
  for (const frame of frames) {
    calls.mock.resetCalls();
    assert.throws(() => decompressZstd(frame, limit), TOO_LARGE);
    assert.ok(calls.mock.calls.reduce((sum, { result }) => sum + result.length, 0) < 2 * limit);
  }
});

test('a zstd frame of many small blocks is not taken for a large one', () => {
  // Three raw literals, and no sequences.
  const content = Buffer.from([3 << 3, ...Buffer.from('abc'), 0]);
  const frame = zstdFrame({ type: 2, length: content.length, content }, 5000);
  assert.equal(decompressZstd(frame, 2 ** 26).toString(), 'abc'.repeat(5000));
});

test('a batch of very many records is read in parts, each with the position after it', () => {
  const records = Array(40_000).fill({ timestamp: 0, key: null, value: null, headers: [] });
  const fetched = { topic: 'a', partition: 0, aborted: [], batches: encode(records, 'lz4') };
  const parts = [...visibleRecords(fetched, 20_000n, 2 ** 26)];
  assert.deepEqual(
    parts.map((part) => [part.records[0].offset, part.next]),
    [
      [20_000n, 32_768n],
      [32_768n, 40_000n],
    ],
  );
});
