import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../../support/servers.js';
import { assertWarned, drain, ownServer, slotReaches, TABLE, walEnd } from '../stream/helpers.js';
import { openSession } from '../support.js';
import { idsOf, isNote, pauseAtRows, range, rowsOf, signalled } from './support.js';

// Some of these hold writing transactions open.
const server = ownServer();
const start = (t, sql, chunkSize, config) =>
  signalled(t, sql, { 'incremental.snapshot.chunk.size': `${chunkSize}`, ...config }, { url: server.url });
const filled = (count) => `${TABLE} INSERT INTO t SELECT g, 'v' FROM generate_series(${count}, 1, -1) g;`;

test('tables are read in key order, marked incremental, and announced', async (t) => {
  const { db, snapshot } = await start(t, `${filled(3)} CREATE TABLE e (id int PRIMARY KEY)`, 2, {
    'table.include.list': 'public.t,public.e',
  });
  const records = await snapshot(['public.t', 'public\\.[e]']);
  assert.deepEqual(idsOf(records), [1, 2, 3]);
  const { op, source } = rowsOf(records)[0].value;
  assert.deepEqual([op, source.snapshot, source.txId, source.lsn], ['r', 'incremental', null, null]);
  assert.deepEqual(idsOf(records, 'signals'), ['s1']);
  assert.equal((await db.query('SELECT FROM signals')).rowCount, 1);
  assert.deepEqual(
    records
      .filter(({ key }) => key.id === 's1')
      .slice(1)
      .map(({ value: { type, additional_data: data } }) =>
        `${type} ${data.last_processed_key ?? data.status ?? ''}`.trim(),
      ),
    [
      'STARTED',
      'DATA_COLLECTIONS_RESOLVED',
      'IN_PROGRESS 2',
      'IN_PROGRESS 3',
      'TABLE_SCAN_COMPLETED SUCCEEDED',
      'TABLE_SCAN_COMPLETED EMPTY',
      'COMPLETED',
    ],
  );
});

test('a condition narrows the rows, and a surrogate key orders them', async (t) => {
  const sql = `${filled(6)} ALTER TABLE t ADD "Rank" int NOT NULL DEFAULT 0; UPDATE t SET "Rank" = id % 2`;
  const { snapshot } = await start(t, sql, 2);
  const conditions = [{ 'data-collection': 'public.t', filter: 'id = 1 OR id > 2 -- not 2' }];
  const records = await snapshot('public.t', { 'additional-conditions': conditions, 'surrogate-key': 'Rank' });
  assert.deepEqual(idsOf(records), [4, 6, 1, 3, 5]);
});

const AWKWARD_TABLES = {
  by_enum: `CREATE TYPE m AS ENUM ('b', 'a', 'c'); CREATE TABLE by_enum (x m PRIMARY KEY, id int);
    INSERT INTO by_enum VALUES ('c', 3), ('a', 2), ('b', 1)`,
  by_extension: `CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE TABLE by_extension (x ext.citext PRIMARY KEY, id int);
    INSERT INTO by_extension VALUES ('a', 1), ('B', 2), ('c', 3)`,
  by_many: `CREATE TABLE by_many (a char(3), b timestamptz, c bytea, d int[], id int, PRIMARY KEY (a, b, c, d));
    INSERT INTO by_many VALUES ('''', '-infinity', '', '{}', 1), ('''', now(), '\\x00', '{1}', 2), ('''', now(), '\\x00', '{2}', 3)`,
  generated: `CREATE TABLE generated (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO generated VALUES (1), (2), (3)`,
  keyless: `CREATE TABLE keyless (id int, j json); INSERT INTO keyless VALUES (1, '{}'), (2, '{}'), (3, '{}')`,
  null_keys: 'CREATE TABLE null_keys (x int UNIQUE, id int); INSERT INTO null_keys VALUES (NULL, 1), (NULL, 2), (1, 3)',
  parent: `CREATE TABLE parent (x int PRIMARY KEY, id int); CREATE TABLE child () INHERITS (parent);
    INSERT INTO parent VALUES (1, 1), (2, 3), (3, 2); INSERT INTO child VALUES (1, 4)`,
  parted: `CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF parted FOR VALUES IN (1);
    CREATE TABLE p2 PARTITION OF parted DEFAULT; INSERT INTO parted VALUES (1), (2), (3)`,
};

