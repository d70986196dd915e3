// Columns that could be mistaken for a transform's fields, or for another table's columns.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { QUICK_WORKER, verify } from '../repair/support.js';
import { createDatabase } from '../support/servers.js';
import { awaitRecords, writeTopic } from '../support/topics.js';
import { newCluster, postgresSource } from '../support/workers.js';

const worker = await newCluster({ after }, QUICK_WORKER).startWorker();

async function connect(t, sql, config) {
  const db = await createDatabase(t);
  await db.query(sql);
  await worker.create(db.name, postgresSource(db, config));
  t.after(() => worker.call('DELETE', `/connectors/${db.name}`));
  return { db, topic: `${db.name}.public.t` };
}

describe('verify', { concurrency: true }, () => {
  test("takes a table's own __deleted and __op for columns", async (t) => {
    const { db, topic } = await connect(
      t,
      `CREATE TABLE t (id int PRIMARY KEY, __deleted text, __op text DEFAULT 'r');
        INSERT INTO t VALUES (1, 'true'), (2, 'false'), (3, 'true'), (4, 'true')`,
      {
        transforms: 'unwrap',
        'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
        'snapshot.scan.order.columns': 'id',
      },
    );
    await awaitRecords(topic, 4);
    await db.query(
      "DELETE FROM t WHERE id = 3; UPDATE t SET __deleted = 'true' WHERE id = 2; INSERT INTO t VALUES (0)",
    );
    const sound = await verify(worker, db.name);
    assert.deepEqual([sound.verdict, sound.topics[0].rows], ['same', 4]);
    await writeTopic(topic, [['{"id":9}', '{"id":9,"__deleted":"true","__op":"r"}']]);
    assert.deepEqual((await verify(worker, db.name)).topics[0].extra.examples, [{ key: '{"id":9}' }]);
  });

  test('knows the placeholder of each table that shares a topic', async (t) => {
    const table = (name, id, type) => `CREATE TABLE ${name} (id int PRIMARY KEY, n int, body ${type});
      ALTER TABLE ${name} ALTER body SET STORAGE EXTERNAL;
      INSERT INTO ${name} VALUES (${id}, 0, repeat('large', 2000)::${type});`;
    const { db, topic } = await connect(t, table('a', 1, 'text') + table('b', 2, 'bytea'), {
      'unavailable.value.placeholder': '__debezium_unavailable_value',
      transforms: 'route',
      'transforms.route.type': 'org.apache.kafka.connect.transforms.RegexRouter',
      'transforms.route.regex': '(.*)\\.[ab]',
      'transforms.route.replacement': '$1.t',
    });
    await awaitRecords(topic, 2);
    await db.query('UPDATE a SET n = 1; UPDATE b SET n = 1');
    await awaitRecords(topic, 4);
    assert.equal((await verify(worker, db.name)).verdict, 'same');
  });
});
