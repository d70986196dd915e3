import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { runJava } from '#scripts/stack/index.js';
import { encodeHeaders } from '#src/kafka/index.js';
import { CODECS } from '#src/kafka/records/compression.js';
import { kafkaBootstrap, uniqueName } from '../support/servers.js';
import { createTopic, readTopic } from '../support/topics.js';
import { newProducer } from './support.js';

const PEER = fileURLToPath(new URL('Peer.java', import.meta.url));
const PARTITIONS = 7;

test("Java's client reads every codec, writes every codec readably, and picks the same partitions", async (t) => {
  const topic = uniqueName('interop');
  const topics = [topic, ...CODECS.map((codec) => `${topic}-${codec}`)];
  await Promise.all(topics.map((name) => createTopic(name, { partitions: PARTITIONS })));
  const keys = fc.sample(fc.string({ unit: 'grapheme', maxLength: 12 }), { seed: 11, numRuns: 400 });
  const headers = encodeHeaders([
    { key: 'naïve', value: Buffer.from('text') },
    { key: 'empty', value: null },
  ]);
  for (const codec of CODECS) {
    const { send, flush } = newProducer(t, { 'compression.type': codec });
    for (const [index, key] of keys.entries()) {
      // Long enough that a batch spans several blocks of each codec.
      const value = index % 50 === 0 ? null : `${codec} ${index} ${key}`.repeat(100);
      send(topic, key, value, { headers, timestamp: Date.now() - index * 100_000 });
    }
    await flush();
  }

  await runJava(PEER, ['echo', kafkaBootstrap(), topic, topic, String(CODECS.length * keys.length)]);
  const [ours, ...echoes] = await Promise.all(
    topics.map(async (name) => (await readTopic(name)).sort((a, b) => a.partition - b.partition)),
  );
  assert.equal(ours.length, CODECS.length * keys.length);
  assert.equal(new Set(ours.map(({ partition }) => partition)).size, PARTITIONS);
  assert.deepEqual(ours[0].headers, [
    ['naïve', 'text'],
    ['empty', null],
  ]);
  for (const echo of echoes) assert.deepEqual(echo, ours);
});