test('any table can be read a row at a time', async (t) => {
  const { snapshot } = await start(t, Object.values(AWKWARD_TABLES).join(';'), 1, {
    'include.unknown.datatypes': 'true',
  });
  const records = await snapshot(Object.keys(AWKWARD_TABLES).map((name) => `public.${name}`));
  assert.deepEqual(idsOf(records, 'by_enum'), [1, 2, 3]);
  for (const table of Object.keys(AWKWARD_TABLES)) assert.deepEqual(idsOf(records, table).sort(), [1, 2, 3], table);
});

test('a keyless table is read by pages, and from its start again if it is rewritten', async (t) => {
  const sql = `CREATE TABLE t (id int, pad char(1000)) WITH (fillfactor = 10); INSERT INTO t SELECT g, '' FROM generate_series(1, 200) g`;
  const { db, source, ask, snapshot, untilCompleted } = await start(t, sql, 50);
  assert.deepEqual(idsOf(await snapshot('public.t')), range(1, 200));

  await Promise.all([pauseAtRows(source), ask('public.t')]);
  await db.query('ALTER TABLE t RESET (fillfactor)');
  await db.query('VACUUM FULL t');
  source.resume();
  assert.deepEqual(idsOf(await untilCompleted()), [...range(1, 50), ...range(1, 200)]);
});

test('chunks of wide rows are bounded in bytes', async (t) => {
  const { source, snapshot } = await start(
    t,
    `${TABLE} INSERT INTO t SELECT g, repeat('x', 500000) FROM generate_series(1, 20) g`,
    1024,
  );
  assert.deepEqual(idsOf(await snapshot('public.t')), range(1, 20));
  assert.ok(source.batches.every(({ records }) => rowsOf(records).length <= 5));
});

test('a restart from any batch sends exactly the rest', async (t) => {
  const { source, snapshot, untilCompleted } = await start(t, filled(10), 3, { 'lsn.flush.mode': 'manual' });
  await snapshot('public.t');
  const last = source.records.length;
  for (const batch of source.batches.filter(({ offset, end }) => offset && end < last).reverse()) {
    await source.stop();
    source.rewindTo(batch);
    await source.start();
    await untilCompleted();
    assert.deepEqual(idsOf(source.records), range(1, 10));
  }
  await source.stop();
  assert.equal(source.offset.penstock_signals, undefined);
});

test('the slot moves on during a snapshot, which can be paused, resumed and stopped', async (t) => {
  const { db, source, signal, ask, untilCompleted } = await start(t, filled(300), 10);
  await Promise.all([pauseAtRows(source), ask('public.t')]);
  await db.query(`UPDATE t SET v = 'new' WHERE id = 1`);
  await signal('pause-snapshot', null);
  source.resume();
  await source.takeThrough(isNote('PAUSED'));
  await slotReaches(db, source, await walEnd(db));
  await source.restart();
  assert.deepEqual(rowsOf(await drain(db, source)), []);
  assert.equal(source.task.report().stream.incrementalSnapshot.state, 'paused');
  await signal('resume-snapshot', null);
  await untilCompleted();
  assert.deepEqual(idsOf(source.records.filter(({ value }) => value.op === 'r')), range(1, 300));

  await Promise.all([pauseAtRows(source), ask('public.t')]);
  await signal('stop-snapshot', {});
  source.resume();
  assert.ok(idsOf(await source.takeThrough(isNote('ABORTED'))).length < 300);
  assert.deepEqual(rowsOf(await drain(db, source)), []);
});

