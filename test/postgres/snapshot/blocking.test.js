import assert from 'node:assert/strict';
import { test } from 'node:test';
import { rowsOf, signalled } from '../signals/support.js';
import { catchUp, ORDER, reads } from './support.js';

const TABLES = `CREATE TABLE t (id int PRIMARY KEY, at date NOT NULL); CREATE TABLE u (LIKE t INCLUDING ALL);
  INSERT INTO t VALUES (1, '2020-01-05'), (2, '2020-01-01'), (3, '2020-01-03');
  INSERT INTO u VALUES (4, '2020-01-04'), (5, '2020-01-02');`;
const BLOCKING = { type: 'blocking' };
const MERGED = { [ORDER]: 'at', 'snapshot.scan.order.merge': 'true' };

const readIds = (records) => records.filter(({ value }) => value?.op === 'r').map(({ value }) => value.after.id);

test('a blocking snapshot is sorted and merged, also when a filter chooses its rows', async (t) => {
  const { snapshot } = await signalled(t, TABLES, MERGED);
  assert.deepEqual(readIds(await snapshot('public.t', BLOCKING)), [2, 3, 1]);
  assert.deepEqual(readIds(await snapshot('public.[tu]', BLOCKING)), [2, 5, 3, 4, 1]);
  const conditions = [{ 'data-collection': 'public.t', filter: 'SELECT * FROM t WHERE id <> 3 ORDER BY id;' }];
  const filtered = await snapshot('public.[tu]', { ...BLOCKING, 'additional-conditions': conditions });
  assert.deepEqual(readIds(filtered), [2, 5, 4, 1]);
});

test('a blocking snapshot gets timestamps, or is given up where the topic would delete its records', async (t) => {
  const { db, source, ask, snapshot } = await signalled(t, TABLES, {
    ...MERGED,
    'snapshot.scan.order.timestamp': 'true',
  });
  const restartWith = (retention) => {
    source.contextExtras = { topicConfig: async () => ({ 'retention.ms': retention }) };
    return source.restart();
  };
  await restartWith('604800000');
  await ask('public.t', BLOCKING);
  await catchUp(db, source);
  await catchUp(db, source);
  assert.match(source.log.messages('error').join(), /is given up\. .* older than the retention\.ms/);
  assert.deepEqual(reads(source), []);

  await restartWith('-1');
  assert.deepEqual(
    rowsOf(await snapshot('public.t', BLOCKING)).map(({ timestamp }) => timestamp),
    ['2020-01-01', '2020-01-03', '2020-01-05'].map(Date.parse),
  );
});
