import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { newCluster, postgresSource } from '../support/workers.js';

const REPLACE_FIELD = 'org.apache.kafka.connect.transforms.ReplaceField$Value';

test("on a worker, the transforms' old spellings keep their meaning and bring a warning", async (t) => {
  const worker = await newCluster(t).startWorker();
  const db = await createDatabase(t);
  await db.query(`CREATE TABLE t (id int PRIMARY KEY, v text, secret text, other text);
    INSERT INTO t VALUES (1, 'a', 'hidden', 'unlisted'); ALTER TABLE t REPLICA IDENTITY FULL`);
  const config = postgresSource(db, {
    transforms: 'unwrap,keep,drop',
    'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
    'transforms.unwrap.delete.handling.mode': 'rewrite',
    'transforms.unwrap.drop.tombstones': 'false',
    'transforms.keep.type': REPLACE_FIELD,
    'transforms.keep.whitelist': 'id,v,secret,__deleted',
    'transforms.drop.type': REPLACE_FIELD,
    'transforms.drop.blacklist': 'secret',
  });
  await worker.create('old', config);
  const topic = `${db.name}.public.t`;
  await awaitRecords(topic, 1);
  await db.query('DELETE FROM t');

  assert.deepEqual(
    (await awaitRecords(topic, 3)).map(({ value }) => value),
    ['{"id":1,"v":"a","__deleted":"false"}', '{"id":1,"v":"a","__deleted":"true"}', null],
  );
  for (const warning of [/whitelist as include/, /blacklist as exclude/, /delete.handling.mode and drop.tombstones/]) {
    assert.match(worker.output(), warning);
  }
});