for (const identity of ['DEFAULT', 'FULL']) {
  test(`a chunk takes on the changes that commit while it is read, with identity ${identity}`, async (t) => {
    const { db, source, ask, untilCompleted } = await start(
      t,
      `${TABLE} ALTER TABLE t ADD n int, ALTER v SET STORAGE EXTERNAL, REPLICA IDENTITY ${identity};
       INSERT INTO t SELECT g, repeat('x', 3000), 0 FROM generate_series(1, 4) g;
       CREATE FUNCTION gate() RETURNS bool LANGUAGE sql SET lock_timeout = 0
         AS 'SELECT pg_advisory_xact_lock_shared(1) IS NOT NULL'`,
      10,
    );
    // Has the table described now. A description later on would have the chunk read again.
    await db.query('UPDATE t SET n = 0; SELECT pg_advisory_lock(1)');
    await drain(db, source);
    await ask('public.t', { 'additional-conditions': [{ 'data-collection': 'public.t', filter: 'gate()' }] });
    await eventually(async () => assert.equal((await db.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount, 1));
    await db.query('UPDATE t SET n = 1 WHERE id = 1; DELETE FROM t WHERE id = 2; UPDATE t SET id = 9 WHERE id = 3');
    await db.query('SELECT pg_advisory_unlock(1)');

    const events = rowsOf(await untilCompleted()).flatMap(({ value }) => value ?? []);
    assert.equal(events.map(({ op }) => op).join(''), 'uddcrrr');
    assert.deepEqual(
      events.slice(4).map(({ after }) => [after.id, after.v.length, after.n]),
      [
        [1, 3000, 1],
        [9, 3000, 0],
        [4, 3000, 0],
      ],
    );
  });
}

test('under constant writes no row goes back in time, and the topic ends as the table', async (t) => {
  const { db, source, snapshot } = await start(
    t,
    `CREATE TABLE t (id int PRIMARY KEY, n int, v text); ALTER TABLE t ALTER v SET STORAGE EXTERNAL;
     INSERT INTO t SELECT g, 0, repeat('x', 2100) FROM generate_series(1, 400) g`,
    20,
  );
  let isWriting = true;
  const write = async (seed) => {
    const session = await openSession(t, db);
    for (let step = seed; isWriting; step++) {
      await session.query(
        step % 5
          ? `UPDATE t SET n = n + 1 WHERE id % 16 = ${(step * 2 + seed) % 16}`
          : `DELETE FROM t WHERE id = ${(step * 74 + seed) % 400}`,
      );
    }
  };
  const writers = Promise.all([write(0), write(1)]);
  await snapshot('public.t').finally(() => {
    isWriting = false;
  });
  await writers;
  await drain(db, source);

  const replica = new Map();
  for (const { key, value } of rowsOf(source.records)) {
    const known = replica.get(key.id);
    assert.ok(!value?.after || known !== null, `row ${key.id} came back after its delete`);
    assert.ok(!value?.after || !known || value.after.n >= known.n, `row ${key.id} went back in time`);
    const v = value?.after?.v.startsWith('x') ? value.after.v : known?.v;
    replica.set(key.id, value?.after ? { ...value.after, v } : null);
  }
  const rows = [...replica.values()].filter(Boolean).sort((one, other) => one.id - other.id);
  assert.deepEqual(rows, (await db.query('SELECT * FROM t ORDER BY id')).rows);
});

test('a locked table does not hold up the stream, and a new column appears in the later chunks', async (t) => {
  const { db, source, ask, untilCompleted } = await start(t, filled(4), 2);
  await Promise.all([pauseAtRows(source), ask('public.t')]);
  const migration = await openSession(t, db);
  await migration.query('BEGIN; ALTER TABLE t ADD n int DEFAULT 7');
  source.resume();
  assert.deepEqual(idsOf(await drain(db, source)), [1, 2]);
  await migration.query('COMMIT');
  assert.deepEqual(
    rowsOf(await untilCompleted()).map(({ value }) => value.after.n),
    [7, 7],
  );
  assertWarned(source, /lock timeout.*tries again/);
});

test('a table that cannot be read is given up by name, and a filter cannot write', async (t) => {
  const sql = `${filled(1)} CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1); CREATE SEQUENCE s`;
  const { source, snapshot } = await start(t, sql, 2);
  for (const [filter, reason] of [
    ['nonsense', /"nonsense" does not exist/],
    [`nextval('s') > 0`, /read-only transaction/],
  ]) {
    const records = await snapshot(['public.t', 'public.u'], {
      'additional-conditions': [{ 'data-collection': 'public.t', filter }],
    });
    assert.deepEqual([idsOf(records), idsOf(records, 'u')], [[], [1]]);
    assert.equal(records.find(isNote('TABLE_SCAN_COMPLETED')).value.additional_data.status, 'SQL_EXCEPTION');
    assert.match(source.log.messages('error').at(-1), /snapshot of public\.t is given up/);
    assert.match(source.log.messages('error').at(-1), reason);
  }
});

test('a snapshot that Debezium left half done is started again, with a warning', async (t) => {
  const { source, untilCompleted } = await start(t, filled(4), 2);
  await source.stop();
  const entry = {
    incremental_snapshot_collections_id: 'public.t',
    incremental_snapshot_collections_additional_condition: 'id > 1',
  };
  source.offset = {
    ...source.offset,
    incremental_snapshot_collections: JSON.stringify([entry]),
    incremental_snapshot_primary_key: 'aced0005',
    incremental_snapshot_correlation_id: 'theirs',
  };
  await source.start();
  const records = await untilCompleted();
  assert.deepEqual([idsOf(records), records.at(-1).key.id], [[2, 3, 4], 'theirs']);
  assertWarned(source, /Debezium began goes on from the first row of public\.t/);
});
