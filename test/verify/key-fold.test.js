import assert from 'node:assert/strict';
import { test } from 'node:test';
import { groupOf, KeyFold } from '#src/tools/verify/key-fold.js';

test('a key that moves to a new partition across a truncate, within one millisecond, ends on its last record', () => {
  const group = groupOf(0, 'key');
  const write = (partition, text) => [group, ['write', false, [text], partition, 0, 1000, partition]];
  const truncate = (partition) => [null, ['truncate', false, partition]];
  const inOld = [write(0, 'old'), truncate(0), truncate(0)];
  const inNew = [truncate(4), write(4, 'middle'), truncate(4), write(4, 'last')];
  for (let at = 0; at <= inNew.length; at++) {
    for (let cut = 0; cut <= inOld.length; cut++) {
      const fold = new KeyFold([[null]]);
      const entries = [...inNew.slice(0, at), ...inOld.slice(0, cut), ...inNew.slice(at), ...inOld.slice(cut)];
      for (const entry of entries) fold.take(...entry);
      assert.deepEqual(fold.histories.get(group).replayed, ['last'], `${at} ${cut}`);
    }
  }
});
