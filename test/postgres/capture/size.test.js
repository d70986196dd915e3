import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setUp } from '../support.js';
import { assertMirrors, capturing, large, published, run, TOGETHER } from './support.js';

const columns = (count, definition) => Array.from({ length: count }, (_, index) => `c${index} ${definition(index)}`);

describe('size is no obstacle', TOGETHER, () => {
  test('to a table of 1,600 columns with defaults', async (t) => {
    const { db, source } = await setUp(
      t,
      `CREATE TABLE wide (id int PRIMARY KEY, ${columns(1599, (index) => `int2 DEFAULT ${index}`)}); INSERT INTO wide VALUES (1), (2)`,
      { 'snapshot.scan.order.columns': 'c7' },
    );
    assert.deepEqual(await source.validate(), []);
    await run(db, source);
    await db.query(
      'INSERT INTO wide VALUES (3); UPDATE wide SET c1598 = NULL WHERE id = 1; DELETE FROM wide WHERE id = 2',
    );
    await assertMirrors(db, source, 'wide');
  });

  test('to reading a large value for an update of such a table', async (t) => {
    const { db, source } = await capturing(
      t,
      `CREATE TABLE wide (id int PRIMARY KEY, body text, ${columns(1598, () => 'int2')}); INSERT INTO wide VALUES (1, ${large('a')})`,
    );
    await db.query('UPDATE wide SET c0 = 1');
    await assertMirrors(db, source, 'wide');
  });

  test('to more tables than one statement publishes', async (t) => {
    const names = Array.from({ length: 210 }, (_, index) => `t${index}`);
    const sql = names.map((name, index) => `CREATE TABLE ${name} AS SELECT ${index} AS id;`).join('');
    const { db, source } = await capturing(t, sql);
    assert.equal((await published(db)).length, names.length);
    await db.query(names.map((name) => `UPDATE ${name} SET id = id + 1;`).join(''));
    await assertMirrors(db, source, ...names);
  });
});
