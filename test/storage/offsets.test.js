import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { FileLog } from '#src/storage/file-log.js';
import { parseJavaMap, serializeJavaMap } from '#src/storage/java-map-file.js';
import { formatOffsetKey, formatOffsetMap, parseOffset } from '#src/storage/offset-codec.js';
import { OffsetStore } from '#src/storage/offset-store.js';
import { MemoryLog } from '#src/storage/record-log.js';
import { silentLog } from '../support/servers.js';
import { scratchFiles } from '../support/workers.js';

async function storeWith(pairs) {
  const log = new MemoryLog();
  const store = new OffsetStore(log, silentLog);
  await store.start();
  await log.write(pairs.map(([key, value]) => ({ key, value })));
  const written = [];
  const write = log.write.bind(log);
  log.write = (records) => {
    written.push(...records);
    return write(records);
  };
  return { store, written };
}

test('keys are spelled as the JVM spells them', () => {
  assert.equal(
    formatOffsetKey({ connector: 'a', partition: { table: 't', protocol: '1' } }),
    '["a",{"protocol":"1","table":"t"}]',
  );
  assert.equal(formatOffsetKey({ connector: '😀', partition: null }), '["\\uD83D\\uDE00",null]');
  assert.equal(formatOffsetMap({ x: 1 }), '{"x":1.0}');
});

test('every offset reads back exactly, with integers and floats kept apart', () => {
  const member = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    fc.boolean(),
    fc.constant(null),
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
  );
  const key = fc.string().filter((text) => text !== '__proto__');
  const roundTrips = (offset) => assert.deepEqual(parseOffset(formatOffsetMap(offset)), offset);
  fc.assert(fc.property(fc.dictionary(key, member, { noNullPrototype: true }), roundTrips), { seed: 2, numRuns: 500 });
});

test('a key is found by meaning, and written back as the bytes that were found', async () => {
  const key = '["a",{"table":"t","protocol":"1"}]';
  const { store, written } = await storeWith([[key, '{"n":9007199254740993}']]);
  const partition = { protocol: '1', table: 't' };
  assert.deepEqual(await store.read('a', partition), { n: 9007199254740993n });
  await store.write('a', [{ partition, offset: { n: 2n } }]);
  assert.deepEqual(written, [{ key, value: '{"n":2}' }]);
});

test('clearing a partition clears every spelling of its key', async () => {
  const { store } = await storeWith([
    ['["a",{"table":"t","protocol":"1"}]', '{"n":1}'],
    ['["a",{"protocol":"1","table":"t"}]', '{"n":2}'],
    ['not a key', '{}'],
  ]);
  await store.write('a', [{ partition: { table: 't', protocol: '1' }, offset: null }]);
  assert.deepEqual(await store.readAll('a'), []);
});

test('an offset that cannot be read is an error, not a fresh start', async () => {
  const { store } = await storeWith([['["a",{"p":"1"}]', '{"n":']]);
  await assert.rejects(store.read('a', { p: '1' }), /cannot be read.*\/offsets/s);
  assert.deepEqual(await store.partitions('a'), [{ p: '1' }]);
});

test("the offsets file's format round-trips, and a cut file is never taken for whole", () => {
  const bytes = fc.option(fc.uint8Array().map((array) => Buffer.from(array)));
  const check = (entries, cut) => {
    const file = serializeJavaMap(entries);
    assert.deepEqual(parseJavaMap(file), entries);
    assert.throws(() => parseJavaMap(file.subarray(0, cut % file.length)), /unexpected content/);
  };
  fc.assert(fc.property(fc.array(fc.tuple(bytes, bytes), { maxLength: 30 }), fc.nat(), check), { seed: 3 });
});

test('a damaged offsets file stops the start, and is left as it is', async (t) => {
  const path = scratchFiles(t)('offsets');
  writeFileSync(path, 'something else');
  await assert.rejects(
    new FileLog(path).start(() => {}),
    /Cannot read the offsets in .*Restore the file/,
  );
  assert.equal(readFileSync(path, 'utf8'), 'something else');
});
