import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { assignEvenly, decodeAssignment, encodeAssignment } from '#src/kafka/consumer/assignor.js';
import { encodeHeaders, producerSettings } from '#src/kafka/index.js';
import { BatchBuilder } from '#src/kafka/records/batch-builder.js';
import { decodeHeaders } from '#src/kafka/records/batch-format.js';
import { readBatches } from '#src/kafka/records/batch-reader.js';
import { CODECS, compressor } from '#src/kafka/records/compression.js';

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
      const read = batch
        .records()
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
    const received = [...shares.values()].map((share) => decodeAssignment(encodeAssignment(share)));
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
