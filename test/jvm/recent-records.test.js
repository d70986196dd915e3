import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RecentRecords } from '#src/jvm/connectors/recent-records.js';

const LARGE = Buffer.alloc(1 << 20);
const placeAt = (offset) => ({ topic: 't', partition: 0, offset });

for (const [part, content] of Object.entries({ key: LARGE, value: LARGE, headers: [{ key: 'h', value: LARGE }] })) {
  test(`records with their bytes in the ${part} are kept for dead letters only up to a limit`, () => {
    const recent = new RecentRecords();
    for (let offset = 0n; offset < 20n; offset++)
      recent.add([{ origin: { ...placeAt(offset), key: null, value: null, headers: [], [part]: content } }]);
    assert.equal(recent.find(placeAt(19n))[part], content);
    assert.deepEqual(Object.keys(recent.find(placeAt(0n))), Object.keys(placeAt(0n)));
  });
}
